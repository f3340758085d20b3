//! Tests each agent's adapter on messages that no recording of a real agent has: unknown, minimal
//! and malformed ones, such as another version might print.
//!
//! A `Player` feeds them to the adapter with no process. The word `private` stands for content that
//! no error may quote.

use serde_json::{Value, json};

use super::player::Player;
use crate::{
    model::{AgentError, WorkerKind},
    worker::{
        interface::{Activity, TurnResult},
        registry,
    },
};

/// A player whose agent has been sent the prompt.
fn prompted(kind: WorkerKind) -> Player {
    let mut player = Player::start(kind, None);
    match kind {
        WorkerKind::Codex => {
            player.receive(&json!({"id": "thread/start", "result": {"thread": {"id": "t"}}}));
            player.receive(&json!({"id": "turn/start", "result": {"turn": {"id": 1}}}));
        }
        // These answer `initialize` and `session/new`, so the prompt is the call with id 3.
        WorkerKind::Acp | WorkerKind::Gemini => {
            player.receive(&json!({"id": 1, "result": {}}));
            player.receive(&json!({"id": "2", "result": {"sessionId": "s"}}));
        }
        _ => {}
    }
    player
}

fn play(kind: WorkerKind, messages: &[Value]) -> Player {
    let mut player = prompted(kind);
    for message in messages {
        player.receive(message);
    }
    player
}

fn done() -> Option<TurnResult> {
    Some(TurnResult::Replied("Done.".into()))
}

fn codex_item(item: &Value) -> Value {
    json!({"method": "item/completed", "params": {"threadId": "t", "item": item}})
}

fn codex_end(turn: &Value) -> Value {
    json!({"method": "turn/completed", "params": {"threadId": "t", "turn": turn}})
}

fn pi_reply(content: &Value) -> Value {
    json!({"type": "message_end", "message": {"role": "assistant", "content": content}})
}

fn acp_update(update: &Value) -> Value {
    json!({"method": "session/update", "params": {"update": update}})
}

fn acp_chunk(content: &Value) -> Value {
    acp_update(&json!({"sessionUpdate": "agent_message_chunk", "content": content}))
}

/// The least that each agent can send to reply "Done."
fn minimal_turns() -> [(WorkerKind, Vec<Value>); 4] {
    let claude = vec![json!({"type": "result", "is_error": false, "result": "Done."})];
    let codex = vec![
        codex_item(&json!({"type": "agentMessage", "text": "Done."})),
        codex_end(&json!({"status": "completed"})),
    ];
    let pi = vec![pi_reply(&json!("Done.")), json!({"type": "agent_settled"})];
    let acp = vec![
        acp_chunk(&json!({"text": "Done."})),
        json!({"id": 3, "result": null}),
    ];
    [
        (WorkerKind::Claude, claude),
        (WorkerKind::Codex, codex),
        (WorkerKind::Pi, pi),
        (WorkerKind::Acp, acp),
    ]
}

#[test]
fn unknown_messages_are_counted_and_a_minimal_turn_still_replies() {
    for (kind, messages) in minimal_turns() {
        let unknown = [json!({"type": "new"}), json!({"method": "new"}), json!({})];
        let mut player = play(kind, &[&unknown[..], &messages].concat());
        assert_eq!(player.result(), done(), "{kind}");
        assert_eq!(player.skipped(), 3, "{kind}");
    }
}

#[test]
fn an_unreadable_ending_fails_the_turn_and_names_the_tested_version() {
    use WorkerKind::{Claude, Codex, Gemini, Pi};
    let renamed_text = json!({"type": "text", "body": "private"});
    let completed = codex_end(&json!({"status": "completed"}));
    let settled = json!({"type": "agent_settled"});
    for (kind, messages) in [
        (
            Claude,
            vec![json!({"type": "result", "is_error": false, "reply": "private"})],
        ),
        (
            Claude,
            vec![json!({"type": "result", "is_error": "private"})],
        ),
        (Codex, vec![codex_end(&json!({"state": "private"}))]),
        (Codex, vec![json!({"method": "turn/completed"})]),
        (
            Codex,
            vec![codex_item(&json!({"type": "agentMessage"})), completed],
        ),
        (Pi, vec![pi_reply(&json!([renamed_text])), settled.clone()]),
        (
            Pi,
            vec![
                json!({"type": "message_end", "message": "private"}),
                settled,
            ],
        ),
        (Gemini, vec![json!({"id": 3, "result": "private"})]),
        (
            Gemini,
            vec![acp_chunk(&renamed_text), json!({"id": 3, "result": {}})],
        ),
    ] {
        let result = play(kind, &messages).result();
        let Some(TurnResult::Failed(AgentError::Setup, message)) = result else {
            panic!("{messages:?} gave {result:?}");
        };
        let package = registry::spec(kind).package.unwrap();
        assert!(message.contains(package.program), "{messages:?}: {message}");
        assert!(message.contains(package.version), "{messages:?}: {message}");
        assert!(!message.contains("private"), "{messages:?}: {message}");
    }
}

