//! What earlier releases stored opens whole. `output/reports.rs` pins its reports and its calibration.

use std::path::{Path, PathBuf};

use foreman::{
    model::{Action, Decision, Rule},
    policy::Policy,
    timeline::Timeline,
};
use serde_json::Value;

/// Every sample timeline, of every format.
fn samples() -> Vec<PathBuf> {
    let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let files = walkdir::WalkDir::new(formats)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let samples: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"))
        .collect();
    assert!(samples.len() >= 10);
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
