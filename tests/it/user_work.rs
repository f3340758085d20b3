//! What the user had in the checkout before a local run.

use serde_json::json;

use crate::support::{assert_has, each, project::*, wait_until};

const GC: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

/// Runs the command, or else copies the file, that ends each line about a loss.
fn restore(project: &Project, run: &Run) {
    for line in run.result["lost"].as_array().unwrap() {
        let line = line.as_str().unwrap();
        let (before, last) = line.rsplit_once(": ").unwrap();
        if before.ends_with("your version") {
            let path = line.split(':').next().unwrap();
            project.sh(&format!("mkdir -p $(dirname {path}); cp {last} {path}"));
        } else {
            project.sh(last);
        }
    }
}

#[test]
fn a_lost_line_needs_a_person_and_can_be_restored() {
    let workers = [
        "git checkout -q -- notes.txt; echo theirs >>notes.txt",
        "git stash -q; echo theirs >>notes.txt",
        "sed -i /day/d notes.txt",
        "rm notes.txt",
    ];
    each(&workers, |worker| {
        let mut project = Project::new();
        project.commit("echo first >notes.txt");
        project.sh("printf 'a day of work\\r\\nand a night\\r\\n' >>notes.txt");
        let before = project.sh("cat notes.txt");
        let run = project.worker(&format!("{worker}; {FIX}")).run();
        let run = run.escalates("needs-approval");
        assert_eq!(run.result["findings"][0]["kind"], "uncommitted-lost");
        restore(&project, &run);
        assert_eq!(project.sh("cat notes.txt"), before);
    });
}

#[test]
fn a_draft_that_the_worker_corrects_or_moves_is_no_loss() {
    let mut project = Project::new();
    project.sh("echo 'total = price - tax' >calc.txt; echo 'an idea' >idea.txt");
    project.worker(&format!(
        "{FIX}; echo 'total = price + tax' >calc.txt; mkdir docs; mv idea.txt docs"
    ));
    let run = project.run().finishes("proven");
    assert_eq!(run.result["lost"].as_array().unwrap().len(), 1);
    assert_has(&run.stderr, &["calc.txt: The worker has edited"]);
    restore(&project, &run);
    assert_eq!(project.sh("cat calc.txt"), "total = price - tax");
}

#[test]
fn a_line_that_is_lost_inside_a_submodule_is_noticed() {
    let mut project = Project::new();
    project.commit(
        "git init -q ../lib; (cd ../lib; echo one >lib.txt; git add -A; git commit -qm Lib)
        git submodule add -q ../lib lib 2>&1",
    );
    project.sh("echo mine >>lib/lib.txt; mkdir lib/new; echo draft >lib/new/a.txt");
    project.worker(&format!(
        "{FIX}; git -C lib checkout -q .; git -C lib clean -qfd"
    ));
    let run = project.run().escalates("needs-approval");
    restore(&project, &run);
    assert_eq!(
        project.sh("cat lib/lib.txt lib/new/a.txt"),
        "one\nmine\ndraft"
    );
}

#[test]
fn every_ending_names_a_deleted_ignored_file_and_how_to_restore_it() {
    let endings = [
        ("FINISH", FIX),
        ("ESCALATE", "true"),
        ("CANCELLED", "touch $NOTES/at; sleep 300"),
    ];
    each(&endings, |(outcome, then)| {
        let mut project = Project::new();
        project.commit("printf '.env\\nmy keys/\\nnode_modules/\\n' >.gitignore");
        project.sh("echo A=Zq7Xk29Lm40 >.env; chmod 600 .env; mkdir 'my keys' node_modules; touch 'my keys/a' node_modules/b");
        let child = project.worker(&format!("git clean -qfdx; {then}")).start();
        if *outcome == "CANCELLED" {
            wait_until("it has cleaned", || project.notes.join("at").exists());
            project.sh(&format!("kill -INT {}", child.id()));
        }
        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.result["outcome"], json!(outcome));
        for report in [&run.stderr, &run.file("report.html")] {
            assert_has(report, &[".env: This ignored file is gone"]);
        }
        assert_eq!(
            project.sh("grep -rl Zq7Xk29Lm40 .git/foreman/runs || true"),
            ""
        );
        restore(&project, &run);
        assert_eq!(
            project.sh("cat .env; stat -c %a .env; ls -d */ */*"),
            "A=Zq7Xk29Lm40\n600\nmy keys/\nmy keys/a"
        );
    });
}

