//! What a job is told of the repository's other open pull requests, and what its own says of them and of
//! its cost.

use serde_json::json;

use crate::support::{action::*, assert_has, assert_lacks, project::*};

/// Opens a person's pull request from `branch`, with the commit that `script` makes.
fn open(action: &Action, branch: &str, body: &str, script: &str) -> usize {
    action.push_to(branch, script);
    let side = |name: &str| {
        let sha = action.github.git(&format!("rev-parse {name}"));
        json!({"ref": name, "sha": sha, "repo": {"full_name": "octo/demo"}})
    };
    let pull = json!({"title": format!("Title of {branch}"), "body": body, "head": side(branch), "base": side("main"), "pull_request": {}});
    let mut state = action.github.state();
    state.add_issue("writer", pull, &action.github.url);
    state.issues.len() - 1
}

#[test]
#[ignore = "slow"]
fn only_a_pull_request_with_the_same_lines_or_the_same_issue_is_an_open_point() {
    let project = Project::new();
    project.commit("seq 20 >list.txt");
    let mut action = Action::new(project);
    let issue = json!({"title": "Wrong answer", "body": "It is 42."});
    let issue = action
        .github
        .state()
        .add_issue("writer", issue, &action.github.url);
    open(&action, "same-line", "", "sed -i s/^10$/ten/ list.txt");
    open(&action, "same-issue", "Fixes #1.", "echo other >other.txt");
    open(
        &action,
        "same-file",
        "See #1.",
        "sed -i s/^13$/thirteen/ list.txt",
    );
    open(&action, "moves-it", "", "git mv list.txt moved.txt");
    let backport = open(&action, "backport", "Fixes #1.", FIX);
    action.github.state().issues[backport]["base"]["ref"] = "release".into();
    let fork = open(&action, "fork", "Fixes #1.", FIX);
    action.github.state().issues[fork]["head"]["repo"]["full_name"] = "stranger/demo".into();
    action.push_to_main("sed -i '1i a\\nb\\nc' list.txt");
    action
        .project
        .worker(&format!("{FIX}; sed -i s/^10$/X/ list.txt"));

    let event = json!({"action": "labeled", "issue": issue, "label": {"name": "foreman"}, "sender": {"login": "writer"}});
    let step = action.on("issues", &event).ends("FINISH", 0);

    let told = action.project.note("worker-1");
    assert_has(
        &told,
        &[
            "open already",
            "\n    #2: Title of same-line\n    #3: Title of same-issue",
        ],
    );
    assert_lacks(&told, &["Title of fork"]);
    let body = action.body(8);
    assert_has(
        &body,
        &[
            "#3 closes the same issue",
            "#2 changes the same lines",
            "`list.txt:13`",
        ],
    );
    assert_eq!(body.matches("Pull request").count(), 2, "{body}");
    assert_has(&step.run_file("timeline.jsonl"), &["overlaps"]);
    let annotations = action.github.state().checks[1]["annotations"].clone();
    let overlap = annotations
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["title"] == "overlap");
    assert_eq!(overlap.unwrap()["start_line"], 13);
}

#[test]
#[ignore = "slow"]
fn a_second_run_by_hand_points_to_the_first_and_a_follow_up_never_to_itself() {
    let mut action = Action::new(Project::new());
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    action.github.git(&format!("branch stacked {branch}"));
    open(&action, "stacked", "", "touch more");
    action.project.worker("echo news >NEWS");
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    assert_lacks(&action.body(1), &["same lines"]);

    action.project.worker(FIX);
    action.dispatch().ends("FINISH", 0);

    assert_has(&action.body(3), &["#1 changes the same lines"]);
}

#[test]
#[ignore = "slow"]
fn the_verifier_learns_of_the_open_ones_if_the_worker_changes_nothing() {
    let mut action = Action::new(Project::new());
    action.push_to_main(FIX);
    open(&action, "does-it", "", "echo news >NEWS");
    action.project.worker("echo '#1 does it.'");

    action.dispatch().ends("FINISH", 0);

    assert_has(
        &action.project.note("verifier-1"),
        &[
            "<open_pull_requests>\n#1: Title of does-it",
            "plainly does all",
        ],
    );
}

#[test]
fn the_agents_are_pointed_to_the_guide_for_contributors_wherever_github_finds_it() {
    let project = Project::new();
    project.commit("mkdir docs; echo 'Add news.' >docs/Contributing.rst");

    project.run().finishes("proven");

    for prompt in ["worker-1", "verifier-1"] {
        assert_has(&project.note(prompt), &["Read docs/Contributing.rst"]);
    }
}

#[test]
fn a_cost_that_no_agent_reports_is_not_given_as_zero() {
    let mut action = Action::new(Project::new());

    let step = action.dispatch().ends("FINISH", 0);

    assert_eq!(step.output("cost-usd"), "");
    assert_has(
        &action.body(1),
        &["\n**Cost:** not reported by this worker.\n"],
    );
}
