//! Carries out the checks of a job, a reply or a tree of files, and gives each result as an event
//! for the policy, which takes the decisions.
//!
//! A check either asks a model or runs the user's `verify` command. The *judge* is the model that
//! answers yes/no questions, and the *inspector* runs `verify` in a clean copy of the project.
//! [`Checker`] does this for supervised runs and for the plugins in a person's own agent alike, and
//! [`check`] adds what only a supervised run has: a restricted network, and a *delivery*, which
//! pushes the work.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};

use super::context::RunContext;
use crate::{
    evidence::Inspector,
    gateway::Ledger,
    judge::Judge,
    model::{Event, Finding, ProbeResults, ReplyCheck, Role, TreeState},
    policy::Task,
    util::blocking,
};

/// What the checks of one run are carried out with.
pub struct Checker<'a> {
    pub judge: &'a Judge,
    /// `None` if there is no work to check, as after a plugin's turn that changed no file.
    pub inspector: Option<&'a Inspector>,
    /// Where the tokens of the model calls are added up. `None` if the run does not count them.
    pub ledger: Option<&'a Ledger>,
    /// The job's text, redacted.
    pub job: &'a str,
    /// The repository's rules for agents, redacted. If they are empty, the judge is not asked
    /// whether they allow the job.
    pub rules: &'a str,
}

impl Checker<'_> {
    /// Carries out `task`, and returns its result.
    ///
    /// A model that gives no answer and a `verify` that fails are results. An error is Foreman's
    /// own failure, or a task that is not a check.
    pub async fn carry_out(&self, task: Task) -> Result<Event> {
        Ok(match task {
            Task::CheckJob => {
                let judgement = self.judge.check_job(self.job, self.rules).await;
                self.count(Role::Judge, judgement.tokens);
                Event::JobChecked(judgement)
            }
            Task::CheckReply {
                turn,
                reply,
                also_ask,
            } => {
                let judgement = self.judge.check_reply(self.job, &reply, also_ask).await;
                self.count(Role::Judge, judgement.tokens);
                Event::ReplyChecked(ReplyCheck { turn, judgement })
            }
            // The writer words the message that sends back an agent which stopped early.
            Task::WriteInstruction(order) => {
                let writer = &self.judge.writer;
                let written = writer
                    .write(self.job, &order.activity, &order.reply, order.work_left)
                    .await;
                self.count(Role::Writer, written.tokens);
                Event::InstructionWritten {
                    turn: order.turn,
                    instruction: written.instruction,
                }
            }
            // The baseline is the run of `verify` on the old code.
            Task::RunBaseline { within_ms } => {
                let within = Duration::from_millis(within_ms);
                Event::BaselineEnded(Box::new(self.inspector()?.run_baseline(within).await))
            }
            Task::Inspect {
                turn,
                work,
                within_ms,
            } => {
                let within = Duration::from_millis(within_ms);
                let inspection = self.inspector()?.inspect(turn, &work, within).await?;
                Event::Inspected(Box::new(inspection))
            }
            // A proof is a test that fails on the old code and passes on the new.
            Task::Prove { tree, within_ms } => {
                let within = Duration::from_millis(within_ms);
                Event::Proved(Box::new(self.inspector()?.prove(&tree, within).await?))
            }
            // A probe is a script that shows one of the verifier's claims.
            Task::RunProbes {
                turn,
                tree,
                probes,
                within_ms,
            } => {
                let within = Duration::from_millis(within_ms);
                let probes = self.inspector()?.run_probes(&tree, probes, within).await?;
                Event::Probed(ProbeResults { turn, tree, probes })
            }
            Task::RunWorker(_)
            | Task::Steer { .. }
            | Task::Stop(_)
            | Task::Assess(_)
            | Task::TryVerifier { .. }
            | Task::RunVerifier(_)
            | Task::Save(_) => bail!("the task {task:?} is not a check"),
        })
    }

    fn inspector(&self) -> Result<&Inspector> {
        self.inspector.context("there is no work to check")
    }

    fn count(&self, role: Role, tokens: Option<u64>) {
        if let (Some(ledger), Some(tokens)) = (self.ledger, tokens) {
            ledger.add(role, tokens);
        }
    }
}

/// Carries out one check of a supervised run.
pub(super) async fn check(context: Arc<RunContext>, task: Task) -> Result<Event> {
    let checker = Checker {
        judge: &context.judge,
        inspector: Some(&context.inspector),
        ledger: Some(&context.ledger),
        job: &context.start.settings.job,
        rules: &context.start.rules,
    };
    match &task {
        Task::RunBaseline { within_ms } => {
            let within = Duration::from_millis(*within_ms);
            // While this guard lives, the proxy allows each host that `verify` reaches, for good.
            // That is safe only on code that no agent wrote, which is what `trusts_the_base` says.
            let learning = match &context.network {
                Some(network) if network.trusts_the_base => Some(network.proxy.learn()),
                _ => None,
            };
            let event = checker.carry_out(task).await?;
            drop(learning);
            if context.start.mode.allows_worker() {
                context.inspector.get_ready_for_earlier_work(within).await;
            }
            Ok(event)
        }
        Task::Inspect { work, .. } => {
            let work = work.clone();
            let mut event = checker.carry_out(task).await?;
            if let Event::Inspected(inspection) = &mut event {
                let reminders = reminders_for_delivery(context.clone(), work).await;
                inspection.notes.extend(reminders);
            }
            Ok(event)
        }
        _ => checker.carry_out(task).await,
    }
}

/// What the agent could still do to make `work` ready to push, such as to settle a conflict.
async fn reminders_for_delivery(context: Arc<RunContext>, work: TreeState) -> Vec<Finding> {
    let Some(delivery) = context.delivery.clone() else {
        return Vec::new();
    };
    // No file has changed, so there is nothing to make ready.
    if work.files == 0 {
        return Vec::new();
    }
    let review = blocking(move || delivery.review(context.repo(), &context.redactor, &work));
    // A reminder never keeps a run from finishing, so the run goes on if they cannot be worked out.
    review.await.unwrap_or_else(|error| {
        tracing::debug!("cannot tell whether the work is ready: {error:#}");
        Vec::new()
    })
}
