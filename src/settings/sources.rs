//! What the settings of a local run are made from. A run that goes on from it starts with these.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    file::{self, Owner},
    given::{Given, SettingsLayer},
    load::{JOB_LIMIT, defaults_of_user, load},
    table::Settings,
};
use crate::text;

const JOB: &str = "job";
const JOB_FILE: &str = "job-file";

/// The text of the two settings files, and the flags.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    #[serde(default)]
    pub user_file: Option<String>,
    pub file: Option<String>,
    pub flags: SettingsLayer,
}

impl Sources {
    /// Reads the user's file, and that of the checkout at `root` if one is given.
    pub fn read(root: Option<&Path>, flags: SettingsLayer) -> Result<Self> {
        Ok(Self {
            user_file: file::read_user_file()?,
            file: root.map(file::read_file).transpose()?.flatten(),
            flags,
        })
    }

    /// The defaults, under the user's file, under the checkout's, under the flags.
    pub fn settings(&self, root: &Path) -> Result<Settings> {
        let read_job = |path: &Path| text::read_file(path, JOB_LIMIT);
        let file = self.file.as_deref();
        let in_file = file::parse(file.unwrap_or_default(), Owner::Repository)?.layer;
        let user_file = self.user_file.as_deref().unwrap_or_default();
        let defaults = defaults_of_user(user_file, [&self.flags, &in_file])?;
        load(defaults, root, file, &self.flags, read_job)
    }

    /// Lays `flags` over those that are there.
    pub fn override_with(&mut self, flags: &SettingsLayer) {
        if flags.contains_key(JOB_FILE) {
            self.flags.remove(JOB);
        }
        self.flags.extend(flags.clone());
    }

    /// Keeps the text of the job, since a `job-file` may change or go.
    pub fn set_job(&mut self, job: &str) {
        self.flags.remove(JOB_FILE);
        self.flags.insert(JOB.into(), Given::Text(job.into()));
    }

    /// The text from [`Sources::set_job`].
    pub fn job(&self) -> &str {
        match self.flags.get(JOB) {
            Some(Given::Text(job)) => job,
            _ => "",
        }
    }
}
