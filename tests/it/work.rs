//! The worker's work is saved, wherever it is and whatever stands beside it.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{action::*, assert_has, assert_lacks, each, project::*, wait_until};

/// Each leaves the fix in the place that it names, and the checkout as it was.
const HIDING: [(&str, &str); 6] = [
    (
        "in stash@{0}",
        "echo 42 >answer.txt; touch new.txt; git stash -qu",
    ),
    (
        "on the branch side",
        "git switch -qc side; echo 42 >answer.txt; git commit -qam Fix; git switch -q -",
    ),
    (
        "which is on no branch",
        "git switch -q --detach; echo 42 >answer.txt; git commit -qam Fix; git switch -q main",
    ),
    (
        "/.claude/worktrees/fix",
        "git worktree add -q .claude/worktrees/fix; echo 42 >.claude/worktrees/fix/answer.txt",
    ),
    (
        "/notes/tree",
        "git worktree add -q $NOTES/tree; (cd $NOTES/tree; echo 42 >answer.txt; git commit -qam Fix)",
    ),
    (
        "which the worker reset",
        "echo 42 >answer.txt; git commit -qam Fix; git reset -q --hard HEAD~",
    ),
];

/// Sends the step a cancel once its worker has touched `$NOTES/at`.
fn cancelled(action: &mut Action) -> Step {
    let step = action.prepare("workflow_dispatch", &json!({}));
    let child = action.command(&step).spawn().unwrap();
    wait_until("the worker is ready", || {
        action.project.notes.join("at").exists()
    });
    action.project.sh(&format!("kill -INT {}", child.id()));
    step.ended(child.wait_with_output().unwrap().into())
        .ends("CANCELLED", 130)
}

fn pushed_files(action: &Action, step: &Step) -> String {
    let branch = step.output("branch");
    action
        .github
        .git(&format!("diff --name-only main {branch}"))
}

#[test]
#[ignore = "slow"]
fn work_that_is_only_elsewhere_is_saved_named_and_pushed() {
    each(&HIDING, |(place, script)| {
        let mut action = Action::new(Project::new());
        action
            .project
            .worker(&format!("{script}; touch $NOTES/at; sleep 300"));
        let step = cancelled(&mut action);
        let branch = step.output("branch");
        assert_eq!(
            action.github.git(&format!("show {branch}:answer.txt")),
            "42"
        );
        assert_has(
            &step.summary(),
            &["-1.patch has the work", place, "what was pushed"],
        );
    });
}

#[test]
#[ignore = "slow"]
fn the_worker_is_told_where_its_work_is_and_no_verifier_can_pass_nothing_for_it() {
    each(&HIDING, |(place, script)| {
        let mut project = Project::new();
        project
            .set("verify", "true")
            .set("allow-no-changes", "true");
        project.worker(&format!("if [ $FOREMAN_TURN = 1 ]; then {script}; fi"));
        // A worker that leaves its own reset as it is has only tried something out.
        let run = if place.ends_with("reset") {
            project.run().exits(0)
        } else {
            project.run().escalates("no-progress")
        };
        assert_has(&project.note("worker-2"), &["Changes to answer.txt", place]);
        let patch = run.result["elsewhere"][0]
            .as_str()
            .unwrap()
            .split(' ')
            .next()
            .unwrap();
        project.sh(&format!(
            "git apply {}/{patch}; sh test.sh",
            run.dir().display()
        ));
    });
}

