//! Attaches the hooks to a run, and gathers the results afterwards.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use super::{
    cargo, go,
    hook_files::HookFiles,
    junit,
    printed::PrintedResults,
    records, report_file,
    results::{TestReport, TestResults},
    tap,
};
use crate::{
    model::TestId,
    process::{ExecEnv, reaper},
};

/// More would not fit on a command line, so all tests run.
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
    /// As `All`, with as few other tests as the runner allows.
    Only(&'a [TestId]),
}

impl TestScope<'_> {
    pub fn goes_on_after_a_failure(self) -> bool {
        matches!(self, Self::All | Self::Only(_))
    }
}

/// The hooks of one room.
pub struct Collector {
    files: HookFiles,
    room: PathBuf,
    /// Go's default flags, in a Go project.
    go_flags: Option<String>,
    /// The variable that names cargo's runner, in a Rust project.
    cargo_variable: Option<String>,
    has_maven: bool,
}

impl Collector {
    /// Writes the hooks into the new directory `dir`. `has_file` tells the kind of project.
    pub fn new(
        dir: PathBuf,
        room: &Path,
        exec: &ExecEnv,
        has_file: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        Ok(Self {
            files: HookFiles::write(dir, exec, room)?,
            room: room.into(),
            go_flags: has_file("go.mod").then(|| go_flags(exec, room)).flatten(),
            cargo_variable: has_file("Cargo.toml")
                .then(|| cargo::runner_variable(exec, room))
                .flatten(),
            has_maven: has_file("pom.xml"),
        })
    }

    /// Makes Python import the room's source where an install outside it names the `checkout`.
    pub fn redirect_imports(&self, exec: &mut ExecEnv, checkout: &Path) {
        exec.set("FOREMAN_HOOK_ROOM", &self.room);
        exec.set("FOREMAN_HOOK_CHECKOUT", checkout);
        exec.prepend("PYTHONPATH", self.files.python_dir(), ":");
    }

    /// Makes the runners record their results in the empty directory `results`.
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
        // tox drops unknown variables. Each of its three formats has another name for the table.
        for table in ["testenv", "env_run_base", "tool.tox.env_run_base"] {
            let setting = format!("{table}.pass_env+=PYTHONPATH,FOREMAN_HOOK_*");
            exec.prepend("TOX_OVERRIDE", setting, ";");
        }
        if let Some(flags) = self.go_flags.as_ref().filter(|it| !it.contains("-exec")) {
            let hook = self.files.go_hook();
            exec.set("GOFLAGS", format!("{flags} -exec={}", hook.display()));
        }
        if let Some(variable) = &self.cargo_variable
            && exec.get(variable).is_none()
            && !cargo::has_own_runner(exec, &self.room)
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

    fn select(&self, exec: &mut ExecEnv, tests: Option<&[TestId]>, dir: &Path) -> Result<()> {
        let file = dir.join("selection");
        fs::write(&file, serde_json::json!({ "tests": tests }).to_string())?;
        // A suite that did not load has no names to choose by.
        if let Some(tests) = tests.filter(|tests| tests.iter().all(|id| !id.name.is_empty())) {
            fs::write(file.with_extension("go"), go::pattern(tests))?;
            fs::write(file.with_extension("rust"), cargo::names(tests))?;
        }
        exec.set("FOREMAN_HOOK_SELECTION", file);
        if self.has_maven {
            exec.prepend("MAVEN_OPTS", junit::maven_options(tests), " ");
        }
        exec.own(dir)
    }

    /// Gathers the hooks' records in `dir`, the report `files` of the run, and what it printed.
    /// `goes_on` is that of the run's [`TestScope`].
    pub fn gather(
        &self,
        goes_on: bool,
        dir: &Path,
        files: &[PathBuf],
        output: &PrintedResults,
    ) -> TestResults {
        let mut results = TestResults::default();
        if let Err(error) = self.gather_into(&mut results, goes_on, dir, files, output) {
            results.unreadable = Some(format!("{error:#}"));
        }
        // Every test that could run has then run.
        results.is_cut_short &= !goes_on;
        results
    }

    fn gather_into(
        &self,
        results: &mut TestResults,
        goes_on: bool,
        dir: &Path,
        files: &[PathBuf],
        output: &PrintedResults,
    ) -> Result<()> {
        for entry in fs::read_dir(dir)? {
            let report = self.read_record(&entry?.path(), goes_on);
            results.add(report.context("a test runner's record cannot be read")?);
        }
        let output = &output.text()?;
        if self.go_flags.is_some() {
            results.add(go::build_failures(output));
        }
        if self.cargo_variable.is_some() {
            results.add(cargo::doctests(output));
        }
        let mut reports = Vec::new();
        for file in files {
            let name = file.strip_prefix(&self.room).unwrap_or(file);
            reports.extend(report_file::parse(file, &name.to_string_lossy())?);
        }
        results.add_unless_recorded(reports);
        results.add_unless_recorded(tap::parse(output, "").into_iter().collect());
        Ok(())
    }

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

/// Setting the variable hides what `go env -w` has stored, so both are asked for.
fn go_flags(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let mut go = exec.command(exec.find("go", dir)?, dir);
    let output = reaper::output(go.args(["env", "GOFLAGS"]), &[]).ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
