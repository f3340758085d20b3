//! Decides whether `verify`, the user's check command, gets `HTTPS_PROXY` and the like on a
//! restricted network, whose only way out is Foreman's proxy.
//!
//! In the project's own CI there are no such variables. With them, an HTTP library connects to the
//! proxy, and so misses the mock that a test has set up for a host. Without them, it reaches no
//! real host. So `verify` starts without. A run that misses a host is repeated with them, which is
//! a *trial*, and they stay if that helps.

use std::{collections::BTreeSet, net::IpAddr, sync::Arc};

use super::test_run::TestRun;
use crate::{
    model::{TestStatus, TreeId},
    network::Proxy,
    process::ExecEnv,
    sandbox::ChecksSandbox,
};

/// Whether `verify` gets the variables, with what is needed to change that.
pub(super) struct ProxyChoice {
    sandbox: Arc<ChecksSandbox>,
    proxy: Arc<Proxy>,
    has_variables: bool,
    /// Whether the next run is a trial.
    is_trial_due: bool,
    /// How often a run may miss a host without a new trial, since the last one did not help.
    harmless_misses: usize,
    /// The versions of the work whose failure has had a trial.
    tried_on: BTreeSet<TreeId>,
    /// The sandbox's count when the latest run began, if that was without the variables.
    misses_before: Option<usize>,
    /// The proxy's count when the latest run began.
    requests_before: usize,
}

impl ProxyChoice {
    /// `None` on an open network, where there is nothing to choose.
    pub fn new(sandbox: &Arc<ChecksSandbox>) -> Option<Self> {
        let proxy = sandbox.proxy.clone()?;
        // A program that goes to a bare address looks up no name, so its miss could not be seen.
        let allowed = proxy.allowed();
        Some(Self {
            has_variables: allowed.iter().any(|it| it.parse::<IpAddr>().is_ok()),
            sandbox: sandbox.clone(),
            proxy,
            is_trial_due: false,
            harmless_misses: 0,
            tried_on: BTreeSet::new(),
            misses_before: None,
            requests_before: 0,
        })
    }

    /// Sets the variables in `exec` for a run of the shell `script` that is about to begin.
    pub fn begin_run(&mut self, script: &str, exec: &mut ExecEnv) {
        if std::mem::take(&mut self.is_trial_due) || self.has_variables {
            self.proxy.point_all_java_at(exec);
            self.misses_before = None;
        } else {
            self.proxy.leave_to_package_managers(script, exec);
            self.misses_before = Some(self.sandbox.missed_hosts());
        }
        self.requests_before = self.proxy.requests();
    }

    /// Makes the next run a trial, if the latest calls for one. Returns whether it does.
    ///
    /// `failed_work` is that run's tree, if it was the agent's work and failed. Few misses are then no
    /// sign of harmless ones: a build stops at the first new dependency that it cannot fetch.
    pub fn ask_for_a_trial(&mut self, failed_work: Option<&TreeId>) -> bool {
        let Some(before) = self.misses_before.take() else {
            return false;
        };
        let misses = self.sandbox.missed_hosts() - before;
        let is_a_new_failure =
            misses > 0 && failed_work.is_some_and(|tree| self.tried_on.insert(tree.clone()));
        self.is_trial_due = is_a_new_failure || misses > self.harmless_misses;
        self.harmless_misses = self.harmless_misses.max(misses);
        self.is_trial_due
    }

    /// Makes the next run a trial although no miss was seen, unless `verify` has the variables
    /// already. Returns whether it does.
    pub fn insist_on_a_trial(&mut self) -> bool {
        self.is_trial_due = !self.has_variables;
        self.is_trial_due
    }

    /// Keeps the variables if the trial `with` them did better than the run `without`. Returns
    /// whether it did.
    pub fn settle(&mut self, with: &TestRun, without: &TestRun) -> bool {
        let has_used_the_proxy = self.proxy.requests() > self.requests_before;
        // If both fail alike, the host may be needed as soon as some other fault is mended.
        let is_better = if without.exit.passed() {
            success(with) > success(without)
        } else {
            success(with) >= success(without)
        };
        self.has_variables = has_used_the_proxy && is_better;
        self.has_variables
    }
}

/// How well a run went, in a form that can be compared: first by its verdict, then by how many
/// tests passed.
fn success(run: &TestRun) -> (bool, usize) {
    let passed = run.results.with_status(TestStatus::Passed);
    (run.exit.passed(), passed.count())
}
