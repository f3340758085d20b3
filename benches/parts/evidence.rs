//! What the evidence costs. It needs `python3`.

use std::{fs, process::Command};

use foreman::model::Event;

use crate::{compare, support::project::Project, timed};

const VERIFY: &str = "python3 -B -m unittest -q";
const FIX: &str = r"sed -i 's/abs(a)/a/' calc.py
printf '    def test_negative(self):\n        self.assertEqual(add(-1, 1), 0)\n' >>test_calc.py";

pub fn run() {
    for (name, worker, evidence) in [
        ("a fix with a new test", FIX, "proven"),
        ("a change to the docs", "echo Hello >README.md", "checked"),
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
    compare(
        "Foreman's own CPU time with 10,000 tests in the changed file, against 1,000",
        3,
        || own_usage(10_000).0,
        || own_usage(1000).0,
    );
    let (_, kilobytes, file_bytes) = own_usage(1000);
    println!(
        "With a test file of {} KiB whose tests share a table: {:.1} MB of memory at the peak",
        file_bytes / 1024,
        kilobytes / 1000.0
    );
}

/// Each of its `count` tests runs `step`, and checks one row of a table.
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

/// The judge and the verifier are scripts that answer at once.
fn seconds_to_the_verdict(project: &mut Project, worker: &str, evidence: &str) -> f64 {
    let timeline = project.worker(worker).run().finishes(evidence).timeline();
    let mut turn_ends =
        timeline.each(|event| matches!(event, Event::TurnEnded { .. }).then_some(()));
    let (last_word_ms, ()) = turn_ends.next_back().unwrap();
    (timeline.duration_ms() - last_word_ms) as f64 / 1000.0
}

/// Foreman's CPU seconds and peak kilobytes by the time of the verifier, and the test file's size.
fn own_usage(count: usize) -> (f64, f64, u64) {
    const TICKS_PER_SECOND: f64 = 100.0;
    let mut project = project(count, "pass");
    let verifier = r#"cut -d' ' -f14,15 /proc/$PPID/stat >$NOTES/ticks; grep VmHWM /proc/$PPID/status >$NOTES/memory
        echo '{"pass": true}'"#;
    let edit_a_test = "sed -i 's/test_7(/test_seven(/' test_calc.py";
    project
        .agent(&format!("{FIX}; {edit_a_test}; echo Done."), verifier)
        .run()
        .finishes("proven");
    let sum = |note: &str| -> f64 {
        let text = project.note(note);
        text.split_whitespace()
            .filter_map(|word| word.parse::<f64>().ok())
            .sum()
    };
    let size = fs::metadata(project.root.join("test_calc.py"))
        .unwrap()
        .len();
    (sum("ticks") / TICKS_PER_SECOND, sum("memory"), size)
}
