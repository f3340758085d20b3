//! What a repository asks of a change: its paths, its tidiness, its commits and its pull request.

use serde_json::json;

use crate::support::{action::*, assert_has, assert_lacks, each, project::*, sh};

#[test]
fn a_negated_pattern_takes_a_path_out_of_the_protected_ones() {
    let mut project = Project::new();
    project.set("protected-paths", "**, !answer.txt");
    project.run().finishes("proven");
    project.sh("git checkout -q .");
    project.worker(&format!("{FIX}; echo a >other.txt"));
    project.run().escalates("needs-approval");
}

#[test]
fn a_change_outside_the_allowed_paths_is_undone_or_needs_a_person() {
    let mut project = Project::new();
    project.set("allowed-paths", "*.txt, !notes.txt");
    project.worker(&format!(
        "{FIX}; echo a >notes.txt; [ $FOREMAN_TURN = 1 ] || rm notes.txt"
    ));
    project.run().finishes("proven");
    assert_has(&project.note("worker-1"), &["*.txt, !notes.txt"]);
    assert_has(
        &project.note("worker-2"),
        &["notes.txt:1: This path is outside"],
    );

    project.sh("git checkout -q .");
    project.worker(&format!("{FIX}; echo a >notes.md"));
    let run = project.run().escalates("needs-approval");
    assert_eq!(run.actions(), "START RESUME START_VERIFIER ESCALATE");
    project.resume(&["--approve"]).finishes("proven");
}

#[test]
fn litter_sends_the_worker_back_and_a_new_package_does_not() {
    let mut project = Project::new();
    project.worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then
            mkdir -p env/lib new; touch env/pyvenv.cfg; echo 'x = 1  # noqa' >env/lib/a.py
            cp answer.txt answer.txt.bak; git worktree add -q --detach try; git clone -q . copy
            git init -q new; echo a >new/a.txt; chmod +x new/a.txt; cp /bin/true built; {FIX}
        else rm -rf env answer.txt.bak copy built; git worktree remove try; fi"
    ));
    let run = project.run().finishes("proven");
    assert_eq!(
        run.result["changed_files"],
        json!(["answer.txt", "new/a.txt"])
    );
    let told = project.note("worker-2");
    assert_has(
        &told,
        &[
            "- env/:1",
            "- answer.txt.bak:1",
            "- try/:1",
            "- copy/:1",
            "- built:1",
        ],
    );
    assert_lacks(&told, &["new/", "noqa", "checks pass"]);
}

fn log(action: &Action, step: &Step, options: &str) -> String {
    let branch = step.output("branch");
    action
        .github
        .git(&format!("log --reverse {options} main..{branch}"))
}

#[test]
#[ignore = "slow"]
fn litter_that_was_committed_and_removed_is_in_no_commit() {
    let mut action = Action::new(Project::new());
    action.project.worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then {FIX}; echo a >debug.log; git add -A; git commit -qsm 'Fix it'
        else git rm -q debug.log; git commit -qm Tidy; fi"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    let author = log(&action, &step, "--format='%an <%ae>'");
    assert_eq!(
        log(&action, &step, "--format=%B --name-only"),
        format!("Fix it\n\nSigned-off-by: {author}\n\n\nanswer.txt")
    );
}

#[test]
#[ignore = "slow"]
fn the_title_is_the_setting_the_only_commit_the_verifiers_line_or_the_files() {
    let titled = r#"echo '{"pass":true,"title":"Correct the answer"}'"#;
    let two = "git commit -qam One; git commit -q --allow-empty -m Two";
    let cases = [
        (
            ("title", "Nightly @ann"),
            "git commit -qam Own",
            titled,
            "Nightly @\u{200b}ann",
        ),
        (("title", ""), "git commit -qam Own", titled, "Own"),
        (
            ("commit-message", "fix: given\n\nWhy."),
            "true",
            titled,
            "fix: given",
        ),
        (("title", ""), two, titled, "Correct the answer"),
        (("title", ""), two, PASS, "Update answer.txt"),
    ];
    each(&cases, |((name, value), commits, verifier, title)| {
        let mut action = Action::new(Project::new());
        action
            .project
            .set(name, value)
            .agent(&format!("{FIX}; {commits}; echo Done."), verifier);
        action.dispatch().ends("FINISH", 0);
        assert_eq!(action.issue(1)["title"], *title);
    });
}

