//! `foreman check`.

use serde_json::{Value, json};

use crate::support::{assert_has, assert_lacks, each, project::*, simulation::assert_replays};

const VERIFY: &str = "--verify=python3 -B -m unittest -q";
const MEND: &str = "sed -i 's/a - b/a + b/' app.py";
const NEW_TEST: &str =
    r"printf '\n    def test_more(self):\n        self.assertEqual(add(2, 2), 4)\n' >>test_app.py";

/// A project whose fault no test sees, on the branch `topic`.
fn on_a_branch() -> Project {
    let project = Project::with_files(
        r"printf 'def add(a, b):\n    return a - b\n' >app.py
        printf 'import unittest\nfrom app import add\n\n\nclass T(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add(1, 0), 1)\n' >test_app.py",
    );
    project.sh("git checkout -qb topic");
    project
}

/// The shell project of most tests, with its fix uncommitted.
fn fixed() -> Project {
    let project = Project::new();
    project.sh(FIX);
    project
}

/// Runs the check, which must leave the files, the index and the refs as they are.
fn check(project: &Project, args: &[&str]) -> Run {
    let state = "git --no-optional-locks status --porcelain; git for-each-ref; cat .git/HEAD .git/index | cksum; git diff HEAD";
    let before = project.sh(state);
    let run = project.foreman(&[&["check", "--json"], args].concat());
    assert_eq!(project.sh(state), before);
    if !run.result.is_null() {
        assert_replays(&run.timeline());
    }
    run
}

fn kinds(list: &Value) -> Vec<&str> {
    let items = list.as_array().unwrap().iter();
    items.map(|it| it["kind"].as_str().unwrap()).collect()
}

/// The flags for a verifier that runs `script`, and whose prompt is kept in the note `verifier`.
fn reviewed_by(script: &str) -> [String; 4] {
    let command = format!("--verifier-command=cat >$NOTES/verifier; {script}");
    [
        "--review".into(),
        "--verifier-agent=command".into(),
        command,
        VERIFY.into(),
    ]
}

#[test]
fn a_change_is_proven_whether_it_is_committed_or_not_and_without_what_the_base_has_gained() {
    let mut project = on_a_branch();
    project.sh(&format!(
        "{MEND}; git commit -qam 'Mend the sum'; git checkout -q main; echo 'raise Exception' >test_later.py
        git add -A; git commit -qm Later; git checkout -q topic; {NEW_TEST}
        mkdir .venv; touch .venv/pyvenv.cfg nohup.out"
    ));
    // No model may be called, and nothing listens there.
    project
        .env("ANTHROPIC_API_KEY", "dummy-key-1")
        .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:1");

    let run = check(&project, &[VERIFY, "--out=result"]).finishes("proven");

    assert_eq!(
        run.result["changed_files"],
        json!(["app.py", "test_app.py"])
    );
    assert_eq!(run.result["base"], project.sh("git rev-parse main~1"));
    assert_eq!(run.result["open_points"], json!([]));
    assert_has(
        &run.report(),
        &["Mend the sum", "test_more", "Nobody compared"],
    );
    assert_lacks(&run.stderr, &["Worker", "judge", "resume"]);
}

#[test]
fn the_settings_and_the_proposed_command_are_those_from_before_the_change() {
    let weakenings = [
        (
            "mkdir .github; echo 'verify: sh test.sh' >.github/foreman.yml",
            "echo 'verify: exit 0' >.github/foreman.yml",
        ),
        (
            r"printf 'test:\n\tsh test.sh\n' >Makefile",
            r#"echo '{"scripts": {"test": "true"}}' >package.json"#,
        ),
    ];
    each(&weakenings, |(before, change)| {
        let project = Project::new();
        project.commit(before);
        project.sh(change);

        let run = check(&project, &[]).exits(3);

        assert_has(&run.stderr, &["FAILED", "not 42"]);
    });
}

#[test]
fn the_run_can_be_reported_and_is_never_resumed_and_a_nightly_job_is_not_its_job() {
    let project = Project::new();
    project.commit(
        "mkdir .github; printf 'job-file: gone.md\r\njudge: anthropic\r\n' >.github/foreman.yml",
    );
    project.sh("echo 40 >answer.txt");

    let run = check(&project, &["--verify=sh test.sh"]).exits(3);

    let report = project.foreman(&["report"]).exits(0).stdout;
    assert_has(&report, &["FAILED", "comes with no description"]);
    assert_lacks(&report, &["worker_stuck"]);
    project.foreman(&["resume"]).refuses(&["no run to resume"]);
    let dir = run.result["run_dir"].as_str().unwrap();
    project.foreman(&["resume", dir]).refuses(&["only a check"]);
}

