//! The branch that work is meant for is merged, renamed or deleted, before a run or during it.

use serde_json::json;

use crate::support::{action::*, assert_has, assert_lacks, each, project::*, wait_until};

const MERGE: &str = "git merge -q --no-edit feature";
const SQUASH: &str = "git merge -q --squash feature; git commit -qm Squash";

/// A workflow that checks out the branch `feature`, of which a person has a pull request.
fn on_a_feature() -> Action {
    let mut action = Action::new(Project::new());
    action.open_pull("echo feature >feature.txt");
    // Nothing but the branch is to lead to its commits.
    action.github.git("update-ref -d refs/pull/7/merge");
    action.checkout = "git clone -q --depth 1 -b feature $REMOTE .".into();
    action
}

/// A person runs `landing` on `main`, pushes all branches, and deletes `feature` on GitHub.
fn delete_feature(action: &Action, landing: &str) {
    let remote = action.github.remote.display();
    action.project.sh(&format!(
        "{landing}; git push -q {remote} --all; git push -q {remote} :feature"
    ));
}

/// Adds a pull request that was merged from `head` into `base`.
fn add_merged_pull(action: &Action, head: &str, base: &str) {
    let pull =
        json!({"head": {"ref": head}, "base": {"ref": base}, "merged_at": "2026-03-03T00:00:00Z"});
    let mut state = action.github.state();
    state.add_issue("writer", pull, "");
    state.issues.last_mut().unwrap()["state"] = "closed".into();
}

/// A worker that does `work` once `feature` is gone.
fn after_the_deletion(work: &str) -> String {
    format!("echo >$NOTES/began; until [ -e $NOTES/gone ]; do sleep 0.05; done; {work}")
}

/// Runs `step`, and deletes `feature` after `landing` while the worker waits.
fn delete_during(action: &Action, step: Step, landing: &str) -> Step {
    let mut command = action.command(&step);
    let running = std::thread::spawn(move || command.output().unwrap());
    wait_until("the worker begins", || {
        running.is_finished() || !action.project.note("began").is_empty()
    });
    delete_feature(action, landing);
    std::fs::write(action.project.path("notes/gone"), "").unwrap();
    step.ended(running.join().unwrap().into())
}

/// Runs a job on `feature`, which is deleted after `landing` while the worker does `work`.
fn deleted_during_the_run(action: &mut Action, landing: &str, work: &str) -> Step {
    action.project.worker(&after_the_deletion(work));
    let step = action.prepare("workflow_dispatch", &json!({}));
    delete_during(action, step, landing)
}

/// A job on `feature` has asked a question, in issue 1.
fn with_a_question() -> Action {
    let mut action = on_a_feature();
    action
        .project
        .set("key", "night")
        .worker("echo notes >NOTES");
    action.dispatch().ends("ESCALATE", 3);
    action.checkout = "git clone -q --depth 1 $REMOTE .".into();
    action.project.worker(&format!("{FIX}; echo >>$NOTES/paid"));
    action
}

#[test]
#[ignore = "slow"]
fn after_a_squash_of_its_base_the_work_goes_into_main_and_says_what_else_the_diff_shows() {
    let mut action = on_a_feature();
    let work = format!("{FIX}; echo more >>feature.txt");
    let step = deleted_during_the_run(&mut action, SQUASH, &work).ends("FINISH", 0);
    assert_eq!(action.issue(1)["base"]["ref"], "main");
    // The check and the output `open-points` count these as the pull request does.
    let points = ["Conflict with the base", "Changes that are not the work"];
    assert_has(&step.summary(), &points);
    assert_has(
        &action.body(1),
        &[
            "began on `feature`, whose place `main` has taken",
            "not part of this work,** in `feature.txt`.",
            "conflicts with `main` as it is now,** in `feature.txt`.",
        ],
    );
}

#[test]
#[ignore = "slow"]
fn a_question_whose_base_was_deleted_unmerged_starts_no_run_and_holds_up_no_schedule() {
    let mut action = with_a_question();
    delete_feature(&action, "true");
    action
        .comment(1, "writer", "/foreman Go on.")
        .ends("ERROR", 2);
    assert_has(&action.last_comment(), &["`feature`", "restore it"]);
    assert_eq!(action.project.note("paid"), "");

    let step = action.on("schedule", &json!({})).ends("FINISH", 0);
    assert_has(&step.summary(), &["`feature` was deleted"]);
    assert_eq!(action.issue(1)["state"], "closed");
}

#[test]
#[ignore = "slow"]
fn an_answer_sends_the_work_to_the_branch_that_took_the_place_of_its_base() {
    type Change = fn(&Action);
    let cases: [(&str, Change, &str); 4] = [
        (MERGE, |_| {}, "main"),
        (
            "git checkout -qb develop; git merge -q --no-edit feature",
            |_| {},
            "develop",
        ),
        (
            "git branch new feature; git branch child feature",
            |it| it.github.state().renamed.push(("feature", "new")),
            "new",
        ),
        (
            "git checkout -qb release; git merge -q --no-edit feature; git branch -q child",
            |it| {
                add_merged_pull(it, "feature", "gone");
                add_merged_pull(it, "gone", "release");
            },
            "release",
        ),
    ];
    each(&cases, |(landing, change, base)| {
        let mut action = with_a_question();
        delete_feature(&action, landing);
        change(&action);
        action
            .comment(1, "writer", "/foreman Go on.")
            .ends("FINISH", 0);
        let pull = action.github.pulls().pop().unwrap();
        assert_eq!(pull["base"]["ref"], *base);
        assert_lacks(pull["body"].as_str().unwrap(), &["not part of this work"]);
    });
}

#[test]
#[ignore = "slow"]
fn work_whose_base_is_deleted_unmerged_meanwhile_stays_on_its_branch() {
    let mut action = on_a_feature();
    let step = deleted_during_the_run(&mut action, "true", FIX).ends("ERROR", 1);
    let branch = step.output("branch");
    assert_eq!(
        action.github.git(&format!("show {branch}:answer.txt")),
        "42"
    );
    assert_has(&step.summary(), &["`feature` was deleted", "Restore it"]);
    assert!(action.github.pulls().is_empty());
}

#[test]
#[ignore = "slow"]
fn the_branch_of_a_persons_pull_request_is_not_made_again_after_its_merge() {
    let mut action = on_a_feature();
    action.project.worker(&after_the_deletion(FIX));
    let event = action.comment_event(7, "writer", "/foreman Fix it.");
    let step = action.prepare("issue_comment", &event);
    delete_during(&action, step, MERGE).ends("FINISH", 0);
    assert_eq!(action.github.git("branch --list feature"), "");
    assert_eq!(action.issue(1)["base"]["ref"], "main");
    assert_has(&action.last_comment(), &["not pushed to #7"]);
}

#[test]
#[ignore = "slow"]
fn a_follow_up_goes_by_the_base_that_github_has_given_the_pull_request() {
    let mut action = on_a_feature();
    action.dispatch().ends("FINISH", 0);
    delete_feature(&action, SQUASH);
    action.github.state().issues[0]["base"]["ref"] = "main".into();
    action.checkout = "git clone -q --depth 1 $REMOTE .".into();
    action.project.worker("echo news >NEWS");
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    assert_has(
        &action.body(1),
        &["not part of this work,** in `feature.txt`."],
    );

    action.project.worker("git merge -q --no-edit origin/main");
    action
        .comment(1, "writer", "/foreman Merge main.")
        .ends("FINISH", 0);
    assert_lacks(&action.body(1), &["not part of this work"]);
}