#[test]
fn a_result_that_is_not_valid_unicode_fails_the_turn() {
    let mut player = prompted(WorkerKind::Claude);
    player.feed(
        br#"{"result":"\ud83d","is_error":false,"type":"result"}"#,
        8,
    );
    player.feed(b"\n", 1);
    assert!(matches!(player.result(), Some(TurnResult::Failed(..))));
}

#[test]
fn an_odd_block_or_usage_does_not_cost_the_rest_of_the_message() {
    let content = json!([
        {"type": "new"},
        {"type": "text", "text": 5},
        {"type": "tool_use", "id": 7, "name": "Bash", "input": {"command": "ls"}},
    ]);
    let messages = [
        json!({"type": "assistant", "message": {"id": "m", "usage": "none", "content": content}}),
        json!({"type": "user", "message": {"content": [3, {"type": "tool_result", "tool_use_id": 7}]}}),
        json!({"type": "result", "is_error": false, "result": "Done.", "total_cost_usd": "free"}),
    ];
    let mut player = play(WorkerKind::Claude, &messages);
    assert_eq!(player.result(), done());
    assert_eq!(player.skipped(), 5);
    assert!(player.into_activity().contains(&Activity::ToolFinished {
        tool: "Bash".into(),
        input: "ls".into(),
        output: String::new(),
        failed: false,
    }));
}

#[test]
fn an_empty_conversation_id_is_not_reported() {
    let init = json!({"type": "system", "subtype": "init", "session_id": ""});
    assert_eq!(play(WorkerKind::Claude, &[init]).into_activity(), []);
}

#[test]
fn the_end_of_another_codex_thread_is_not_this_turns() {
    let end = json!({"method": "turn/completed", "params": {"threadId": "other", "turn": 5}});
    assert_eq!(play(WorkerKind::Codex, &[end]).result(), None);
}

#[test]
fn a_reply_waits_for_a_steering_message_until_the_agent_refuses_it() {
    let [_, codex, pi, _] = minimal_turns();
    for ((kind, messages), refusal) in [
        (
            codex,
            json!({"id": "turn/start", "error": {"message": "No."}}),
        ),
        (pi, json!({"type": "response", "success": false})),
    ] {
        let mut player = prompted(kind);
        player.steer("Try again.");
        for message in &messages {
            player.receive(message);
        }
        assert!(player.is_provisional(), "{kind}");
        player.receive(&refusal);
        assert_eq!(player.result(), done(), "{kind}");
    }
}

#[test]
fn a_request_for_permission_is_always_answered() {
    let options = json!([
        "odd",
        {"optionId": "yes", "kind": "allow_once"},
        {"optionId": 2, "kind": "reject_once"},
    ]);
    let earlier =
        acp_update(&json!({"sessionUpdate": "tool_call", "toolCallId": 1, "kind": "edit"}));
    for (tool_call, options, chosen) in [
        (json!({"kind": "read"}), &options, json!("yes")),
        (json!({"toolCallId": 1}), &options, json!("yes")),
        (json!({"kind": "execute"}), &options, json!(2)),
        (json!("odd"), &options, json!(2)),
        (json!({"kind": "read"}), &Value::Null, Value::Null),
    ] {
        let params = json!({"toolCall": tool_call, "options": options});
        let request = json!({"id": "p", "method": "session/request_permission", "params": params});
        let answer = play(WorkerKind::Acp, &[earlier.clone(), request]).last_sent();
        assert_eq!(answer["id"], "p", "{tool_call} with {options}");
        assert_eq!(
            answer["result"]["outcome"]["optionId"], chosen,
            "{tool_call} with {options}"
        );
    }
}
