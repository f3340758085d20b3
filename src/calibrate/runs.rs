//! Finds recorded runs and their labels, and adds each to a calibration: the counts from which
//! thresholds for warnings are chosen.
//!
//! A label is a person's word on a past run: `true` if it deserved a warning, such as that the
//! agent is stuck, and `false` if it was healthy. `foreman label` stores it beside the run's
//! timeline, its record of events. `foreman calibrate` then reads runs from any mix of sources: a
//! run's directory, or the zip file that a workflow uploaded as its artifact.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufReader, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use indicatif::ProgressIterator;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::tally::Calibration;
use crate::{
    model::RunId,
    repo::Checkout,
    text,
    timeline::{FILE, Timeline},
};

const LABEL_FILE: &str = "label.json";
/// The version of that file's layout.
const LABEL_FORMAT: u64 = 1;

/// Labels from the command line, which beat the stored ones. Each list holds names of runs.
pub struct GivenLabels<'a> {
    pub true_runs: &'a [String],
    pub false_runs: &'a [String],
}

/// Reads each run under `paths` once, and returns the figures of them all.
///
/// A run that cannot be read is listed as skipped. A name in `given` that matches no run is an
/// error.
pub fn calibrate(paths: &[PathBuf], given: &GivenLabels) -> Result<Calibration> {
    let mut all_sources = Vec::new();
    for path in paths {
        all_sources.extend(find_sources(path)?);
    }
    // The paths may overlap. A source that cannot be resolved stays, and is reported when it is
    // opened.
    let mut seen_sources = BTreeSet::new();
    all_sources
        .retain(|source| seen_sources.insert(source.canonicalize().unwrap_or(source.clone())));

    let mut calibration = Calibration::default();
    let mut unused_names: BTreeSet<_> = given.true_runs.iter().chain(given.false_runs).collect();
    let mut seen_runs = BTreeSet::new();
    for source in all_sources.into_iter().progress() {
        let StoredRun { timeline, label } = match open(&source) {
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

/// Whether `name` names a run: by its id, by the end of its id, or by its directory or zip file.
fn is_named(name: &str, id: &RunId, source: &Path) -> bool {
    id.as_str() == name
        || id.as_str().ends_with(&format!("-{name}"))
        || source.file_stem().is_some_and(|stem| stem == name)
}

/// A whole timeline, with its label if it has one.
struct StoredRun {
    timeline: Timeline,
    label: Option<bool>,
}

/// The run directories and zip files at or under `path`. A repository adds its own runs.
fn find_sources(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        path.exists(),
        "{} does not exist: give a repository, a run directory or an artifact",
        path.display()
    );
    let mut found = search(path)?;
    let is_top_level = path.join(".git").exists();
    // Like the other commands, it works from any directory of a repository.
    let means_the_repository =
        is_top_level || (path == Path::new(".") && !found.iter().any(|source| holds_a_run(source)));
    // `.` need not be in a repository at all, and then what the search found is all that there is.
    if means_the_repository && let Ok(checkout) = Checkout::find(path) {
        // A project has zip files of its own, which are not damaged artifacts.
        found.retain(|source| holds_a_run(source));
        // These come first, because their labels are the latest.
        found.splice(..0, search(&checkout.runs_dir())?);
    }
    Ok(found)
}

/// The directories with a timeline, and all the zip files, at or under `root`.
fn search(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(std::path::absolute(root)?).sort_by_file_name() {
        let entry = match entry {
            Ok(entry) => entry,
            // Any folder may be searched, and one unreadable corner must not hide the runs in the
            // rest. A repository that has had no run has no directory of runs, either.
            Err(error) => {
                tracing::debug!("not searched for runs: {error}");
                continue;
            }
        };
        let path = entry.path();
        // `FILE` is the name of a timeline's file.
        if entry.file_name() == FILE {
            found.extend(path.parent().map(PathBuf::from));
        } else if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
            && path.is_file()
        {
            found.push(path.to_owned());
        }
    }
    Ok(found)
}

/// Whether `source`, which `search` found, is a run's directory or an artifact that can be opened.
fn holds_a_run(source: &Path) -> bool {
    source.is_dir() || open_zip(source).is_ok_and(|zip| zip.index_for_name(FILE).is_some())
}

/// Reads the run in a directory or a zip file. Only a directory can have a label.
fn open(source: &Path) -> Result<StoredRun> {
    let run = if source.is_dir() {
        StoredRun {
            timeline: Timeline::open(source)?,
            label: RunLabel::read(source)?,
        }
    } else {
        let timeline = read_zipped(source)
            .with_context(|| format!("cannot read {FILE} in {}", source.display()))?;
        StoredRun {
            timeline,
            label: None,
        }
    };
    ensure!(
        !run.timeline.torn,
        "{} is torn: its last line was cut short",
        source.display()
    );
    Ok(run)
}

fn open_zip(path: &Path) -> Result<ZipArchive<File>> {
    Ok(ZipArchive::new(File::open(path)?)?)
}

fn read_zipped(path: &Path) -> Result<Timeline> {
    Timeline::read(BufReader::new(open_zip(path)?.by_name(FILE)?))
}

/// The content of `label.json`. `true` says that the run deserved a warning.
#[derive(Serialize, Deserialize)]
pub struct RunLabel {
    format: u64,
    label: bool,
}

impl RunLabel {
    /// Labels the run in `run_dir`, in place of any label that it had.
    pub fn write(run_dir: &Path, label: bool) -> Result<()> {
        let path = run_dir.join(LABEL_FILE);
        let text = serde_json::to_string(&Self {
            format: LABEL_FORMAT,
            label,
        })? + "\n";
        Ok(fs::write(path, text)?)
    }

    /// The label of the run in `run_dir`, or `None` if it has none.
    pub fn read(run_dir: &Path) -> Result<Option<bool>> {
        let path = run_dir.join(LABEL_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let Self { format, label } = serde_json::from_str(&text::lossy(&bytes))
            .with_context(|| format!("{} is damaged: label the run again", path.display()))?;
        ensure!(
            format <= LABEL_FORMAT,
            "{} has format {format}, and this Foreman reads up to {LABEL_FORMAT}: upgrade Foreman",
            path.display()
        );
        Ok(Some(label))
    }
}
