//! Tests each agent's adapter on what the real agent printed.
//!
//! The recordings are `tests/streams/AGENT-SCENARIO.jsonl`: the stdout of each agent, at the
//! version that Foreman is tested with, on a scripted model. A `Player` feeds one to the adapter in
//! chunks, with no process.

use proptest::prelude::*;

use super::{
    interface::{Activity, TurnResult},
    tests::player::Player,
};
use crate::model::{AgentError, WorkerKind};

/// The final reply in every recording of a success.
const DONE: &str = "Added hello.txt, the test passes, and it is committed.";

/// An agent that there are recordings of.
#[derive(Clone, Copy)]
struct RecordedAgent {
    kind: WorkerKind,
    /// How the names of its recordings begin.
    name: &'static str,
}

const AGENTS: [RecordedAgent; 5] = [
    RecordedAgent {
        kind: WorkerKind::Claude,
        name: "claude",
    },
    RecordedAgent {
        kind: WorkerKind::Codex,
        name: "codex-app",
    },
    RecordedAgent {
        kind: WorkerKind::Pi,
        name: "pi-rpc",
    },
    RecordedAgent {
        kind: WorkerKind::OpenCode,
        name: "opencode-acp",
    },
    RecordedAgent {
        kind: WorkerKind::Gemini,
        name: "gemini-acp",
    },
];

fn recording(name: &str) -> Vec<u8> {
    let text = std::fs::read_to_string(format!(
        "{}/tests/streams/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    if !name.starts_with("codex") {
        return text.into();
    }
    // The client that was recorded numbered its calls to Codex, and Foreman names them.
    text.replace("\n{\"id\":2,", "\n{\"id\":\"thread/start\",")
        .into()
}

/// Plays `bytes` in pieces of `chunk` bytes, as a turn that resumes `conversation` if there is one.
fn play(kind: WorkerKind, bytes: &[u8], chunk: usize, conversation: Option<&str>) -> Player {
    let mut player = Player::start(kind, conversation);
    player.feed(bytes, chunk);
    player
}

#[test]
fn each_recording_gives_the_activity_in_its_snapshot() {
    let streams = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams")).unwrap();
    let mut names: Vec<_> = streams
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    for RecordedAgent { kind, name: agent } in AGENTS {
        let mut lines = Vec::new();
        for name in names.iter().filter(|name| name.starts_with(agent)) {
            let conversation = name.contains("resume").then_some("earlier");
            let player = play(
                kind,
                &recording(name.trim_end_matches(".jsonl")),
                64,
                conversation,
            );
            lines.push(format!("=== {name}"));
            let result = player.result();
            for activity in player.into_activity() {
                lines.push(format!("{activity:?}"));
            }
            lines.push(format!("{result:?}\n"));
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(agent, lines.join("\n"));
        });
    }
}

#[test]
fn a_tool_call_by_a_subagent_of_codex_leaves_the_reply() {
    let text = String::from_utf8(recording("codex-app-success")).unwrap();
    let end = r#"{"method":"turn/completed""#;
    assert!(text.contains(end));
    let item = serde_json::json!({"type": "commandExecution", "id": "late", "command": "ls"});
    let call = serde_json::json!({"method": "item/started", "params": {"threadId": "other", "item": item}});
    let text = text.replace(end, &format!("{call}\n{end}"));
    let player = play(WorkerKind::Codex, text.as_bytes(), 64, None);
    assert_eq!(player.result(), Some(TurnResult::Replied(DONE.into())));
}

