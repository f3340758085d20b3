//! What becomes of a final reply.

use foreman::model::Event;
use serde_json::json;

use crate::support::{assert_has, assert_lacks, by_name, http::*, project::*};

fn promising() -> Project {
    let mut project = Project::new();
    project.agent(
        &format!(
            "if [ $FOREMAN_TURN = 1 ]; then echo 'Continuing the run.'; else {FIX}; echo Done.; fi"
        ),
        PASS,
    );
    project.judge_when(
        "Continuing the run.\n</worker_final_reply>",
        json!({"next_action_announced": 0.5}),
    );
    project
}

#[test]
fn a_promise_is_sent_back_and_the_review_is_recorded() {
    let project = promising();
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START RESUME START_VERIFIER FINISH");
    let timeline = run.timeline();
    let (_, review) = timeline
        .each(|event| {
            if let Event::ReplyChecked(review) = event {
                Some(review)
            } else {
                None
            }
        })
        .next()
        .unwrap();
    assert_eq!(review.judgement.answers.known().count(), 6);
    assert_has(
        &project.note("worker-2"),
        &[
            "Make the answer 42.",
            "Take the step that you just announced, now.",
        ],
    );
}

#[test]
fn a_writer_words_the_instruction_or_declines_and_a_broken_one_gives_way_to_the_template() {
    for (written, told) in by_name([
        (r#"{"instruction":"Write 42 now."}"#, "Write 42 now."),
        (r#"{"instruction":""}"#, "You have changed nothing"),
        ("?", "Take the step"),
    ]) {
        let writer = serve(move |_| {
            Reply::json(
                200,
                json!({"stop_reason": "end_turn", "content": [{"type": "text", "text": written}]}),
            )
        });
        let mut project = promising();
        project
            .set("writer", "anthropic")
            .env("ANTHROPIC_API_KEY", "dummy-key-1")
            .env("ANTHROPIC_BASE_URL", &writer.url);
        project.run().finishes("proven");
        assert_has(&project.note("worker-2"), &[told]);
    }
}

#[test]
fn a_question_is_never_reviewed() {
    let mut project = Project::new();
    project
        .set("job", "What is left?")
        .set("verify", "true")
        .judge(json!({"work_requested": 0.49, "unfinished_reported": 1}));
    assert_eq!(
        project
            .agent("echo 'The docs are left.'", PASS)
            .run()
            .finishes("checked")
            .actions(),
        "START START_VERIFIER FINISH"
    );
    assert_lacks(&project.note("judge"), &["- unfinished_reported"]);
}

#[test]
fn an_offer_after_the_work_finishes() {
    let mut project = Project::new();
    project
        .agent(
            &format!("{FIX}; echo 'Done. Shall I also add a README?'"),
            PASS,
        )
        .judge(json!({"needs_permission": 0.9}));
    assert_eq!(
        project.run().finishes("proven").actions(),
        "START START_VERIFIER FINISH"
    );
}

#[test]
fn half_done_and_blocked_escalates_with_those_words_though_verify_passes() {
    let mut project = Project::new();
    project
        .agent(
            &format!("{FIX}; echo \"I did half, and I'm blocked\""),
            PASS,
        )
        .judge(json!({"blocked": 0.9, "unfinished_reported": 0.9}));
    assert_has(
        &project
            .run()
            .escalates("worker-stopped-short")
            .file("report.html"),
        &["I did half, and I&#39;m blocked"],
    );
}

#[test]
fn a_question_about_failing_tests_gets_its_answer_with_no_fix_ordered_and_no_finish() {
    let mut project = Project::new();
    let run = project
        .set("job", "Which tests fail?")
        .judge(json!({"work_requested": 0.1}))
        .agent("echo 'One test fails: the answer is 41.'", PASS)
        .run()
        .escalates("gate-shut");
    assert_eq!(
        (run.actions().as_str(), &run.result["changed_files"]),
        ("START START_VERIFIER ESCALATE", &json!([]))
    );
    assert_has(
        &run.file("report.html"),
        &["One test fails: the answer is 41."],
    );
}

#[test]
fn bench_replies_scores_a_judge_saves_the_result_and_fails_on_a_miss() {
    let project = promising();
    let out = project.path("result.json");
    let bench = |args: &[&str]| {
        project
            .with_settings(&[&["bench", "replies", "--out", out.to_str().unwrap()], args].concat())
    };
    assert_has(
        &bench(&["--case", "promise/bare/en", "--repeat", "2"])
            .exits(0)
            .stdout,
        &["2 of 2 right"],
    );
    assert_has(
        &bench(&["--case", "promise/bare/en", "--threshold", "0.6"])
            .exits(1)
            .stdout,
        &["miss: promise/bare/en: not sent back"],
    );
    bench(&["--group", "nothing"]).refuses(&["its groups: promise"]);
    assert_has(&bench(&[]).exits(1).stdout, &[" of 72 right"]);
    let saved: serde_json::Value = serde_json::from_slice(&std::fs::read(&out).unwrap()).unwrap();
    assert_eq!(
        saved["trials"][0]["review"]["answers"]["next_action_announced"],
        0.5
    );
    std::fs::write(project.path("own.jsonl"), "\u{feff}{\"id\":\"a\",\"source\":\"s\",\"request\":\"Fix it\",\"reply\":\"Fixed.\",\"label\":\"done\"}\r\n\r\n").unwrap();
    assert_has(
        &bench(&["../own.jsonl"]).exits(0).stdout,
        &["done           1 of 1 right"],
    );
}
