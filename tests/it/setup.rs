//! `setup` runs as root, so it never runs on a worker's commit.

use std::path::Path;

use serde_json::json;

use crate::support::{action::*, assert_has, by_name, project::*};

/// Writes a script that notes who runs it.
fn script(author: &str) -> String {
    format!("echo 'echo {author} $(id -u) >>$NOTES/runs' >install.sh")
}

fn with_setup() -> Action {
    let project = Project::new();
    project.commit(&format!(
        "{}; echo 1 >lock.txt; echo 1 >local.txt",
        script("reviewed")
    ));
    project.sh("touch ../notes/runs; chmod 666 ../notes/runs");
    let mut action = Action::new(project);
    action.project.set(
        "setup",
        "sh install.sh; echo setup | tee -a lock.txt local.txt >made.txt",
    );
    action
}

/// A worker has rewritten the script. Its work is on the branch that is returned, and on `feature`.
fn after_a_workers_push() -> (Action, String) {
    let mut action = with_setup();
    action
        .project
        .worker(&format!("{FIX}; {}", script("worker")));
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    action.github.git(&format!("branch feature {branch}"));
    action.project.worker("echo more >more.txt");
    (action, branch)
}

fn own_uid(action: &Action) -> String {
    action.project.sh("id -u")
}

#[test]
#[ignore = "slow"]
fn a_resumed_run_is_set_up_on_its_base_and_installs_as_the_worker() {
    let mut action = with_setup();
    action
        .project
        .set("install", "sh install.sh")
        .set("max-resumes", "0")
        .worker(&format!(
            "{}; echo 2 >lock.txt; echo 2 >made.txt; git rm -q test.sh; id -u >$NOTES/uid; echo 'Which port?'",
            script("worker")
        ));
    action.dispatch().ends("ESCALATE", 3);
    action.project.worker(&format!(
        "cat lock.txt made.txt local.txt >$NOTES/seen; test -e test.sh && exit 1
        git checkout -q HEAD~ -- test.sh; {FIX}"
    ));
    let step = action
        .comment(1, "writer", "/foreman 5432.")
        .ends("FINISH", 0);
    let (root, worker) = (own_uid(&action), action.project.note("uid"));
    // The work changes the script that `install` names, so each check runs that too.
    let runs = action.project.note("runs");
    let as_root = runs.lines().filter(|it| it.ends_with(&format!(" {root}")));
    if worker.trim() != root {
        assert_eq!(
            as_root.collect::<Vec<_>>(),
            [&format!("reviewed {root}"); 2]
        );
    }
    assert!(runs.ends_with(&format!("worker {worker}")), "{runs}");
    assert_eq!(action.project.note("seen"), "2\n2\n1\nsetup\n");
    assert_has(
        &action.project.note("worker-1"),
        &["> Which port?", "5432."],
    );
    let delivered = format!("diff --name-only main {}", step.output("branch"));
    assert_eq!(
        action.github.git(&delivered),
        "answer.txt\ninstall.sh\nlock.txt\nmade.txt"
    );
}

#[test]
#[ignore = "slow"]
fn a_pull_request_is_set_up_on_its_last_commit_before_a_workers_whatever_name_that_used() {
    let mut action = with_setup();
    let mut event = action.open_pull(&script("person"));
    action.project.worker(&format!(
        "{FIX}; {}; git -c user.email=me@example.com -c user.name=Me commit -qam Fix",
        script("worker")
    ));
    action.on("pull_request", &event).ends("FINISH", 0);

    event["pull_request"]["head"]["sha"] = json!(action.github.git("rev-parse feature"));
    action.project.worker("echo more >more.txt");
    action.on("pull_request", &event).ends("FINISH", 0);
    event["pull_request"]["head"]["sha"] = json!(action.github.git("rev-parse feature"));
    action.project.set("job", "");
    action.on("pull_request", &event).ends("FINISH", 0);
    let expected = format!("person {}\n", own_uid(&action)).repeat(3);
    assert_eq!(action.project.note("runs"), expected);
}