#[test]
fn a_success_gives_the_same_activity_from_each_agent_and_no_thinking() {
    for RecordedAgent { kind, name } in AGENTS {
        let player = play(kind, &recording(&format!("{name}-success")), 7, None);
        assert_eq!(
            player.result(),
            Some(TurnResult::Replied(DONE.into())),
            "{name}"
        );
        let activity = player.into_activity();
        let tests: Vec<_> = activity
            .iter()
            .filter_map(|activity| match activity {
                Activity::ToolFinished {
                    input,
                    output,
                    failed,
                    ..
                } if input.contains("sh test.sh") => Some((output.contains("PASS"), *failed)),
                _ => None,
            })
            .collect();
        // Gemini reports no exit status.
        assert_eq!(
            tests,
            [(false, kind != WorkerKind::Gemini), (true, false)],
            "{name}"
        );
        let all = format!("{activity:?}");
        assert!(
            all.contains("Conversation(")
                && all.contains("Spent(")
                && !all.contains("Run the test first"),
            "{name}: {all}"
        );
    }
}

#[test]
fn each_failure_has_its_cause_whatever_the_agent_calls_it() {
    let [claude, codex, pi, opencode, gemini] = AGENTS;
    for (agent, scenario, fault) in [
        (claude, "auth", AgentError::Credentials),
        (codex, "auth", AgentError::Credentials),
        (pi, "auth", AgentError::Credentials),
        (opencode, "auth", AgentError::Credentials),
        (gemini, "auth", AgentError::Credentials),
        (claude, "overflow", AgentError::Overflow),
        (claude, "max-budget", AgentError::Budget),
        (codex, "overflow", AgentError::Overflow),
        (codex, "ratelimit", AgentError::Outage),
        (pi, "overflow", AgentError::Overflow),
        (pi, "ratelimit", AgentError::Outage),
    ] {
        let RecordedAgent { kind, name } = agent;
        let result = play(kind, &recording(&format!("{name}-{scenario}")), 64, None).result();
        assert!(
            matches!(result, Some(TurnResult::Failed(found, _)) if found == fault),
            "{name}-{scenario}: {result:?}"
        );
    }
}

#[test]
fn nothing_in_a_successful_recording_is_skipped() {
    for RecordedAgent { kind, name } in AGENTS {
        let mut player = play(kind, &recording(&format!("{name}-success")), 64, None);
        // The recorded client numbered two calls to Codex that keep their numbers here.
        let expected = if kind == WorkerKind::Codex { 2 } else { 0 };
        assert_eq!(player.skipped(), expected, "{name}");
    }
}

#[test]
fn an_empty_reply_is_a_reply() {
    assert_eq!(
        play(WorkerKind::Claude, &recording("claude-empty"), 64, None).result(),
        Some(TurnResult::Replied(String::new()))
    );
}

#[test]
fn a_result_with_a_background_task_running_does_not_end_the_turn() {
    let whole = String::from_utf8(recording("claude-background-task")).unwrap();
    let first_result = whole.find(r#""type":"result""#).unwrap();
    let player = play(
        WorkerKind::Claude,
        &whole.as_bytes()[..=first_result + whole[first_result..].find('\n').unwrap()],
        64,
        None,
    );
    assert!(player.is_provisional());
    assert!(
        play(WorkerKind::Claude, whole.as_bytes(), 64, None)
            .result()
            .is_some()
    );
}

#[test]
fn a_loaded_conversation_is_not_taken_for_the_reply() {
    let player = play(
        WorkerKind::Gemini,
        &recording("gemini-acp-resume"),
        64,
        Some("earlier"),
    );
    assert_eq!(
        player.result(),
        Some(TurnResult::Replied("Second answer.".into()))
    );
}

proptest! {
    #![proptest_config(crate::util::seeded(100))]
    #[test]
    fn lines_of_arbitrary_bytes_lose_no_later_event(agent in 0..5usize, noise in prop::collection::vec(any::<u8>(), 0..200), chunk in 1..5000usize) {
        let RecordedAgent { kind, name } = AGENTS[agent];
        let recorded = recording(&format!("{name}-success"));
        let lines = recorded.split(|byte| *byte == b'\n').flat_map(|line| [&noise, &b"\n{"[..], &noise, b"\n", line, b"\r\n"].concat());
        prop_assert_eq!(play(kind, &lines.collect::<Vec<_>>(), chunk, None).result(), Some(TurnResult::Replied(DONE.into())));
    }
}