#[test]
#[ignore = "slow"]
fn foremans_own_commit_passes_the_hook_which_runs_as_the_worker() {
    let hook = r#"printf '#!/bin/sh\ngrep -qE "^($KINDS): " "$1" || { echo "Use a type."; exit 1; }\necho "\nUser: $(id -u)" >>"$1"' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg"#;
    // The accepted types, `commit-message`, the worker's second turn, the outcome and the subject.
    let cases = [
        ("fix", "fix: given", "false", ("FINISH", 0), "fix: given"),
        (
            "fix",
            "",
            "git commit -qam 'fix: own'",
            ("FINISH", 0),
            "fix: own",
        ),
        (
            "chore",
            "",
            "true",
            ("FINISH", 0),
            "chore: update answer.txt",
        ),
        ("fix", "", "true", ("ESCALATE", 3), "Update answer.txt"),
    ];
    each(
        &cases,
        |(kinds, message, second_turn, (outcome, status), subject)| {
            let mut action = Action::new(Project::new());
            let project = &mut action.project;
            project
                .set("setup", &hook.replace("$KINDS", kinds))
                .set("commit-message", message);
            project.worker(&format!(
                "id -u >$NOTES/user; if [ $FOREMAN_TURN = 1 ]; then {FIX}; else {second_turn}; fi"
            ));
            let step = action.dispatch().ends(outcome, *status);
            let mut expected = subject.to_string();
            if *status == 0 {
                expected += &format!("\n\nUser: {}", action.project.note("user").trim());
            }
            assert_eq!(log(&action, &step, "--format=%B"), expected);
            if *status != 0 {
                action.project.worker("true");
                action
                    .comment(1, "writer", "/foreman Go on.")
                    .ends("FINISH", 0);
                assert_has(&action.body(2), &["so squash or reword it", "Use a type."]);
            }
            assert_eq!(
                action.project.note("worker-2").contains("Use a type."),
                message.is_empty()
            );
        },
    );
}

#[test]
#[ignore = "slow"]
fn where_signatures_are_demanded_github_makes_the_commits_and_setup_still_avoids_them() {
    each(&[true, false], |is_a_ruleset| {
        let mut action = Action::new(Project::new());
        let event = action.open_pull("mkdir old; echo a >old/a; echo b >new");
        if *is_a_ruleset {
            action
                .github
                .state()
                .rules
                .push(("main", json!({"type": "required_signatures"})));
        } else {
            sh(&action.github.remote, "touch signed-only");
        }
        action
            .project
            .set("setup", "cat answer.txt >$NOTES/setup")
            .worker(&format!(
                "{FIX}; git commit -qam 'Fix it' -m 'Change-Id: I1'
            printf '\\0\\377' >data; rm -r old new; ln -s data old; mkdir new; touch new/b
            touch empty; printf 'a\\r\\n' >run; chmod +x run"
            ));
        action.on("pull_request", &event).ends("FINISH", 0);
        assert_eq!(action.project.note("worker-2"), "");
        assert_eq!(
            action.github.git("log -2 --format='%cn: %B' feature"),
            "GitHub: Update data, empty and 5 more files\n\nGitHub: Fix it\n\nChange-Id: I1"
        );
        assert_has(
            &action.github.git("ls-tree feature"),
            &["100755", "120000", "data", "empty"],
        );
        action.project.worker("echo b >b");
        action
            .comment(7, "writer", "/foreman Add b.")
            .ends("FINISH", 0);
        assert_eq!(action.project.note("setup"), "41\n");
    });
}

