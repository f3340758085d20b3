//! Attaches Foreman's hooks to a run of `verify`, the user's check command, and gathers the result
//! of each test afterwards.
//!
//! A hook is loaded into a test runner through an environment variable, so it works however the
//! command reaches the runner. It writes a *record*, which is a file of results, and can narrow the
//! run to some tests. `verify` runs in the *room*, a copy of the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use fs_err as fs;

use super::{
    cargo_config::{self, CargoConfig},
    hook_files::HookFiles,
    report_file, task_runners, toolchains,
};
use crate::{
    evidence::checks::LINTERS,
    model::TestId,
    process::ExecEnv,
    test_results::{
        PrintedResults, TestReport, TestResults, cargo, extend_unless_recorded, go, junit, prove,
        records, stable_name, tap,
    },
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

/// The three places in which a finished run may have left results, and how it ended.
pub struct ResultSources {
    /// The directory that was given to [`Collector::attach`].
    pub records: PathBuf,
    /// The files that the run wrote, and that may be JUnit XML or TAP.
    pub reports: Vec<PathBuf>,
    /// The lines of its output that may give a result.
    pub printed: PrintedResults,
    /// Whether it exited with 0.
    pub has_passed: bool,
}

/// The hooks of one room, and what is known of the toolchains that they attach to.
pub struct Collector {
    files: HookFiles,
    room: PathBuf,
    /// Go's default flags, in a Go project.
    go_flags: Option<String>,
    /// Rust's name for this machine, in a Rust project.
    rust_host: Option<String>,
    /// The directories in which `verify` may start cargo, as far as its configuration differs.
    cargo_dirs: Vec<PathBuf>,
    has_maven: bool,
}

impl Collector {
    /// Writes the hooks into the new directory `dir`. `files` are the paths of the project's files,
    /// and `start` is the directory of the room in which `verify` starts.
    pub fn new(
        dir: PathBuf,
        room: &Path,
        start: &Path,
        exec: &ExecEnv,
        files: &[&Path],
    ) -> Result<Self> {
        let has_file = |name: &str| files.iter().any(|file| file.ends_with(name));
        let folders = files.iter().filter_map(|file| file.parent());
        let configured = folders.filter(|it| it.ends_with(".cargo"));
        let configured = configured.filter_map(|it| Some(room.join(it.parent()?)));
        let mut collector = Self {
            files: HookFiles::write(dir, exec, room)?,
            room: room.into(),
            go_flags: None,
            rust_host: None,
            cargo_dirs: configured.chain([start.into()]).collect(),
            has_maven: has_file("pom.xml"),
        };
        if has_file("go.mod") {
            collector.go_flags = toolchains::go_flags(exec, room);
        }
        if has_file("Cargo.toml") {
            collector.rust_host = toolchains::rust_host(exec, room);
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
        let mut toolchain_variables = Vec::new();
        // Go takes one program to start test binaries with. If the user has named one, the tests
        // may need it, so it stays.
        if let Some(flags) = &self.go_flags
            && !flags.contains("-exec")
        {
            let hook = self.files.go_hook();
            exec.set("GOFLAGS", format!("{flags} -exec={}", hook.display()));
            toolchain_variables.push("GOFLAGS".to_owned());
        }
        for (variable, runner) in self.cargo_runners(exec) {
            exec.set(&variable, runner);
            toolchain_variables.push(variable);
        }
        match scope {
            TestScope::Only(tests) if tests.len() <= MAX_SELECTED => {
                self.select(exec, Some(tests), results)?;
            }
            TestScope::Only(_) | TestScope::All => self.select(exec, None, results)?,
            TestScope::Plain | TestScope::AsWritten => {}
        }
        self.files.save_variables(exec, &toolchain_variables)
    }

    /// The variables that make cargo start test binaries through the hook, with their values. The
    /// hook is told of the user's own runner, and starts the binaries through that in turn.
    fn cargo_runners(&self, exec: &ExecEnv) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        let Some(host) = &self.rust_host else {
            return variables;
        };
        let dirs = self.cargo_dirs.iter();
        let configs: Vec<_> = dirs.map(|dir| CargoConfig::read(exec, dir)).collect();
        let targets = configs.iter().flat_map(CargoConfig::default_targets);
        for target in targets.chain([host.clone()]) {
            let runners = configs.iter().map(|config| config.runner(&target));
            // A variable counts in every directory, so it cannot stand for two runners.
            let Ok([own]) = <[_; 1]>::try_from(Vec::from_iter(BTreeSet::from_iter(runners))) else {
                continue;
            };
            // Another target's runner may be an emulator or a device, which cannot write a record.
            let can_record = own.is_empty() || target == *host;
            // Cargo splits the variable at spaces.
            if can_record && !own.iter().any(|word| word.contains(char::is_whitespace)) {
                let hook = self.files.cargo_hook();
                let value = format!("{} {} {}", hook.display(), own.len(), own.join(" "));
                variables.insert(cargo_config::runner_variable(&target), value);
            }
        }
        variables
    }

    /// Tells the hooks to go on after a failure, and to run only `tests` if those are given.
    ///
    /// The Python and Node hooks read a JSON file. The shell hooks for Go and cargo each get a file
    /// beside it, in the form that their runner takes.
    fn select(&self, exec: &mut ExecEnv, tests: Option<&[TestId]>, dir: &Path) -> Result<()> {
        let file = dir.join("selection");
        // The hooks take a `#` in a name for any ending, so they find a test whose name varies.
        let wanted = tests.map(|tests| Vec::from_iter(tests.iter().map(with_stable_name)));
        // `tsc` may also build what the tests need, but nothing needs it once they have run.
        let needless = Vec::from_iter(LINTERS.into_iter().chain(["tsc"]));
        let selection = serde_json::json!({ "tests": wanted, "needless_afterwards": needless });
        fs::write(&file, selection.to_string())?;
        // A suite that did not load has no names to choose by.
        if let Some(tests) = tests
            && tests.iter().all(|id| !id.name.is_empty())
        {
            fs::write(file.with_extension("go"), go::pattern(tests))?;
            fs::write(file.with_extension("rust"), cargo::names(tests))?;
        }
        exec.set("FOREMAN_HOOK_SELECTION", file);
        task_runners::protect_remote_cache(exec);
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
        let mut reports = Vec::new();
        let outcome = self.read_reports(&mut reports, output, goes_on);
        // In a run that goes on after failures, Foreman hides them from the exit status where it
        // can. It cannot for the runners whose reports leave doubt about retries, such as Gradle.
        let is_status_hidden = goes_on && reports.iter().all(|it| it.if_retried.is_none());
        let mut results = TestResults::of_reports(reports, output.has_passed && !is_status_hidden);
        results.unreadable = outcome.err().map(|error| format!("{error:#}"));
        // In such a run, every test that could run has run.
        results.is_cut_short &= !goes_on;
        results
    }

    /// Adds to `reports` all that a run has left, up to the first that cannot be read.
    fn read_reports(
        &self,
        reports: &mut Vec<TestReport>,
        output: &ResultSources,
        goes_on: bool,
    ) -> Result<()> {
        let records = fs::read_dir(&output.records)?.map(|entry| entry.map(|it| it.path()));
        for file in report_file::oldest_first(records.collect::<Result<_, _>>()?) {
            let report = self.read_record(&file, goes_on);
            reports.push(report.context("a test runner's record cannot be read")?);
        }
        let printed = &report_file::with_paths_from(&self.room, &output.printed.text()?);
        if self.go_flags.is_some() {
            reports.push(go::build_failures(printed));
        }
        if self.rust_host.is_some() {
            reports.push(cargo::doctests(printed));
        }
        let mut written = Vec::new();
        for file in report_file::oldest_first(output.reports.clone()) {
            written.extend(report_file::parse(&file, &self.room)?);
        }
        // These come last, since they may be a second account of tests that a hook has recorded.
        extend_unless_recorded(reports, written);
        // Printed TAP comes from no file, so its suite has no name.
        let tap = tap::parse(printed, "").or_else(|| prove::parse(printed));
        extend_unless_recorded(reports, tap);
        Ok(())
    }

    /// Parses a file in the hooks' directory, in the format that its name shows. Any other file,
    /// such as the selection, gives an empty report.
    fn read_record(&self, path: &Path, goes_on: bool) -> Result<TestReport> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(if name.ends_with(".jsonl") {
            records::parse(&report_file::read(path)?)
        } else if name.starts_with("go-") {
            go::parse(&report_file::read(path)?, &self.room)
        } else if name.starts_with("cargo-") {
            cargo::parse(&report_file::read(path)?, goes_on)
        } else {
            TestReport::default()
        })
    }
}

fn with_stable_name(id: &TestId) -> TestId {
    TestId {
        name: stable_name(&id.name),
        ..id.clone()
    }
}
