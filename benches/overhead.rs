//! What Foreman costs, each as a ratio to a baseline that is measured in the same run.
//!
//! `cargo bench` runs them all, and `cargo bench -- flood` those with that word in their name. Most
//! start the built binary on a scratch repository, with the scripted worker and judge of the
//! integration tests. `docs/benchmarks.md` has the figures.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, and fails by panicking"
)]

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/mod.rs"]
mod support;

#[path = "parts/cancel.rs"]
mod cancel;
#[path = "parts/check.rs"]
mod check;
#[path = "parts/evidence.rs"]
mod evidence;
#[path = "parts/gateway.rs"]
mod gateway;
#[path = "parts/hooks.rs"]
mod hooks;
#[path = "parts/host.rs"]
mod host;
#[path = "parts/probes.rs"]
mod probes;
#[path = "parts/room.rs"]
mod room;

use std::{process::Command, time::Instant};

use serde_json::json;
use support::{
    project::{FIX, FOREMAN, Project},
    simulation::Simulation,
};

fn main() {
    let mut wanted: Vec<_> = std::env::args().skip(1).collect();
    // Cargo passes `--bench` to a benchmark that has no harness.
    wanted.retain(|argument| !argument.starts_with('-'));
    let benches: [(&str, fn()); 15] = [
        ("start", start),
        ("flood", flood),
        ("snapshot", snapshot),
        ("cancel", cancel::beside_a_large_file),
        ("many-files", cancel::with_many_files),
        ("calls", calls),
        ("replay", replay),
        ("evidence", evidence::run),
        ("check", check::run),
        ("probes", probes::run),
        ("room", room::run),
        ("gateway", gateway::run),
        ("host", host::start),
        ("proxy", host::proxy),
        ("hooks", hooks::run),
    ];
    benches
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| name.contains(it)))
        .for_each(|(_, bench)| bench());
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// Prints the ratio of the median of `measured` to that of `baseline`.
///
/// Each returns its own time in seconds, so that it can leave its set-up out. The two take turns,
/// so that a busy moment slows both.
fn compare(
    name: &str,
    rounds: usize,
    mut measured: impl FnMut() -> f64,
    mut baseline: impl FnMut() -> f64,
) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (measured(), baseline())).unzip();
    let (ours, theirs) = (median_ms(ours), median_ms(theirs));
    println!(
        "{name}: {:.2} times ({ours:.2} ms against {theirs:.2} ms)",
        ours / theirs
    );
}

fn median_ms(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2] * 1000.0
}

/// The seconds that `command` takes. It must succeed.
fn timed(command: &mut Command) -> f64 {
    seconds(|| assert!(command.output().unwrap().status.success()))
}

/// Times how long the binary takes to start and exit.
fn start() {
    let version = |program| timed(Command::new(program).arg("--version"));
    compare(
        "`foreman --version`, against `git --version`",
        201,
        || version(FOREMAN),
        || version("git"),
    );
}

/// A shell script that prints `lines` lines, with one write for each.
fn printer(lines: usize) -> String {
    format!(
        "i=0; while [ $i -lt {lines} ]; do echo \"line $i of the worker's ordinary output, about as long as most\"; i=$((i+1)); done"
    )
}

/// A project whose worker is the script `worker`, and whose run notes Foreman's peak memory.
fn flooded_project(worker: &str) -> Project {
    let mut project = Project::new();
    project.commit(FIX);
    // Foreman is the parent of `verify`, and `VmHWM` is a process's peak memory (proc(5)).
    project
        .set("judge", "rules")
        .set("allow-no-changes", "true")
        .set("verify", "grep VmHWM /proc/$PPID/status >$NOTES/usage");
    project.worker(worker);
    project
}

fn timed_run(project: &Project) -> f64 {
    timed(project.command(&["run"]).args(project.flags()))
}

