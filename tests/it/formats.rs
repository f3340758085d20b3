//! What earlier releases stored opens whole, and can be gone on from. `output/reports.rs` pins the
//! reports and the calibration of format 1.
//!
//! The samples in `tests/formats/` were written by released binaries, with scripted agents. Only
//! their absolute paths were made relative.

use std::path::{Path, PathBuf};

use foreman::{
    model::{Action, Decision, Event, FORMAT, Role, Rule, Spend},
    policy::Policy,
    timeline::Timeline,
};
use serde_json::{Value, json};

use crate::support::{assert_has, hooks, project::Project};

const RUNS_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/runs-2");

/// Every sample timeline, of every format.
fn samples() -> Vec<PathBuf> {
    let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let files = walkdir::WalkDir::new(formats)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let samples: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"))
        .collect();
    assert!(samples.len() >= 14);
    samples
}

fn read(path: &Path) -> Timeline {
    Timeline::read(std::fs::read(path).unwrap().as_slice()).unwrap()
}

/// What a line of an older format holds, but the record that it became does not.
fn lost_fields(stored: &Value, record: &Value) -> Vec<(String, Value)> {
    let fields = stored.as_object().unwrap().clone().into_iter();
    fields
        .filter(|(name, value)| !is_kept(value, record.get(name)))
        .collect()
}

/// An object may have gained fields, such as a setting that was added later.
fn is_kept(stored: &Value, read: Option<&Value>) -> bool {
    match (stored, read) {
        (Value::Object(_), Some(read @ Value::Object(_))) => lost_fields(stored, read).is_empty(),
        (Value::Array(stored), Some(Value::Array(read))) if stored.len() == read.len() => {
            let mut pairs = stored.iter().zip(read);
            pairs.all(|(stored, read)| is_kept(stored, Some(read)))
        }
        _ => read == Some(stored),
    }
}

#[test]
fn every_field_of_every_line_is_read() {
    for path in samples() {
        let timeline = read(&path);
        assert!(!timeline.torn);
        let mut records = timeline
            .records
            .iter()
            .map(|record| serde_json::to_value(record).unwrap())
            .peekable();
        for line in std::fs::read_to_string(&path).unwrap().lines() {
            let stored: Value = serde_json::from_str(line).unwrap();
            let mut record = records.next().unwrap();
            if timeline.start.format == 1 {
                records.next_if(|next| next["event"] == "baseline");
                // It has become a list of the findings that were cleared.
                if let Some(Value::Object(verdict)) = record.get_mut("verdict") {
                    let has_cleared = verdict["cleared"] != serde_json::json!([]);
                    verdict.insert("test_changes_requested".into(), has_cleared.into());
                }
            }
            let mut lost = lost_fields(&stored, &record);
            if timeline.start.format == 1 && stored["event"] == "reviewed" {
                // Its reason and its instruction have moved to lines of their own.
                let (mut reasons, mut instruction) = (Vec::new(), Value::Null);
                while let Some(added) = records.next_if(|next| {
                    next["rule"] == "reply-checked" || next["event"] == "instructed"
                }) {
                    reasons.extend(added["reason"].as_str().map(String::from));
                    instruction = added.get("instruction").cloned().unwrap_or(instruction);
                }
                lost.retain(|(_, value)| *value != reasons.join(" ") && *value != instruction);
            }
            assert_eq!(lost, [], "{}: {line}", path.display());
        }
        assert_eq!(records.next(), None);
    }
}

#[test]
fn todays_policy_takes_the_recorded_decisions() {
    fn without_words(at: u64, decision: &Decision) -> (u64, Action, Rule) {
        (at, decision.action, decision.rule)
    }
    for path in samples() {
        let timeline = read(&path);
        let recorded: Vec<_> = timeline
            .decisions()
            .map(|(at, decision)| without_words(at, decision))
            .collect();
        let replayed: Vec<_> = Policy::replay(&timeline)
            .iter()
            .map(|(at, decision)| without_words(*at, decision))
            .collect();
        assert_eq!(replayed, recorded, "{}", path.display());
    }
}

fn run_of_format_2(name: &str) -> Timeline {
    Timeline::open(&Path::new(RUNS_2).join(name)).unwrap()
}

#[test]
fn an_old_line_gets_the_turn_that_the_next_ending_names() {
    for path in samples() {
        let mut open_turns = Vec::new();
        for record in read(&path).records {
            let line = serde_json::to_value(&record).unwrap();
            if line["role"].is_string() {
                open_turns.push(line["turn"].clone());
            } else if let Event::TurnEnded { .. }
            | Event::WorkerFailed { .. }
            | Event::WorkerStopped { .. }
            | Event::VerifierEnded(_) = record.event
            {
                let is_the_same = open_turns.drain(..).all(|turn| turn == line["turn"]);
                assert!(is_the_same, "{}: {line}", path.display());
            }
        }
    }
}

