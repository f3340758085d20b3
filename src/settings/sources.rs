//! What the settings of a local run are made from. A run that goes on from it starts with these.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    given::{Given, Layer},
    load::{JOB_LIMIT, load},
    table::Settings,
};
use crate::text;

const JOB: &str = "job";
const JOB_FILE: &str = "job-file";

/// The text of the settings file, and the flags.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    pub file: Option<String>,
    pub flags: Layer,
}

impl Sources {
    /// The defaults, under the file, under the flags. `root` is the checkout's.
    pub fn settings(&self, root: &Path) -> Result<Settings> {
        let read_job = |path: &Path| text::read_file(path, JOB_LIMIT);
        let file = self.file.as_deref();
        load(Settings::default(), root, file, &self.flags, read_job)
    }

    /// Lays `flags` over those that are there.
    pub fn override_with(&mut self, flags: &Layer) {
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
