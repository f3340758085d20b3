//! What a cancel of the action costs, from the signal to the step's exit, with the work pushed.
//!
//! GitHub's runner sends SIGINT, and SIGTERM 7.5 seconds later (`ProcessInvoker.cs` in
//! actions/runner). The push goes to `git http-backend` on loopback, whose time is part of the wall
//! time and not of the CPU time.

use std::{fmt, fs, time::Instant};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::{
    median_ms,
    support::{
        action::{Action, Step},
        is_alive,
        project::{FIX, Project},
        sh, wait_until,
    },
};

const EDIT: &str = "sed -i s/old/new/ locale/*";
/// The ways to change every file of `locale/`: a name, the `setup` script, and the worker's script.
const CHANGES: [(&str, &str, &str); 7] = [
    ("edited", "", EDIT),
    ("new", "", "cp -r locale added; sed -i s/old/new/ added/*"),
    ("deleted", "", "rm -r locale"),
    ("renamed", "", "mv locale moved"),
    (
        "committed",
        "",
        "sed -i s/old/new/ locale/*; git commit -qam All",
    ),
    (
        "in 20 commits",
        "",
        "sed -i s/old/new/ locale/*; ls locale/* | xargs -n $(($(ls locale | wc -l) / 20)) git commit -qm Some",
    ),
    ("edited after setup", "sed -i s/end/built/ locale/*", EDIT),
];

/// The seconds that one cancel took.
struct Cost {
    /// Until the work was on the branch.
    pushed: f64,
    /// Until the step had reported, removed its temporary files and ended.
    wall: f64,
    /// The CPU time of Foreman and of all that it started.
    cpu: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { pushed, wall, cpu } = self;
        write!(
            f,
            "pushed in {pushed:.2} s, ended in {wall:.2} s, {cpu:.2} s of CPU"
        )
    }
}

/// Times the push of the source alone: with no post step to wait, the large file does not follow.
pub fn beside_a_large_file() {
    for (name, then) in [
        ("new", "true"),
        ("committed", "git add -A; git commit -qm All"),
    ] {
        let mut times = [0; 5].map(|_| {
            let mut action = Action::new(Project::new());
            let worker = format!("{FIX}; head -c 200M /dev/urandom >model.bin; {then}");
            let (step, cost) = cancel_after(&mut action, &worker);
            let answer = format!("show {}:answer.txt", step.output("branch"));
            assert_eq!(action.github.git(&answer), "42");
            cost.wall
        });
        times.sort_by(f64::total_cmp);
        println!(
            "A cancel beside a {name} file of 200 MB: {:.2} s, and {:.2} s at the worst of five",
            times[2], times[4]
        );
    }
}

/// Times a cancel with 1,000 and with 10,000 changed files in one directory.
pub fn with_many_files() {
    // An unoptimised build is run only to see that the benchmark works.
    let rounds = if cfg!(debug_assertions) { 1 } else { 3 };
    for (name, setup, worker) in CHANGES {
        // The two sizes take turns, so that a busy moment slows both.
        let (few, many): (Vec<_>, Vec<_>) = (0..rounds)
            .map(|_| {
                [1000, 10_000]
                    .map(|files| cancel_with(files, setup, worker))
                    .into()
            })
            .unzip();
        let (few, many) = (median(&few), median(&many));
        println!(
            "A cancel with 10,000 files {name}: {many}. With 1,000: {few}. That is {:.1} times the CPU",
            many.cpu / few.cpu
        );
    }
}

fn median(costs: &[Cost]) -> Cost {
    let of = |part: fn(&Cost) -> f64| median_ms(costs.iter().map(part).collect()) / 1000.0;
    Cost {
        pushed: of(|it| it.pushed),
        wall: of(|it| it.wall),
        cpu: of(|it| it.cpu),
    }
}

/// Cancels a `worker` that has changed so many `files`, and checks that all of them were pushed.
fn cancel_with(files: usize, setup: &str, worker: &str) -> Cost {
    let project = Project::new();
    fs::create_dir(project.root.join("locale")).unwrap();
    for number in 0..files {
        let lines = (0..20).map(|line| format!("Line {line} of message {number}.\n"));
        let text = format!("old\n{}end\n", String::from_iter(lines));
        fs::write(project.root.join(format!("locale/{number}.md")), text).unwrap();
    }
    project.sh("git add -A; git -c gc.auto=0 commit -qm Messages; git gc -q");
    let mut action = Action::new(project);
    action.checkout += "; git config gc.auto 0";
    // No checkpoint may do part of the work before the cancel, unless the worker takes 15 seconds.
    action
        .project
        .env("FOREMAN_HAS_POST_STEP", "true")
        .set("setup", setup)
        .set("min-interval-seconds", "600")
        .set("max-interval-seconds", "600");
    let (step, cost) = cancel_after(&mut action, worker);

    // The branch must have exactly the checkout's files, less what `setup` did to them.
    let tree = sh(
        &step.workspace,
        "find . -name '*.md' -exec sed -i s/built/end/ {} +; git add -A; git write-tree",
    );
    let pushed = format!("rev-parse {}^{{tree}}", step.output("branch"));
    assert_eq!(action.github.git(&pushed), tree, "{}", step.log);
    cost
}

/// Runs the action, and cancels it when the script `worker` has run.
fn cancel_after(action: &mut Action, worker: &str) -> (Step, Cost) {
    let script = format!("{worker}; echo $$ >$NOTES/pid; touch $NOTES/at; exec sleep 300");
    action.project.worker(&script);
    let step = action.prepare("workflow_dispatch", &json!({}));
    let child = action.command(&step).spawn().unwrap();
    wait_until("it is written", || action.project.notes.join("at").exists());
    let pid = child.id();
    // The worker's time is added to Foreman's when it ends, and is no part of the saving.
    let worker_cpu = cpu_seconds(action.project.note("pid").trim().parse().unwrap());
    let (cpu_before, began) = (cpu_seconds(pid) + worker_cpu, Instant::now());
    kill(Pid::from_raw(pid.cast_signed()), Signal::SIGINT).unwrap();
    let has_ended = || !is_alive(&pid.to_string());
    wait_until("the push", || {
        has_ended() || step.output("branch") != "not set"
    });
    let pushed = began.elapsed().as_secs_f64();
    // A process that has ended keeps its figures until it is waited for.
    wait_until("Foreman ends", has_ended);
    let cost = Cost {
        pushed,
        wall: began.elapsed().as_secs_f64(),
        cpu: cpu_seconds(pid) - cpu_before,
    };
    let step = step.ended(child.wait_with_output().unwrap().into());
    (step.ends("CANCELLED", 130), cost)
}

/// The CPU time so far of the process `pid`, and of the children that it has waited for.
fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    // Fields 14 to 17 are the user and the system time of each (proc(5)).
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.split(' ').skip(13).take(4);
    fields.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}
