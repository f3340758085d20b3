//! What the supervisor asks of whatever takes the work off the machine.

use anyhow::Result;

use crate::{
    model::{Finding, Outcome, TreeState},
    repo::Repo,
    secrets::Redactor,
};

/// Each method but the first may block: it is called off the loop's thread.
pub trait Deliver: Send + Sync {
    /// Sentences for the worker, on how to hand in its work.
    fn terms(&self) -> Vec<String>;

    /// Tells `repo` of new commits on the branch that the work is meant for, if it can.
    fn follow_upstream(&self, repo: &Repo);

    /// Reminders of what the worker could do to make `work` ready.
    fn review(&self, repo: &Repo, redactor: &Redactor, work: &TreeState) -> Result<Vec<Finding>>;

    /// A FINISH waits for it.
    fn deliver(&self, order: &DeliveryOrder) -> Result<()>;
}

/// The work to deliver.
pub struct DeliveryOrder<'a> {
    pub repo: &'a Repo,
    pub redactor: &'a Redactor,
    pub work: &'a TreeState,
    pub outcome: Outcome,
    /// The verifier's line about the change.
    pub title: Option<&'a str>,
    /// When time is short: larger files are left out.
    pub max_file_bytes: Option<u64>,
}
