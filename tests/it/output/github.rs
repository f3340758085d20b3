//! What the action posts.

use serde_json::{Value, json};

use super::assert_run_snapshot;
use crate::support::{
    action::{Action, Step},
    assert_has, by_name,
    project::{FIX, PASS, Project},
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

const TEMPLATE: &str = "<!-- Thank you! -->\n## Summary\n\nFixes # (issue)\n\n## Testing\n\n<details>\n\n## Checklist\n\n- [ ] I told @ann";
const TEST: &str = "import unittest\nfrom calc import add\n\nclass Sums(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(1, 2), 3)";

fn calculator() -> Action {
    let mut project = Project::with_files(&format!(
        "mkdir docs; printf '%s\\r\\n' '{TEMPLATE}' >docs/Pull_Request_Template.md
        echo 'def add(a, b): return a - b' >calc.py; echo '{TEST}' >test_calc.py"
    ));
    project
        .use_toolchains()
        .set("key", "nightly")
        .set("job", "Find one bug, and fix it.");
    project
        .set("verify", "python3 -m unittest")
        .set("mutation-seconds", "0");
    Action::new(project)
}

/// A page up to the part that is folded away.
fn first_screen(text: &str) -> &str {
    text.split("<details>").next().unwrap()
}

#[test]
fn a_pull_request_in_a_template_and_the_answer_to_its_review() {
    let mut action = calculator();
    let verdict = json!({
        "pass": true, "title": "Make add() add",
        "description": "`add()` subtracted its second argument, so every total was too low. It now adds. Fixes #9.",
        "requirements": [{"requirement": "Fix one bug", "met": true, "test": "test_add"}],
    });
    let verifier = format!("echo '{verdict}'");
    action
        .project
        .agent("sed -i s/-/+/ calc.py; echo Fixed.", &verifier);
    action.dispatch().ends("FINISH", 0);
    assert_has(
        &action.project.note("verifier-1"),
        &["<pull_request_template>", "## Summary"],
    );
    action.project.agent(
        "echo '- Fix add()' >NEWS; echo 'I added a line to `NEWS`.'",
        &verifier,
    );
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    let (title, body, answer) = (
        action.issue(1)["title"].clone(),
        action.body(1),
        action.last_comment(),
    );
    let pages = format!(
        "{title}\n\n{}\n=== the answer\n{}",
        first_screen(&body),
        first_screen(&answer)
    );
    assert_run_snapshot("github-pull-request", &action.project, &pages);
}

#[test]
fn each_question_is_about_its_own_cause() {
    let unmet = r#"echo '{"pass":false,"requirements":[{"requirement":"Add a test for the bug","met":false}]}'"#;
    let choices = "printf 'Totals can overflow. Which should `add()` do?\\n\\n1. **Raise** an error\\n2. Clamp the total'";
    let mut pages = String::new();
    for (worker, verifier, judge) in by_name([
        (choices, PASS, json!({"needs_human": 0.9})),
        ("echo a >NEWS; echo Done.", PASS, json!({})),
        ("sed -i s/-/+/ calc.py; echo Done.", unmet, json!({})),
    ]) {
        let mut action = calculator();
        action
            .project
            .agent(worker, verifier)
            .judge(judge)
            .set("max-resumes", "0");
        action.dispatch().ends("ESCALATE", 3);
        let body = action.body(1);
        let shown = first_screen(&body)
            .split("**The end of verify")
            .next()
            .unwrap();
        pages += &format!("=== {}\n{shown}", action.issue(1)["title"]);
    }
    assert_run_snapshot("github-questions", &Project::new(), &pages);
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
#[ignore = "slow"]
fn a_repair_of_ci_and_the_question_when_no_round_is_left() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("key", "nightly")
        .set("max-ci-repairs", "1");
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    action
        .project
        .worker("echo news >NEWS; echo 'The lint job wants a NEWS file, so I added one.'");
    for (outcome, status) in [("FINISH", 0), ("ESCALATE", 3)] {
        let event = action.ci("CI", &branch, &[("lint", "##[error]NEWS is missing")]);
        action.on("workflow_run", &event).ends(outcome, status);
    }

    let comments = action.github.state().comments.clone();
    let shown = comments
        .iter()
        .map(|it| text(&it["body"]).split("<details>").next().unwrap());
    let shown = shown.collect::<Vec<_>>().join("\n===\n");
    assert_run_snapshot("github-repair", &action.project, &shown);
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
