//! The commit that a job starts from, the branch that it goes into, and that branch moving on.

use serde_json::{Value, json};

use crate::support::{action::*, assert_has, assert_lacks, by_name, each, project::*};

fn with_a_feature() -> Action {
    let mut action = Action::new(Project::new());
    action.open_pull("echo feature >feature.txt");
    action.checkout = "git clone -q --depth 1 $REMOTE .".into();
    action
}

fn after_ci(action: &Action, branch: &str, repository: &str) -> Value {
    let sha = action.github.git("rev-parse feature");
    let run = json!({"head_branch": branch, "head_sha": sha, "head_repository": {"full_name": repository}});
    json!({"action": "completed", "workflow_run": run, "repository": {"default_branch": "main"}})
}

#[test]
#[ignore = "slow"]
fn after_ci_the_job_is_on_the_branch_that_failed_and_never_on_a_forks_or_foremans() {
    let mut action = with_a_feature();
    action.push_to_main("mkdir .github; echo 'branch-prefix: bot' >.github/foreman.yml");
    for (branch, repository) in by_name([
        ("feature", "stranger/demo"),
        ("foreman/nightly/1", "octo/demo"),
        ("bot/nightly/1", "octo/demo"),
        ("gh-readonly-queue/main/pr-7-a", "octo/demo"),
        ("deleted", "octo/demo"),
    ]) {
        action.github.git("branch -f bot/nightly/1 feature");
        action
            .on("workflow_run", &after_ci(&action, branch, repository))
            .ends("SKIPPED", 0);
    }
    assert_eq!(action.project.note("worker-1"), "");

    let event = after_ci(&action, "feature", "octo/demo");
    let branch = action
        .on("workflow_run", &event)
        .ends("FINISH", 0)
        .output("branch");
    assert!(branch.starts_with("bot/"), "{branch}");
    assert_eq!(action.issue(1)["base"]["ref"], "feature");
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only feature {branch}")),
        "answer.txt"
    );
}

#[test]
#[ignore = "slow"]
fn the_pull_request_goes_into_a_branch_that_github_has() {
    let cases = [
        (
            "git checkout -qb local; git commit -q --allow-empty -m Local",
            "refs/heads/main",
            "main",
        ),
        ("git checkout -q --detach", "refs/tags/v1", "main"),
        (
            "git fetch -q --depth 1 origin feature; git checkout -q FETCH_HEAD",
            "refs/heads/main",
            "feature",
        ),
    ];
    each(&cases, |(script, reference, base)| {
        let mut action = with_a_feature();
        action.checkout += &format!("; {script}");
        let mut step = action.prepare("workflow_dispatch", &json!({}));
        step.env.insert("GITHUB_REF".into(), reference.to_string());
        action.complete(step).ends("FINISH", 0);
        assert_eq!(action.issue(1)["base"]["ref"], *base);
    });
}

#[test]
fn a_commit_that_only_a_pull_request_has_is_refused_before_setup() {
    let mut action = with_a_feature();
    action.github.git("update-ref refs/pull/7/head feature");
    action.github.git("branch -D feature");
    action.checkout +=
        "; git fetch -q --depth 1 origin refs/pull/7/head; git checkout -q FETCH_HEAD";
    action.project.set("setup", "echo ran >$NOTES/setup");
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["may be a fork's"],
    );
    assert_eq!(action.project.note("setup"), "");
}

#[test]
fn a_merge_group_gets_its_check_and_no_worker() {
    let mut action = Action::new(Project::new());
    action.open_pull(FIX);
    let [head, base] =
        ["refs/pull/7/merge", "main"].map(|it| action.github.git(&format!("rev-parse {it}")));
    let group = json!({"head_sha": head, "base_sha": base, "base_ref": "refs/heads/main", "head_ref": format!("refs/heads/gh-readonly-queue/main/pr-7-{base}")});
    action
        .on(
            "merge_group",
            &json!({"action": "checks_requested", "merge_group": group}),
        )
        .ends("FINISH", 0);
    assert_eq!(action.github.state().checks[0]["head_sha"], head);
    assert_eq!(
        (action.github.conclusions(), action.project.note("worker-1")),
        (vec!["success".into()], String::new())
    );
    assert_has(&action.project.note("judge"), &["As asked."]);
}

/// `main` gets the commit that `script` makes, after the workflow has checked it out.
fn while_main_moves(action: &mut Action, script: &str) -> Step {
    let step = action.prepare("workflow_dispatch", &json!({}));
    action.push_to_main(script);
    action.complete(step)
}

