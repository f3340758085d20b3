//! `foreman run`, from start to end.

use serde_json::json;

use crate::support::{assert_has, assert_lacks, by_name, each, project::*, wait_until};

#[test]
fn a_fix_finishes_with_its_result_its_reports_and_a_patch_that_applies() {
    let mut project = Project::new();
    let base = project.sh("git rev-parse HEAD");
    let run = project
        .worker(&format!(
            "{FIX}; git commit -qam Fix; printf '\\0\\1' >new.bin"
        ))
        .run()
        .finishes("proven");
    assert_eq!(
        run.result["actions"],
        json!(["START_WORKER", "START_VERIFIER", "FINISH"])
    );
    assert_eq!(
        run.result["changed_files"],
        json!(["answer.txt", "new.bin"])
    );
    assert_eq!(
        (&run.result["base"], &run.result["head"]),
        (&json!(base), &json!(project.sh("git rev-parse HEAD")))
    );
    assert_has(
        &project.note("worker-1"),
        &["Make the answer 42.", "sh test.sh", "say so plainly"],
    );
    assert_has(
        &run.file("report.html"),
        &["FINISH: ", "<svg", "Verify passes"],
    );
    assert_has(
        &run.file("timeline.svg"),
        &["ready_to_finish", "stroke-dasharray"],
    );
    assert_eq!(project.sh("git status --porcelain"), "?? new.bin");
    project.sh(&format!("git reset -q --hard {base}; git clean -qfdx; git apply {}/work.patch; sh test.sh; printf '\\0\\1' | cmp - new.bin", run.dir().display()));
}

#[test]
fn bad_set_up_exits_2_with_the_cause_and_the_fix_before_any_worker() {
    type Settings<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Settings, &[&str]); 8] = [
        (&[("job", "  ")], &["job is empty", "`job-file`"]),
        (&[("verfy", "true")], &["--verfy", "--verify"]),
        (&[("worker", "claud")], &["`worker` must be one of claude"]),
        (
            &[("worker-command", "no-such-agent --go")],
            &["`no-such-agent` was not found", "install"],
        ),
        (
            &[("max-cost-usd", "5")],
            &["cannot be enforced", "timeout-minutes"],
        ),
        (&[("judge", "systemone")], &["no key", "TYPESAFE_API_KEY"]),
        (
            &[("timeout-minutes", "-1")],
            &["`timeout-minutes` must be a number"],
        ),
        (
            &[("job", ""), ("job-file", "absent.md")],
            &["absent.md", "job-file"],
        ),
    ];
    for (settings, words) in by_name(cases) {
        let mut project = Project::new();
        settings
            .iter()
            .for_each(|(name, value)| _ = project.set(name, value));
        project.run().refuses(words);
        assert_eq!(project.note("worker-1"), "");
    }
    let mut project = Project::new();
    project.sh("mkdir ../bin; ln -s $(command -v git) ../bin; rm -rf .git");
    project
        .run()
        .refuses(&["not in a git repository", "git init"]);
    project.sh("git init -q");
    project.run().refuses(&["no commit yet"]);
    project.commit("");
    project
        .env("PATH", &project.path("bin").to_string_lossy())
        .set("worker", "claude")
        .set("worker-command", "");
    project
        .run()
        .refuses(&["`claude` is not on PATH", "npm install"]);
}

#[test]
fn the_judge_sees_all_kinds_of_work_and_source_before_a_lockfile() {
    let mut project = Project::new();
    project.commit(
        "echo 'Never use tabs.' >rules.md; ln -s rules.md AGENTS.md; seq 50000 >Cargo.lock",
    );
    project.worker(&format!(
        "{FIX}; git commit -qam 'First try'; echo amended >amended.txt; git add -A; git commit -q --amend -m 'Second thoughts'
        echo staged-text >staged.txt; git add staged.txt; seq -f 'source line %g' 5 >zebra.py; seq 50001 100000 >Cargo.lock"
    ));
    project.run().finishes("proven");
    let prompts = project.note("judge");
    let last = prompts.rsplit("You assess an unattended").next().unwrap();
    assert_has(
        last,
        &[
            "+42",
            "+amended",
            "+staged-text",
            "+source line 5",
            "Second thoughts",
            "Cargo.lock",
            "Left out",
            "Never use tabs.",
            "`verify` passed",
        ],
    );
    assert_lacks(last, &["First try"]);
    assert!(last.len() < 28_000);
}

