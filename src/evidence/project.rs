//! What every check of the agent's work needs, and what stays the same for a whole run.
//!
//! A [`Project`] is made once, before the agent starts. Its methods also turn outside text, such as
//! a test's name, into the short and redacted form that the timeline, a run's log of events, can
//! record. The number given to `one_line` is the most bytes that are kept.

use std::{path::PathBuf, sync::Arc};

use super::test_names::{self, ListedTest};
use crate::{
    detectors::RawFinding,
    model::{CommitId, Finding, Mode, TestId, TreeId},
    observe::AgentInstructions,
    process::ExecEnv,
    repo::Repo,
    sandbox::ChecksSandbox,
    secrets::{Redacted, Redactor},
    session::{EarlierWorkers, Session},
    settings::Settings,
};

/// The project under check.
pub struct Project {
    pub repo: Arc<Repo>,
    pub settings: Settings,
    /// The repository's instructions for agents, such as `AGENTS.md`.
    pub rules: AgentInstructions,
    /// The environment and the account in which the user's commands run: `verify`, which checks the
    /// work, and `install`, which installs its dependencies.
    pub exec: ExecEnv,
    /// The environment and the account in which the user would run `verify`, outside any sandbox.
    /// `None` if the base must not run with those rights, as a worker's commit or a fork's must not.
    pub users_exec: Option<ExecEnv>,
    /// Where the clean copy of the project outlasts this process. With `None` it is temporary.
    pub kept_room: Option<PathBuf>,
    /// In the GitHub Actions, what the checks have in place of the agent's home and temporary files.
    pub sandbox: Option<Arc<ChecksSandbox>>,
    pub redactor: Redactor,
    /// Where Foreman writes this run's files. It may be inside the checkout, and is no part of the
    /// project.
    pub run_dir: PathBuf,
    /// The run's record on disk. `None` if no agent is to run, as in a check of a pull request.
    pub session: Option<Arc<Session>>,
    /// Whose work is checked.
    pub mode: Mode,
    /// In a resumed run, what the agents of the earlier runs may have done to the ignored files.
    pub earlier_workers: Option<EarlierWorkers>,
    /// The git tree for which `setup`, the user's script in the GitHub Action, installed the
    /// dependencies, if that is not the one checked out.
    pub set_up_on: Option<TreeId>,
    /// `None` unless the work is for a pull request.
    pub proposal: Option<PullRequestContext>,
    /// What a shallow, partial or sparse checkout lacks, in sentences for the agents.
    pub not_fetched: Option<String>,
}

impl Project {
    /// Whether the work is somebody else's, and is only checked.
    pub(super) fn is_a_check(&self) -> bool {
        !self.mode.allows_worker()
    }

    /// Whether the work was made in this checkout before the run, and is only checked.
    pub(super) fn is_a_local_check(&self) -> bool {
        self.is_a_check() && self.proposal.is_none()
    }

    /// Gives the checks their own home and an empty temporary directory, if the run has a sandbox.
    pub(super) fn enter_the_checks_sandbox(&self) -> anyhow::Result<()> {
        self.sandbox.iter().try_for_each(|it| it.enter())
    }

    /// Gives the agent its own home back, if the checks have had theirs in its place.
    pub(super) fn leave_the_checks_sandbox(&self) {
        // The check that has just ended is still valid, so this does not fail it.
        if let Err(error) = self.sandbox.iter().try_for_each(|it| it.leave()) {
            tracing::debug!("{error:#}");
        }
    }

    /// The user's `verify` command, for a shell that starts at the repository's root.
    pub(super) fn verify_command(&self) -> String {
        let verify = self.settings.verify.as_deref().unwrap_or_default();
        self.settings.in_working_dir(verify)
    }

    /// The user's `install` command, if one is set, for a shell that starts at the repository's
    /// root.
    pub(super) fn install_command(&self) -> Option<String> {
        let install = self.settings.install.as_ref()?;
        Some(self.settings.in_working_dir(install))
    }

    /// The user's `reset` command, if one is set, for a shell that starts at the repository's root.
    pub(super) fn reset_command(&self) -> Option<String> {
        let reset = self.settings.reset.as_ref()?;
        Some(self.settings.in_working_dir(reset))
    }

    /// `verify` and `reset` as one script, to be read for the files that the checks run.
    pub(super) fn verify_and_reset(&self) -> String {
        let reset = self.settings.reset.as_deref().unwrap_or_default();
        format!("{}\n{reset}", self.verify_command())
    }

    /// A finding (something wrong or suspicious in the work) as it is recorded: redacted, and with
    /// its message on one line. That has room for two quotations in any script, and for the count
    /// of like findings that may follow them.
    pub(super) fn finding(&self, raw: RawFinding) -> Finding {
        let message = self.redactor.clean(&raw.message).one_line(2500);
        Finding::new(raw.kind, self.redactor.redact(&raw.path), raw.line, message)
    }

    /// `text` as it is recorded: redacted, and on one short line.
    pub(super) fn sentence(&self, text: &str) -> Redacted {
        self.redactor.clean(text).one_line(500)
    }

    /// The names of the first few of `tests`, as they are recorded. The first of many variants of a
    /// parametrised test stands for them all.
    pub(super) fn names<'a>(&self, tests: impl IntoIterator<Item = &'a TestId>) -> Vec<Redacted> {
        let listed = test_names::listed(tests);
        listed.iter().map(|it| self.name_of(it)).collect()
    }

    fn name_of(&self, test: &ListedTest) -> Redacted {
        let name = self.redactor.clean(&test.id.to_string()).one_line(300);
        match test.more_variants {
            0 => name,
            more => self
                .redactor
                .redact(&format!("{name} (and {more} more variants)")),
        }
    }
}

/// What the checks know about the pull request that the work is to become.
#[derive(Clone, Debug, Default)]
pub struct PullRequestContext {
    /// The repository's template for pull requests. It is empty if there is none.
    pub template: String,
    /// The earlier attempts that reviewers have turned down, which the work should not repeat.
    pub rejected: Vec<RejectedChange>,
    /// The newest commit of Foreman's open pull request. All of it has met the conditions for
    /// finishing a run, or was pushed by a person.
    pub delivered: Option<CommitId>,
    /// A line for each of the repository's other open pull requests.
    pub open_pulls: String,
    /// The jobs that fail in the pull request's CI, with parts of their logs. It is empty if none does.
    pub failed_ci: String,
}

/// A pull request for the same task that was closed unmerged. The checkout has both commits.
#[derive(Clone, Debug)]
pub struct RejectedChange {
    pub number: u64,
    /// The commit that its change is measured from.
    pub base: CommitId,
    /// Its newest commit.
    pub head: CommitId,
}
