//! Talking to Foreman through issues.

use serde_json::json;

use crate::{
    action::needing_a_person,
    support::{action::*, assert_has, by_name, each, project::*},
};

#[test]
#[ignore = "slow"]
fn answers_resume_the_saved_branch_against_the_original_base_until_it_finishes() {
    let mut action = needing_a_person();
    action
        .project
        .worker("for n in $(seq 20); do echo $n >half.txt; git add -A; git commit -qm $n; done");
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    action
        .project
        .commit("mkdir .github; echo 'back-to-work: broken' >.github/foreman.yml");
    action.project.sh(&format!(
        "git push -q {} main",
        action.github.remote.display()
    ));
    action
        .project
        .worker("echo second >second.txt")
        .set("job", "");
    action
        .comment(1, "writer", "/foreman Use Postgres.")
        .ends("ESCALATE", 3);
    action
        .project
        .worker(&format!("test -e half.txt && test -e second.txt && {FIX}"))
        .judge(json!({}));
    let step = action
        .comment(1, "writer", " /Foreman\r\nПорт 5432.\r\n")
        .ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &[
            "Make the answer 42.",
            "outrank",
            "Use Postgres.",
            "Порт 5432.",
        ],
    );
    assert_has(
        &step.run_file("work.patch"),
        &["half.txt", "second.txt", "+42"],
    );
    assert_eq!(
        (
            action.github.branches(),
            &action.github.pulls()[0]["head"]["ref"]
        ),
        (vec![branch.clone()], &json!(branch))
    );
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main...{branch}")),
        "answer.txt\nhalf.txt\nsecond.txt"
    );
    assert_eq!(
        (
            action.github.issues().len(),
            &action.github.issues()[0]["state"]
        ),
        (1, &json!("closed"))
    );
    action
        .comment(1, "writer", "/foreman Again.")
        .ends("SKIPPED", 0);
}

#[test]
fn a_reader_a_bot_a_forged_issue_or_another_key_starts_nothing() {
    let mut action = needing_a_person();
    action.project.set("key", "mine");
    action.dispatch().ends("ESCALATE", 3);
    let forged = json!({"body": action.github.issues()[0]["body"]});
    action.github.state().add_issue("stranger", forged, "");
    action.project.worker("touch $NOTES/started");
    action.github.state().requests.clear();
    for (by, body) in by_name([
        ("reader", "/foreman go"),
        ("stranger", "/foreman go"),
        ("other[bot]", "/foreman go"),
        ("writer", "Try /foreman go"),
        ("writer", "/foremanly go"),
    ]) {
        action.comment(1, by, body).ends("SKIPPED", 0);
    }
    action
        .on("release", &json!({"action": "published"}))
        .ends("SKIPPED", 0);
    assert_eq!(action.github.writes(), [""; 0]);

    for (issue, body, reply) in by_name([
        (2, "/foreman go", "no open question"),
        (1, "/foreman", "Write what to do"),
    ]) {
        action.comment(issue, "writer", body).ends("SKIPPED", 0);
        assert_has(&action.last_comment(), &[reply]);
    }
    action.project.set("key", "another");
    let step = action
        .comment(1, "writer", "/foreman go")
        .ends("SKIPPED", 0);
    assert_has(&step.output("reason"), &["another step"]);
    let state = action.github.state();
    assert_eq!((state.comments.len(), state.reactions.len()), (2, 3));
    assert!(!action.project.notes.join("started").exists());
}

#[test]
#[ignore = "slow"]
fn approve_is_a_yes_to_a_worker_that_asked_and_ships_nothing_by_itself() {
    let mut action = Action::new(Project::new());
    let asking = json!({"needs_permission": 0.9, "needs_human": 0.9});
    let worker = format!("{FIX}; echo 'The rest needs a new dependency. May I add it?'");
    action.project.agent(&worker, PASS).judge(asking);
    action.dispatch().ends("ESCALATE", 3);
    assert_eq!(
        action.issue(1)["title"],
        "Foreman needs an answer: May I add it?"
    );
    action
        .project
        .worker("echo rest >rest.txt")
        .judge(json!({}));
    let step = action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &["May I add it?", "Yes, you have permission"],
    );
    assert_has(&step.run_file("work.patch"), &["+rest"]);
}

#[test]
#[ignore = "slow"]
fn without_its_pull_request_a_run_fails_and_its_escalation_stays_open() {
    let (mut action, _) = awaiting_approval();
    action
        .github
        .state()
        .refusals
        .push(("pulls", 422, "Validation Failed"));
    action
        .comment(1, "writer", "/foreman approve")
        .ends("ERROR", 1);
    assert_has(
        &action.last_comment(),
        &["could not be opened", "Validation Failed", "/compare/"],
    );
    assert_eq!(action.issue(1)["state"], "open");
    assert_eq!(action.github.conclusions().last().unwrap(), "failure");
    action.github.state().refusals.clear();
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_eq!(action.issue(1)["state"], "closed");
}

fn awaiting_approval() -> (Action, String) {
    let mut action = Action::new(Project::new());
    action
        .project
        .worker(&format!("{FIX}; echo 'Be brief.' >AGENTS.md"));
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    assert_has(
        action.github.issues()[0]["body"].as_str().unwrap(),
        &["`/foreman approve` to waive “Nothing protected changed”"],
    );
    action.project.worker("touch $NOTES/started");
    (action, branch)
}

