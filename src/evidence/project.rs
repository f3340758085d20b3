//! What every check needs, and what stays the same for a whole run.

use std::{path::PathBuf, sync::Arc};

use super::proposal::PullRequestContext;
use crate::{
    detectors::RawFinding,
    model::{Finding, TestId, TreeId},
    observe::AgentInstructions,
    process::ExecEnv,
    repo::Repo,
    secrets::{Redacted, Redactor},
    session::{EarlierWorkers, Session},
    settings::Settings,
};

/// A timeline keeps this many names of a list of tests.
const MAX_NAMES: usize = 50;

/// The project under check.
pub struct Project {
    pub repo: Arc<Repo>,
    pub settings: Settings,
    pub rules: AgentInstructions,
    /// Runs `verify` and `install`.
    pub exec: ExecEnv,
    pub redactor: Redactor,
    /// It may be inside the checkout, and is no part of the project.
    pub run_dir: PathBuf,
    /// `None` if no worker is to run.
    pub session: Option<Arc<Session>>,
    /// Those whose changes to ignored files are in the checkout already.
    pub earlier_workers: Option<EarlierWorkers>,
    /// What `setup` installed the dependencies for, if that is not what is checked out.
    pub set_up_on: Option<TreeId>,
    /// `None` unless the work is for a pull request.
    pub proposal: Option<PullRequestContext>,
}

impl Project {
    /// For a shell that starts at the root, as is [`Project::install_command`].
    pub(super) fn verify_command(&self) -> String {
        let verify = self.settings.verify.as_deref().unwrap_or_default();
        self.settings.in_working_dir(verify)
    }

    pub(super) fn install_command(&self) -> Option<String> {
        Some(
            self.settings
                .in_working_dir(self.settings.install.as_ref()?),
        )
    }

    pub(super) fn finding(&self, raw: RawFinding) -> Finding {
        let message = self.redactor.clean(&raw.message).one_line(700);
        Finding::new(raw.kind, self.redactor.redact(&raw.path), raw.line, message)
    }

    pub(super) fn sentence(&self, text: &str) -> Redacted {
        self.redactor.clean(text).one_line(500)
    }

    /// The first few of `tests`.
    pub(super) fn names<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<Redacted> {
        let first = tests.into_iter().take(MAX_NAMES);
        first
            .map(|id| self.redactor.clean(&id.to_string()).one_line(300))
            .collect()
    }
}
