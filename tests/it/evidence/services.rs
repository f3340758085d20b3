//! The setting `reset`. A directory among the notes stands in for the database.

use super::with_suite;
use crate::support::{assert_has, is_alive, project::*};

/// Empties the database, and fills it by the project's own migration.
const RESET: &str = "rm -rf $NOTES/db; mkdir $NOTES/db; sh migrate.sh";

fn with_database() -> Project {
    let mut project = with_suite("echo 'cp answer.txt $NOTES/db/answer' >migrate.sh");
    project
        .set("reset", RESET)
        .set("verify", "mkdir $NOTES/db/used; sh suite.sh");
    project
}

#[test]
fn each_check_meets_a_fresh_database_and_the_worker_never_the_old_codes() {
    let mut project = with_database();
    let verifier = format!("ls $NOTES/db >$NOTES/seen; echo 0 >$NOTES/db/answer; {PASS}");
    project
        .agent(&format!("{FIX}; echo Done."), &verifier)
        .run()
        .finishes("proven");
    assert_eq!(project.note("seen"), "answer\n");
    assert_eq!(project.note("db/answer"), "42\n");
    assert_has(&project.note("worker-1"), &[RESET]);
}

#[test]
fn only_the_latest_server_of_reset_runs_and_none_outlives_the_run() {
    let mut project = with_suite("");
    let one_is_alive =
        "test $(for id in $(cat $NOTES/servers); do kill -0 $id && echo; done | wc -l) = 1";
    project
        .set("reset", "sleep 300 & echo $! >>$NOTES/servers")
        .set("verify", &format!("{one_is_alive}; sh suite.sh"))
        .worker(&format!("{one_is_alive} && {FIX}"))
        .run()
        .finishes("proven");
    assert!(!project.note("servers").lines().any(is_alive));
}

#[test]
fn a_reset_that_fails_on_the_base_costs_no_worker() {
    let mut project = with_database();
    project.set("reset", "echo 'No route to the database'; exit 2");
    let said = ["No route to the database", "correct `reset`"];
    let run = project.run().escalates("verify-not-run");
    assert_has(run.result["reason"].as_str().unwrap(), &said);
    assert_has(run.result["question"].as_str().unwrap(), &said[1..]);
    assert_eq!(project.note("judge") + &project.note("worker-1"), "");
    assert_has(&project.with_settings(&["doctor"]).exits(2).stdout, &said);
}

#[test]
fn a_reset_that_fails_later_is_the_workers_to_mend_only_if_the_work_broke_it() {
    let mut project = with_database();
    project
        .set("max-resumes", "1")
        .worker("echo 'echo No such table; false' >migrate.sh")
        .run()
        .escalates("resumes-spent");
    assert_has(
        &project.note("worker-2"),
        &["`reset` failed", "No such table"],
    );

    let mut project = with_database();
    let run = project
        .set("reset", &format!("test ! -e $NOTES/down; {RESET}"))
        .worker(&format!("{FIX}; touch $NOTES/down"))
        .run()
        .escalates("verify-not-run");
    assert_eq!(run.actions(), "START ESCALATE");
    assert_has(&run.file("work.patch"), &["+42"]);
}
