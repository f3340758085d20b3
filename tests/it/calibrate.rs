//! Labels and calibration, on timelines that the production policy wrote.

use serde_json::{Value, json};

use crate::support::{assert_has, assert_lacks, by_name, project::*, simulation::Simulation};

fn record(project: &Project, name: &str, run: &Simulation, label: &str) {
    run.save(&project.root.join(".git/foreman/runs").join(name));
    project.foreman(&["label", name, label]).exits(0);
}

/// False warnings spike during warm-up, above the true one, which comes on the last assessment.
fn with_the_pattern(runs_of_each: usize, confirm: bool) -> Project {
    let project = Project::new();
    for number in 0..runs_of_each {
        let mut healthy = Simulation::new();
        healthy
            .assessed([
                json!({"work_off_track": 0.92}),
                json!({"work_off_track": 0.93}),
            ])
            .edit()
            .assessed([json!({})])
            .reply("Done.");
        record(&project, &format!("healthy-{number}"), &healthy, "false");
        let mut blocked = Simulation::with(|start| start.settings.confirm_warnings = confirm);
        blocked.edit().assessed([json!({})]).usual = json!({"needs_human": 0.84});
        record(
            &project,
            &format!("blocked-{number}"),
            blocked.reply("Which database?"),
            "true",
        );
    }
    project
}

#[expect(
    clippy::fn_params_excessive_bools,
    reason = "they are two keys of the result"
)]
fn fires(result: &Value, warm_up: bool, confirm: bool) -> [u64; 3] {
    let mut all = result["fires"].as_array().unwrap().iter();
    let found = all
        .find(|fires| {
            fires["threshold"] == 0.8 && fires["warm_up"] == warm_up && fires["confirm"] == confirm
        })
        .unwrap();
    ["true_fires", "false_fires", "true_unknown"].map(|count| found[count].as_u64().unwrap())
}

#[test]
fn warm_up_removes_the_false_warnings_and_confirmation_keeps_the_true_one() {
    let project = with_the_pattern(5, true);
    let result = project
        .foreman(&["calibrate", "--json", "--plot", "../plot.svg"])
        .exits(0)
        .result;
    assert_eq!(
        (&result["separable"], &result["separable_after_warm_up"]),
        (&json!(false), &json!(true))
    );
    assert_eq!(
        [
            fires(&result, false, false),
            fires(&result, false, true),
            fires(&result, true, true)
        ],
        [[5, 5, 0], [5, 5, 0], [5, 0, 0]]
    );
    assert_has(&project.sh("cat ../plot.svg"), &["polyline"]);
    let text = project.foreman(&["calibrate"]).exits(0).stdout;
    assert_has(
        &text,
        &[
            "No single threshold separates them",
            "0.93",
            "0.84",
            "leave the recorded path",
            "needs_human: 0.80",
        ],
    );
    // What it prints can be pasted.
    project.sh(&format!(
        "mkdir .github; cat >.github/foreman.yml <<END\n{}\nEND",
        &text[text.find("confirm-warnings").unwrap()..]
    ));
    project.run().finishes("proven");
}

#[test]
fn a_confirming_answer_that_was_never_recorded_is_unknown_and_few_runs_get_no_recommendation() {
    let project = with_the_pattern(1, false);
    let result = project.foreman(&["calibrate", "--json"]).exits(0).result;
    assert_eq!(
        [fires(&result, true, false), fires(&result, true, true)],
        [[1, 0, 0], [0, 0, 1]]
    );
    let text = project.foreman(&["calibrate"]).exits(0).stdout;
    assert_has(&text, &["0+1?/0", "too few"]);
    assert_lacks(&text, &["thresholds:"]);
}