#[test]
fn a_large_change_stays_within_the_snapshot_and_every_file_gets_a_share() {
    let project = Project::new();
    project
        .sh("for n in 1 2 3; do seq -f \"file $n, строка %g\" 5000 >$n.py; done; echo small >z.py");
    let prompt = project
        .with_settings(&["judge", "--print-prompt"])
        .exits(0)
        .stdout;
    assert_has(
        &prompt,
        &[
            "+file 1, строка 1",
            "+file 3, строка 1",
            "+small",
            "more lines of this file are left out",
        ],
    );
    assert!(prompt.find("</diff>").unwrap() - prompt.find("<job>").unwrap() <= 24_000);
    assert_eq!(project.note("judge"), "");
}

#[test]
fn the_judge_is_not_called_while_nothing_changes_and_the_index_is_not_written() {
    let mut project = Project::new();
    let wait = "until grep -q Unchanged-enough $NOTES/go 2>/dev/null; do sleep 0.05; done";
    project
        .watchful()
        .worker(&format!("{FIX}; {wait}"))
        .set("out", "../out");
    let index = || {
        std::fs::metadata(project.root.join(".git/index"))
            .unwrap()
            .modified()
            .unwrap()
    };
    let (before, child) = (index(), project.start());
    let count = |event: &str| {
        std::fs::read_to_string(project.path("out/timeline.jsonl"))
            .unwrap_or_default()
            .matches(event)
            .count()
    };
    wait_until("ten looks", || count("\"unchanged\"") >= 10);
    assert!(count("\"assessed\"") <= 2);
    project.sh("echo Unchanged-enough >../notes/go");
    Run::from(child.wait_with_output().unwrap()).finishes("proven");
    assert_eq!(index(), before);
}

#[test]
fn a_worker_that_cannot_be_steered_is_stopped_and_its_successor_is_told_why() {
    let mut project = Project::new();
    project
        .watchful()
        .judge_when("said: going round", json!({"worker_stuck": 0.9}));
    project.worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then echo kept >kept.txt; echo going round; sleep 300; fi; {FIX}"
    ));
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START STOP RETRY START_VERIFIER FINISH");
    assert_has(
        &project.note("worker-2"),
        &[
            "Make the answer 42.",
            "was stopped",
            "seems stuck",
            "going round",
        ],
    );
    assert_eq!(
        run.result["changed_files"],
        json!(["answer.txt", "kept.txt"])
    );
}

#[test]
fn a_hang_a_crash_and_the_deadline_each_keep_the_work() {
    let cases = [
        (("idle-seconds", "1"), hang_for(1), "retries-spent"),
        (("max-retries", "0"), "exit 9".into(), "retries-spent"),
        (("timeout-minutes", "5"), hang_for(300), "timeout"),
    ];
    each(&cases, |(setting, script, rule)| {
        let mut project = Project::new();
        let run = project
            .set(setting.0, setting.1)
            .worker(&format!("{FIX}; {script}"))
            .run()
            .escalates(rule);
        assert_has(&run.file("work.patch"), &["+42"]);
    });
}

#[test]
fn foremans_own_files_in_the_checkout_are_not_work() {
    let mut project = Project::new();
    project.set("out", "runs/first");
    let log = std::fs::File::create(project.root.join("nohup.out")).unwrap();
    let run = Run::from(
        project
            .command(&["run", "--json"])
            .args(project.flags())
            .stderr(log)
            .output()
            .unwrap(),
    );
    assert_eq!(
        run.finishes("proven").result["changed_files"],
        json!(["answer.txt"])
    );
}

#[test]
fn a_second_run_in_the_same_checkout_refuses() {
    let mut project = Project::new();
    let first = project
        .worker(&format!(
            "{FIX}; until [ -e $NOTES/go ]; do sleep 0.05; done"
        ))
        .start();
    wait_until("the worker starts", || !project.note("worker-1").is_empty());
    project.run().refuses(&["another Foreman"]);
    project.sh("touch ../notes/go");
    Run::from(first.wait_with_output().unwrap()).finishes("proven");
}
