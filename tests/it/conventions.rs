//! What a repository asks of a change: its paths, its tidiness and its commits.

use serde_json::json;

use crate::support::{assert_has, assert_lacks, project::*};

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
            git init -q new; echo a >new/a.txt; {FIX}
        else rm -rf env answer.txt.bak copy; git worktree remove try; fi"
    ));
    let run = project.run().finishes("proven");
    assert_eq!(
        run.result["changed_files"],
        json!(["answer.txt", "new/a.txt"])
    );
    let told = project.note("worker-2");
    assert_has(
        &told,
        &["- env/:1", "- answer.txt.bak:1", "- try/:1", "- copy/:1"],
    );
    assert_lacks(&told, &["new/", "noqa", "checks pass"]);
}