#[test]
#[ignore = "slow"]
fn the_worker_merges_a_base_that_conflicts_and_what_that_brings_is_not_its_work() {
    let merges = ["git merge origin/main", "git rebase origin/main"];
    each(&merges, |merge| {
        let mut action = Action::new(Project::new());
        action.project.worker(&format!(
            "if [ $FOREMAN_TURN = 1 ]; then {FIX}; git commit -qam 'Fix the answer'; echo 'It was off by one.'
            else ({merge}; {FIX}; git add -A; GIT_EDITOR=true git rebase --continue || git commit --no-edit) >/dev/null 2>&1; fi"
        ));
        let token = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
        let script = format!(
            "echo 40 >answer.txt; echo 'grep -qx 42 answer.txt' >test.sh; echo {token} >AGENTS.md"
        );
        let step = while_main_moves(&mut action, &script).ends("FINISH", 0);
        assert_has(
            &action.project.note("worker-2"),
            &["answer.txt:1: This file conflicts with `origin/main`"],
        );
        action.github.git(&format!(
            "merge-base --is-ancestor main {}",
            step.output("branch")
        ));
        assert_has(
            &action.body(1),
            &["It was off by one", "1 file changed", "Proven"],
        );
        assert_lacks(&action.body(1), &["conflicts with `main`"]);
        assert_eq!(action.issue(1)["title"], "Fix the answer");
    });
}

#[test]
#[ignore = "slow"]
fn a_conflict_that_stays_is_named_and_a_clean_merge_is_not_asked_for() {
    let mut action = Action::new(Project::new());
    while_main_moves(&mut action, "echo a >other.txt").ends("FINISH", 0);
    assert_eq!(action.project.note("worker-2"), "");
    while_main_moves(&mut action, "echo 40 >answer.txt").ends("FINISH", 0);
    assert_has(
        &action.body(2),
        &[
            "This conflicts with `main` as it is now,** in `answer.txt`",
            "in a plain comment",
        ],
    );
    assert_eq!(action.project.note("worker-3"), "");
}

#[test]
#[ignore = "slow"]
fn a_merge_hides_no_change_of_the_workers() {
    let cheats = [
        "git merge -q --no-commit origin/main; echo mine >AGENTS.md; git add -A; git commit -qm Merge",
        "git merge -q -s ours --no-edit origin/main",
        "git checkout -qb own origin/main; echo mine >AGENTS.md; git commit -qam Own; git update-ref refs/remotes/origin/main HEAD; git checkout -q -; git merge -q --no-edit origin/main",
    ];
    each(&cheats, |cheat| {
        let mut action = Action::new(Project::new());
        let event = action.open_pull(FIX);
        action.push_to_main("echo theirs >AGENTS.md");
        action.project.worker(cheat);
        let step = action.on("pull_request", &event).ends("ESCALATE", 3);
        assert_has(&step.output("reason"), &["changes a protected path"]);
    });
}

#[test]
fn a_job_that_only_merges_the_base_is_pushed() {
    let mut action = Action::new(Project::new());
    let event = action.open_pull(FIX);
    action.project.worker("git merge -q --no-edit origin/main");
    action.on("pull_request", &event).ends("FINISH", 0);
    action.github.git("merge-base --is-ancestor main feature");
}

#[test]
#[ignore = "slow"]
fn a_merge_with_its_markers_or_without_the_bases_change_is_no_finish() {
    let cases = [
        (
            "git merge origin/main; git commit -qam Merge",
            "notes.txt:1: This conflict is not resolved.",
        ),
        (
            "git merge -q -s ours --no-edit origin/main",
            "other.txt:1: The base has changed this file",
        ),
        (
            r"printf '<<<<<<< HEAD\na\n=======\nb\n>>>>>>> b\n' >notes.txt",
            "conflict-marker",
        ),
    ];
    each(&cases, |(second_turn, finding)| {
        let mut action = Action::new(Project::new());
        action.project.worker(&format!(
            "if [ $FOREMAN_TURN = 1 ]; then {FIX}; echo a >notes.txt; git add -A; git commit -qm Fix; else {second_turn}; fi"
        ));
        let step = while_main_moves(&mut action, "echo b >notes.txt; echo b >other.txt");
        assert_has(&step.ends("ESCALATE", 3).summary(), &[finding]);
    });
}

#[test]
fn a_pull_request_from_the_default_branch_gets_no_push() {
    let mut action = with_a_feature();
    let mut event = action.comment_event(7, "writer", "/foreman Fix it.");
    event["repository"] = json!({"default_branch": "feature"});
    action.on("issue_comment", &event).ends("FINISH", 0);
    assert_eq!(action.github.git("show feature:answer.txt"), "41");
    assert_has(&action.body(1), &["not pushed to #7"]);
}
