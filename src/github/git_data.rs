//! The calls that make git objects and branches. All can be repeated safely.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    client::{GitHubClient, Result, encode_ref},
    error::ApiError,
    transport::ApiRequest,
};
use crate::model::{CommitId, TreeId};

/// A repository's git database.
#[derive(Clone, Copy)]
pub struct GitData<'a>(pub &'a GitHubClient);

/// What a new tree is to have at one path.
#[derive(Serialize)]
pub struct TreeEntry {
    pub path: String,
    /// In octal.
    pub mode: String,
    /// `blob`, or `commit` for a submodule.
    #[serde(rename = "type")]
    pub kind: &'static str,
    #[serde(flatten)]
    pub source: EntrySource,
}

/// Where an entry's content comes from.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EntrySource {
    /// An object that GitHub has. `None` deletes the path.
    Sha(Option<String>),
    Content(String),
}

/// A commit to create. GitHub signs one for an app only if it names no author or committer.
#[derive(Serialize)]
pub struct NewCommit<'a> {
    pub message: &'a str,
    pub tree: &'a TreeId,
    pub parents: &'a [CommitId],
}

/// A blob to create.
#[derive(Serialize)]
struct NewBlob {
    content: String,
    encoding: &'static str,
}

/// A tree to create.
#[derive(Serialize)]
struct NewTree<'a> {
    base_tree: &'a TreeId,
    tree: &'a [TreeEntry],
}

/// A branch to create, or with no name, where to move one.
#[derive(Serialize)]
struct Reference<'a> {
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    sha: &'a CommitId,
}

/// An object that was created.
#[derive(Deserialize)]
struct Created {
    sha: String,
}

impl GitData<'_> {
    async fn create(self, kind: &str, object: impl Serialize) -> Result<String> {
        let request = ApiRequest::post(self.0.path(&format!("git/{kind}")), object);
        Ok(self.0.rest.send::<Created>(&request).await?.sha)
    }

    pub async fn create_blob(self, content: &[u8]) -> Result<String> {
        let (content, encoding) = (STANDARD.encode(content), "base64");
        self.create("blobs", NewBlob { content, encoding }).await
    }

    /// `base_tree` with these entries.
    pub async fn create_tree(self, base_tree: &TreeId, tree: &[TreeEntry]) -> Result<TreeId> {
        Ok(TreeId::new(
            self.create("trees", NewTree { base_tree, tree }).await?,
        ))
    }

    pub async fn create_commit(self, commit: &NewCommit<'_>) -> Result<CommitId> {
        Ok(CommitId::new(self.create("commits", commit).await?))
    }

    /// Creates `branch`, or moves it forward. It is never forced.
    pub async fn set_branch(self, branch: &str, sha: &CommitId) -> Result<()> {
        let nothing = async || Ok(None::<IgnoredAny>);
        let name = Some(format!("refs/heads/{branch}"));
        let create = ApiRequest::post(self.0.path("git/refs"), Reference { name, sha });
        match self.0.send_with_push_token(&create, &nothing).await {
            Err(ApiError::BranchExists(_)) => {}
            created => return created.map(drop),
        }
        let path = self
            .0
            .path(&format!("git/refs/heads/{}", encode_ref(branch)));
        let update = ApiRequest::patch(path, Reference { name: None, sha });
        self.0.send_with_push_token(&update, &nothing).await?;
        Ok(())
    }
}
