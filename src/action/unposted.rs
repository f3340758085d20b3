//! Keeps a question or a pull request that GitHub has refused, so that a schedule posts it later and
//! does not pay for the same run again.
//!
//! A key, the name of one job, has at most one: that of its latest result. It is stored in the
//! repository, so the names and types of its fields cannot change.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{questions::QuestionPost, runner::workspace::Workspace};
use crate::github::NewPull;

/// What a run could not post.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unposted {
    Question(Box<QuestionPost>),
    Pull(Box<PullPost>),
}

/// A pull request for finished work, ready to be opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullPost {
    pub key: String,
    pub pull: NewPull,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    /// The page on which a person can open it.
    pub compare_url: String,
}

impl Unposted {
    pub fn key(&self) -> &str {
        match self {
            Self::Question(question) => &question.marker.key,
            Self::Pull(post) => &post.key,
        }
    }

    /// Stores this in place of what its key had.
    pub async fn keep(&self, workspace: &Workspace) -> Result<()> {
        let (name, json) = (ref_name(self.key()), serde_json::to_vec(self)?);
        workspace
            .with_hidden_refs(move |refs| refs.write(&name, &json))
            .await
    }

    /// What is kept for `key`, if anything.
    pub async fn read(workspace: &Workspace, key: &str) -> Result<Option<Self>> {
        let name = ref_name(key);
        let what = format!("cannot read `refs/foreman/{name}`, where an earlier result may wait");
        let read = workspace.with_hidden_refs(move |refs| {
            let kept = refs.read(&name)?.map(|json| serde_json::from_slice(&json));
            Ok(kept.transpose()?)
        });
        read.await.context(what)
    }

    /// Deletes what is kept for `key`, if anything.
    pub async fn forget(workspace: &Workspace, key: &str) -> Result<()> {
        let name = ref_name(key);
        workspace
            .with_hidden_refs(move |refs| refs.delete(&name))
            .await
    }
}

fn ref_name(key: &str) -> String {
    format!("unposted/{key}")
}
