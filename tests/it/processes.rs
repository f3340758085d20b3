//! What happens to Foreman's own process: a kill, a suspension, and a log that nobody reads.

use std::process::Stdio;

use crate::support::{assert_has, each, is_alive, project::*, wait_until};

/// Leaves three processes: in a session of its own, with no parent left, and with no variables.
const SPREAD: &str = "trap '' TERM; setsid sleep 300 & first=$!; env -i sleep 300 & third=$!
    (setsid sleep 300 & echo $! >$NOTES/second); sleep 1.5
    echo $$ $first $third $(cat $NOTES/second) >$NOTES/new; mv $NOTES/new $NOTES/pids; wait";
/// Prints more than a pipe holds, although a flood is sampled.
const CHATTER: &str = "for i in $(seq 600); do printf '%0500d\\n' $i; sleep 0.01; done";

#[test]
#[ignore = "slow"]
fn no_process_and_no_temporary_file_outlives_a_killed_foreman() {
    each(&["KILL", "QUIT"], |signal| {
        let mut project = Project::new();
        let mut foreman = project.worker(&format!("{FIX}; {SPREAD}")).start();
        wait_until("the worker has spread", || !project.note("pids").is_empty());
        assert_ne!(project.sh("ls ../tmp"), "");
        project.sh(&format!("kill -{signal} {}", foreman.id()));
        foreman.wait().unwrap();
        wait_until("every process has ended", || {
            !project.note("pids").split_whitespace().any(is_alive)
        });
        wait_until("the files are gone", || project.sh("ls ../tmp").is_empty());
    });
}

#[test]
fn the_next_run_clears_what_was_left_and_nothing_that_is_in_use() {
    let mut busy = Project::new();
    let project = Project::new();
    let shared = project.env["TMPDIR"].clone();
    let other = busy
        .env("TMPDIR", &shared)
        .worker(&format!(
            "touch $NOTES/at; until test -e $NOTES/go; do sleep 0.05; done; {FIX}"
        ))
        .start();
    wait_until("it works", || busy.notes.join("at").exists());
    project.sh("cd ../tmp; mkdir -p mine foreman-tmp-room-1/work; chmod 500 foreman-tmp-room-1");
    project.run().finishes("proven");
    busy.sh("touch ../notes/go");
    Run::from(other.wait_with_output().unwrap()).finishes("proven");
    assert_eq!(project.sh("ls ../tmp"), "mine");
}

#[test]
#[ignore = "slow"]
fn a_suspension_counts_as_neither_silence_nor_time_spent() {
    let pause = "echo $$ >$NOTES/new; mv $NOTES/new $NOTES/pid; until test -e $NOTES/go; do sleep 0.05; done";
    each(&["worker", "verify"], |stage| {
        let mut project = Project::new();
        project.set("idle-seconds", "2");
        match *stage {
            "worker" => project.worker(&format!("{pause}; {FIX}")),
            _ => project.set(
                "verify",
                &format!("sh test.sh; test -e $NOTES/go || {{ {pause}; }}"),
            ),
        };
        let foreman = project.start();
        wait_until("it pauses", || !project.note("pid").is_empty());
        let pid = foreman.id();
        project.sh(&format!(
            "kill -STOP {pid}; sleep 7; kill -CONT {pid}; sleep 0.2; touch ../notes/go"
        ));
        let run = Run::from(foreman.wait_with_output().unwrap()).finishes("proven");
        assert_eq!(run.actions(), "START START_VERIFIER FINISH");
    });
}

#[test]
#[ignore = "slow"]
fn a_log_that_nobody_reads_holds_up_neither_the_run_nor_its_deadline_nor_a_signal() {
    each(&["finish", "deadline", "signal"], |ending| {
        let mut project = Project::new();
        // The debug log on stderr fills the pipe at once.
        project
            .env("FOREMAN_LOG", "debug")
            .watchful()
            .set("out", "../out");
        let rest = match *ending {
            "finish" => String::new(),
            "deadline" => hang_for(300),
            _ => hang_for(0),
        };
        project.worker(&format!("{FIX}; {CHATTER}; touch $NOTES/at; {rest}"));
        project.set("timeout-minutes", "5");
        let mut command = project.command(&["run"]);
        command.args(project.flags()).stdout(Stdio::null());
        let mut foreman = command.spawn().unwrap();
        if *ending == "signal" {
            wait_until("the pipe is full", || project.notes.join("at").exists());
            project.sh(&format!("kill -TERM {}", foreman.id()));
        }
        wait_until("Foreman ends", || !is_alive(&foreman.id().to_string()));
        let expected = match *ending {
            "finish" => 0,
            "deadline" => 3,
            _ => 130,
        };
        assert_eq!(foreman.wait().unwrap().code(), Some(expected));
        assert_has(&project.sh("cat ../out/work.patch"), &["+42"]);
    });
}
