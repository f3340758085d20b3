//! A run's timeline in memory, and the questions that its readers ask of it.
//!
//! A timeline is the list of all that happened in a run, in order: the activity of the *worker*
//! (the agent that does the job), the answers of the *judge* (a model that watches it), the results
//! of the checks, and each decision. Reports, the calibration of the judge's thresholds and
//! `foreman resume` all read a run through [`Timeline`]. Times are milliseconds since the start of
//! the run.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result, bail};

use super::{
    reader::{self, NOT_A_TIMELINE, ParsedTimeline},
    writer::FILE,
};
use crate::{
    model::{
        Action, Assessment, Decision, Event, Mode, Record, ReportedTokens, Rule, RunSummary, Saved,
        Spend, Start, TokenCount, VerifyCost,
    },
    secrets::Redacted,
};

/// A run as it was recorded. It has no summary if it is still going, or was killed.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub start: Start,
    /// Every line of the timeline, the first included.
    pub records: Vec<Record>,
    /// Whether the last line was cut short, and so is missing from `records`.
    pub torn: bool,
}

impl Timeline {
    /// Reads the whole timeline in `run_dir`, of any format so far.
    pub fn open(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Self::read(BufReader::new(file)).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Reads the first line, and those that begin at the byte `offset` or later.
    ///
    /// As a plugin in a person's own agent, Foreman starts a process for each tool call, and this
    /// keeps that quick in a long run.
    pub fn open_from(run_dir: &Path, offset: u64) -> Result<Self> {
        let mut file = BufReader::new(fs_err::File::open(run_dir.join(FILE))?);
        let mut first = Vec::new();
        file.read_until(b'\n', &mut first)?;
        file.seek(SeekFrom::Start(offset.max(first.len() as u64)))?;
        Self::read(first.chain(file))
    }

    /// Reads a timeline. It fails if that is damaged before its last line, or of a newer format.
    pub fn read(reader: impl BufRead) -> Result<Self> {
        let ParsedTimeline { records, torn } = reader::read(reader)?;
        let Some(Event::Started(start)) = records.first().map(|first| &first.event) else {
            bail!(NOT_A_TIMELINE);
        };
        Ok(Self {
            start: Start::clone(start),
            records,
            torn,
        })
    }

    /// The events that `pick` accepts, each with its time.
    pub fn each<'a, T>(
        &'a self,
        pick: impl Fn(&'a Event) -> Option<T>,
    ) -> impl DoubleEndedIterator<Item = (u64, T)> {
        self.records
            .iter()
            .filter_map(move |record| Some((record.at_ms, pick(&record.event)?)))
    }

    /// The last event that `pick` accepts.
    pub fn last<'a, T>(&'a self, pick: impl Fn(&'a Event) -> Option<T>) -> Option<T> {
        self.each(pick).next_back().map(|(_, found)| found)
    }

    /// Each set of the judge's answers about the state of the run, with its time.
    pub fn assessments(&self) -> impl Iterator<Item = (u64, &Assessment)> {
        self.each(|event| match event {
            Event::Assessed(assessment) => Some(assessment),
            _ => None,
        })
    }

    pub fn decisions(&self) -> impl Iterator<Item = (u64, &Decision)> {
        self.each(|event| match event {
            Event::Decided(decision) => Some(decision),
            _ => None,
        })
    }

    /// Every decision but CONTINUE, which only lets the run go on.
    pub fn interventions(&self) -> impl Iterator<Item = (u64, &Decision)> {
        self.decisions()
            .filter(|(_, decision)| decision.action != Action::Continue)
    }

    /// How the run ended, or `None` if it is still going or was killed.
    pub fn ending(&self) -> Option<&RunSummary> {
        self.last(|event| match event {
            Event::Ended(summary) => Some(summary.as_ref()),
            _ => None,
        })
    }

    /// What was saved of the work at the end of the run.
    pub fn saved(&self) -> Option<&Saved> {
        self.last(|event| match event {
            Event::Saved(saved) => Some(saved),
            _ => None,
        })
    }

    /// Whether the work that was saved, or that a person approved, changes any file.
    pub fn has_changes(&self) -> bool {
        matches!(&self.start.mode, Mode::Approved { work, .. } if work.files > 0)
            || self.saved().is_some_and(|saved| saved.work.files > 0)
    }

    /// The worker's last reply.
    pub fn reply(&self) -> Option<&Redacted> {
        self.last(|event| match event {
            Event::TurnEnded { reply, .. } => Some(reply),
            _ => None,
        })
    }

    /// The reply in which the worker best describes its work, if it said anything.
    ///
    /// That is its last reply, unless it was then sent back only to tidy up, or for work that it
    /// left outside the checkout. The reply after that is often about the chore alone, so the
    /// longest of the replies since its last real turn of work began is taken.
    pub fn account_of_the_work(&self) -> Option<&Redacted> {
        let mut replies = Vec::new();
        for record in self.records.iter().rev() {
            match &record.event {
                Event::TurnEnded { reply, .. } => replies.push(reply),
                Event::Decided(Decision {
                    action: Action::ResumeWorker,
                    rule,
                    ..
                }) if !matches!(rule, Rule::TidyUp | Rule::WorkElsewhere) => break,
                Event::Decided(Decision {
                    action: Action::RetryWorker,
                    ..
                }) => break,
                _ => {}
            }
        }
        replies
            .into_iter()
            .max_by_key(|reply| reply.len())
            .filter(|it| !it.is_empty())
    }

    /// The description that the verifier, the agent that reviews the work, gave of what was saved.
    pub fn description(&self) -> Option<&Redacted> {
        let tree = &self.saved()?.work.tree;
        self.last(|event| match event {
            Event::VerifierEnded(run) if run.tree == *tree => {
                run.verdict.as_ref()?.description.as_ref()
            }
            _ => None,
        })
    }

    /// What all the run's agents used, by their own reports. `None` if they reported nothing.
    pub fn spend(&self) -> Option<Spend> {
        self.last(|event| match event {
            Event::Spent { total, .. } => Some(*total),
            _ => None,
        })
    }

    /// The tokens that Foreman counted itself, for each role.
    pub fn token_count(&self) -> TokenCount {
        let last = self.last(|event| match event {
            Event::TokensCounted(count) => Some(*count),
            _ => None,
        });
        last.unwrap_or_default()
    }

    /// How often the user's `verify` command ran in the checks, and for how long in all.
    pub fn verify_cost(&self) -> VerifyCost {
        let costs = self.each(|event| match event {
            Event::BaselineEnded(baseline) => Some(baseline.cost),
            Event::Inspected(inspection) => Some(inspection.cost),
            Event::Proved(proof) => Some(proof.cost),
            _ => None,
        });
        costs.fold(VerifyCost::default(), |total, (_, cost)| total + cost)
    }

    /// The tokens of each role: Foreman's own count, or else what the role's agents reported.
    pub fn tokens_used(&self) -> TokenCount {
        let mut reported = ReportedTokens::default();
        for record in &self.records {
            if let Event::Spent { by, total } = &record.event {
                reported.record(by.role, total.tokens);
            }
        }
        self.token_count().or_reported(reported)
    }

    /// When there was first a changed file, a commit or an ended turn, or `u64::MAX` if there never
    /// was.
    pub fn first_work_ms(&self) -> u64 {
        let first = self.records.iter().find(|record| match &record.event {
            Event::Assessed(assessment) => assessment.work.has_begun(),
            Event::TurnEnded { .. } | Event::Inspected(_) => true,
            _ => false,
        });
        first.map_or(u64::MAX, |record| record.at_ms)
    }

    /// When the user's test command ended on the old code, or 0 if that is not recorded. The time
    /// in which the judge's warnings are muted counts from then.
    pub fn baseline_ended_ms(&self) -> u64 {
        let mut records = self.records.iter();
        let first = records.find(|record| matches!(record.event, Event::BaselineEnded(_)));
        first.map_or(0, |record| record.at_ms)
    }

    /// The time of the last line, which is the run's length if it has ended.
    pub fn duration_ms(&self) -> u64 {
        self.records.last().map_or(0, |record| record.at_ms)
    }
}
