//! What the worker, the verifier, the judge and the writer are sent.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::assert_run_snapshot;
use crate::support::{
    http::{Reply, serve},
    project::{FIX, PASS, Project},
};

#[test]
fn each_prompt_of_a_run() {
    let written = Arc::new(Mutex::new(String::new()));
    let kept = written.clone();
    let writer = serve(move |request| {
        *kept.lock().unwrap() = request.json()["messages"][0]["content"]
            .as_str()
            .unwrap()
            .to_owned();
        let text = json!({"instruction": "Write 42 now."}).to_string();
        Reply::json(
            200,
            json!({"stop_reason": "end_turn", "content": [{"type": "text", "text": text}]}),
        )
    });
    let mut project = Project::new();
    project.commit("echo 'Never use tabs.' >AGENTS.md");
    let worker = format!(
        "case $FOREMAN_TURN in
        1) echo 'Out of memory.'; exit 9;;
        2) echo 'Continuing the run.';;
        *) {FIX}; echo 'echo checked' >>test.sh; echo 'x = 1  # noqa' >a.py; git add a.py; git commit -qam 'Fix the answer' >/dev/null; echo Done.;;
        esac"
    );
    project
        .agent(&worker, PASS)
        .judge_when(
            "Continuing the run.\n</worker_final_reply>",
            json!({"next_action_announced": 0.9}),
        )
        .set("writer", "anthropic")
        .env("ANTHROPIC_API_KEY", "dummy-key-1")
        .env("ANTHROPIC_BASE_URL", &writer.url);
    project.run().escalates("needs-approval");

    let turns = ["worker-1", "worker-2", "worker-3"]
        .map(|turn| format!("=== {turn}\n{}", project.note(turn)));
    assert_run_snapshot("prompt-worker", &project, &turns.join("\n"));
    assert_run_snapshot("prompt-verifier", &project, &project.note("verifier-3"));
    assert_run_snapshot("prompt-writer", &project, &written.lock().unwrap());
    let prompts = project.note("judge");
    let prompts: Vec<_> = prompts.split("You assess an unattended").skip(1).collect();
    let shown = [prompts[0], prompts[1], prompts[prompts.len() - 1]];
    let shown = shown.map(|prompt| format!("You assess an unattended{prompt}"));
    assert_run_snapshot(
        "prompt-judge",
        &project,
        &shown.join("\n=== a later call\n"),
    );
}