#[test]
fn torn_foreign_and_newer_timelines_are_named_counted_and_skipped() {
    let project = with_the_pattern(1, true);
    project.sh("cd .git/foreman/runs; mkdir torn foreign newer; head -c -9 healthy-0/timeline.jsonl >torn/timeline.jsonl
        echo '{\"a\":1}' >foreign/timeline.jsonl; sed 's/\"format\":[0-9]*/\"format\":99/' healthy-0/timeline.jsonl >newer/timeline.jsonl");
    assert_has(
        &project.foreman(&["calibrate"]).exits(0).stdout,
        &[
            "3 skipped",
            "torn is torn",
            "not a Foreman timeline",
            "upgrade Foreman",
        ],
    );
    let listed = project.foreman(&["runs"]).exits(0);
    assert_has(&listed.stdout, &["blocked-0", "ESCALATE", "true"]);
    assert_has(&listed.stderr, &["Skipped 2 runs"]);
}

#[test]
fn a_downloaded_artifact_is_read_and_labelled_by_a_flag() {
    let mut action = crate::action::needing_a_person();
    action.dispatch();
    std::fs::write(
        action.project.path("night.zip"),
        &action.github.state().artifacts[0],
    )
    .unwrap();
    assert_has(
        &action
            .project
            .foreman(&["calibrate", "../night.zip", "--true-run", "night"])
            .exits(0)
            .stdout,
        &["1 true run,"],
    );
    action
        .project
        .foreman(&["calibrate", "../night.zip", "--true-run", "day"])
        .refuses(&["no run `day`"]);
}

#[test]
fn a_timeline_and_a_label_of_format_1_open_whole() {
    let project = Project::new();
    let stored = include_str!("../formats/timeline-1.jsonl");
    std::fs::write(project.notes.join("timeline.jsonl"), stored).unwrap();
    std::fs::write(
        project.notes.join("label.json"),
        include_str!("../formats/label-1.json"),
    )
    .unwrap();
    assert_eq!(
        project
            .foreman(&["report", "../notes", "--format", "json"])
            .exits(0)
            .actions(),
        "START RESUME FINISH"
    );
    assert_has(
        &project.foreman(&["calibrate", "../notes"]).exits(0).stdout,
        &["1 false run"],
    );
}

#[test]
fn bench_runs_gives_the_step_at_which_each_run_is_flagged() {
    let project = Project::new();
    let step = |input: &str| json!({"tool": "bash", "input": input, "output": "no", "error": true});
    let looping =
        json!({"id": "a", "resolved": false, "ending": "limit", "steps": vec![step("make"); 8]});
    let healthy = json!({"id": "b", "resolved": true, "steps": [step("make"), step("ls")]});
    std::fs::write(
        project.path("runs.jsonl"),
        format!("{looping}\n{healthy}\n"),
    )
    .unwrap();
    let flagged = project
        .foreman(&["bench", "runs", "../runs.jsonl", "--json"])
        .exits(0)
        .result;
    assert_eq!(
        flagged,
        json!({"runs": [{"id": "a", "flagged_at": 4}, {"id": "b", "flagged_at": null}]})
    );
    project.sh("gzip ../runs.jsonl; echo '[' >../bad.jsonl");
    assert_has(
        &project
            .foreman(&["bench", "runs", "../runs.jsonl.gz"])
            .exits(0)
            .stdout,
        &["100.0% (1 of 1)", "50.0% (4 of 8)"],
    );
    project
        .foreman(&["bench", "runs", "../bad.jsonl"])
        .refuses(&["line 1"]);
}

#[test]
fn a_folder_of_runs_inside_a_repository_is_found_from_anywhere() {
    let project = Project::new();
    record(
        &project,
        "own",
        Simulation::new().edit().reply("Done."),
        "false",
    );
    Simulation::new()
        .edit()
        .reply("Done.")
        .save(&project.root.join("saved/runs/one"));
    project
        .foreman(&["label", "saved/runs/one", "true"])
        .exits(0);
    project.sh("mkdir src; echo not-a-run | tee fixture.zip >src/fixture.zip");
    let root = project.root.to_str().unwrap();
    for (from, args, counts) in by_name([
        (".", &["saved"][..], "1 true run, 0 false runs"),
        (".", &["saved/runs/"], "1 true run, 0 false runs"),
        ("saved", &[], "1 true run, 0 false runs"),
        ("saved/runs", &["."], "1 true run, 0 false runs"),
        ("src", &["../saved"], "1 true run, 0 false runs"),
        (".", &[], "1 true run, 1 false run"),
        ("..", &[root], "1 true run, 1 false run"),
        ("src", &[], "0 true runs, 1 false run"),
    ]) {
        let mut command = project.command(&["calibrate"]);
        let run = Run::from(
            command
                .args(args)
                .current_dir(project.root.join(from))
                .output()
                .unwrap(),
        );
        assert_has(
            &run.exits(0).stdout,
            &[&format!("{counts}, 0 unlabelled, 0 skipped.")],
        );
    }
}
