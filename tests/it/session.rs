//! A run that the binary left on disk, opened again by this process.

use std::os::unix::fs::PermissionsExt;

use foreman::{
    model::{Event, TreeId},
    process::ExecEnv,
    repo::Checkout,
    session::Session,
};
use serde_json::json;

use crate::support::{
    assert_has,
    project::{FIX, Project},
    wait_until,
};

fn open(project: &Project, run_dir: &std::path::Path) -> anyhow::Result<Session> {
    Session::open(
        Checkout::find(&project.root)?,
        run_dir,
        &ExecEnv::inheriting(|_| false),
    )
}

fn file_in(session: &Session, tree: &TreeId, path: &str) -> String {
    let objects = session.repo.objects().unwrap();
    objects.text(objects.entry(tree, path)).unwrap()
}

/// A stand-in for Claude Code that names its conversation, runs `script` and replies.
fn use_fake_claude(project: &mut Project, script: &str) {
    let init = json!({"type": "system", "subtype": "init", "session_id": "conversation-7"});
    let result = json!({"type": "result", "is_error": false, "result": "Done."});
    project.sh("mkdir ../bin");
    let agent = format!("#!/bin/sh\necho '{init}'\n{script}\necho '{result}'");
    std::fs::write(project.path("bin/claude"), agent).unwrap();
    project.sh("chmod +x ../bin/claude");
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    project
        .env("PATH", &path)
        .set("worker", "claude")
        .set("worker-command", "")
        .set("require-verifier", "false");
}

#[test]
fn it_has_its_starting_tree_its_work_and_its_conversation_after_the_checkout_has_moved_on() {
    let mut project = Project::new();
    project.sh("mkdir notes; echo mine >notes/draft.txt");
    use_fake_claude(
        &mut project,
        &format!("{FIX}; echo theirs >notes/draft.txt; echo x >AGENTS.md"),
    );
    let run = project
        .set("out", "../out")
        .run()
        .escalates("needs-approval");
    project
        .sh("git reset -q --hard; git clean -qfdx; git gc -q --prune=now; echo later >later.txt");

    let session = open(&project, run.dir()).unwrap();
    let saved = session
        .timeline()
        .unwrap()
        .saved()
        .unwrap()
        .work
        .tree
        .clone();
    assert_eq!(
        file_in(&session, &session.repo.start_tree, "notes/draft.txt"),
        "mine\n"
    );
    assert_eq!(file_in(&session, &saved, "notes/draft.txt"), "theirs\n");
    assert_eq!(file_in(&session, &saved, "answer.txt"), "42\n");
    assert_eq!(
        session
            .restore_policy()
            .unwrap()
            .conversation()
            .unwrap()
            .as_str(),
        "conversation-7"
    );
    // Against the run's start, the draft is gone and one file is new.
    assert_eq!(session.repo.capture().unwrap().files, 2);
    project.run().refuses(&["another Foreman"]);
}

#[test]
fn it_opens_after_foreman_was_killed() {
    let mut project = Project::new();
    project.sh("echo mine >draft.txt");
    use_fake_claude(&mut project, "rm draft.txt; exec sleep 300");
    let mut child = project.set("out", "../out").start();
    let timeline = project.path("out/timeline.jsonl");
    wait_until("the conversation is recorded", || {
        std::fs::read_to_string(&timeline)
            .unwrap_or_default()
            .contains("conversation-7")
    });
    assert_has(
        &open(&project, &project.path("out"))
            .err()
            .unwrap()
            .to_string(),
        &["another Foreman"],
    );
    child.kill().unwrap();
    child.wait().unwrap();

    let session = open(&project, &project.path("out")).unwrap();
    assert_eq!(
        file_in(&session, &session.repo.start_tree, "draft.txt"),
        "mine\n"
    );
    assert_eq!(
        session
            .restore_policy()
            .unwrap()
            .conversation()
            .unwrap()
            .as_str(),
        "conversation-7"
    );
}

#[test]
fn the_store_is_private_and_drops_the_snapshots_of_mid_turn() {
    let mut project = Project::new();
    let seen = "until grep -q passing-thought $NOTES/judge; do sleep 0.05; done";
    project.watchful().worker(&format!(
        "echo passing-thought >scratch.txt; {seen}; rm scratch.txt; {FIX}; echo x >AGENTS.md"
    ));
    let run = project.run().escalates("needs-approval");

    let session = open(&project, run.dir()).unwrap();
    let store = project
        .root
        .join(".git/foreman/stores")
        .join(session.id.as_str());
    assert_eq!(
        store.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    let all_objects = project.sh(&format!(
        "git --git-dir {} cat-file --batch-all-objects --batch",
        store.display()
    ));
    assert!(all_objects.contains("\n42\n") && !all_objects.contains("passing-thought"));
    let timeline = session.timeline().unwrap();
    let ended = timeline.last(|event| match event {
        Event::TurnEnded { work, .. } => Some(&work.tree),
        _ => None,
    });
    assert_eq!(file_in(&session, ended.unwrap(), "answer.txt"), "42\n");
}

#[test]
fn a_finished_run_keeps_no_store() {
    let project = Project::new();
    let run = project.run().finishes("proven");
    assert_eq!(project.sh("ls .git/foreman/stores"), "");
    let error = open(&project, run.dir()).err().unwrap();
    assert_has(&error.to_string(), &["has finished"]);
}

#[test]
fn a_store_that_is_deleted_during_the_run_is_named_as_the_cause() {
    let mut project = Project::new();
    project.worker(&format!("{FIX}; rm -r .git/foreman/stores"));
    let run = project.set("out", "../out").run().exits(1);
    assert_has(&run.stderr, &["foreman/stores/", "was deleted"]);
    assert_eq!(project.sh("cat answer.txt").trim(), "42");
}

#[test]
fn a_run_that_is_refused_leaves_nothing_behind() {
    let mut project = Project::new();
    project
        .set("worker-command", "no-such-agent")
        .run()
        .refuses(&["was not found"]);
    assert_eq!(project.sh("find .git/foreman -mindepth 2"), "");
}

#[test]
fn a_run_of_another_checkout_or_with_a_forged_id_is_refused() {
    let (mut project, other) = (Project::new(), Project::new());
    project.worker(&format!("{FIX}; echo x >AGENTS.md"));
    let run = project.run().escalates("needs-approval");
    assert_has(
        &open(&other, run.dir()).err().unwrap().to_string(),
        &["where it ran"],
    );
    let timeline = run.dir().join("timeline.jsonl");
    project.sh(&format!(
        "sed -i '1s|\"run\":\"[^\"]*\"|\"run\":\"../..\"|' {}",
        timeline.display()
    ));
    assert_has(
        &open(&project, run.dir()).err().unwrap().to_string(),
        &["not the id of a run"],
    );
}