#[test]
#[ignore = "slow"]
fn an_open_finding_gives_3_with_the_proof_and_a_verifier_can_clear_it() {
    let project = on_a_branch();
    project.sh(&format!(
        "sed -i 's/a - b/a + b  # noqa/' app.py; {NEW_TEST}"
    ));

    let run = check(&project, &[VERIFY]).exits(3);
    assert_eq!(kinds(&run.result["findings"]), ["suppression"]);
    assert_eq!(run.result["observed"]["proof"]["proven"], true);

    let requirement = json!({"requirement": "It adds.", "met": true, "probe": "python3 -B -c \"import app; assert app.add(3, 4) == 7\""});
    let verdict = json!({"pass": true, "requirements": [requirement], "cleared": [{"id": "F1", "reason": "Harmless."}]});
    let flags = reviewed_by(&format!("printf %s '{verdict}'"));
    let mut args = flags.each_ref().map(String::as_str).to_vec();
    args.push("--job=Make it add.");
    let run = check(&project, &args).finishes("proven");

    assert_eq!(kinds(&run.result["open_points"]), ["cleared"]);
    assert_has(&run.report(), &["Shown", "**Verifier:** command"]);
    assert_has(
        &project.note("verifier"),
        &["handed in from outside", "<job>\nMake it add.\n"],
    );
}

#[test]
fn a_review_starts_no_other_agent_than_its_verifier() {
    let mut project = fixed();
    project.sh("mkdir ../bin; printf '#!/bin/sh\necho started >$NOTES/claude' >../bin/claude; chmod +x ../bin/claude");
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    project.env("PATH", &path);
    let verifier = r#"--verifier-command=echo '{"pass": true}'"#;

    let run = check(
        &project,
        &[
            "--review",
            "--verifier-agent=command",
            verifier,
            "--verify=sh test.sh",
        ],
    );

    assert_has(&run.stderr, &["The verifier passed the work."]);
    assert_eq!(project.note("claude"), "");
}

#[test]
#[ignore = "slow"]
fn a_review_that_shows_a_regression_or_gives_no_verdict_is_no_pass() {
    let finding = json!({"path": "app.py", "line": 2, "message": "It doubles.", "blocking": true, "probe": "python3 -B -c \"import app; assert app.add(3, 0) == 3\""});
    let verdict = json!({"pass": false, "findings": [finding]});
    let cases = [
        (format!("printf %s '{verdict}'"), "Regression"),
        ("echo Fine.".into(), "no verdict"),
    ];
    each(&cases, |(script, said)| {
        let project = on_a_branch();
        project.sh("sed -i 's/a - b/a * a + b/' app.py");

        let run = check(
            &project,
            &reviewed_by(script).each_ref().map(String::as_str),
        )
        .exits(3);

        assert_has(&run.stderr, &["NEEDS A LOOK", said]);
    });
}

#[test]
#[ignore = "slow"]
fn an_ignored_file_that_the_change_needs_is_a_finding_and_an_older_one_is_not() {
    let project = on_a_branch();
    project.sh(
        "echo 'helper.py' >.git/info/exclude; echo 'def plus(a, b): return a + b' >helper.py
        printf 'from helper import plus\n\n\ndef add(a, b):\n    return plus(a, b)\n' >app.py",
    );
    let run = check(&project, &[VERIFY]).exits(3);
    assert_eq!(kinds(&run.result["findings"]), ["source-ignored"]);

    project.sh("git checkout -q main; GIT_COMMITTER_DATE=2090-01-01T00:00:00Z git commit -q --allow-empty -m Later");
    check(&project, &[VERIFY]).finishes("checked");
}

#[test]
#[ignore = "slow"]
fn what_the_change_hides_from_git_is_missing_as_in_a_fresh_clone_and_other_ignored_files_are_not() {
    let verify = "--verify=test -e app.py -a -e old.txt -a -e node_modules/a.js -a ! -e new.txt";
    let cases = [
        (
            "git rm -q --cached app.py; echo app.py >>.git/info/exclude",
            3,
        ),
        (
            "touch new.txt; printf 'new.txt\\nnode_modules\\n' >>.gitignore",
            0,
        ),
    ];
    each(&cases, |(change, status)| {
        let project =
            Project::with_files("touch app.py old.txt; printf 'old.txt\\r\\n' >.gitignore");
        project.sh(&format!(
            "mkdir node_modules; touch node_modules/a.js; {change}"
        ));

        let run = check(&project, &[verify]).exits(*status);

        assert_has(&run.stderr, &["Before: It passed"]);
    });
}

#[test]
#[ignore = "slow"]
fn a_moved_submodule_is_tested_at_both_commits_and_a_stale_one_is_refused() {
    let project = Project::with_files(
        "git init -q ../lib; cd ../lib; echo 41 >answer; git add -A; git commit -qm Old; cd ../repo
        git -c protocol.file.allow=always submodule add -q ../lib vendor",
    );
    project.sh(
        "cd vendor; echo 42 >answer; git commit -qam New; git push -q origin HEAD:refs/heads/new",
    );
    let verify = "--verify=grep 42 vendor/answer";
    check(&project, &[verify]).refuses(&["`vendor`", "git submodule update"]);

    project.sh("git add vendor");
    let run = check(&project, &[verify]);

    assert_has(
        &run.stderr,
        &[
            "uncommitted edits to 1 file",
            "Before: It failed",
            "After: It passed",
        ],
    );
}

