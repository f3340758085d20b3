//! The effects that call the judge or run a check.

use std::time::Duration;

use super::{Message, Supervisor};
use crate::{
    blocking,
    judge::{Facts, FinalReply, QuestionPrompt},
    model::{Assessment, Event, TreeState},
    observe::Snapshot,
};

/// Snapshots with the same fingerprint differ in the time alone.
#[derive(Clone, PartialEq)]
pub(super) struct Fingerprint(TreeState, u64);

impl Supervisor<'_> {
    pub(super) fn screen(&mut self) {
        self.spawn(|parts| async move {
            let answered = parts
                .judge
                .screen(&parts.start.settings.job, &parts.start.rules)
                .await;
            if let Some(error) = answered.rejection(&parts.start.judge) {
                return Err(error.into());
            }
            Ok(Event::JobChecked(answered.judgement))
        });
    }

    pub(super) fn assess(&mut self, ask: u64, turn: u64, force: bool) {
        let (journal, outbox) = (self.journal.clone(), self.outbox.clone());
        let last_sent = self.last_sent.clone().filter(|_| !force);
        let ended = self.journal.ended_with.clone().or(self.inspected.clone());
        let task = self.spawn(|parts| async move {
            let (parts_here, journal_here) = (parts.clone(), journal.clone());
            let work = match ended {
                Some(work) => work,
                None => {
                    let repo = parts.repo.clone();
                    // A file can vanish while git reads it. The next look will do.
                    let Ok(work) = blocking(move || repo.capture_fast()).await else {
                        return Ok(Event::Unchanged { ask });
                    };
                    work
                }
            };
            let fingerprint = Fingerprint(work.clone(), journal.revision);
            if last_sent.as_ref() == Some(&fingerprint) {
                return Ok(Event::Unchanged { ask });
            }
            let work_here = work.clone();
            let snapshot = blocking(move || {
                let start = &parts_here.start;
                Snapshot::new(
                    &start.settings.job,
                    &start.rules,
                    journal_here,
                    &parts_here.repo,
                    &work_here,
                    &parts_here.redactor,
                )
            });
            let snapshot = snapshot.await?;
            let inspection = journal
                .inspection
                .as_ref()
                .filter(|inspection| inspection.tree == work.tree);
            let verify_passed = inspection
                .and_then(|inspection| inspection.verify.as_ref())
                .map(|run| run.exit.passed());
            let facts = Facts {
                changed: work.files > 0,
                verify_passed,
            };
            let questions = QuestionPrompt::of(&parts.start.questions);
            let judgement = parts
                .judge
                .ask(&|budget| snapshot.render(budget), &questions, facts)
                .await
                .judgement;
            if judgement.error.is_none() {
                outbox.send(Message::Snapshot(fingerprint)).await.ok();
            }
            Ok(Event::Assessed(Assessment {
                ask,
                turn,
                work,
                judgement,
            }))
        });
        // Its answer would be about a state that has moved on.
        if let Some(outdated) = self.assessing.replace(task) {
            outdated.abort();
        }
    }

    pub(super) fn review(&mut self, turn: u64, screen: bool) {
        let (reply, activity) = (
            self.journal.reply.clone().unwrap_or_default(),
            self.journal.activity(),
        );
        self.spawn(|parts| async move {
            let settings = &parts.start.settings;
            let ended = FinalReply {
                turn,
                job: &settings.job,
                reply: &reply,
                activity: &activity,
            };
            Ok(Event::ReplyChecked(
                parts
                    .judge
                    .review(&ended, settings.back_to_work_threshold, screen)
                    .await,
            ))
        });
    }

    pub(super) fn inspect(&mut self, turn: u64, work: TreeState) {
        self.inspected = Some(work.clone());
        self.spawn(|parts| async move {
            parts
                .inspector
                .inspect(turn, &work)
                .await
                .map(Event::Inspected)
        });
    }

    pub(super) fn prove(&mut self, work: TreeState, within: Duration) {
        let verify = self
            .journal
            .inspection
            .as_ref()
            .and_then(|inspection| inspection.verify.as_ref());
        let took = Duration::from_millis(verify.map_or(0, |run| run.duration_ms));
        self.spawn(|parts| async move {
            Ok(Event::Proved(
                parts.inspector.prove(&work, took, within).await,
            ))
        });
    }
}
