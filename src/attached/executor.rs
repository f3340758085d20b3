//! Carries out the tasks that the policy has for an attached run.

use std::time::Duration;

use anyhow::Result;

use super::{
    checks::Checks,
    open_run::{OpenRun, TURN},
};
use crate::{
    clock,
    judge::Judge,
    model::{Event, Judgement, ReplyCheck},
    policy::Task,
    secrets::{Redacted, Redactor},
    supervisor::Checker,
};

const REPLY_KEPT: usize = 16_000;
/// A person is waiting, so the judge gets less time than in a supervised run.
const JUDGE_TIMEOUT: Duration = Duration::from_secs(60);
const NO_JUDGE: &str =
    "There is no judge. Name one in `foreman/config.yml`, in your configuration directory.";

/// What the tasks of one review are carried out with.
pub struct Executor {
    judge: Judge,
    checks: Option<Checks>,
    job: Redacted,
    redactor: Redactor,
}

impl Executor {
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
            ledger: None,
            job: &self.job,
            rules: "",
        };
        if !matches!(task, Task::CheckJob | Task::CheckReply { .. }) {
            return checker.carry_out(task).await;
        }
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
