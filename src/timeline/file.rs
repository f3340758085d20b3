//! Writes and reads `timeline.jsonl`.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::model::{
    Action, Assessment, Decision, Event, FORMAT, Record, RunSummary, Saved, Spend, Start,
};

pub const FILE: &str = "timeline.jsonl";

pub struct TimelineWriter {
    file: File,
    path: PathBuf,
}

impl TimelineWriter {
    pub fn create(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        let file = File::create_new(&path).with_context(|| {
            format!(
                "cannot create {}: give `--out` a new, writable directory",
                path.display()
            )
        })?;
        Ok(Self { file, path })
    }

    /// One unbuffered write a line, so that a crash tears the last line at most.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        self.file.write_all(&line).with_context(|| {
            format!(
                "cannot write {}: check the free disk space",
                self.path.display()
            )
        })
    }
}

/// A run as it was recorded, which may have no ending.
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

    pub fn read(reader: impl BufRead) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Header {
            format: u64,
        }

        let mut lines = reader.split(b'\n').enumerate().peekable();
        let mut records = Vec::new();
        let mut torn = false;
        while let Some((index, line)) = lines.next() {
            let line = line?;
            if index == 0 {
                let Header { format } = serde_json::from_slice(&line)
                    .ok()
                    .context("it is not a Foreman timeline")?;
                ensure!(
                    format <= FORMAT,
                    "it has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman"
                );
            }
            match serde_json::from_slice::<Record>(&line) {
                Ok(record) => records.push(record),
                Err(_) if lines.peek().is_none() => torn = true,
                Err(error) => bail!("line {} is damaged: {error}", index + 1),
            }
        }
        match records.first() {
            Some(Record {
                event: Event::Started(start),
                ..
            }) => Ok(Self {
                start: (**start).clone(),
                records,
                torn,
            }),
            _ => bail!("it is not a Foreman timeline"),
        }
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
        self.each(|event| {
            if let Event::Assessed(found) = event {
                Some(found)
            } else {
                None
            }
        })
    }

    /// Every decision but CONTINUE.
    pub fn interventions(&self) -> impl Iterator<Item = (u64, &Decision)> {
        self.each(|event| match event {
            Event::Decided(decision) if decision.action != Action::Continue => Some(decision),
            _ => None,
        })
    }

    pub fn ending(&self) -> Option<&RunSummary> {
        self.last(|event| {
            if let Event::Ended(ending) = event {
                Some(&**ending)
            } else {
                None
            }
        })
    }

    pub fn saved(&self) -> Option<&Saved> {
        self.last(|event| {
            if let Event::Saved(saved) = event {
                Some(saved)
            } else {
                None
            }
        })
    }

    pub fn spend(&self) -> Option<Spend> {
        self.last(|event| {
            if let Event::Spent(spend) = event {
                Some(*spend)
            } else {
                None
            }
        })
    }

    /// When there was first a changed file, a commit or an ended turn. It may be never.
    pub fn first_work_ms(&self) -> u64 {
        let mut work = self.each(|event| match event {
            Event::Assessed(assessment) => {
                (assessment.work.files + assessment.work.commits > 0).then_some(())
            }
            Event::TurnEnded { .. } | Event::Inspected(_) => Some(()),
            _ => None,
        });
        work.next().map_or(u64::MAX, |(at, ())| at)
    }

    pub fn duration_ms(&self) -> u64 {
        self.records.last().map_or(0, |record| record.at_ms)
    }
}
