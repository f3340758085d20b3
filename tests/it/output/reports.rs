//! Each report format, made from the stored runs of format 1.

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
