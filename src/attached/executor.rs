//! Carries out the tasks that the policy has for an attached run.

use std::time::Duration;

use anyhow::{Context, Result, bail};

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
};

const REPLY_KEPT: usize = 16_000;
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

    /// A person is waiting, so the judge gets less time than in a supervised run.
    async fn in_time(&self, asking: impl Future<Output = Judgement>) -> Judgement {
        if !self.judge.info.reads_the_job() {
            return self.no_answer(NO_JUDGE);
        }
        let judgement = clock::timeout(JUDGE_TIMEOUT, asking).await;
        judgement.unwrap_or_else(|| self.no_answer("The judge gave no answer within a minute."))
    }

    fn no_answer(&self, why: &str) -> Judgement {
        Judgement {
            error: Some(self.redactor.redact(why)),
            ..Judgement::default()
        }
    }

    pub async fn carry_out(&self, task: Task) -> Result<Event> {
        let (judge, job) = (&self.judge, &self.job);
        let inspector = || {
            self.checks
                .as_ref()
                .map(|it| &it.inspector)
                .context("there is no work to check")
        };
        Ok(match task {
            Task::CheckJob => Event::JobChecked(self.in_time(judge.check_job(job, "")).await),
            Task::CheckReply {
                turn,
                reply,
                also_ask,
            } => {
                let judgement = self.in_time(judge.check_reply(job, &reply, also_ask)).await;
                Event::ReplyChecked(ReplyCheck { turn, judgement })
            }
            Task::WriteInstruction(order) => {
                let writing =
                    judge
                        .writer
                        .write(job, &order.activity, &order.reply, order.work_left);
                Event::InstructionWritten {
                    turn: order.turn,
                    instruction: writing.await.instruction,
                }
            }
            Task::RunBaseline { within_ms } => {
                let baseline = inspector()?.run_baseline(Duration::from_millis(within_ms));
                Event::BaselineEnded(Box::new(baseline.await))
            }
            Task::Inspect {
                turn,
                work,
                within_ms,
            } => {
                let inspection =
                    inspector()?.inspect(turn, &work, Duration::from_millis(within_ms));
                Event::Inspected(Box::new(inspection.await?))
            }
            task => bail!("an attached run has no task {task:?}"),
        })
    }
}
