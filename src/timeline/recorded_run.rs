//! A timeline in memory, and the questions that its readers ask of it.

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
        Action, Assessment, Decision, Event, Record, Rule, RunSummary, Saved, Spend, Start,
        TokenCount,
    },
    secrets::Redacted,
};

/// A run as it was recorded. It has no summary if it is still going, or was killed.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub start: Start,
    /// All of them, the start included.
    pub records: Vec<Record>,
    /// The last line was cut short.
    pub torn: bool,
}

impl Timeline {
    pub fn open(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        Self::read(BufReader::new(file)).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The first line, and those that begin at `offset` or later.
    pub fn open_from(run_dir: &Path, offset: u64) -> Result<Self> {
        let mut file = BufReader::new(fs_err::File::open(run_dir.join(FILE))?);
        let mut first = Vec::new();
        file.read_until(b'\n', &mut first)?;
        file.seek(SeekFrom::Start(offset.max(first.len() as u64)))?;
        Self::read(first.chain(file))
    }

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

    /// Every decision but CONTINUE.
    pub fn interventions(&self) -> impl Iterator<Item = (u64, &Decision)> {
        self.decisions()
            .filter(|(_, decision)| decision.action != Action::Continue)
    }

    pub fn ending(&self) -> Option<&RunSummary> {
        self.last(|event| match event {
            Event::Ended(summary) => Some(summary.as_ref()),
            _ => None,
        })
    }

    pub fn saved(&self) -> Option<&Saved> {
        self.last(|event| match event {
            Event::Saved(saved) => Some(saved),
            _ => None,
        })
    }

    /// The worker's last reply.
    pub fn reply(&self) -> Option<&Redacted> {
        self.last(|event| match event {
            Event::TurnEnded { reply, .. } => Some(reply),
            _ => None,
        })
    }

    /// The worker's account of its work. The reply after tidying up is often about that alone.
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

    /// The verifier's description of the work that was saved.
    pub fn description(&self) -> Option<&Redacted> {
        let tree = &self.saved()?.work.tree;
        self.last(|event| match event {
            Event::VerifierEnded(run) if run.tree == *tree => {
                run.verdict.as_ref()?.description.as_ref()
            }
            _ => None,
        })
    }

    pub fn spend(&self) -> Option<Spend> {
        self.last(|event| match event {
            Event::Spent { total, .. } => Some(*total),
            _ => None,
        })
    }

    pub fn token_count(&self) -> TokenCount {
        let last = self.last(|event| match event {
            Event::TokensCounted(count) => Some(*count),
            _ => None,
        });
        last.unwrap_or_default()
    }

    /// When there was first a changed file, a commit or an ended turn. `u64::MAX` is never.
    pub fn first_work_ms(&self) -> u64 {
        let first = self.records.iter().find(|record| match &record.event {
            Event::Assessed(assessment) => assessment.work.files > 0 || assessment.work.commits > 0,
            Event::TurnEnded { .. } | Event::Inspected(_) => true,
            _ => false,
        });
        first.map_or(u64::MAX, |record| record.at_ms)
    }

    /// When the baseline ended, and so the warm-up began.
    pub fn baseline_ended_ms(&self) -> u64 {
        let ends = self.each(|event| matches!(event, Event::BaselineEnded(_)).then_some(()));
        ends.map(|(at_ms, ())| at_ms).next().unwrap_or(0)
    }

    pub fn duration_ms(&self) -> u64 {
        self.records.last().map_or(0, |record| record.at_ms)
    }
}
