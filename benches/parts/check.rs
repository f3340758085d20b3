//! What `foreman check` costs, against one run of `verify`, the project's own test command.
//!
//! `FOREMAN_BENCH_REPO` names a checkout whose last commit is a fix with a test, and whose dependencies
//! are installed. `FOREMAN_BENCH_VERIFY` is its `verify`.

use std::{env, process::Command};

use foreman::timeline::Timeline;

use crate::{compare, median_ms, support::project::FOREMAN, timed};

const ROUNDS: usize = 3;

pub fn run() {
    let (Ok(repo), Ok(verify)) = (
        env::var("FOREMAN_BENCH_REPO"),
        env::var("FOREMAN_BENCH_VERIFY"),
    ) else {
        println!(
            "`foreman check` is timed only if FOREMAN_BENCH_REPO and FOREMAN_BENCH_VERIFY are set."
        );
        return;
    };
    let mut own_seconds = Vec::new();
    let check = || {
        let out = tempfile::tempdir().unwrap();
        let seconds = timed(
            Command::new(FOREMAN)
                .args(["check", "--base=HEAD~1", "--verify", &verify, "--out"])
                .arg(out.path())
                .current_dir(&repo),
        );
        let in_verify = Timeline::open(out.path()).unwrap().verify_cost();
        own_seconds.push(seconds - in_verify.duration_ms as f64 / 1000.0);
        seconds
    };
    let one_run = || {
        timed(
            Command::new("bash")
                .args(["-c", &verify])
                .current_dir(&repo),
        )
    };
    compare(
        "`foreman check`, against one run of `verify`",
        ROUNDS,
        check,
        one_run,
    );
    println!(
        "Of that, Foreman's own work: {:.0} ms",
        median_ms(own_seconds)
    );
}
