//! Starts a run in the user's own checkout, with the user's own account, and reports its end.
//!
//! `foreman run`, `resume`, `check` and `demo` each prepare a [`LocalStart`], and hand it to [`run`]. Unlike
//! a run in the GitHub Action, a local one has no sandbox, and pushes nothing: the work stays in
//! the checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    flags::OutputFlags,
    output::{ExitStatus, print_until_cancelled},
};
use crate::{
    error::SetupError,
    judge::Judge,
    logging::terminal::eprint,
    model::{Continues, Gate, Mode, Outcome, RunSummary},
    process::ExecEnv,
    report::{HTML_FILE, RunResult},
    session::{CheckoutLock, Session, Terms},
    settings::{Settings, Variables, credentials::is_foremans_alone},
    supervisor::{RunContext, RunOptions, supervise},
    timeline::Timeline,
};

/// A run that is ready to start.
pub struct LocalStart {
    /// The run's directory, and its saved states of the work.
    pub session: Session,
    pub settings: Settings,
    /// Whether an agent is to do the job, or work that is there already is to be checked.
    pub mode: Mode,
    /// The earlier run that this one goes on from.
    pub continues: Option<Continues>,
}

impl LocalStart {
    /// Prepares a run that goes on from no other.
    ///
    /// `terms` are the settings as they were given. `out` is the user's choice of run directory.
    pub fn first(lock: CheckoutLock, mut terms: Terms, out: Option<&Path>) -> Result<Self> {
        Ok(Self {
            settings: terms.settings(&lock.checkout.root)?,
            session: Session::create(lock, terms, out, &exec_env())?,
            mode: Mode::Work,
            continues: None,
        })
    }
}

/// A run that has ended.
pub struct EndedRun {
    /// The record of the run's events and decisions.
    pub timeline: Timeline,
    pub dir: PathBuf,
}

impl EndedRun {
    /// Says how to go on, and prints the result if that was asked for.
    pub async fn report(
        &self,
        output: &OutputFlags,
        cancel: &CancellationToken,
    ) -> Result<ExitStatus> {
        if self.timeline.start.mode.allows_worker()
            && let Some(command) = self.timeline.ending().and_then(how_to_go_on)
        {
            eprint(&format!("To go on: {command}"));
        }
        if output.json {
            let json = RunResult::new(&self.timeline, &self.dir).json()?;
            print_until_cancelled(json, cancel).await?;
        }
        Ok(ExitStatus::of_run(&self.timeline))
    }
}

/// The environment of the programs that a local run starts: the user's own, less the credentials
/// that only Foreman needs, such as GitHub's token.
pub fn exec_env() -> ExecEnv {
    ExecEnv::inheriting(is_foremans_alone)
}

/// The judge that a run in `dir` would have: what answers yes/no questions about the run.
pub fn judge(settings: &Settings, dir: &Path) -> Result<Judge> {
    Judge::standalone(settings, &Variables::of_process(), &exec_env(), dir)
}

/// Supervises the run, and says where its report is.
pub async fn run(start: LocalStart, cancel: CancellationToken) -> Result<EndedRun> {
    let dir = start.session.dir.clone();
    // A check may be of a branch that was only just checked out. If that changes the dependencies, the
    // ones that are installed cannot be taken for its own.
    let is_a_check = !start.mode.allows_worker();
    let set_up_on = is_a_check.then(|| start.session.repo.start_tree.clone());
    // What is `None` here is for the action: a sandbox and its network, a push and a pull request.
    let options = RunOptions {
        network: None,
        checks_sandbox: None,
        session: start.session,
        settings: start.settings,
        variables: Variables::of_process(),
        exec: exec_env(),
        users_exec: (!is_a_check).then(exec_env),
        mode: start.mode,
        continues: start.continues,
        needs_a_green_base: false,
        is_a_repair: false,
        set_up_on,
        delivery: None,
        may_outlast_a_cancel: false,
        proposal: None,
    };
    let context = RunContext::new(options).map_err(SetupError::from)?;
    let timeline = supervise(context.into(), cancel).await?;
    eprint(&format!("Report: {}", dir.join(HTML_FILE).display()));
    Ok(EndedRun { timeline, dir })
}

/// The `foreman resume` command that suits `ending`, or `None` after a FINISH, a run that
/// succeeded.
fn how_to_go_on(ending: &RunSummary) -> Option<String> {
    // A run that ends with a question has a follow-up, which says what a person can do about it.
    let Some(follow_up) = &ending.follow_up else {
        if ending.outcome == Outcome::Finish {
            return None;
        }
        return Some("`foreman resume`".into());
    };
    let mut advice = String::from("`foreman resume --answer TEXT`");
    // These are the gates, the conditions for FINISH, that failed and that a person may waive.
    if !follow_up.approvable.is_empty() {
        let gates = Gate::quoted_titles(&follow_up.approvable);
        advice +=
            &format!(", or `foreman resume --approve` to waive {gates} for exactly this work");
    } else if follow_up.asks_permission {
        advice += ", or `foreman resume --approve` to say yes";
    }
    Some(advice)
}
