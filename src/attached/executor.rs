//! Carries out the policy's tasks during the review of one reply of a person's own agent.
//!
//! The policy takes the decisions. Its tasks are those of a run in which Foreman starts the agent,
//! and the same [`Checker`] does them. This file gathers what it needs in the hook's process: the
//! judge, which is the model that is asked about the reply, and, in a repository that the person
//! has trusted, the work so far and a way to run `verify`, the user's test command, on it.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::open_run::{OpenRun, TURN, exec_env};
use crate::{
    clock,
    evidence::{Inspector, Project},
    judge::Judge,
    model::{Event, Judgement, Mode, ReplyCheck, TreeState},
    observe::AgentInstructions,
    policy::Task,
    secrets::{Redacted, Redactor},
    settings::Settings,
    supervisor::Checker,
};

/// How many bytes of the agent's reply the timeline, the run's record, keeps.
const REPLY_KEPT: usize = 16_000;
/// A person is waiting, so the judge gets less time than in other runs.
const JUDGE_TIMEOUT: Duration = Duration::from_secs(60);
const NO_JUDGE: &str =
    "There is no judge. Name one in `foreman/config.yml`, in your configuration directory.";

/// What the tasks of one review are carried out with.
pub struct ReviewExecutor {
    judge: Judge,
    /// `None` if there is no work to check.
    checks: Option<Checks>,
    /// The person's request.
    job: Redacted,
    redactor: Redactor,
}

impl ReviewExecutor {
    /// Prepares the review of `reply`. It reads the checkout with git, and so may block.
    pub fn new(run: &OpenRun, reply: &str) -> Result<Self> {
        let (settings, variables) = (run.settings()?, run.variables(&[reply]));
        let redactor = variables.redactor();
        Ok(Self {
            judge: run.judge(&settings, &variables)?,
            job: redactor.clean(&settings.job),
            checks: Checks::open(run, settings, redactor.clone())?,
            redactor,
        })
    }

    /// The event that begins the review.
    pub fn turn_ended(&self, reply: &str) -> Event {
        let work = self.checks.as_ref().map(|it| it.work.clone());
        Event::TurnEnded {
            turn: TURN,
            reply: self
                .redactor
                .clean(reply)
                .trimmed()
                .truncate_middle(REPLY_KEPT),
            work: work.unwrap_or_default(),
        }
    }

    /// Carries out one of the policy's tasks, and returns its result.
    pub async fn carry_out(&self, task: Task) -> Result<Event> {
        let checker = Checker {
            judge: &self.judge,
            inspector: self.checks.as_ref().map(|it| &it.inspector),
            // No tokens are counted here, and the judge is shown no rules of the repository's.
            ledger: None,
            job: &self.job,
            rules: "",
        };
        // Only the two tasks that ask the judge need a model and a time limit.
        if !matches!(task, Task::CheckJob | Task::CheckReply { .. }) {
            return checker.carry_out(task).await;
        }
        // A judge with no model cannot read any text.
        if !self.judge.info.reads_the_job() {
            return Ok(self.unanswered(&task, NO_JUDGE));
        }
        match clock::timeout(JUDGE_TIMEOUT, checker.carry_out(task.clone())).await {
            Some(result) => result,
            None => Ok(self.unanswered(&task, "The judge gave no answer within a minute.")),
        }
    }

    /// The result of a task for the judge that got no answer, for the reason `why`.
    fn unanswered(&self, task: &Task, why: &str) -> Event {
        let judgement = Judgement {
            error: Some(self.redactor.redact(why)),
            ..Judgement::default()
        };
        match *task {
            Task::CheckReply { turn, .. } => Event::ReplyChecked(ReplyCheck { turn, judgement }),
            _ => Event::JobChecked(judgement),
        }
    }
}

/// The work of a request so far, and what can check it.
struct Checks {
    work: TreeState,
    inspector: Inspector,
}

impl Checks {
    /// Reads the work of `run` from the checkout. It returns `None` if there is nothing to check.
    fn open(run: &OpenRun, settings: Settings, redactor: Redactor) -> Result<Option<Self>> {
        // The files at the time of the request are recorded only in a trusted repository.
        let Some(state) = &run.starting_state else {
            return Ok(None);
        };
        // If the agent has used no tool, any change is somebody else's.
        if !run.has_used_a_tool {
            return Ok(None);
        }
        let exec = exec_env();
        let repo = Arc::new(state.reopen(&run.place.root, &exec)?);
        let work = repo.capture()?;
        // No file has changed since the request.
        if work.files == 0 {
            return Ok(None);
        }
        let project = Project {
            // This keeps what the agent did to ignored files out of the copy in which `verify`
            // runs.
            earlier_workers: Some(state.workers_since(&repo)?),
            repo,
            settings,
            // The repository's rules, such as `AGENTS.md`, are for a reviewing agent and for
            // protected paths, and neither applies here.
            rules: AgentInstructions::default(),
            exec,
            // The checkout holds the work already.
            users_exec: None,
            kept_room: Some(run.room_dir()),
            redactor,
            run_dir: run.dir.clone(),
            session: None,
            mode: Mode::Attached { has_checks: true },
            sandbox: None,
            set_up_on: None,
            proposal: None,
            not_fetched: None,
        };
        let inspector = Inspector::new(project);
        Ok(Some(Self { work, inspector }))
    }
}
