//! What the action posts.

use serde_json::{Value, json};

use super::assert_run_snapshot;
use crate::support::{
    action::{Action, Step},
    project::{FIX, Project},
};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Issues, pull requests and comments whole; of the checks, the last one.
fn posts(action: &Action, step: &Step) -> String {
    let state = action.github.state();
    let mut posts = String::new();
    for issue in &state.issues {
        posts += &format!(
            "=== #{}: {}\n{}\n",
            issue["number"],
            text(&issue["title"]),
            text(&issue["body"])
        );
    }
    for comment in &state.comments {
        posts += &format!(
            "=== a comment on #{}\n{}\n",
            comment["issue"],
            text(&comment["body"])
        );
    }
    let check = state.checks.last().unwrap();
    let output = &check["output"];
    posts += &format!(
        "=== {}, {}: {}\n",
        text(&check["name"]),
        text(&check["conclusion"]),
        text(&output["title"])
    );
    posts += &format!("{}\n{}\n", text(&output["summary"]), check["annotations"]);
    posts + "=== the outputs\n" + &std::fs::read_to_string(step.temp.join("GITHUB_OUTPUT")).unwrap()
}

#[test]
fn an_escalation_and_the_pull_request_after_its_approval() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("key", "nightly")
        .worker(&format!("{FIX}; git commit -qam Fix; echo x >AGENTS.md"));
    action.dispatch().ends("ESCALATE", 3);
    let step = action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_run_snapshot("github-approval", &action.project, &posts(&action, &step));
    assert_run_snapshot("github-step-summary", &action.project, &step.summary());
}

#[test]
fn a_failing_check_of_a_pull_request() {
    let mut action = Action::new(Project::new());
    action.project.set("key", "review").set("job", "");
    let event = action.open_pull("echo 40 >answer.txt");
    let step = action.on("pull_request", &event).ends("ESCALATE", 3);
    assert_run_snapshot("github-check", &action.project, &posts(&action, &step));
}

#[test]
fn an_error_and_a_skip() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("key", "nightly")
        .set("setup", "echo oops; false");
    let error = action.dispatch().ends("ERROR", 2);
    let skip = action
        .on("release", &json!({"action": "published"}))
        .ends("SKIPPED", 0);
    assert_run_snapshot(
        "github-error",
        &action.project,
        &(posts(&action, &error) + &skip.summary()),
    );
}
