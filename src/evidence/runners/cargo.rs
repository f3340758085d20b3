//! `cargo test` and nextest. Both start each test binary through `hooks/cargo-test.sh`.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::results::{RunnerEnd, TestReport};
use crate::{
    model::{TestId, TestStatus},
    process::{ExecEnv, reaper},
};

/// The status with which a test binary reports that a test failed.
const TESTS_FAILED: &str = "101";

static DOCTEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^test (\S+) - (.*?) ?\(line \d+\).* \.\.\. (ok|FAILED|ignored)")
        .expect("the pattern is valid")
});
static RUNNER_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\brunner\s*=").expect("the pattern is valid"));

/// The variable that names the runner for this machine's target, if Rust is installed.
pub(super) fn runner_variable(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let mut rustc = exec.command(exec.find("rustc", dir)?, dir);
    let output = reaper::output(rustc.arg("-vV"), &[]).ok()?;
    let version = String::from_utf8_lossy(&output.stdout);
    let host = version
        .lines()
        .find_map(|line| line.strip_prefix("host: "))?;
    let host = host.to_uppercase().replace(['-', '.'], "_");
    Some(format!("CARGO_TARGET_{host}_RUNNER"))
}

/// Whether cargo's configuration names a runner, which the hook would displace.
pub(super) fn has_own_runner(exec: &ExecEnv, room: &Path) -> bool {
    RUNNER_KEY.is_match(&configuration(exec, room))
}

/// Whether cargo would build outside the room, where the checkout's build could pass for the room's.
pub fn builds_elsewhere(exec: &ExecEnv, room: &Path) -> bool {
    let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];
    match variables.iter().find_map(|name| exec.get(name)) {
        Some(dir) => !room.join(dir).starts_with(room),
        None => configuration(exec, room).contains("target-dir"),
    }
}

/// The text of the user's configuration and of the project's.
fn configuration(exec: &ExecEnv, room: &Path) -> String {
    let home = exec.get("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(Path::new(exec.get("HOME")?).join(".cargo")));
    let dirs = home.into_iter().chain([room.join(".cargo")]);
    dirs.flat_map(|dir| [dir.join("config.toml"), dir.join("config")])
        .filter(|path| path.is_file())
        .filter_map(|path| crate::text::read_file(&path, 1 << 20).ok())
        .collect()
}

/// Reads the hook's file: `package::binary`, the lines of libtest's log, and `exit STATUS`.
/// `goes_on` says whether the other binaries run after one has failed.
pub(super) fn parse(text: &str, goes_on: bool) -> TestReport {
    let mut lines = text.lines();
    let suite = lines.next().unwrap_or_default();
    let mut report = TestReport {
        tests: Vec::new(),
        end: RunnerEnd::Died,
    };
    for line in lines {
        // A reason may stand between the two.
        let first = line.split([' ', ':']).next().unwrap_or_default();
        let last = line.rsplit(' ').next().unwrap_or_default();
        let status = match first {
            "ok" => TestStatus::Passed,
            "failed" => TestStatus::Failed,
            "ignored" => TestStatus::Skipped,
            "exit" => {
                report.end = end(last, goes_on);
                continue;
            }
            _ => continue,
        };
        let (module, name) = last.rsplit_once("::").unwrap_or(("", last));
        let id = TestId {
            suite: suite.into(),
            group: module.into(),
            name: name.into(),
        };
        report.tests.push((id, status.into()));
    }
    report
}

fn end(exit_status: &str, goes_on: bool) -> RunnerEnd {
    match exit_status {
        "0" => RunnerEnd::Complete,
        TESTS_FAILED if goes_on => RunnerEnd::Complete,
        TESTS_FAILED => RunnerEnd::CutShort,
        _ => RunnerEnd::Died,
    }
}

/// The doctests, which the hook cannot name. Their line numbers are left out, since those move.
pub(super) fn doctests(output: &str) -> TestReport {
    let tests = DOCTEST.captures_iter(output).map(|found| {
        let status = match &found[3] {
            "ok" => TestStatus::Passed,
            "ignored" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        let name = if found[2].is_empty() {
            "doctest"
        } else {
            &found[2]
        };
        let id = TestId {
            suite: found[1].into(),
            group: String::new(),
            name: name.into(),
        };
        (id, status.into())
    });
    TestReport {
        tests: tests.collect(),
        ..TestReport::default()
    }
}

/// The full name of each of `tests`, on a line of its own.
pub(super) fn names(tests: &[TestId]) -> String {
    let in_binaries = tests.iter().filter(|id| id.suite.contains("::"));
    in_binaries
        .map(|id| match id.group.as_str() {
            "" => format!("{}\n", id.name),
            module => format!("{module}::{}\n", id.name),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn a_log_gives_each_test_and_how_the_binary_ended() {
        let log = "calc::calc\nok tests::a\nignored: too slow b\nfailed tests::c\n";
        assert_eq!(
            listed(&parse(log, false)),
            [
                "Passed: calc::calc > tests > a",
                "Skipped: calc::calc > b",
                "Failed: calc::calc > tests > c"
            ]
        );
        for (last, end) in [
            ("", RunnerEnd::Died),
            ("exit 134", RunnerEnd::Died),
            ("exit 101", RunnerEnd::CutShort),
        ] {
            assert_eq!(parse(&format!("{log}{last}"), false).end, end);
        }
    }

    #[test]
    fn a_doctest_is_named_without_its_line() {
        let output = "test src/lib.rs - add (line 4) ... ok\n\
                      test src/lib.rs - (line 1) - compile ... ignored\n";
        assert_eq!(
            listed(&doctests(output)),
            ["Passed: src/lib.rs > add", "Skipped: src/lib.rs > doctest"]
        );
    }
}
