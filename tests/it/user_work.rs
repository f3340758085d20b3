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
        ("rm data.db", "data.db: This ignored file is gone"),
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
