//! Attaches Foreman's hooks to a run of `verify`, the user's check command, and gathers the result
//! of each test afterwards.
//!
//! A hook is loaded into a test runner through an environment variable, so it works however the
//! command reaches the runner. It writes a *record*, which is a file of results, and can narrow the
//! run to some tests. `verify` runs in the *room*, a copy of the project.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use super::{hook_files::HookFiles, report_file, toolchains};
use crate::{
    model::TestId,
    process::ExecEnv,
    test_results::{PrintedResults, TestReport, TestResults, cargo, go, junit, records, tap},
};

/// The most tests that can be chosen by name. More would not fit on a command line, so all run.
const MAX_SELECTED: usize = 1000;

/// Which tests a run is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestScope<'a> {
    /// The command as the user wrote it, and with no hook.
    Plain,
    /// The command as the user wrote it, with its results recorded.
    AsWritten,
    /// Every test, also after a failure. Only the results count, and not the exit status.
    All,
    /// These tests, also after a failure, with as few others as the runner allows.
    Only(&'a [TestId]),
}

impl TestScope<'_> {
    /// Whether the hooks turn off the runners' stop at the first failure.
    pub fn goes_on_after_a_failure(self) -> bool {
        matches!(self, Self::All | Self::Only(_))
    }
}

/// The three places in which a finished run may have left results.
pub struct ResultSources {
    /// The directory that was given to [`Collector::attach`].
    pub records: PathBuf,
    /// The files that the run wrote, and that may be JUnit XML or TAP.
    pub reports: Vec<PathBuf>,
    /// The lines of its output that may give a result.
    pub printed: PrintedResults,
}

/// The hooks of one room, and what is known of the toolchains that they attach to.
pub struct Collector {
    files: HookFiles,
    room: PathBuf,
    /// Go's default flags, in a Go project.
    go_flags: Option<String>,
    /// The environment variable that names the program through which cargo starts test binaries, in
    /// a Rust project.
    cargo_variable: Option<String>,
    has_maven: bool,
}

impl Collector {
    /// Writes the hooks into the new directory `dir`. `has_file` says whether the project has a
    /// file of that name, in any directory.
    pub fn new(
        dir: PathBuf,
        room: &Path,
        exec: &ExecEnv,
        has_file: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut collector = Self {
            files: HookFiles::write(dir, exec, room)?,
            room: room.into(),
            go_flags: None,
            cargo_variable: None,
            has_maven: has_file("pom.xml"),
        };
        if has_file("go.mod") {
            collector.go_flags = toolchains::go_flags(exec, room);
        }
        if has_file("Cargo.toml") {
            collector.cargo_variable = toolchains::cargo_runner_variable(exec, room);
        }
        Ok(collector)
    }

    /// Makes Python import the room's source where an install outside it names the `checkout`.
    pub fn redirect_imports(&self, exec: &mut ExecEnv, checkout: &Path) {
        exec.set("FOREMAN_HOOK_ROOM", &self.room);
        exec.set("FOREMAN_HOOK_CHECKOUT", checkout);
        exec.prepend("PYTHONPATH", self.files.python_dir(), ":");
    }

    /// Sets variables in `exec`, the environment of the run, that make the runners record their
    /// results in the empty directory `results`.
    pub fn attach(&self, exec: &mut ExecEnv, scope: TestScope, results: &Path) -> Result<()> {
        // Foreman may itself be running under these hooks, as somebody's test.
        for name in ["NESTED", "SELECTION", "RESULTS", "DEPTH"] {
            exec.unset(&format!("FOREMAN_HOOK_{name}"));
        }
        if scope == TestScope::Plain {
            return Ok(());
        }
        exec.set("FOREMAN_HOOK_RESULTS", results);
        exec.prepend("PATH", self.files.bin_dir(), ":");
        let preload = format!("--require \"{}\"", self.files.node_preload().display());
        exec.prepend("NODE_OPTIONS", preload, " ");
        // tox 4.71 drops unknown variables. Each of its three formats of configuration has another
        // name for the table.
        for table in ["testenv", "env_run_base", "tool.tox.env_run_base"] {
            let setting = format!("{table}.pass_env+=PYTHONPATH,FOREMAN_HOOK_*");
            exec.prepend("TOX_OVERRIDE", setting, ";");
        }
        // Go and cargo each take one program to start test binaries with. If the user has named
        // one, the tests may need it, so it stays.
        if let Some(flags) = &self.go_flags
            && !flags.contains("-exec")
        {
            let hook = self.files.go_hook();
            exec.set("GOFLAGS", format!("{flags} -exec={}", hook.display()));
        }
        if let Some(variable) = &self.cargo_variable
            && exec.get(variable).is_none()
            && !toolchains::cargo_has_own_runner(exec, &self.room)
        {
            exec.set(variable, self.files.cargo_hook());
        }
        match scope {
            TestScope::Only(tests) if tests.len() <= MAX_SELECTED => {
                self.select(exec, Some(tests), results)
            }
            TestScope::Only(_) | TestScope::All => self.select(exec, None, results),
            TestScope::Plain | TestScope::AsWritten => Ok(()),
        }
    }