#[test]
#[ignore = "slow"]
fn signed_commits_can_merge_a_workflow_and_with_a_push_token_change_one() {
    let mut action = Action::new(Project::new());
    let event = action.open_pull(&format!("{FIX}; printf '\\0\\1' >ours.bin"));
    let signatures = ("main", json!({"type": "required_signatures"}));
    action.github.state().rules.push(signatures);
    action.push_to_main(
        "mkdir -p .github/workflows; echo a >.github/workflows/ci.yml; printf '\\0\\2' >theirs.bin",
    );
    action.project.worker("git merge -q --no-edit origin/main");
    action.on("pull_request", &event).ends("FINISH", 0);
    action.github.git("merge-base --is-ancestor main feature");
    assert_eq!(action.github.count_requests("git/blobs"), 0);

    action
        .project
        .set("push-token", crate::support::github::PUSH_TOKEN)
        .worker("echo b >.github/workflows/ci.yml");
    let step = action.comment(7, "writer", "/foreman Change the workflow.");
    let branch = step.output("branch");
    let show = format!("show -s --format=%cn {branch} {branch}:.github/workflows/ci.yml");
    assert_eq!(action.github.git(&show), "GitHub\nb");
}

#[test]
#[ignore = "slow"]
fn a_rule_about_names_or_messages_is_known_before_the_worker_starts() {
    let rule = |kind, pattern| json!({"type": kind, "parameters": {"operator": "starts_with", "pattern": pattern}});
    let mut action = Action::new(Project::new());
    action.github.state().rules = vec![
        ("", rule("branch_name_pattern", "bot/")),
        ("main", rule("commit_message_pattern", "fix")),
    ];
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["must start with `bot/`", "`branch-prefix`"],
    );
    action.project.set("branch-prefix", "bot/").worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then {FIX}; git commit -qam Answer; else git commit -q --amend -m 'fix: answer'; fi"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &["Each commit message must start with `fix`."],
    );
    assert_eq!(log(&action, &step, "--format=%s"), "fix: answer");
}

#[test]
fn one_wrong_reviewer_does_not_cost_the_others() {
    let mut action = Action::new(Project::new());
    action.project.set("reviewers", "stranger, @ann, octo/core");
    assert_has(
        &action.dispatch().ends("FINISH", 0).summary(),
        &["stranger was not asked"],
    );
    let pull = action.issue(1);
    assert_eq!(
        (&pull["reviewers"], &pull["team_reviewers"]),
        (&json!(["ann"]), &json!(["core"]))
    );
}

#[test]
#[ignore = "slow"]
fn working_directory_finds_a_checkout_with_a_path_and_one_package_in_it() {
    let project = Project::with_files(
        "mkdir 'my api'; cd 'my api'; echo 41 >answer.txt; echo 'grep -qx 42 answer.txt' >test.sh; cd ..",
    );
    let mut action = Action::new(project);
    action.checkout = "git init -q; git clone -q --depth 1 $REMOTE app".into();
    action.project.set("working-directory", "app/nowhere");
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["check `working-directory`"],
    );
    action
        .project
        .set("working-directory", "./app/my api/")
        .set("setup", "test -e test.sh");
    action.project.worker(&format!(
        "{FIX}; stat -c %a ../../.git/config >$NOTES/mode; id -u >$NOTES/user"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(step.output("evidence"), "proven");
    assert_has(&step.run_file("work.patch"), &["b/my api/answer.txt"]);
    // Only root gives the worker an account of its own.
    if action.project.note("user").trim() != action.project.sh("id -u") {
        assert_eq!(action.project.note("mode"), "640\n");
    }

    action.project.worker("echo true >test.sh");
    assert_has(
        &action.dispatch().ends("ESCALATE", 3).summary(),
        &["my api/test.sh"],
    );
}
