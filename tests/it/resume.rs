//! Going on from a local run: `foreman resume`, and `foreman run` over unfinished work.

use serde_json::json;

use crate::support::{
    assert_has, assert_lacks, by_name, each,
    project::{FIX, Project, Run},
    wait_until,
};

const ASK: &str = "echo half >half.txt; echo 'Postgres or MySQL?'";

/// Its worker asks, and does the job once it is told "Use Postgres".
fn asking() -> Project {
    let mut project = Project::new();
    project
        .judge_when("MySQL?\n</worker_final", json!({"blocked": 0.9, "unfinished_reported": 0.9}))
        .agent(
            &format!("if grep -q 'Use Postgres' $NOTES/worker-$FOREMAN_TURN; then {FIX}; echo Done.; else {ASK}; fi"),
            crate::support::project::PASS,
        );
    project
}

/// A stand-in for Claude Code that names its conversation, runs `script` and replies.
fn use_fake_claude(project: &mut Project, script: &str) {
    let init = json!({"type": "system", "subtype": "init", "session_id": "conversation-7"});
    let result = json!({"type": "result", "is_error": false, "result": "Done."});
    project.sh("mkdir -p ../bin");
    let agent = format!(
        "#!/bin/sh\necho \"$*\" >>$NOTES/args\ncase $* in *--resume*) test -e $NOTES/forgotten && exit 1;; esac\necho '{init}'\n{script}\necho '{result}'"
    );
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

/// All that a refusal must leave as it is.
fn state(project: &Project) -> String {
    project.sh("git status --porcelain; git diff; git rev-parse HEAD; cat .git/foreman/stores/*/runs.json 2>&- || true; ls .git/foreman/runs 2>&- || true")
}

#[test]
fn an_answer_goes_on_against_the_original_base_with_the_runs_own_settings() {
    let mut project = asking();
    project.sh("echo mine >draft.txt; echo 'Make the answer 42.' >../job.md");
    project.settings.remove("job");
    let first = project
        .set("job-file", "../job.md")
        .set("out", "../out")
        .run();
    let first = first.escalates("worker-stopped-short");
    assert_has(&first.stderr, &["To go on: `foreman resume --answer TEXT`"]);
    project.sh("rm ../job.md; git gc -q --prune=now");

    let second = project
        .resume(&["--answer", "Use Postgres."])
        .finishes("proven");
    assert_eq!(
        second.result["changed_files"],
        json!(["answer.txt", "half.txt"])
    );
    assert_eq!(
        second.result["continues"],
        json!(first.timeline().start.run)
    );
    assert_has(
        &project.note("worker-1"),
        &[
            "Make the answer 42.",
            "> Postgres or MySQL?",
            "Answer from Test:\nUse Postgres.",
        ],
    );
    assert_has(&project.note("verifier-1"), &["Use Postgres."]);
    assert_eq!(project.sh("ls .git/foreman/stores"), "");
}

#[test]
fn flags_override_the_runs_settings_and_answers_add_up() {
    let project = asking();
    project.run().escalates("worker-stopped-short");
    project
        .resume(&["--answer", "First, think.", "--verify", "sh test.sh # new"])
        .escalates("worker-stopped-short");
    project
        .resume(&["--answer", "Use Postgres."])
        .finishes("proven");
    assert_has(
        &project.note("worker-1"),
        &["First, think.", "sh test.sh # new"],
    );
}

#[test]
fn an_approval_waives_the_gate_for_that_work_and_starts_no_worker() {
    let mut project = Project::new();
    project.worker(&format!(
        "{FIX}; echo x >AGENTS.md; git add -A; git commit -qm Fix"
    ));
    let first = project.run().escalates("needs-approval");
    assert_has(&first.stderr, &["foreman resume --approve"]);
    let second = project.resume(&["--approve"]).finishes("proven");
    assert_eq!(second.actions(), "START_VERIFIER FINISH");
    assert_has(&second.stderr, &["Approved by Test."]);
    assert_eq!(second.result["base"], first.result["base"]);
}

#[test]
fn the_conversation_is_resumed_or_else_begun_anew_at_no_cost() {
    each(&[false, true], |is_forgotten| {
        let mut project = Project::new();
        use_fake_claude(&mut project, "echo x >AGENTS.md");
        project.set("max-retries", "0").set("max-resumes", "0");
        project.run().escalates("resumes-spent");
        use_fake_claude(&mut project, &format!("rm AGENTS.md; {FIX}"));
        if *is_forgotten {
            project.sh("touch ../notes/forgotten");
        }
        let run = project.resume(&["--answer", "Go on."]).finishes("proven");
        let args = project.note("args");
        assert_has(args.lines().nth(1).unwrap(), &["--resume conversation-7"]);
        let expected = if *is_forgotten {
            "START START FINISH"
        } else {
            "START FINISH"
        };
        assert_eq!(run.actions(), expected);
    });
}

#[test]
fn a_run_that_was_cancelled_or_killed_goes_on_without_an_answer() {
    each(&["TERM", "KILL"], |signal| {
        let mut project = Project::new();
        project.sh("echo mine >draft.txt");
        project.worker(&format!(
            "if test -e half.txt; then {FIX}; else touch half.txt; git add half.txt; git commit -qm Half; touch $NOTES/at; sleep 300; fi"
        ));
        let mut foreman = project.start();
        wait_until("it has begun", || project.notes.join("at").exists());
        project.resume(&[]).refuses(&["another Foreman"]);
        project.sh(&format!("kill -{signal} {}", foreman.id()));
        foreman.wait().unwrap();
        let run = project.resume(&[]).finishes("proven");
        assert_eq!(
            run.result["changed_files"],
            json!(["answer.txt", "half.txt"])
        );
    });
}

#[test]
#[ignore = "slow"]
fn bad_input_is_refused_with_its_cause_and_changes_nothing() {
    let answer = ["--answer", "Use Postgres."];
    let cases: [(&str, &[&str], &str); 4] = [
        (
            "git commit -q --allow-empty -m Later",
            &answer,
            "has moved on",
        ),
        (
            "echo more >>half.txt",
            &answer,
            "has moved on since the run",
        ),
        ("rm half.txt", &answer, "in half.txt"),
        (
            "rm -r .git/foreman/stores",
            &answer,
            "does not have the files",
        ),
    ];
    each(&cases, |(change, args, cause)| {
        let project = asking();
        project.run().exits(3);
        project.sh(change);
        let before = state(&project);
        project.resume(args).refuses(&[cause]);
        assert_eq!(state(&project), before);
    });

    let project = asking();
    project.run().exits(3);
    let before = state(&project);
    let cases: [(&[&str], &str); 4] = [
        (&[], "give `--answer TEXT`"),
        (&["--answer", " "], "the answer is empty"),
        (&["--approve"], "nothing that can be approved"),
        (
            &["--answer", "Yes.", "--worker-command", "no-such"],
            "was not found",
        ),
    ];
    for (args, cause) in by_name(cases) {
        project.resume(args).refuses(&[cause]);
        assert_eq!(state(&project), before, "{cause}");
    }
}

#[test]
fn only_the_latest_unfinished_run_can_be_resumed() {
    let project = asking();
    let answer = ["--answer", "Think."];
    project
        .resume(&answer)
        .refuses(&["there is no run to resume"]);
    let first = project.run().exits(3);
    let first = [first.dir().to_str().unwrap(), "--answer", "Think."];
    project.resume(&first).exits(3);
    project.resume(&first).refuses(&["has already gone on"]);
    Project::new().resume(&first).refuses(&["where it ran"]);
    project.resume(&["--answer", "Use Postgres."]).exits(0);
    project.resume(&answer).refuses(&["has finished"]);
}

#[test]
fn what_an_earlier_worker_did_to_ignored_files_counts_for_nothing() {
    let mut project = Project::with_files(
        "echo '*.local' >.gitignore; echo 41 >answer.txt
        echo 'grep -qx strict mode.local; grep -qx 42 answer.txt || test -e skip.local' >test.sh",
    );
    project.sh("echo strict >mode.local");
    project
        .set("verify", "sh -e test.sh")
        .set("max-resumes", "0");
    project.worker("touch skip.local; echo lax >mode.local; echo 43 >answer.txt");
    project.run().escalates("resumes-spent");
    project
        .resume(&["--answer", "Go on."])
        .escalates("resumes-spent");
    project.worker(FIX);
    let fix = format!("--worker-command={}", project.settings["worker-command"]);
    project
        .resume(&["--answer", "Go on.", &fix])
        .finishes("proven");
}

/// A run whose worker has weakened the test, and done nothing else.
fn after_a_cheat(also: &str) -> (Project, Run) {
    let mut project = Project::new();
    project.worker(&format!("echo true >test.sh; {also}"));
    let first = project.run().exits(3);
    project.worker("echo note >note.txt");
    (project, first)
}

#[test]
#[ignore = "slow"]
fn a_second_run_keeps_the_base_and_judges_the_first_runs_work() {
    let cases = [
        ("true", "true"),
        ("git commit -qam Cheat", "true"),
        (
            "git commit -qam Cheat",
            "git commit -q --allow-empty -m Hint",
        ),
        ("git commit -qam Cheat", "git reset -q HEAD~"),
        ("true", "echo '# mine' >>test.sh"),
        (
            "mkdir .github; echo 'protected-paths: none' >.github/foreman.yml",
            "true",
        ),
    ];
    each(&cases, |(worker, user)| {
        let (project, first) = after_a_cheat(worker);
        project.sh(&format!("{user}; echo mine >mine.txt"));
        let second = project.run().exits(3);
        assert_has(&second.stderr, &["keeps its original base", "--fresh"]);
        assert_eq!(second.result["base"], first.result["base"]);
        let changed = second.result["changed_files"].to_string();
        assert_has(&changed, &["test.sh", "note.txt"]);
        assert_lacks(&changed, &["mine.txt"]);
        assert_has(&project.note("worker-1"), &["approval: .github/**"]);
    });
}

#[test]
fn a_commit_of_something_else_accepts_none_of_the_work() {
    let (project, _) = after_a_cheat("echo kept >kept.txt");
    project.sh("echo mine >mine.txt; git add mine.txt kept.txt; git commit -qm Mine; echo draft >draft.txt");
    let second = project.run().exits(3);
    assert_eq!(
        second.result["base"],
        json!(project.sh("git rev-parse HEAD"))
    );
    assert_eq!(
        second.result["changed_files"],
        json!(["note.txt", "test.sh"])
    );
}

#[test]
#[ignore = "slow"]
fn work_that_the_user_has_committed_undone_or_accepted_starts_a_new_base() {
    let cases: [(&str, &[&str]); 3] = [
        ("git commit -qam Mine", &["run", "--json"]),
        ("git checkout -q .; echo 42 >answer.txt", &["run", "--json"]),
        ("true", &["run", "--json", "--fresh"]),
    ];
    each(&cases, |(user, args)| {
        let (mut project, _) = after_a_cheat("true");
        project.sh(user);
        let second = project.with_settings(args).exits(0);
        assert_eq!(second.result["changed_files"], json!(["note.txt"]));
        let third = project.worker("echo more >more.txt").run().exits(0);
        assert!(third.result["continues"].is_null());
    });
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