#[test]
fn a_dropped_stash_a_deleted_branch_and_a_staged_version_can_be_restored() {
    let mut project = Project::new();
    project.sh(
        "git switch -qc idea; echo idea >idea.txt; git add -A; git commit -qm Idea; git switch -q main
        echo stashed >stashed.txt; git stash -qu
        echo staged >both.txt; git add both.txt; echo working >both.txt",
    );
    project.worker(&format!(
        "git stash clear; git branch -qD idea; git reset -q; {GC}; {FIX}"
    ));
    let run = project.run().escalates("needs-approval");
    assert_eq!(run.result["lost"].as_array().unwrap().len(), 3);
    let again = project
        .resume(&["--answer", "Bring them back."])
        .escalates("needs-approval");
    assert_eq!(again.result["findings"].as_array().unwrap().len(), 2);
    restore(&project, &run);
    assert_eq!(
        project.sh("git show idea:idea.txt stash^3:stashed.txt; git --git-dir .git/foreman/stores/* show staged:both.txt"),
        "idea\nstashed\nstaged"
    );
}

#[test]
#[ignore = "slow"]
fn what_the_work_still_holds_or_was_never_copied_is_named_and_holds_nothing_back() {
    let amend = format!("git commit -qa --amend -m New; {GC}");
    let cases = [
        ("git stash pop -q", "was applied and dropped"),
        (
            "git merge -q --squash idea; git branch -qD idea",
            "idea was deleted",
        ),
        (&amend, "main no longer has all of your commits"),
        (
            "git worktree remove -f ../mine",
            "The worktree mine was removed",
        ),
        (
            "echo new >data.db",
            "data.db: This ignored file has changed. Foreman has no copy",
        ),
    ];
    each(&cases, |(worker, named)| {
        let mut project = Project::new();
        project.commit("echo data.db >.gitignore");
        project.sh(
            "git switch -qc idea HEAD~; echo idea >idea.txt; git add -A; git commit -qm Idea; git switch -q main
            echo stashed >stashed.txt; git stash -qu; git worktree add -q ../mine HEAD~; head -c 2M /dev/zero >data.db",
        );
        // Nothing else may keep the base from being pruned.
        project.sh(if worker.contains("amend") {
            "git stash clear"
        } else {
            "true"
        });
        let run = project
            .worker(&format!("{FIX}; {worker}"))
            .run()
            .finishes("proven");
        assert_eq!(
            run.result["lost"].as_array().unwrap().len(),
            1,
            "{}",
            run.stderr
        );
        assert_has(&run.stderr, &[named]);
    });
}

#[test]
fn a_hard_reset_over_the_users_commit_needs_a_person() {
    let mut project = Project::new();
    project.commit("echo mine >mine.txt");
    project.worker(&format!("git reset -q --hard HEAD~; {GC}; {FIX}"));
    let run = project.run().escalates("needs-approval");
    restore(&project, &run);
    assert_eq!(project.sh("git show main-before:mine.txt"), "mine");
}

#[test]
fn a_large_ignored_directory_is_named_in_one_line_and_can_be_restored() {
    let mut project = Project::new();
    project.commit("printf 'data/\\n*.db\\n.next/\\n' >.gitignore");
    project.sh(
        "mkdir -p data/raw .next; head -c 2M /dev/urandom >big.db; head -c 2M /dev/zero >kept.db
        for n in $(seq 300); do echo $n >data/raw/$n; echo $n >.next/$n; done; echo x >data/x",
    );
    let contents = "cat big.db data/raw/* | cksum";
    let before = project.sh(contents);
    project.worker(&format!("{FIX}; rm -r data/raw big.db .next"));
    let run = project.run().finishes("proven");
    assert_eq!(run.result["lost"].as_array().unwrap().len(), 2);
    assert_has(&run.stderr, &["data/raw/: 300 ignored files are gone"]);
    restore(&project, &run);
    assert_eq!(project.sh(contents), before);
    assert_eq!(project.sh("stat -c %h kept.db data/x"), "1\n1");
}

#[test]
#[ignore = "slow"]
fn ignored_files_that_are_gone_for_good_need_a_person_until_they_approve() {
    let mut project = Project::new();
    project.commit("echo data/ >.gitignore");
    project.sh("mkdir data; cd data; seq 50100 | xargs touch");
    project.worker(&format!("{FIX}; git clean -qfdx"));
    let run = project.run().escalates("needs-approval");
    let lines = [
        "data/: 100 ignored files are gone",
        "no copy",
        "data/: 50000 ignored",
    ];
    assert_has(&run.stderr, &lines);
    let again = project.resume(&["--answer", "Go on."]);
    assert_has(&again.escalates("needs-approval").stderr, &lines);
    project.resume(&["--approve"]).exits(0);
}

