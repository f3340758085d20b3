//! What a repository asks of a change: its paths, its tidiness and its commits.

use crate::support::{assert_has, project::*};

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
