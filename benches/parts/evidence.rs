//! What the *evidence* costs: the test runs that Foreman makes after a worker's turn, to see
//! whether the work is done.
//!
//! The time is compared with one run of `verify`, the project's own test command. Foreman's own CPU
//! time and memory are measured on a very large test file. It needs `python3`.

use std::{fs, process::Command};

use foreman::model::Event;

use crate::{compare, support::project::Project, timed};

const VERIFY: &str = "python3 -B -m unittest -q";
/// The worker's script, which fixes `add` and adds a test that failed before.
const FIX: &str = r"sed -i 's/abs(a)/a/' calc.py
printf '    def test_negative(self):\n        self.assertEqual(add(-1, 1), 0)\n' >>test_calc.py";

/// The worker's script for a change of behaviour, which an old test's expected value has to follow.
const NEW_SNAPSHOT: &str = r"sed -i 's/+ b/+ b + (a == 7)/' calc.py
sed -i 's/== ROWS\[7\].*/== 9/' test_calc.py";
const RENAME: &str = "sed -i 's/add/plus/' calc.py test_calc.py";
const MOVE: &str = "git mv calc.py sums.py; sed -i 's/from calc/from sums/' test_calc.py";
const DOCS: &str = "echo Hello >README.md";

/// What Foreman itself has used by the time that it starts the verifier, its last check.
struct OwnUsage {
    cpu_seconds: f64,
    peak_kilobytes: f64,
    test_file_bytes: u64,
}

pub fn run() {
    for (name, worker, evidence) in [
        ("a fix with a new test", FIX, "proven"),
        ("a change to the docs", DOCS, "checked"),
    ] {
        let suite = || project(200, "time.sleep(0.02)");
        let verify = || {
            timed(
                Command::new("sh")
                    .args(["-c", VERIFY])
                    .current_dir(&suite().root),
            )
        };
        let title =
            format!("From the worker's last word to the verdict on {name}, against `verify`");
        compare(
            &title,
            3,
            || seconds_to_the_verdict(&mut suite(), worker, evidence),
            verify,
        );
    }
    for (name, worker, mutation_seconds) in [
        ("the docs", DOCS, "0"),
        ("a fix with a new test", FIX, "0"),
        ("a changed snapshot", NEW_SNAPSHOT, "0"),
        ("a rename, with mutants on", RENAME, "60"),
        ("a move, with mutants on", MOVE, "60"),
    ] {
        println!(
            "Starts of `verify` for {name}: {}",
            starts(worker, mutation_seconds)
        );
    }
    compare(
        "Foreman's own CPU time with 10,000 tests in the changed file, against 1,000",
        3,
        || own_usage(10_000).cpu_seconds,
        || own_usage(1000).cpu_seconds,
    );
    let usage = own_usage(1000);
    println!(
        "With a test file of {} KiB whose tests share a table: {:.1} MB of memory at the peak",
        usage.test_file_bytes / 1024,
        usage.peak_kilobytes / 1000.0
    );
}

/// A Python project with a faulty `add`. Each of its `count` tests runs `step`, and checks one row
/// of a table.
fn project(count: usize, step: &str) -> Project {
    let mut text = String::from("import time\nimport unittest\nfrom calc import add\n\nROWS = [\n");
    for row in 0..count {
        text += &format!(
            "    {{'id': {row}, 'name': 'user{row}', 'a': {row}, 'sum': {}}},\n",
            row + 1
        );
    }
    text += "]\n\n\nclass T(unittest.TestCase):\n";
    for row in 0..count {
        text += &format!(
            "    def test_{row}(self):\n        {step}\n        assert add(ROWS[{row}]['a'], 1) == ROWS[{row}]['sum']\n\n"
        );
    }
    let mut project =
        Project::with_files(r"printf 'def add(a, b):\n    return abs(a) + b\n' >calc.py");
    fs::write(project.root.join("test_calc.py"), text).unwrap();
    project.commit("");
    project.use_toolchains().set("verify", VERIFY);
    project
}

/// The time from the end of the worker's turn to the end of a run, which must finish with
/// `evidence`.
///
/// The judge and the verifier are scripts that answer at once.
fn seconds_to_the_verdict(project: &mut Project, worker: &str, evidence: &str) -> f64 {
    let timeline = project.worker(worker).run().finishes(evidence).timeline();
    let mut turn_ends =
        timeline.each(|event| matches!(event, Event::TurnEnded { .. }).then_some(()));
    let (last_word_ms, ()) = turn_ends.next_back().unwrap();
    (timeline.duration_ms() - last_word_ms) as f64 / 1000.0
}

/// How often a job of one turn starts `verify`, with the baseline.
fn starts(worker: &str, mutation_seconds: &str) -> usize {
    let mut project = project(200, "pass");
    let verifier = r#"echo '{"pass": true, "cleared": {"F1": "The job asks for it."}}'"#;
    project
        .set("verify", &format!("echo >>$NOTES/starts; {VERIFY}"))
        .set("mutation-seconds", mutation_seconds)
        .agent(&format!("{worker}; echo Done."), verifier)
        .run()
        .exits(0);
    project.note("starts").len()
}

/// Measures Foreman's own process on a test file with `count` tests.
fn own_usage(count: usize) -> OwnUsage {
    const TICKS_PER_SECOND: f64 = 100.0;
    let mut project = project(count, "pass");
    // The verifier is Foreman's child. Fields 14 and 15 of `stat` are the user and the system time,
    // and `VmHWM` is the peak memory (proc(5)).
    let verifier = r#"cut -d' ' -f14,15 /proc/$PPID/stat >$NOTES/ticks; grep VmHWM /proc/$PPID/status >$NOTES/memory
        echo '{"pass": true}'"#;
    let edit_a_test = "sed -i 's/test_7(/test_seven(/' test_calc.py";
    project
        .agent(&format!("{FIX}; {edit_a_test}; echo Done."), verifier)
        .run()
        .finishes("proven");
    let size = fs::metadata(project.root.join("test_calc.py"))
        .unwrap()
        .len();
    OwnUsage {
        cpu_seconds: sum_of_numbers(&project.note("ticks")) / TICKS_PER_SECOND,
        peak_kilobytes: sum_of_numbers(&project.note("memory")),
        test_file_bytes: size,
    }
}

fn sum_of_numbers(text: &str) -> f64 {
    text.split_whitespace()
        .filter_map(|word| word.parse::<f64>().ok())
        .sum()
}