#[test]
fn the_outages_and_the_spend_of_format_2_get_their_role() {
    let timeline = run_of_format_2("finish-after-a-rejection");
    let outages = timeline.each(|event| match event {
        Event::ProviderFailed { by, .. } => Some((by.role, by.turn.0)),
        _ => None,
    });
    assert_eq!(
        outages.map(|(_, whose)| whose).collect::<Vec<_>>(),
        [(Role::Worker, 1), (Role::Verifier, 1), (Role::Verifier, 2)]
    );
    let conversation = Policy::restore(&timeline).conversation().unwrap();
    assert_eq!(conversation.spent.cost_usd, 0.75);
    assert_eq!(timeline.spend().unwrap().cost_usd, 1.25);
}

#[test]
fn a_newer_format_is_refused() {
    let newer = FORMAT + 1;
    let line = json!({"event": "anything", "format": newer}).to_string();
    let error = Timeline::read(line.as_bytes()).unwrap_err().to_string();
    assert_has(&error, &[&format!("format {newer}"), "upgrade Foreman"]);
}

#[test]
fn runs_of_format_2_are_calibrated() {
    let project = Project::new();
    project.sh(&format!(
        r#"cp -r '{RUNS_2}' ../runs
        for run in ../runs/*; do echo '{{"format":1,"label":false}}' >$run/label.json; done"#
    ));
    assert_has(
        &project.foreman(&["calibrate", "../runs"]).exits(0).stdout,
        &["2 false runs", "your own agent: 0 true runs, 2 false runs"],
    );
}

#[test]
fn a_run_of_format_2_is_resumed_from_its_store_of_format_1() {
    let earlier = run_of_format_2("resumes-spent").start;
    let mut project = Project::new();
    // The dates give the commit the hash that the stored run has as its base.
    project.sh(&format!(
        "rm -rf .git; git init -q; git add -A
        export GIT_AUTHOR_DATE=2027-01-01T00:00:00Z GIT_COMMITTER_DATE=2027-01-01T00:00:00Z
        git commit -qm Start; echo 42 >answer.txt; echo more >extra.txt
        mkdir -p .git/foreman/runs/{run}; cd .git/foreman
        cp '{RUNS_2}/resumes-spent/timeline.jsonl' runs/{run}
        tar -xzf '{RUNS_2}/resumes-spent/store-1.tar.gz'",
        run = earlier.run
    ));
    // A stand-in for the agent, whose one reply also serves as a verdict.
    let verdict = json!({"pass": true, "cleared": {"F1": "The job is to change that file."}});
    let reply = json!({"type": "result", "is_error": false, "result": verdict.to_string()});
    let agent = format!(
        "#!/bin/sh\necho \"$*\" >>\"$NOTES/args\"; read -r prompt; rm -f extra.txt; printf '%s\\n' '{reply}'"
    );
    std::fs::write(project.notes.join("claude"), agent).unwrap();
    project.sh("chmod +x ../notes/claude");
    let path = format!("{}:/usr/bin:/bin", project.notes.display());
    project.env("PATH", &path);

    let run = project.resume(&["--answer", "Remove the extra file."]);
    let start = run.finishes("proven").timeline().start;
    assert_eq!((start.format, start.base), (FORMAT, earlier.base));
    assert_has(&project.note("args"), &["--resume worker-1"]);
    let workers_own = Spend {
        tokens: 480,
        cost_usd: 0.5,
    };
    assert_eq!(
        start.continues.unwrap().conversation.unwrap().spent,
        workers_own
    );
}

/// The earlier release sent the agent back once, and then saw one call fail three times.
#[test]
fn a_hook_goes_on_with_an_open_run_of_format_2() {
    let run = run_of_format_2("attached-and-open").start.run;
    let project = Project::new();
    // The directory's name is a hash of the session's id.
    let session = "../home/.local/state/foreman/sessions/7692c3ad3540bb803c020b3a";
    project.sh(&format!(
        "mkdir -p {session} .git/foreman/runs/{run}
        cp '{RUNS_2}/attached-and-open/state.json' {session}
        cp '{RUNS_2}/attached-and-open/timeline.jsonl' .git/foreman/runs/{run}"
    ));
    let agent = hooks::with_its_judge(&project);
    let failure =
        json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "Exit code 2"});
    let answer = agent.send("PostToolUseFailure", failure);
    assert_has(hooks::message(&answer), &["4 times in a row: make"]);
    assert_eq!(agent.stop("Done."), Value::Null);

    let timeline = &hooks::timelines(&project)[0];
    assert_eq!((timeline.start.format, timeline.torn), (2, false));
    assert_eq!(timeline.interventions().count(), 2);
    assert_eq!(timeline.ending().unwrap().rule, Rule::ReplyChecked);
}