/// Times a run whose worker prints a great deal, and measures its memory and its files.
///
/// The whole run counts: set-up, the worker, the checks and the reports.
fn flood() {
    for (name, worker) in [
        ("400,000 lines", printer(400_000)),
        ("400,000 lines in blocks, from `seq`", "seq 400000".into()),
    ] {
        let cat =
            || timed(Command::new("sh").args(["-c", &format!("({worker}) | cat >/dev/null")]));
        compare(
            &format!("A worker that prints {name}, against piping to `cat`"),
            9,
            || timed_run(&flooded_project(&worker)),
            cat,
        );
    }
    for lines in [400_000, 4_000_000] {
        let project = flooded_project(&printer(lines));
        timed_run(&project);
        let usage = project.note("usage");
        let figures: Vec<f64> = usage.split_whitespace().flat_map(str::parse).collect();
        let kept = project.sh("du -sk .git/foreman | cut -f1");
        println!(
            "At {lines} lines: {:.1} MB of memory at the peak, and a run directory of {kept} kB",
            figures[0] / 1000.0
        );
    }
}

/// Times the whole of `foreman judge --print-prompt`, which takes one snapshot of a large checkout.
fn snapshot() {
    let project = Project::with_files(
        "for dir in $(seq 500); do mkdir $dir; for file in $(seq 100); do echo $dir $file >$dir/$file.py; done; done",
    );
    // git reads a file again for as long as it is no older than the index ("racy git"), so the
    // index is written once more after a pause.
    project.sh("git gc -q; sleep 1; git status");
    let judge = || {
        // New content in each round keeps any cache from helping.
        project.sh("for dir in $(seq 20); do date +%N >>$dir/1.py; done");
        let mut command = project.command(&["judge", "--job", "A job.", "--print-prompt"]);
        let began = Instant::now();
        let output = command.output().unwrap();
        let took = began.elapsed().as_secs_f64();
        let prompt = String::from_utf8_lossy(&output.stdout);
        assert_eq!(prompt.matches("(modified)").count(), 20);
        took
    };
    // Like Foreman, the baseline leaves the checkout's index as it is.
    let git = |subcommand| {
        timed(
            Command::new("git")
                .args(["--no-optional-locks", subcommand])
                .current_dir(&project.root),
        )
    };
    compare(
        "`foreman judge --print-prompt` on 50,000 files, against `git status` and `git diff`",
        21,
        judge,
        || git("status") + git("diff"),
    );
}

/// Counts the calls to the judge during two minutes of a worker, in real time and with the default
/// intervals.
fn calls() {
    for (name, worker) in [
        (
            "busy",
            "for n in $(seq 124); do echo $n | tee answer.txt; sleep 1; done",
        ),
        ("silent", "sleep 124"),
    ] {
        let mut project = Project::new();
        project
            .worker(&format!(
                "{worker}; grep -c 'is still working' $NOTES/judge >$NOTES/calls; {FIX}"
            ))
            .run()
            .finishes("proven");
        println!(
            "Judge calls in two minutes of a {name} worker: {}",
            project.note("calls").trim()
        );
    }
}

/// Times `foreman calibrate` on ten times as many runs, to see that it grows in proportion.
fn replay() {
    let project = Project::new();
    for number in 0..1000u32 {
        let mut run = Simulation::new();
        // Lone spikes keep every threshold's replay going to the end.
        run.edit()
            .assessed(
                (0..200).map(
                    |n| json!({"worker_stuck": if n == 199 - number % 10 { 0.97 } else { 0.1 }}),
                ),
            )
            .reply("Done.");
        let dir = project.path(&format!("runs/{}/{number}", number / 100));
        run.save(&dir);
        let label = json!({"format": 1, "label": number % 2 == 0});
        std::fs::write(dir.join("label.json"), label.to_string()).unwrap();
    }
    let calibrate = |path| timed(&mut project.command(&["calibrate", path]));
    compare(
        "Replay of 1,000 runs of 200 assessments, against 100 runs",
        3,
        || calibrate("../runs"),
        || calibrate("../runs/0"),
    );
}