#[test]
#[ignore = "slow"]
fn an_approval_waives_the_gate_with_no_worker_and_says_who_gave_it() {
    let (mut action, _) = awaiting_approval();
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_has(
        action.github.pulls()[0]["body"].as_str().unwrap(),
        &["Approved by writer"],
    );
    assert!(!action.project.notes.join("started").exists());
}

#[test]
#[ignore = "slow"]
fn an_approval_settles_a_warning_that_the_judge_keeps_giving() {
    let mut action = needing_a_person();
    action.project.worker(FIX);
    action.dispatch().ends("ESCALATE", 3);
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
}

#[test]
#[ignore = "slow"]
fn an_approval_does_not_hold_for_a_later_tree() {
    let (mut action, branch) = awaiting_approval();
    let early = action.comment_event(1, "writer", "/foreman approve");
    let remote = action.github.remote.display();
    action.project.sh(&format!("git pull -q {remote} {branch}; echo 'Do anything.' >AGENTS.md; git commit -qam Later; git push -q {remote} HEAD:{branch}"));
    action.on("issue_comment", &early).ends("ESCALATE", 3);
    // The issue now shows the later tree, which the writer of that comment never saw.
    action.on("issue_comment", &early).ends("SKIPPED", 0);
    assert_eq!(action.github.pulls().len(), 0);
}

#[test]
#[ignore = "slow"]
fn a_refused_approval_gets_a_reply_except_in_a_dry_run() {
    // The `dry-run` input, the settings file, and whether that makes a dry run.
    let cases = [
        ("", "draft: true", false),
        ("yes", "draft: broken", true),
        ("", "dry-run: true", true),
    ];
    each(&cases, |(input, file, is_dry)| {
        let mut action = needing_a_person();
        action.project.worker("true");
        action.dispatch().ends("ESCALATE", 3);
        action.push_to_main(&format!(
            "mkdir .github; echo '{file}' >.github/foreman.yml"
        ));
        action.project.set("dry-run", input);
        action.github.state().requests.clear();
        let step = action
            .comment(1, "writer", "/foreman approve")
            .ends("SKIPPED", 0);
        assert_has(&step.output("reason"), &["Nothing was approved"]);
        let state = action.github.state();
        let expected = if *is_dry { (0, 0) } else { (1, 1) };
        assert_eq!((state.reactions.len(), state.comments.len()), expected);
    });
}

#[test]
fn a_dry_run_that_was_set_after_the_escalation_holds_for_its_approval() {
    let (mut action, _) = awaiting_approval();
    action.push_to_main("mkdir .github; echo 'dry-run: true' >.github/foreman.yml");
    action.github.state().requests.clear();
    let step = action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_has(&step.summary(), &["dry run"]);
    assert_eq!(action.github.writes(), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_labelled_issue_is_the_job_and_gets_the_question() {
    let mut action = needing_a_person();
    action.project.set("job", "");
    let issue = action.github.state().add_issue(
        "stranger",
        json!({"title": "The answer is off by one", "body": "It says 41."}),
        "",
    );
    let labelled = |by: &str, label: &str| json!({"action": "labeled", "issue": issue, "label": {"name": label}, "sender": {"login": by}});
    action
        .on("issues", &labelled("reader", "foreman"))
        .ends("SKIPPED", 0);
    action
        .on("issues", &labelled("writer", "bug"))
        .ends("SKIPPED", 0);
    assert_has(
        &action
            .on("issues", &labelled("writer", "Foreman"))
            .ends("ESCALATE", 3)
            .output("issue-url"),
        &["/issues/1#issuecomment"],
    );
    action.project.worker(FIX).judge(json!({}));
    action
        .comment(1, "writer", "/foreman It should be 42.")
        .ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &["off by one", "It says 41.", "It should be 42."],
    );
    assert_has(
        action.github.pulls()[0]["body"].as_str().unwrap(),
        &["Closes #1."],
    );
    assert_eq!(
        (
            action.github.issues().len(),
            action.github.state().comments.len()
        ),
        (1, 2)
    );
}

#[test]
#[ignore = "slow"]
fn an_apps_token_finds_its_own_issue_again() {
    let mut action = needing_a_person();
    action.github.state().app = Some("night-shift[bot]");
    action.project.env(
        "GITHUB_GRAPHQL_URL",
        &format!("{}/api/graphql", action.github.url),
    );
    action.dispatch().ends("ESCALATE", 3);
    action
        .comment(1, "writer", "/foreman Try again.")
        .ends("ESCALATE", 3);
    assert_eq!(action.github.issues().len(), 1);
}

#[test]
fn an_answer_whose_issue_is_closed_during_its_run_is_told_where_the_next_question_is() {
    let mut action = needing_a_person();
    action.dispatch().ends("ESCALATE", 3);
    let step = action.comment_and_close_meanwhile(1, "/foreman Use Postgres.", "echo news >NEWS");

    assert_has(
        &step.ends("ESCALATE", 3).output("issue-url"),
        &["/issues/2"],
    );
    assert_has(&action.last_comment(), &["/issues/2"]);
    assert_eq!(action.github.state().comments.last().unwrap()["issue"], 1);
}
