//! Each report format, made from the stored runs of format 1 and from a run of today's.

use std::fs;

use super::{assert_run_snapshot, assert_snapshot};
use crate::support::project::{FIX, Project};

const RUNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/runs-1");

/// A project with a copy of the stored runs beside it, so that no path of this checkout is shown.
fn project_with_runs() -> Project {
    let project = Project::new();
    project.sh(&format!("cp -r '{RUNS}' ../runs"));
    project
}

fn report(project: &Project, run: &str, format: &str) -> String {
    let report = project
        .foreman(&["report", &format!("../runs/{run}"), "--format", format])
        .exits(0)
        .stdout;
    report.replace(project.root.to_str().unwrap(), "[REPO]")
}

#[test]
fn markdown_and_json() {
    let project = project_with_runs();
    for entry in fs::read_dir(RUNS).unwrap() {
        let run = entry.unwrap().file_name().into_string().unwrap();
        let both = report(&project, &run, "markdown") + "\n" + &report(&project, &run, "json");
        assert_snapshot(&format!("report-{run}"), &both);
    }
}

#[test]
fn html_and_svg() {
    let project = project_with_runs();
    assert_snapshot(
        "report-html",
        &report(&project, "sent-back-for-each-gate", "html"),
    );
    assert_snapshot(
        "report-svg",
        &report(&project, "steered-and-stopped", "svg"),
    );
}

#[test]
fn calibration() {
    let project = project_with_runs();
    let text = project
        .foreman(&["calibrate", "../runs", "--plot", "../plot.svg"])
        .exits(0)
        .stdout;
    assert_snapshot("calibration", &text);
    assert_snapshot(
        "calibration-json",
        &project
            .foreman(&["calibrate", "../runs", "--json"])
            .exits(0)
            .stdout,
    );
    assert_snapshot("calibration-svg", &project.sh("cat ../plot.svg"));
}

#[test]
fn terminal() {
    let mut project = Project::new();
    project.worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then echo 40 >answer.txt; else {FIX}; echo x >AGENTS.md; fi"
    ));
    let run = project.run().escalates("needs-approval");
    assert_run_snapshot("terminal", &project, &run.stderr);
}

#[test]
fn evidence() {
    let mut project = Project::with_files(
        r#"printf 'def limit():\n    return 10\n' >app.py
        echo 'echo 1..2; for t in tests/*; do sh $t && echo ok - $t || { echo not ok - $t; bad=1; }; done; exit $bad' >suite.sh
        mkdir tests; echo 'grep -q 10 app.py' >tests/limit.sh; echo 'grep -q "def limit" app.py' >tests/name.sh"#,
    );
    let worker = r#"printf 'def limit():\n    return 20\n\n\ndef is_small(a):\n    return a < 5  # <b>\n' >app.py
        echo 'grep -q 20 app.py' >tests/limit.sh; echo 'grep -q limit app.py' >tests/name.sh; echo Done."#;
    let verdict = serde_json::json!({
        "pass": true,
        "requirements": [
            {"requirement": "The limit is 20", "met": true, "test": "tests/limit.sh"},
            {"requirement": "Add is_small", "met": true, "line": "app.py:5"},
        ],
        "cleared": [{"id": "F1", "reason": "The job asks for 20."}],
    });
    let run = project
        .set("job", "Raise the limit to 20, and add is_small.")
        .set("verify", "sh suite.sh")
        .set("mutation-seconds", "60")
        .set("out", "../runs/evidence")
        .agent(worker, &format!("echo '{verdict}'"))
        .run()
        .finishes("proven");
    let html = run.file("report.html");
    let (body, chart) = (
        html.find("<h1").unwrap(),
        html.find("<h2>Timeline").unwrap(),
    );
    let (work, job) = (
        html.find("<h2>Work").unwrap(),
        html.find("<h2>The run").unwrap(),
    );
    assert_run_snapshot(
        "evidence-html",
        &project,
        &[&html[body..chart], &html[work..job]].concat(),
    );
    assert_run_snapshot(
        "evidence-markdown",
        &project,
        &report(&project, "evidence", "markdown"),
    );
}