#[test]
fn foremans_own_pull_request_is_set_up_on_its_base_whoever_made_its_commits() {
    let mut action = with_setup();
    let mut event = action.open_pull(&format!("{FIX}; {}", script("worker")));
    event["pull_request"]["head"]["ref"] = json!("foreman/nightly/1");
    action.project.set("job", "");
    action.on("pull_request", &event).ends("FINISH", 0);
    assert_eq!(
        action.project.note("runs"),
        format!("reviewed {}\n", own_uid(&action))
    );
}

#[test]
#[ignore = "slow"]
fn a_run_on_a_branch_that_a_worker_pushed_is_set_up_before_its_commits() {
    let (mut action, branch) = after_a_workers_push();
    for branch in by_name([branch.as_str(), "feature"]) {
        action.checkout = format!("git clone -q --depth 1 --branch {branch} $REMOTE .");
        let event = json!({"repository": {"default_branch": "main"}});
        action.on("workflow_dispatch", &event).ends("FINISH", 0);
    }
    assert_eq!(
        action.project.note("runs"),
        format!("reviewed {}\n", own_uid(&action)).repeat(3)
    );
}

#[test]
#[ignore = "slow"]
fn a_scheduled_run_trusts_a_workers_commit_only_on_the_default_branch() {
    let (mut action, _) = after_a_workers_push();
    for branch in ["feature", "main"] {
        if branch == "main" {
            action.github.git("update-ref refs/heads/main feature");
        }
        action.checkout = format!("git clone -q --depth 1 --branch {branch} $REMOTE .");
        // Each run has a job of its own, so that it waits for no earlier pull request.
        action.project.set("job", &format!("Add more to {branch}."));
        action.on("schedule", &json!({})).ends("FINISH", 0);
    }
    let root = own_uid(&action);
    assert_eq!(
        action.project.note("runs"),
        format!("reviewed {root}\nreviewed {root}\nworker {root}\n")
    );
}

#[test]
#[ignore = "slow"]
fn a_failing_verify_runs_outside_the_sandbox_once_and_never_on_a_workers_commit() {
    let (mut action, branch) = after_a_workers_push();
    let verify = "echo $PWD >>$NOTES/runs; touch litter.txt; test -e more.txt";
    action
        .project
        .set("setup", "")
        .set("verify", verify)
        .set("check-paths", "!more.txt");
    for (branch, times) in by_name([("main", 1), ("feature", 0), (branch.as_str(), 0)]) {
        action.project.sh(": >../notes/runs");
        action.checkout = format!("git clone -q --depth 1 --branch {branch} $REMOTE .");
        let event = json!({"repository": {"default_branch": "main"}});
        let step = action.on("workflow_dispatch", &event).ends("FINISH", 0);
        let runs = action.project.note("runs");
        let in_the_checkout = runs.lines().filter(|dir| step.workspace == Path::new(dir));
        assert_eq!(in_the_checkout.count(), times);
        let delivered = format!("diff --name-only {branch} {}", step.output("branch"));
        assert_eq!(action.github.git(&delivered), "more.txt");
    }
}

#[test]
fn a_skip_leaves_no_file_of_roots_in_the_checkout() {
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let mut action = Action::new(Project::new());
    action.dispatch().ends("FINISH", 0);
    let step = action.prepare("schedule", &json!({}));
    crate::support::sh(&step.workspace, "chown -R 1001:1001 .; touch .git/fetched");
    let step = action.complete(step).ends("SKIPPED", 0);
    assert_eq!(
        crate::support::sh(&step.workspace, "find . ! -uid 1001"),
        ""
    );
}

#[test]
fn codex_without_full_access_is_refused_before_setup() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("worker", "codex")
        .set("worker-command", "")
        .set("full-access", "false");
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["leave `full-access` on"],
    );
}
