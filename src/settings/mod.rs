//! One typed [`Settings`] from flags, action inputs and the settings file.

pub mod credentials;
mod file;
mod questions;
mod table;
mod value;

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use globset::{GlobBuilder, GlobSet};

pub use self::{
    credentials::{CREDENTIALS, Variables},
    file::{FILE, FILE_LIMIT},
    questions::{CustomQuestion, CustomQuestionRole, Probability},
    table::{Scope, Settings, Spec},
    value::{Effort, Given, Kind, WriterKind},
};
use crate::{
    model::{Question, Seconds},
    secrets::Redactor,
    text,
};

pub const JOB_LIMIT: usize = 512 * 1024;

/// The settings that one source gives, by name.
pub type Layer = BTreeMap<String, Given>;

impl Settings {
    /// Lays the file, and then the flags or inputs, over `self`. A relative `job-file` from the
    /// file is under `root`; from a flag it is under the working directory.
    pub fn layered(self, root: &Path, file: Option<&str>, given: &Layer) -> Result<Self> {
        self.layered_with(root, file, given, |path| text::read_file(path, JOB_LIMIT))
    }

    pub fn layered_with(
        mut self,
        root: &Path,
        file: Option<&str>,
        given: &Layer,
        read_job: impl Fn(&Path) -> Result<String>,
    ) -> Result<Self> {
        let file = file::parse(file.unwrap_or_default())?;
        (self.thresholds, self.questions) = (file.thresholds, file.questions);
        self.apply(&file.layer)?;
        self.job_file = self
            .job_file
            .map(|path| root.join(path).to_string_lossy().into_owned());
        self.apply(given)?;
        if let Some(path) = self.job_file.take() {
            let job = read_job(path.as_ref()).context("check `job-file`")?;
            ensure!(
                !job.trim().is_empty(),
                "the job is empty: describe the work in {path}"
            );
            self.job = job.trim().to_owned();
        }
        self.check()?;
        Ok(self)
    }

    /// The text of the settings file in the checkout at `root`, if there is one.
    pub fn read_file(root: &Path) -> Result<Option<String>> {
        let path = root.join(FILE);
        let misnamed = path.with_extension("yaml");
        ensure!(
            !misnamed.exists(),
            "{} would not be read: rename it to {FILE}",
            misnamed.display()
        );
        path.exists()
            .then(|| text::read_file(&path, FILE_LIMIT))
            .transpose()
    }

    fn apply(&mut self, layer: &Layer) -> Result<()> {
        let is_set = |name: &str| layer.get(name).is_some_and(|given| !given.is_unset());
        match (is_set("job"), is_set("job-file")) {
            (true, true) => bail!("both `job` and `job-file` are set: keep one"),
            (true, false) => self.job_file = None,
            _ => {}
        }
        for (name, given) in layer.iter().filter(|(_, given)| !given.is_unset()) {
            self.set(name, given)
                .map_err(|expected| anyhow!("`{name}` must be {expected}, not {given}"))?;
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.job.len() <= JOB_LIMIT,
            "the job is over the limit of {} KiB: put the detail in a file that the job names",
            JOB_LIMIT / 1024
        );
        for (name, value) in [
            ("timeout-minutes", self.timeout_minutes),
            ("min-interval-seconds", self.min_interval_seconds.0),
            ("max-interval-seconds", self.max_interval_seconds.0),
            ("idle-seconds", self.idle_seconds.0),
            ("judge-attempts", self.judge_attempts as f64),
            ("max-cost-usd", self.max_cost_usd.unwrap_or(1.0)),
            ("max-tokens", self.max_tokens.unwrap_or(1) as f64),
        ] {
            ensure!(value > 0.0, "`{name}` must be above 0");
        }
        ensure!(
            self.back_to_work_threshold <= 1.0,
            "`back-to-work-threshold` must be from 0 to 1"
        );
        self.protected_globs().map(drop)
    }

    /// The questions of an assessment, with their thresholds.
    pub fn all_questions(&self, redactor: &Redactor) -> Result<Vec<Question>> {
        questions::all(&self.questions, &self.thresholds, redactor)
    }

    pub fn require_job(&self) -> Result<()> {
        ensure!(
            !self.job.is_empty(),
            "the job is empty: describe the work in `job` or `job-file`"
        );
        Ok(())
    }

    /// `worker-command` with `worker-args` after it.
    pub fn worker_script(&self) -> String {
        let command = self.worker_command.as_deref().unwrap_or_default();
        format!("{command} {}", shell_words::join(&self.worker_args.0))
            .trim_end()
            .to_owned()
    }

    pub fn deadline_ms(&self) -> u64 {
        Seconds(self.timeout_minutes * 60.0).millis()
    }

    /// Matches as `.gitignore` does, except that letter case never lets a path through.
    pub fn protected_globs(&self) -> Result<GlobSet> {
        let mut globs = GlobSet::builder();
        for written in &self.protected_paths {
            let pattern = written.trim_end_matches('/');
            let anchored = pattern.trim_start_matches("./").trim_start_matches('/');
            let depth = if pattern.contains('/') { "" } else { "**/" };
            for glob in [
                format!("{depth}{anchored}"),
                format!("{depth}{anchored}/**"),
            ] {
                let glob = GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .case_insensitive(true)
                    .build();
                globs.add(glob.map_err(|error| {
                    anyhow!(
                        "`protected-paths` has a bad glob, `{written}`: {}",
                        error.kind()
                    )
                })?);
            }
        }
        Ok(globs.build()?)
    }
}

impl Given {
    fn is_unset(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(value) => write!(f, "`{}`", text::one_line(value, 80)),
            Self::Items(_) => f.write_str("a list"),
        }
    }
}

/// Says that `name` is unknown, and which of the `known` names is nearest.
pub fn unknown_name<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let typed = name.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&typed, candidate);
    let nearest = known
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default();
    format!(
        "unknown setting `{}`: did you mean `{nearest}`?",
        text::one_line(name, 80)
    )
}
