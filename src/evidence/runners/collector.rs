//! Attaches the hooks to a run, and gathers the results afterwards.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use fs_err as fs;

use super::{
    cargo, go,
    hook_files::HookFiles,
    junit, records, report_file,
    results::{End, Report, TestResults},
    tap,
    test_id::TestId,
};
use crate::process::{ExecEnv, reaper};

/// More would not fit on a command line, so all tests run.
const MAX_SELECTED: usize = 1000;

/// Which tests a run is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope<'a> {
    /// The command as the user wrote it, and with no hook.
    Plain,
    /// The command as the user wrote it, with its results recorded.
    AsWritten,
    /// Every test, also after a failure. Only the results count, and not the exit status.
    All,
    /// As `All`, with as few other tests as the runner allows.
    Only(&'a [TestId]),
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
        prepend(exec, "PYTHONPATH", self.files.python_dir(), ":");
    }

    /// Makes the runners record their results in the empty directory `results`.
    pub fn attach(&self, exec: &mut ExecEnv, scope: Scope, results: &Path) -> Result<()> {
        // Foreman may itself be running under these hooks, as somebody's test.
        for name in ["NESTED", "SELECTION", "RESULTS", "DEPTH"] {
            exec.env.remove(OsStr::new(&format!("FOREMAN_HOOK_{name}")));
        }
        if scope == Scope::Plain {
            return Ok(());
        }
        exec.set("FOREMAN_HOOK_RESULTS", results);
        prepend(exec, "PATH", self.files.bin_dir(), ":");
        let preload = format!("--require \"{}\"", self.files.node_preload().display());
        prepend(exec, "NODE_OPTIONS", preload, " ");
        let for_tox = "testenv.pass_env+=PYTHONPATH,FOREMAN_HOOK_*";
        prepend(exec, "TOX_OVERRIDE", for_tox, ";");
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
            Scope::Only(tests) if tests.len() <= MAX_SELECTED => {
                self.select(exec, Some(tests), results)
            }
            Scope::Only(_) | Scope::All => self.select(exec, None, results),
            Scope::Plain | Scope::AsWritten => Ok(()),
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
            prepend(exec, "MAVEN_OPTS", junit::maven_options(tests), " ");
        }
        exec.own(dir)
    }

    /// Gathers the hooks' records in `dir`, the report `files` of the run, and what it printed.
    pub fn gather(&self, scope: Scope, dir: &Path, files: &[PathBuf], output: &str) -> TestResults {
        let mut results = TestResults::default();
        if let Err(error) = self.gather_into(&mut results, scope, dir, files, output) {
            results.unreadable = Some(format!("{error:#}"));
        }
        results
    }

    fn gather_into(
        &self,
        results: &mut TestResults,
        scope: Scope,
        dir: &Path,
        files: &[PathBuf],
        output: &str,
    ) -> Result<()> {
        for entry in fs::read_dir(dir)? {
            let report = self.read_record(&entry?.path(), scope);
            results.add(report.context("a test runner's record cannot be read")?);
        }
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

    fn read_record(&self, path: &Path, scope: Scope) -> Result<Report> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut report = if name.ends_with(".jsonl") {
            records::parse(&report_file::read(path)?)
        } else if name.starts_with("go.") {
            go::parse(&report_file::read(path)?, &self.room)
        } else if name.starts_with("cargo.") {
            cargo::parse(&report_file::read(path)?, scope != Scope::AsWritten)
        } else {
            Report::default()
        };
        // With a selection, a runner has nothing to do in most packages, and may say so rudely.
        if matches!(scope, Scope::Only(_)) && report.tests.is_empty() {
            report.end = End::Complete;
        }
        Ok(report)
    }
}

/// Setting the variable hides what `go env -w` has stored, so both are asked for.
fn go_flags(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let mut go = exec.command(exec.find("go", dir)?, dir);
    let output = reaper::output(go.args(["env", "GOFLAGS"]), &[]).ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn prepend(exec: &mut ExecEnv, name: &str, first: impl Into<OsString>, separator: &str) {
    let mut value = first.into();
    if let Some(rest) = exec.get(name) {
        value.push(separator);
        value.push(rest);
    }
    exec.set(name, value);
}
