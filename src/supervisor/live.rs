//! The loop of a run that Foreman drives from start to end.
//!
//! Each pass takes one event: a task's result, a timer or a cancel. The event is written to the
//! timeline, which is the run's record, and is then given to the policy, which takes all decisions.
//! The policy answers with effects, such as starting a task, and the loop carries those out. When
//! the policy ends the run, the reports are made from the timeline.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Error, Result};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{context::RunContext, executor::TaskExecutor};
use crate::{
    clock,
    error::SetupError,
    model::{Event, Record, Rule},
    policy::{Effect, Policy},
    process::reaper,
    report::{self, terminal::LiveView},
    timeline::{Timeline, TimelineWriter},
};

/// Passes events to the policy and tasks to the executor, which runs them, and keeps the time and
/// the timeline.
struct LiveLoop {
    context: Arc<RunContext>,
    policy: Policy,
    executor: TaskExecutor,
    writer: TimelineWriter,
    /// What the terminal shows while the run goes on.
    view: LiveView,
    began: Instant,
    /// When the policy has asked to be woken.
    wake_at: Option<Instant>,
    /// Foreman's own first failure, which is returned once the work has been saved.
    failure: Option<Error>,
    has_ended: bool,
}

/// Runs the job to its end, shows it on stderr, and writes its reports.
///
/// An error is a [`SetupError`] or Foreman's own failure, and the work is saved all the same.
pub async fn supervise(context: Arc<RunContext>, cancel: CancellationToken) -> Result<Timeline> {
    let span = tracing::debug_span!("run", id = %context.session.id);
    let writer = context
        .session
        .start_recording()
        .map_err(SetupError::from)?;
    let supervised = LiveLoop::new(context.clone(), writer, &cancel)
        .run(&cancel)
        .instrument(span)
        .await;
    let reported = write_reports(&context);
    if let Ok(timeline) = &reported {
        ensure_judge_was_accepted(&context, timeline)?;
        // The summary is shown after a failure too, since it says what became of the work.
        report::terminal::show_summary(timeline);
    }
    supervised?;
    reported
}

/// Reads the finished timeline back, and writes the reports beside it.
fn write_reports(context: &RunContext) -> Result<Timeline> {
    let timeline = context.session.timeline()?;
    // This only tidies the store, Foreman's own git directory for the run, which is no reason to
    // lose the reports.
    if let Err(error) = context.session.close(&timeline) {
        tracing::debug!("the git store was not tidied: {error:#}");
    }
    report::write_files(&timeline, &context.session.dir)?;
    Ok(timeline)
}

/// Fails if the run ended because the provider of the judge, the model that watches the run,
/// rejected its key, model or URL. That is reported as bad set-up, and not as an outcome.
fn ensure_judge_was_accepted(context: &RunContext, timeline: &Timeline) -> Result<(), SetupError> {
    let was_rejected = timeline
        .ending()
        .is_some_and(|ending| ending.rule == Rule::JudgeRejected);
    if !was_rejected {
        return Ok(());
    }
    // The provider's error is in the record of the judge's check of the job.
    let judgement = timeline.last(|event| match event {
        Event::JobChecked(judgement) => Some(judgement),
        _ => None,
    });
    match judgement {
        Some(judgement) => context.judge.ensure_not_rejected(judgement),
        None => Ok(()),
    }
}

impl LiveLoop {
    fn new(context: Arc<RunContext>, writer: TimelineWriter, cancel: &CancellationToken) -> Self {
        Self {
            policy: Policy::new(context.start.clone()),
            executor: TaskExecutor::new(context.clone(), cancel.clone()),
            context,
            writer,
            view: LiveView::default(),
            began: clock::now(),
            wake_at: None,
            failure: None,
            has_ended: false,
        }
    }

    /// Passes events to the policy until it ends the run, and then ends every process that is left.
    async fn run(mut self, cancel: &CancellationToken) -> Result<()> {
        self.feed(Event::Started(Box::new(self.context.start.clone())));
        let mut is_cancelled = false;
        while !self.has_ended {
            // A cancel comes first, so that a busy agent cannot delay it. It does not leave the
            // loop: the policy still has the work saved.
            tokio::select! {
                biased;
                () = cancel.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    // Only seconds are left, so large files are no longer read.
                    self.context.repo().hurry();
                    self.feed(Event::Cancelled);
                }
                result = self.executor.next_event() => match result {
                    Ok(event) => self.feed(event),
                    Err(error) => self.fail(error),
                },
                () = clock::sleep_until(self.wake_at.unwrap_or(self.began)), if self.wake_at.is_some() => {
                    self.wake_at = None;
                    self.feed(Event::Woke);
                }
            }
        }
        self.executor.shut_down().await;
        reaper::kill_all().await;
        // The agent may have deleted the run's directory, and the timeline in it.
        let restored = self.writer.restore_if_deleted();
        self.failure.map_or(restored, Err)
    }

    /// Records `event`, gives it to the policy, and carries out the effects.
    ///
    /// The policy sees exactly what the timeline holds, so a replay gives the same decisions.
    fn feed(&mut self, event: Event) {
        let at_ms = clock::since(self.began).as_millis() as u64;
        let event_name: &str = (&event).into();
        let record = Record { at_ms, event };
        // A line that cannot be written ends the run, but only after this event's effects.
        let mut written = self.record(&record);
        for effect in self.policy.step(at_ms, &record.event) {
            match effect {
                Effect::Record(decision) => {
                    tracing::debug!(
                        "{} ({}): {}",
                        decision.action,
                        decision.rule,
                        decision.reason
                    );
                    written = written.and(self.record(&Record {
                        at_ms,
                        event: Event::Decided(decision),
                    }));
                }
                Effect::End(summary) => {
                    tracing::debug!("ended in {} ({})", summary.outcome, summary.rule);
                    written = written.and(self.record(&Record {
                        at_ms,
                        event: Event::Ended(summary),
                    }));
                    self.has_ended = true;
                }
                Effect::WakeAt(at_ms) => {
                    self.wake_at = Some(self.began + Duration::from_millis(at_ms));
                }
                Effect::Ignored { phase } => {
                    tracing::debug!(phase, "ignored the event {event_name}");
                }
                Effect::Start(task) => self.executor.start(task),
            }
        }
        if let Err(error) = written {
            self.fail(error);
        }
    }

    fn record(&mut self, record: &Record) -> Result<()> {
        let written = self.writer.append(record);
        self.view.show(record);
        written
    }

    /// Tells the policy of Foreman's own failure, so that it saves the work and ends the run.
    fn fail(&mut self, error: Error) {
        tracing::debug!("failed: {error:#}");
        // Only the first is passed on. On a full disk, recording the failure would fail again,
        // without end.
        if self.failure.is_none() {
            let message = self.context.redactor.clean_error(&error);
            self.failure = Some(error);
            self.feed(Event::Failed { message });
        }
    }
}
