//! Reads each run under the given paths once, finds its label, and adds it to a calibration.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use indicatif::ProgressIterator;

use super::{
    sources::{self, StoredRun},
    tally::Calibration,
};
use crate::{model::RunId, text};

/// Labels from the command line, which beat the stored ones. Each list holds names of runs.
pub struct GivenLabels<'a> {
    pub true_runs: &'a [String],
    pub false_runs: &'a [String],
}

pub fn calibrate(paths: &[PathBuf], given: &GivenLabels) -> Result<Calibration> {
    let mut all_sources = Vec::new();
    for path in paths {
        all_sources.extend(sources::find(path)?);
    }
    let mut seen_sources = BTreeSet::new();
    all_sources
        .retain(|source| seen_sources.insert(source.canonicalize().unwrap_or(source.clone())));

    let mut calibration = Calibration::default();
    let mut unused_names: BTreeSet<_> = given.true_runs.iter().chain(given.false_runs).collect();
    let mut seen_runs = BTreeSet::new();
    for source in all_sources.into_iter().progress() {
        let StoredRun { timeline, label } = match sources::open(&source) {
            Ok(run) => run,
            Err(error) => {
                calibration.skipped.push(format!("{error:#}"));
                continue;
            }
        };
        let id = &timeline.start.run;
        unused_names.retain(|name| !is_named(name, id, &source));
        // A run may be there twice: as a directory, and as its artifact.
        if seen_runs.insert((id.clone(), timeline.start.started_at)) {
            calibration.add(&timeline, given.label_of(id, &source).or(label));
        }
    }
    if let Some(name) = unused_names.first() {
        let skipped = text::count(calibration.skipped.len(), "unreadable run");
        bail!(
            "there is no run `{name}` under those paths ({skipped}): `foreman runs` lists the ids"
        );
    }
    Ok(calibration)
}

impl GivenLabels<'_> {
    fn label_of(&self, id: &RunId, source: &Path) -> Option<bool> {
        if self.true_runs.iter().any(|name| is_named(name, id, source)) {
            Some(true)
        } else if self
            .false_runs
            .iter()
            .any(|name| is_named(name, id, source))
        {
            Some(false)
        } else {
            None
        }
    }
}

/// A run is named by its id, by the end of its id, or by its directory or zip file.
fn is_named(name: &str, id: &RunId, source: &Path) -> bool {
    id.as_str() == name
        || id.as_str().ends_with(&format!("-{name}"))
        || source.file_stem().is_some_and(|stem| stem == name)
}
