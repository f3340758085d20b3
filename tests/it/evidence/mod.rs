//! Evidence by running the tests, on a suite of shell scripts that prints TAP. `real/runners.rs`
//! does the same with the real runners.

mod bad_input;
mod baseline;
mod budget;
mod dependencies;
mod flaky;
mod moves;
mod old_checks;
mod outputs;
mod proof;
mod results;
mod roles;
mod room;
mod room_git;
mod self_check;
mod services;
mod verifier;

use serde_json::Value;

use crate::support::project::{Project, Run};

/// Runs each file in `tests/` as one test.
const SUITE: &str = r#"set -- tests/*.sh; echo "1..$#"; status=0
for test; do
  if sh "$test"; then echo "ok - $test"; else echo "not ok - $test"; status=1; fi
done
exit $status"#;

/// A project with two tests, of which `tests/answer.sh` fails until `FIX`. `more` adds to it.
fn with_suite(more: &str) -> Project {
    let mut project = Project::with_files(&format!(
        "mkdir tests; echo 41 >answer.txt; echo true >tests/other.sh
        echo 'grep -qx 42 answer.txt' >tests/answer.sh
        cat >suite.sh <<'EOF'\n{SUITE}\nEOF\n{more}"
    ));
    project
        .set("verify", "sh suite.sh")
        .set("job", "Correct answer.txt.");
    project
}

/// The kinds of a list of findings, as one line.
fn kinds(findings: &Value) -> String {
    let findings = findings.as_array().unwrap().iter();
    let kinds: Vec<_> = findings.map(|it| it["kind"].as_str().unwrap()).collect();
    kinds.join(" ")
}

fn markdown(project: &Project, run: &Run) -> String {
    project
        .foreman(&["report", run.dir().to_str().unwrap()])
        .stdout
}