#[test]
#[ignore = "slow"]
fn a_stash_of_an_earlier_run_is_still_work_after_a_resume() {
    let mut project = Project::new();
    project.set("verify", "true").set("max-resumes", "0");
    project.worker(&format!(
        "if grep -q Unstash $NOTES/worker-1; then git stash pop -q
        elif [ -z \"$(git stash list)\" ]; then {FIX}; git stash -q; fi"
    ));
    project.run().exits(3);
    project.resume(&["--answer", "Go on."]).exits(3);
    let run = project.resume(&["--answer", "Unstash it."]).exits(0);
    assert_has(&run.file("work.patch"), &["+42"]);
    assert_lacks(&run.report(), &["stash of yours"]);
}

#[test]
fn an_experiment_beside_finished_work_is_mentioned_once_and_kept() {
    let mut project = Project::new();
    project.sh("echo old >old.txt; git stash -qu; git branch old; echo mine >draft.txt");
    project.worker(&format!(
        "if [ $FOREMAN_TURN = 1 ]; then echo try >try.txt; git stash -qu -- try.txt; fi; {FIX}"
    ));
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START RESUME START_VERIFIER FINISH");
    assert_eq!(
        run.result["elsewhere"],
        json!(["stash-1.patch has the work in stash@{0}."])
    );
    assert_has(&run.file("stash-1.patch"), &["+try"]);
    assert_has(&project.note("verifier-2"), &["try.txt are in stash@{0}"]);
    assert_eq!(run.result["open_points"][0]["kind"], "work-elsewhere");
}

#[test]
fn ordinary_git_habits_and_other_peoples_worktrees_draw_no_remark() {
    let habits = [
        "git stash -q; git stash apply -q",
        "git commit -qam Fix; git branch backup; git commit -q --amend -m Better",
        "git commit -qam Fix; git reset -q --soft HEAD~; git commit -qm Again",
        "git switch -qc side; git commit -qam Fix; git switch -q main; git merge -q side",
        "touch ../theirs/b; git -C ../theirs stash -qu",
        "git -C ../theirs commit -q --allow-empty --amend -m Other; echo x >../theirs/x.txt",
    ];
    each(&habits, |habit| {
        let mut project = Project::new();
        project.sh(
            "git worktree add -q ../theirs; cd ../theirs; touch a; git add a; git commit -qm A",
        );
        let run = project
            .worker(&format!("{FIX}; {habit}"))
            .run()
            .finishes("proven");
        assert_eq!(run.actions(), "START START_VERIFIER FINISH");
        assert_eq!(
            [&run.result["elsewhere"], &run.result["lost"]],
            [&json!([]); 2]
        );
        assert_eq!(project.sh("ls .git/foreman/stores"), "");
    });
}

#[test]
fn work_that_the_worker_wiped_is_in_a_checkpoint() {
    let mut project = Project::new();
    let seen = "until grep -q a-good-idea $NOTES/judge; do sleep 0.05; done";
    project.watchful().set("max-resumes", "0").worker(&format!(
        "echo a-good-idea >idea.txt; git add -A; {seen}; git reset -q --hard; git gc -q --prune=now"
    ));
    let run = project.run().exits(3);
    assert_has(&run.file("checkpoint-1.patch"), &["+a-good-idea"]);
    let store = project.sh("echo $PWD/.git/foreman/stores/*");
    assert_eq!(
        std::fs::metadata(&store).unwrap().permissions().mode() & 0o777,
        0o700
    );
    project.sh(&format!(
        "git --git-dir {store} diff start checkpoints/1 | git apply"
    ));
    assert_eq!(project.sh("cat idea.txt"), "a-good-idea");
}

#[test]
#[ignore = "slow"]
fn checkpoints_stay_within_their_size_however_much_is_rewritten() {
    let mut project = Project::new();
    project.watchful().worker(&format!(
        "for n in $(seq 14); do head -c 7M /dev/urandom >$NOTES/data; mv $NOTES/data data.bin; echo round-$n-seen >round.txt
          until grep -q round-$n-seen $NOTES/judge; do sleep 0.05; done
        done; du -sm .git/foreman/stores | cut -f1 >$NOTES/size; rm data.bin; {FIX}"
    ));
    project.run().finishes("proven");
    let megabytes: u64 = project.note("size").trim().parse().unwrap();
    assert!((50..90).contains(&megabytes), "{megabytes}");
}

#[test]
fn a_file_that_cannot_be_read_costs_that_file_alone() {
    let mut action = Action::new(Project::new());
    action.project.worker(&format!(
        "{FIX}; if [ $FOREMAN_TURN = 1 ]; then mkdir closed; touch locked.txt closed/a z.txt; chmod 0 locked.txt closed; fi"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(pushed_files(&action, &step), "answer.txt\nz.txt");
    for text in [step.summary(), action.project.note("worker-2")] {
        assert_has(
            &text,
            &["locked.txt: its permissions", "closed/: its permissions"],
        );
    }
}

#[test]
#[ignore = "slow"]
fn an_ignored_file_that_is_added_by_force_is_named_and_in_no_commit_but_a_fixture_is_work() {
    let mut action = Action::new(Project::new());
    action.push_to_main("echo '*.db' >.gitignore");
    action.project.worker(&format!(
        "test $FOREMAN_TURN = 1 || exit 0; {FIX}; echo 1 >a.db; git add -Af; git commit -qm Fix; echo 2 >b.db; git add -f b.db
        mkdir -p fixtures/node_modules fixtures/__pycache__; cd fixtures; touch old.pyc node_modules/a.txt __pycache__/a.pyc"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    let branch = step.output("branch");
    assert_eq!(
        action
            .github
            .git(&format!("log --format= --name-only main..{branch}")),
        "fixtures/node_modules/a.txt\nfixtures/old.pyc\nanswer.txt"
    );
    for text in [step.summary(), action.project.note("worker-2")] {
        assert_has(&text, &["a.db: git ignores it", "b.db: git ignores it"]);
    }
}

#[test]
#[ignore = "slow"]
fn a_cancel_leaves_out_large_files_and_pushes_the_rest() {
    let commit = "git add -A; git commit -qm All";
    each(&["true", commit], |then| {
        let mut action = Action::new(Project::new());
        action
            .project
            .set("setup", "head -c 9M /dev/zero >from-setup.bin");
        action.project.worker(&format!(
            "{FIX}; head -c 9M /dev/zero | tr '\\0' x >model.bin; {then}; touch $NOTES/at; sleep 300"
        ));
        let step = cancelled(&mut action);
        assert_eq!(pushed_files(&action, &step), "answer.txt");
        assert_has(&step.summary(), &["model.bin: too large"]);
        assert_has(&step.run_file("work.patch"), &["+42"]);
        assert_lacks(
            &(step.run_file("work.patch") + &step.summary()),
            &["from-setup"],
        );
    });
}

#[test]
#[ignore = "slow"]
fn a_large_file_is_pushed_when_there_is_time_and_costs_nothing_else_if_github_refuses_it() {
    let mut action = Action::new(Project::new());
    action.project.worker(&format!(
        "{FIX}; head -c 9M /dev/urandom >model.bin; git add -A; git commit -qm Fix"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(pushed_files(&action, &step), "answer.txt\nmodel.bin");

    action.github.git("config receive.maxInputSize 1m");
    let step = action.dispatch().ends("ESCALATE", 3);
    assert_eq!(pushed_files(&action, &step), "answer.txt");
    assert_has(&step.summary(), &["pushed without 1 file (model.bin)"]);
    assert_has(&step.run_file("work.patch"), &["model.bin"]);
}

#[test]
#[ignore = "slow"]
fn a_deleted_git_directory_costs_the_commits_and_no_file() {
    let again = "git init -q; git add -A; git commit -qm New";
    each(&["true", again], |then| {
        let script = format!("{FIX}; git commit -qam Fix; touch new.txt; rm -rf .git; {then}");
        let mut action = Action::new(Project::new());
        action.project.worker(&script);
        let step = action.dispatch().ends("FINISH", 0);
        assert_eq!(pushed_files(&action, &step), "answer.txt\nnew.txt");
        assert_has(&step.summary(), &["`.git` was deleted"]);

        let mut project = Project::new();
        project.sh("echo mine >draft.txt");
        let run = project.worker(&script).run().escalates("needs-approval");
        assert_has(&run.file("work.patch"), &["-41", "+42", "new.txt"]);
        assert_has(&run.file("start.patch"), &["+mine"]);
        assert_has(&run.file("debug.log"), &["spawned"]);
        assert_has(&run.stderr, &["history has been deleted"]);
        let kept = project.sh("git --git-dir .git/foreman/stores/* show start:answer.txt");
        assert_eq!(kept, "41");
    });
}

#[test]
fn a_store_that_the_worker_deletes_is_restored() {
    let mut project = Project::new();
    project.sh("echo mine >draft.txt");
    project.worker(&format!("{FIX}; rm -r .git/foreman"));
    let run = project.run().finishes("proven");
    assert_eq!(run.result["changed_files"], json!(["answer.txt"]));
}

/// Runs `test` while a program outside the run keeps rewriting `status.txt`.
fn beside_a_busy_file(project: &Project, test: impl FnOnce()) {
    let (file, stop) = (project.root.join("status.txt"), project.path("stop"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..20_000).take_while(|_| !stop.exists()) {
                std::fs::write(&file, format!("r{round}\n").repeat(50_000)).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        wait_until("it is written", || file.exists());
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        std::fs::write(&stop, "").unwrap();
        result.unwrap();
    });
}

#[test]
#[ignore = "slow"]
fn a_file_that_another_program_rewrites_neither_stops_a_worker_nor_hides_a_hang() {
    let mut project = Project::new();
    project
        .in_real_time()
        .watchful()
        .set("idle-seconds", "2")
        .set("max-retries", "0");
    project.worker(&format!("test -e $NOTES/again || sleep 300; {FIX}"));
    beside_a_busy_file(&project, || {
        let hung = project.run().escalates("retries-spent");
        assert_eq!(hung.actions(), "START STOP ESCALATE");
        project.sh("touch ../notes/again");
        project.resume(&["--answer", "Go on."]).finishes("proven");
    });
}

#[test]
fn a_cancel_does_not_wait_for_a_large_file_that_git_is_reading() {
    let mut action = Action::new(Project::new());
    // The filter stands in for a file that takes long to read.
    action.checkout +=
        "; git config filter.slow.clean \"touch $(dirname $PWD)/notes/at; sleep 300\"";
    action.push_to_main("echo '*.bin filter=slow' >.gitattributes");
    action
        .project
        .worker(&format!("{FIX}; head -c 9M /dev/zero >model.bin"));
    let step = cancelled(&mut action);
    assert_eq!(pushed_files(&action, &step), "answer.txt");
    assert_has(&step.summary(), &["model.bin: too large"]);
}

#[test]
fn an_unfinished_merge_or_rebase_sends_the_worker_back() {
    each(&["merge", "rebase"], |command| {
        let mut project = Project::new();
        project.worker(&format!(
            "if [ $FOREMAN_TURN = 2 ]; then echo both >notes.txt; git add -A; GIT_EDITOR=true git {command} --continue; else
            git switch -qc side; echo one >notes.txt; git add -A; git commit -qm One; git switch -q main
            {FIX}; echo two >notes.txt; git add -A; git commit -qm Two; git {command} side; fi"
        ));
        project.run().finishes("proven");
        assert_has(
            &project.note("worker-2"),
            &["notes.txt:1: This conflict is not resolved."],
        );
    });
}