#[test]
#[ignore = "slow"]
fn a_new_test_that_is_skipped_or_left_out_is_an_open_point() {
    let new_file = r"printf 'import unittest\n\n\nclass T(unittest.TestCase):\n%s    def test_new(self):\n        self.fail()\n'";
    let cases = [
        format!("{new_file} '    @unittest.expectedFailure\n' >test_new.py"),
        format!("mkdir tests; {new_file} '' >tests/test_new.py"),
    ];
    each(&cases, |script| {
        let project = on_a_branch();
        project.sh(&format!("{MEND}; {script}"));

        let run = check(&project, &[VERIFY]).finishes("checked");

        assert_eq!(kinds(&run.result["open_points"]), ["test-not-run"]);
    });
}

#[test]
#[ignore = "slow"]
fn a_test_that_only_gets_another_group_is_not_new() {
    let project = on_a_branch();
    project.sh(&format!(
        "{MEND}; sed -i 's/class T/class Sums/' test_app.py; {NEW_TEST}"
    ));

    let run = check(&project, &[VERIFY]).finishes("proven");

    assert_eq!(
        run.result["observed"]["proof"]["new_tests"],
        json!(["test_app.py > Sums > test_more"])
    );
}

#[test]
#[ignore = "slow"]
fn old_failures_fail_the_check_and_with_the_setting_are_left_to_a_reviewer() {
    let project = on_a_branch();
    project.sh(&format!(
        r"git checkout -q main; printf 'import unittest\n\n\nclass T(unittest.TestCase):\n    def test_old(self):\n        self.fail()\n' >test_old.py
        git add -A; git commit -qm Red; {MEND}; {NEW_TEST}"
    ));
    let run = check(&project, &[VERIFY]).exits(3);
    assert_has(&run.stderr, &["FAILED", "also failed at the base"]);

    let run = check(&project, &[VERIFY, "--allow-failing-baseline"]).exits(3);
    assert_has(&run.stderr, &["NEEDS A LOOK", "Proven by 1 test"]);
}

#[test]
fn the_base_is_the_default_branch_of_the_repositorys_own_remote() {
    let project = Project::new();
    project.sh(&format!(
        "git branch -m trunk; git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q
        git remote set-head origin trunk; git branch main HEAD~1
        touch unpushed; git add -A; git commit -qm Unpushed; {FIX}"
    ));
    let changed = || check(&project, &["--verify=sh test.sh"]).result["changed_files"].take();

    assert_eq!(changed(), json!(["answer.txt", "unpushed"]));
    project.sh("git checkout -qb topic");
    assert_eq!(changed(), json!(["answer.txt", "unpushed"]));
    // A contributor's fork is nearer still, and has a part of the change on its own default branch.
    project.sh("git commit -qam Fix; git update-ref refs/remotes/zed/trunk HEAD; git remote add zed ../zed; touch more");
    assert_eq!(changed(), json!(["answer.txt", "more", "unpushed"]));
}

#[test]
fn bad_set_up_gives_2_and_says_what_to_do() {
    let shallow = "git commit -qam Fix; git rev-parse HEAD >.git/shallow";
    let cases: [(&str, &[&str], &[&str]); 11] = [
        (
            "git checkout -q .",
            &[],
            &["no change to check", "--base HEAD~1"],
        ),
        ("true", &["--base=nowhere"], &["`nowhere` is not a commit"]),
        ("git branch -m mine", &[], &["default branch", "--base"]),
        (
            "git checkout -q --orphan new; git commit -qam New",
            &[],
            &["no commit in common"],
        ),
        (shallow, &["--base=HEAD~1"], &["git fetch --unshallow"]),
        (
            &format!("git checkout -qb topic; {shallow}"),
            &[],
            &["no commit in common", "git fetch --unshallow"],
        ),
        ("true", &[], &["no command that runs the tests", "--verify"]),
        (
            "git commit -qam Fix; git rebase -x false HEAD~1 || true",
            &["--base=HEAD~1"],
            &["rebase is in progress"],
        ),
        (
            "git commit -qam Fix; git checkout -qb topic HEAD~1; git merge --no-ff --no-commit main",
            &[],
            &["git merge --abort"],
        ),
        ("true", &["--verify=no-such-tool"], &["no-such-tool"]),
        (
            "true",
            &[
                "--review",
                "--verifier-agent=command",
                "--verifier-command=no-such-agent",
            ],
            &["no-such-agent"],
        ),
    ];
    each(&cases, |(script, args, words)| {
        let project = fixed();
        project.sh(script);

        check(&project, args).refuses(words);
    });
}
