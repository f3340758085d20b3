//! What the *room* costs: the clean copy of a project in which its test command, `verify`, runs.
//!
//! The project has 50,000 files in `node_modules`, and a suite that takes no time. The CPU time is
//! that of Foreman and all that it starts, and is compared with copying those files once and
//! deleting them.

use std::{fs, process::Command};

use crate::{
    compare,
    support::{
        hooks::with_its_judge,
        project::{FIX, Project},
    },
    timed,
};

/// Runs each file in `tests/` as one test, and prints TAP.
const SUITE: &str = r#"set -- tests/*; echo "1..$#"
for test; do if sh "$test"; then echo "ok - $test"; else echo "not ok - $test"; failed=1; fi; done
exit ${failed:-0}"#;

pub fn run() {
    let mut project = with_many_packages();
    let root = project.root.clone();
    let copy_and_delete = || {
        let script = "cp -a node_modules ../copy; rm -r ../copy";
        cpu_seconds(|| _ = timed(Command::new("sh").args(["-c", script]).current_dir(&root)))
    };
    let fix_with_a_test = format!("{FIX}; echo 'grep -qx 42 answer.txt' >tests/answer.sh");
    let undo = "git checkout -q .; git clean -fdq";
    project.worker(&fix_with_a_test);
    let whole_run = || {
        project.sh(undo);
        cpu_seconds(|| _ = project.run().finishes("proven"))
    };
    let title = "A whole run with 50,000 files in `node_modules`, against `cp -a` and `rm -r`";
    compare(title, 5, whole_run, copy_and_delete);

    project.foreman(&["trust"]).exits(0);
    let agent = with_its_judge(&project);
    let done = || {
        project.sh(undo);
        agent.request("Make the answer 42.").work(&fix_with_a_test);
        cpu_seconds(|| assert!(agent.stop("Done.").to_string().contains("passed")))
    };
    // The first makes the room.
    done();
    let title = "Each later \"done\" in a plugin, against the same";
    compare(title, 5, done, copy_and_delete);
}

/// 1,000 packages, each with 50 files of 1,500 bytes in 5 directories.
fn with_many_packages() -> Project {
    let mut project = Project::with_files(&format!(
        "echo node_modules >.gitignore; echo 41 >answer.txt; mkdir tests .github; echo true >tests/a.sh
        echo 'verify: sh suite.sh' >.github/foreman.yml; cat >suite.sh <<'EOF'\n{SUITE}\nEOF"
    ));
    for number in 0..5000 {
        let dir = format!("node_modules/package-{}/lib-{}", number / 5, number % 5);
        let dir = project.root.join(dir);
        fs::create_dir_all(&dir).unwrap();
        for file in 0..10 {
            fs::write(dir.join(format!("{file}.js")), [b'/'; 1500]).unwrap();
        }
    }
    project.set("verify", "sh suite.sh");
    project
}

/// The CPU time of the processes that `work` starts and waits for.
fn cpu_seconds(work: impl FnOnce()) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    // Fields 16 and 17 are the user and the system time of children that have ended (proc(5)).
    let ticks = || {
        let stat = fs::read_to_string("/proc/self/stat").unwrap();
        let fields = stat.split(' ').skip(15).take(2);
        fields.map(|it| it.parse::<f64>().unwrap()).sum::<f64>()
    };
    let before = ticks();
    work();
    (ticks() - before) / TICKS_PER_SECOND
}