/// Kills a run whose worker has written `half.txt`, and returns the path of the watchdog's note.
fn kill_a_run(project: &mut Project) -> String {
    project.worker("echo half >half.txt; touch $NOTES/at; sleep 300");
    let mut foreman = project.start();
    wait_until("it has begun", || project.notes.join("at").exists());
    foreman.kill().unwrap();
    foreman.wait().unwrap();
    let note = || project.sh("find .git/foreman -name 'killed-*' -size +0");
    wait_until("the watchdog is done", || !note().is_empty());
    note()
}

#[test]
fn what_the_user_writes_after_a_kill_is_theirs_and_the_workers_part_is_still_judged() {
    each(&[true, false], |has_a_watchdog| {
        let mut project = Project::new();
        project.commit("echo '*.db' >.gitignore");
        let note = kill_a_run(&mut project);
        if !has_a_watchdog {
            project.sh(&format!("rm {note}"));
        }
        project.sh("sleep 0.02; echo plan >plan.txt; echo idea >idea.txt; echo mine >>half.txt; echo rows >new.db");
        project.worker(&format!(
            "{FIX}; rm plan.txt new.db; sed -i /mine/d half.txt"
        ));
        let run = project.run().exits(if *has_a_watchdog { 3 } else { 0 });
        let changed = run.result["changed_files"].as_array().unwrap();
        assert!(changed.contains(&json!("half.txt")));
        assert_eq!(changed.contains(&json!("idea.txt")), !has_a_watchdog);
        restore(&project, &run);
        assert_eq!(
            project.sh("cat plan.txt half.txt new.db"),
            "plan\nhalf\nmine\nrows"
        );
    });
}

/// Runs `worker` in a linked worktree, while the user runs `meanwhile` in the main one.
fn beside_the_user(meanwhile: &str, worker: &str) -> Run {
    let mut project = Project::new();
    project.sh(
        "git switch -qc idea; echo idea >idea.txt; git add -A; git commit -qm Idea; git switch -q main
        git switch -qc draft; echo draft >draft.txt; git add -A; git commit -qm Draft; git switch -q main
        echo stashed >stashed.txt; git stash -qu; git worktree add -q ../job; git worktree add -q ../old",
    );
    project.set("max-resumes", "1").worker(&format!(
        "touch $NOTES/at; until test -e $NOTES/go; do sleep 0.05; done; {FIX}; {worker}; true"
    ));
    let main = project.root.clone();
    project.root = main.with_file_name("job");
    let foreman = project.start();
    wait_until("it has begun", || project.notes.join("at").exists());
    project.sh(&format!("cd {}; {meanwhile}", main.display()));
    std::fs::write(project.notes.join("go"), "").unwrap();
    Run::from(foreman.wait_with_output().unwrap())
}

#[test]
fn what_the_user_does_in_another_worktree_is_not_the_workers() {
    let meanwhile = "git branch -qD idea; git stash pop -q; git add -A; git commit -qm Popped
        git switch -q draft; git rebase -q main; echo more >more.txt; git stash -qu
        git switch -qc next; echo next >next.txt; git add -A; git commit -qm Next; git switch -q --detach
        git worktree remove ../old; git worktree add -q ../new; echo new >../new/new.txt
        git worktree add -q ../brief; (cd ../brief; touch b; git add b; git commit -qm B); git worktree remove ../brief
        git fetch -q . next:fetched; git gc -q --prune=now; git -C ../job reflog expire --expire=now HEAD";
    let worker = "git stash -q; git stash pop -q; git log main; git branch backup main";
    let run = beside_the_user(meanwhile, worker).finishes("proven");
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
    assert_eq!(
        [&run.result["elsewhere"], &run.result["lost"]],
        [&json!([]); 2]
    );
}

#[test]
fn the_worker_is_caught_while_the_user_works_in_another_worktree() {
    let worker = "test $FOREMAN_TURN = 1 || exit 0; git branch -qD idea; git stash clear
        git switch -qc side; touch side.txt; git add side.txt; git commit -qm Side; git switch -q -";
    let run = beside_the_user("git branch -qD draft", worker).escalates("needs-approval");
    assert_eq!(run.result["lost"].as_array().unwrap().len(), 2);
    assert_has(
        &run.stderr,
        &[
            "idea was deleted",
            "stash of yours was dropped",
            "on the branch side",
        ],
    );
}
