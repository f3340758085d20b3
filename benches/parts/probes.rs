//! What the verifier's *probes* cost: the short scripts that Foreman runs on the work and on the old
//! code. It needs `python3`.

use foreman::model::Event;
use serde_json::json;

use crate::{median_ms, support::project::Project};

pub fn run() {
    for files in [5000, 50] {
        let seconds = (0..5).map(|_| seconds_in_ten_probes(files)).collect();
        println!(
            "Ten probes that each start Python, on {files} files: {:.0} ms",
            median_ms(seconds)
        );
    }
}

/// The time from the verdict to the probes' results. Each probe is shown and the work has a new test,
/// so each runs four times.
fn seconds_in_ten_probes(files: usize) -> f64 {
    let mut project = Project::with_files(&format!(
        "echo 'def add(a, b): return a - b' >calc.py
        for dir in $(seq {}); do mkdir m$dir; for file in $(seq 50); do seq $file 400 >m$dir/f$file.txt; done; done",
        files / 50
    ));
    let requirement = |b| {
        let probe = format!(
            "python3 -c 'from calc import add; print(add(1, {b})); assert add(1, {b}) == 1 + {b}'"
        );
        json!({"requirement": format!("It adds {b}"), "met": true, "probe": probe})
    };
    let verdict = json!({"pass": true, "requirements": Vec::from_iter((1..=10).map(requirement))});
    let worker = "sed -i 's/ - / + /' calc.py; echo 'import calc' >test_calc.py; echo Done.";
    project
        .set("verify", "python3 -c 'import calc'")
        .agent(worker, &format!("cat <<'END'\n{verdict}\nEND"));
    let timeline = project.run().finishes("proven").timeline();
    let time_of = |is_wanted: fn(&Event) -> bool| {
        let mut records = timeline.records.iter();
        records.find(|it| is_wanted(&it.event)).unwrap().at_ms
    };
    let verdict_at = time_of(|event| matches!(event, Event::VerifierEnded(_)));
    let results_at = time_of(|event| matches!(event, Event::Probed(_)));
    (results_at - verdict_at) as f64 / 1000.0
}