    /// Tells the hooks to go on after a failure, and to run only `tests` if those are given.
    ///
    /// The Python and Node hooks read a JSON file. The shell hooks for Go and cargo each get a file
    /// beside it, in the form that their runner takes.
    fn select(&self, exec: &mut ExecEnv, tests: Option<&[TestId]>, dir: &Path) -> Result<()> {
        let file = dir.join("selection");
        fs::write(&file, serde_json::json!({ "tests": tests }).to_string())?;
        // A suite that did not load has no names to choose by.
        if let Some(tests) = tests
            && tests.iter().all(|id| !id.name.is_empty())
        {
            fs::write(file.with_extension("go"), go::pattern(tests))?;
            fs::write(file.with_extension("rust"), cargo::names(tests))?;
        }
        exec.set("FOREMAN_HOOK_SELECTION", file);
        if self.has_maven {
            exec.prepend("MAVEN_OPTS", junit::maven_options(tests), " ");
        }
        // The tests may run as another account, which has to use these files.
        exec.own(dir)
    }

    /// The results of a finished run. If some cannot be read, the results say so and are unknown.
    ///
    /// `goes_on` is [`TestScope::goes_on_after_a_failure`] for that run.
    pub fn gather(&self, output: &ResultSources, goes_on: bool) -> TestResults {
        let mut results = TestResults::default();
        if let Err(error) = self.gather_into(&mut results, output, goes_on) {
            results.unreadable = Some(format!("{error:#}"));
        }
        // In a run that goes on after failures, every test that could run has run.
        results.is_cut_short &= !goes_on;
        results
    }

    fn gather_into(
        &self,
        results: &mut TestResults,
        output: &ResultSources,
        goes_on: bool,
    ) -> Result<()> {
        for entry in fs::read_dir(&output.records)? {
            let report = self.read_record(&entry?.path(), goes_on);
            results.add(report.context("a test runner's record cannot be read")?);
        }
        let printed = &output.printed.text()?;
        if self.go_flags.is_some() {
            results.add(go::build_failures(printed));
        }
        if self.cargo_variable.is_some() {
            results.add(cargo::doctests(printed));
        }
        let mut reports = Vec::new();
        for file in &output.reports {
            let name = file.strip_prefix(&self.room).unwrap_or(file);
            reports.extend(report_file::parse(file, &name.to_string_lossy())?);
        }
        // These come last, since they may be a second account of tests that a hook has recorded.
        results.add_unless_recorded(reports);
        // Printed TAP comes from no file, so its suite has no name.
        results.add_unless_recorded(tap::parse(printed, "").into_iter().collect());
        Ok(())
    }

    /// Parses a file in the hooks' directory, in the format that its name shows. Any other file,
    /// such as the selection, gives an empty report.
    fn read_record(&self, path: &Path, goes_on: bool) -> Result<TestReport> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(if name.ends_with(".jsonl") {
            records::parse(&report_file::read(path)?)
        } else if name.starts_with("go.") {
            go::parse(&report_file::read(path)?, &self.room)
        } else if name.starts_with("cargo.") {
            cargo::parse(&report_file::read(path)?, goes_on)
        } else {
            TestReport::default()
        })
    }
}
