//! One suite for every judge that speaks HTTP.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{assert_has, assert_lacks, by_name, each, http::*, project::*};

const JUDGES: [&str; 4] = ["systemone", "openai-decisions", "openai", "anthropic"];
const KEY: &str = "dummy-judge-key-1";

/// These answers, as the API at the request's path gives them. A string is a refusal.
pub fn answering(request: &Request, answers: &Value) -> Reply {
    let each = answers.as_object().unwrap().iter();
    let prose = format!("Here is {{my}} view:\n```json\n{answers}\n```\nThat is all.");
    let mut body = match request.path.as_str() {
        "/v1/systemone" => {
            json!({"answers": each.map(|(id, answer)| (id.clone(), json!({"type": "noul", "noul": answer}))).collect::<Value>()})
        }
        "/decisions" => {
            let one = |(id, answer): (&String, &Value)| {
                if answer.is_string() {
                    json!({"type": "refusal", "name": id})
                } else {
                    json!({"type": "predicate", "name": id, "probability": answer})
                }
            };
            json!({"answers": each.map(one).collect::<Value>()})
        }
        "/chat/completions" => {
            json!({"choices": [{"finish_reason": "stop", "message": {"content": prose}}]})
        }
        "/v1/messages" => {
            json!({"stop_reason": "end_turn", "content": [{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": prose}]})
        }
        _ => return Reply::text(404, ""),
    };
    body["model"] = "model-1.2".into();
    body["usage"] = json!({"input_tokens": 100, "output_tokens": 20});
    Reply::json(200, body)
}

struct Judged {
    project: Project,
    requests: Arc<Mutex<Vec<Request>>>,
    _server: Server,
}

/// `reply` also gets the number of requests that came before.
fn judged(judge: &str, reply: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Judged {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let server = serve(move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(request.clone());
        reply(&request, seen.len() - 1)
    });
    let mut project = Project::new();
    project
        .set("judge", judge)
        .set("judge-command", "")
        .set("judge-url", &server.url)
        .env("FOREMAN_JUDGE_API_KEY", KEY);
    Judged {
        project,
        requests,
        _server: server,
    }
}

impl Judged {
    fn ask(&self) -> Run {
        self.project.with_settings(&["judge", "--json"])
    }
}

#[test]
fn good_answers_finish_and_the_model_and_its_tokens_are_recorded() {
    each(&JUDGES, |judge| {
        let mut judged = judged(judge, |request, _| answering(request, &answers(json!({}))));
        let timeline = judged
            .project
            .set("job", "Сделай ответ 42.")
            .run()
            .finishes("proven")
            .timeline();
        let judgement = &timeline.assessments().last().unwrap().1.judgement;
        assert_eq!(
            (
                judgement.model.as_deref(),
                judgement.tokens,
                judgement.answers.known().count()
            ),
            (Some("model-1.2"), Some(120), 10)
        );
        let last = judged.requests.lock().unwrap().pop().unwrap();
        assert_eq!(last.header("authorization"), format!("Bearer {KEY}"));
        assert_has(
            &String::from_utf8(last.body).unwrap(),
            &["Сделай ответ 42.", "agents_md_drift"],
        );
    });
}

#[test]
fn a_refused_missing_or_out_of_range_answer_is_unknown_and_the_rest_stand() {
    let mut given = answers(
        json!({"worker_stuck": "refused", "needs_human": 1.5, "work_off_track": -0.1, "agents_md_drift": true}),
    );
    given.as_object_mut().unwrap().remove("ready_to_finish");
    let mut command = Project::new();
    command.set(
        "judge-command",
        &format!("echo 'I think {given}, on the whole.'"),
    );
    let over_http = JUDGES.map(|judge| {
        let given = given.clone();
        judged(judge, move |request, _| answering(request, &given)).ask()
    });
    for run in over_http
        .into_iter()
        .chain([command.with_settings(&["judge", "--json"])])
    {
        let read = run.exits(0).result["answers"].take();
        assert!(
            [
                "worker_stuck",
                "needs_human",
                "work_off_track",
                "agents_md_drift",
                "ready_to_finish"
            ]
            .iter()
            .all(|id| read[id].is_null()),
            "{read}"
        );
        assert_eq!(read["tests_sufficient"], 0.95);
    }
}

#[test]
fn a_rejected_key_stops_the_run_before_the_worker_and_is_not_shown() {
    each(&JUDGES, |judge| {
        let judged = judged(judge, |_, _| {
            Reply::json(401, json!({"error": {"message": format!("Bad key {KEY}")}}))
        });
        let run = judged.project.run();
        assert_lacks(&run.stderr, &[KEY]);
        run.refuses(&["rejected", "check its key"]);
        assert_eq!(
            (
                judged.project.note("worker-1"),
                judged.requests.lock().unwrap().len()
            ),
            (String::new(), 1)
        );
    });
}

#[test]
fn a_rate_limit_and_a_server_error_are_retried_and_a_long_retry_after_is_obeyed() {
    each(&JUDGES, |judge| {
        let recovering = judged(judge, |request, earlier| match earlier {
            0 => Reply::text(429, "").with("retry-after", "0"),
            1 => Reply::text(529, "").with("retry-after-ms", "1"),
            _ => answering(request, &answers(json!({}))),
        });
        assert_eq!(
            recovering.ask().exits(0).result["answers"]["needs_human"],
            0.05
        );
        let limited = judged(judge, |_, _| {
            Reply::text(429, "").with("retry-after", "3600")
        });
        limited.ask().exits(1);
        assert_eq!(limited.requests.lock().unwrap().len(), 1);
    });
}

#[test]
fn a_snapshot_that_is_too_large_is_sent_again_smaller() {
    each(&JUDGES, |judge| {
        let judged = judged(judge, |request, _| {
            if request.body.len() > 12_000 {
                Reply::text(413, "")
            } else {
                answering(request, &answers(json!({})))
            }
        });
        judged.project.sh("seq 20000 >big.py");
        judged.ask().exits(0);
        assert_eq!(judged.requests.lock().unwrap().len(), 3);
    });
}

#[test]
#[ignore = "slow"]
fn a_judge_that_is_down_or_talks_nonsense_stops_no_worker_and_opens_no_gate() {
    let replies = [
        Reply::text(500, ""),
        Reply::text(403, "<html>Blocked</html>"),
        Reply::text(200, "nonsense"),
        Reply::json(200, json!({})),
        Reply::text(200, &" ".repeat(2 << 20)),
        Reply::default(),
    ];
    let cases: Vec<_> = JUDGES
        .iter()
        .flat_map(|judge| replies.iter().map(move |reply| (judge, reply.clone())))
        .collect();
    each(&cases, |(judge, reply)| {
        let reply = reply.clone();
        let mut judged = judged(judge, move |_, _| reply.clone());
        judged.project.set("judge-attempts", "1");
        let run = judged.ask();
        match run.result["answers"].as_object() {
            Some(answers) => assert!(answers.values().all(Value::is_null), "{answers:?}"),
            None => _ = run.exits(1),
        }
    });

    // What a run makes of a failed call does not depend on the kind of judge.
    let cases: Vec<_> = JUDGES.iter().cycle().zip(&replies).collect();
    each(&cases, |(judge, reply)| {
        let reply = (*reply).clone();
        let mut judged = judged(judge, move |_, _| reply.clone());
        let run = judged
            .project
            .watchful()
            .set("judge-attempts", "1")
            .worker(&format!("sleep 0.3; {FIX}"))
            .run()
            .escalates("judge-unavailable");
        // The verifier's probes could have made up for the judge.
        assert_eq!(run.actions(), "START START_VERIFIER ESCALATE");
        assert_has(&run.file("work.patch"), &["+42"]);
    });
}

#[test]
fn a_slow_judge_does_not_hold_up_the_end_of_a_turn() {
    let mut project = Project::new();
    let usual = project.settings["judge-command"].clone();
    project.watchful().set(
        "judge-command",
        &usual.replace(
            "case $prompt in",
            "case $prompt in *'is still working'*) touch $NOTES/asked; sleep 300;;",
        ),
    );
    project
        .worker(&format!(
            "until [ -e $NOTES/asked ]; do sleep 0.05; done; {FIX}"
        ))
        .run()
        .finishes("proven");
}

#[test]
fn auto_picks_by_the_keys_at_hand() {
    let cases: [(&str, &[&str], &str); 8] = [
        (
            "claude",
            &["TYPESAFE_API_KEY", "ANTHROPIC_API_KEY"],
            "systemone (jev-latest)",
        ),
        (
            "claude",
            &["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
            "anthropic (claude-haiku-5-5)",
        ),
        (
            "codex",
            &["ANTHROPIC_API_KEY", "OPENAI_API_KEY"],
            "openai (gpt-6-luna)",
        ),
        ("pi", &["OPENAI_API_KEY"], "openai (gpt-6-luna)"),
        (
            "opencode",
            &["ANTHROPIC_API_KEY"],
            "anthropic (claude-haiku-5-5)",
        ),
        (
            "claude",
            &["CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY"],
            "worker (haiku)",
        ),
        ("gemini", &["GEMINI_API_KEY"], "worker (flash)"),
        ("command", &["ANTHROPIC_API_KEY"], "rules"),
    ];
    let server = serve(|_| Reply::text(401, "{}"));
    each(&cases, |(worker, keys, picked)| {
        let mut project = Project::new();
        project.sh(&format!("mkdir ../bin; ln -s $(command -v git) ../bin; printf '#!/bin/sh\\nexit 127' >../bin/{worker}; chmod +x ../bin/{worker}"));
        project.env("PATH", &project.path("bin").to_string_lossy());
        keys.iter().for_each(|key| _ = project.env(key, KEY));
        ["TYPESAFE", "ANTHROPIC", "OPENAI"]
            .iter()
            .for_each(|provider| _ = project.env(&format!("{provider}_BASE_URL"), &server.url));
        assert_has(
            &project
                .foreman(&["judge", "--job", "Fix it.", "--worker", worker])
                .stderr,
            &[&format!("Judge: {picked}\n")],
        );
    });
}

#[test]
fn a_model_that_rejects_an_option_or_reasons_at_length_still_judges() {
    let rejects = |what: &str| {
        Reply::json(
            400,
            json!({"error": {"message": format!("{what} is not supported")}}),
        )
    };
    let ran_out = json!({"choices": [{"finish_reason": "length", "message": {"content": ""}}]});
    each(&["anthropic", "openai"], |judge| {
        let ran_out = ran_out.clone();
        let mut judged = judged(judge, move |request, _| {
            let body = request.json();
            if body["thinking"].is_object() {
                rejects("thinking.type.disabled")
            } else if body["output_config"]["effort"].is_string() {
                rejects("output_config.effort")
            } else if body["max_completion_tokens"] == 2048 {
                Reply::json(200, ran_out.clone())
            } else {
                answering(request, &answers(json!({})))
            }
        });
        let project = judged.project.set("judge-model", "another");
        project.run().finishes("proven");
    });
}

#[test]
fn the_workers_headers_go_only_to_the_workers_server_and_the_judges_tokens_count() {
    for is_the_workers in by_name([true, false]) {
        let mut judged = judged("anthropic", |request, _| {
            answering(request, &answers(json!({})))
        });
        let project = &mut judged.project;
        project
            .env("ANTHROPIC_CUSTOM_HEADERS", "anthropic-workspace-id: w1")
            .env("ANTHROPIC_DEFAULT_HAIKU_MODEL", "team-small");
        if is_the_workers {
            let url = project.settings.remove("judge-url").unwrap();
            project.env("ANTHROPIC_BASE_URL", &format!("{url}/v1"));
        }
        let count = project.run().finishes("proven").timeline().token_count();
        let requests = judged.requests.lock().unwrap();
        assert_eq!(count.judge, requests.len() as u64 * 120);
        for request in requests.iter() {
            assert_eq!(
                request.header("anthropic-workspace-id") == "w1",
                is_the_workers
            );
            assert_eq!(request.json()["model"] == "team-small", is_the_workers);
        }
    }
}
