//! `--help`, for every command.

use super::assert_snapshot;
use crate::support::project::Project;

#[test]
fn help() {
    let project = Project::new();
    let commands = [
        "",
        "check",
        "run",
        "resume",
        "init",
        "demo",
        "doctor",
        "judge",
        "runs",
        "report",
        "label",
        "calibrate",
        "bench",
        "bench replies",
        "bench runs",
        "action",
        "completions",
    ];
    let mut pages = String::new();
    for command in commands {
        let args: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        let page = project.foreman(&args).exits(0).stdout;
        // Every command that takes the settings lists the same ones.
        let shown = if command == "run" {
            &page
        } else {
            page.split("Settings:").next().unwrap()
        };
        pages += &format!("$ foreman {}\n{shown}\n", args.join(" "));
    }
    assert_snapshot("help", &pages);
}
