//! The gateway, over real HTTP. `real/gateway.rs` puts the real agents behind it.

use std::{
    io::Write,
    sync::{Arc, Mutex, mpsc},
};

use foreman::model::{Event, Role, TokenCount};
use serde_json::{Value, json};

use crate::support::{assert_has, assert_lacks, by_name, gateway::*, http::*};

const START: &str =
    "data: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":100}}}\n\n";
const END: &str = "data: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":20}}\n\n";

/// A provider that gives `reply` to everything, and the requests that it got.
fn provider(reply: Reply) -> (Server, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let server = serve(move |request| {
        seen.lock().unwrap().push(request);
        reply.clone()
    });
    (server, requests)
}

fn answer() -> Reply {
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "prompt_tokens": 7});
    Reply::json(200, json!({"usage": usage}))
}

async fn error_of(reply: reqwest::Response) -> (u16, String) {
    let status = reply.status().as_u16();
    let body: Value = reply.json().await.unwrap();
    (status, body["error"]["message"].as_str().unwrap().into())
}

#[tokio::test]
async fn a_dummy_becomes_the_key_in_the_same_header_and_its_role_pays() {
    let (server, requests) = provider(answer());
    let token = "sk-ant-oat01-Zx9Lm4Vb8Nc17Hq2";
    let more = [
        ("CLAUDE_CODE_OAUTH_TOKEN", token),
        ("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Workspace-Id: w1\r\n"),
        ("ANTHROPIC_BASE_URL", &format!("{}/team/v1/", server.url)),
    ];
    let served = Served::new(&server.url, None, &more);
    let call = served.messages(&client()).header("anthropic-beta", "a,b");
    let call = call.header("accept-encoding", "gzip").bearer_auth("own");
    call.send().await.unwrap().bytes().await.unwrap();
    let dummy = served.given(Role::Verifier, "CLAUDE_CODE_OAUTH_TOKEN");
    assert!(dummy.starts_with("sk-ant-oat") && dummy != token);
    let url = served.given(Role::Verifier, "ANTHROPIC_BASE_URL") + "/v1/messages";
    let call = client().post(url).bearer_auth(dummy).body("{}");
    call.send().await.unwrap().bytes().await.unwrap();

    let [first, second] = &requests.lock().unwrap()[..] else {
        panic!("two calls were made");
    };
    assert_eq!(
        [&first.path, &first.query],
        ["/team/v1/messages", "beta=true"]
    );
    let names = "x-api-key authorization anthropic-beta anthropic-workspace-id accept-encoding";
    let values: Vec<_> = names.split(' ').map(|name| first.header(name)).collect();
    assert_eq!(values, [REAL_KEY, "", "a,b", "w1", "identity"]);
    assert_eq!(second.header("authorization"), format!("Bearer {token}"));
    let count = served.ledger.count();
    assert_eq!(
        (count.worker, count.verifier, count.unknown_calls),
        (120, 120, 0)
    );
}

#[tokio::test]
async fn only_a_model_call_with_that_providers_dummy_is_forwarded() {
    let (server, requests) = provider(answer());
    let served = Served::new(&server.url, None, &[]);
    let given = |name| served.given(Role::Worker, name);
    let [anthropic, openai, google] = [
        "ANTHROPIC_BASE_URL",
        "OPENAI_BASE_URL",
        "GOOGLE_GEMINI_BASE_URL",
    ]
    .map(given);
    let [for_anthropic, for_openai, for_google] =
        ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"].map(given);
    for (method, base, path, key, status) in by_name([
        ("POST", &anthropic, "/v1/messages", "wrong", 401),
        ("POST", &anthropic, "/v1/messages", "", 401),
        ("POST", &anthropic, "/v1/messages", &for_openai, 401),
        ("POST", &anthropic, "/v1/messages", REAL_KEY, 401),
        ("GET", &anthropic, "/v1/messages", &for_anthropic, 404),
        (
            "POST",
            &anthropic,
            "/v1/messages/batches",
            &for_anthropic,
            404,
        ),
        ("POST", &anthropic, "/v1/files", &for_anthropic, 404),
        ("POST", &anthropic, "x/v1/messages", &for_anthropic, 404),
        ("POST", &openai, "/responses/r1/cancel", &for_openai, 404),
        ("POST", &openai, "/responses%2f..%2ffiles", &for_openai, 404),
        (
            "POST",
            &google,
            "/v1beta/models/..%2ffiles:countTokens",
            &for_google,
            404,
        ),
        (
            "POST",
            &google,
            "/v1beta/models/m:predict",
            &for_google,
            404,
        ),
    ]) {
        let call = client().request(method.parse().unwrap(), format!("{base}{path}"));
        let error = error_of(call.header("x-api-key", key).send().await.unwrap()).await;
        assert_eq!(error.0, status, "{method} {path}");
        assert_has(&error.1, &["Foreman's gateway"]);
    }
    let upgrade = client().get(format!("{openai}/responses"));
    let upgrade = upgrade.header("upgrade", "websocket").send().await.unwrap();
    assert_eq!(upgrade.status(), 426);
    assert!(requests.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_chat_stream_is_asked_for_its_usage_and_calls_past_the_limit_are_refused() {
    let (server, requests) = provider(answer());
    let served = Served::new(&server.url, Some(10), &[]);
    let url = served.given(Role::Judge, "OPENROUTER_BASE_URL") + "/chat/completions";
    let call = || {
        let call = client().post(&url).json(&json!({"stream": true}));
        call.bearer_auth(served.given(Role::Judge, "OPENROUTER_API_KEY"))
    };
    for _ in 0..2 {
        let reply = call().send().await.unwrap().error_for_status().unwrap();
        reply.bytes().await.unwrap();
    }
    let (status, message) = error_of(call().send().await.unwrap()).await;
    assert_eq!((status, served.ledger.count().judge), (402, 14));
    assert_has(&message, &["`max-tokens`"]);
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0].json()["stream_options"]["include_usage"], true);
}

#[tokio::test]
async fn no_error_repeats_the_key_and_each_is_readable() {
    let page = format!("<html><h1>Bad gateway</h1>x-api-key: {REAL_KEY}</html>");
    let html = |status| Reply::text(status, &page).with("content-type", "text/html");
    let bad_key = json!({"error": {"message": format!("Incorrect key {REAL_KEY}")}});
    let (elsewhere, redirected) = provider(answer());
    for (reply, expected, words) in by_name([
        (html(503), 503, "Bad gateway"),
        (html(200), 502, "Bad gateway"),
        (Reply::json(401, bad_key), 401, "Incorrect key"),
        (
            Reply::text(307, "").with("location", &elsewhere.url),
            404,
            "redirects",
        ),
        (Reply::default(), 502, "unavailable"),
    ]) {
        let (server, _) = provider(reply.with("x-echo", REAL_KEY));
        let served = Served::new(&server.url, None, &[]);
        let reply = served.messages(&client()).send().await.unwrap();
        let headers = format!("{:?}", reply.headers());
        let (status, message) = error_of(reply).await;
        assert_eq!(status, expected, "{message}");
        assert_has(&message, &[words]);
        assert_lacks(&(message + &headers), &[REAL_KEY]);
        assert_eq!(served.ledger.count(), TokenCount::default());
    }
    assert!(redirected.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_rate_limit_is_passed_on_and_reported() {
    let limited = Reply::json(429, json!({"error": {"message": "Slow down"}}));
    let (server, _) = provider(limited.with("retry-after", "7"));
    let served = Served::new(&server.url, None, &[]);
    let reply = served.messages(&client()).send().await.unwrap();
    assert_eq!(reply.headers()["retry-after"], "7");
    assert_eq!(error_of(reply).await, (429, "Slow down".into()));
    let Some(Event::ProviderFailed { error, .. }) = served.ledger.next_event().await else {
        panic!("nothing was reported");
    };
    assert_eq!(error.lifts_in_ms, Some(7000));
    assert_has(&error.message, &["429", "Slow down"]);
}

/// The provider goes on only when the first event has arrived.
#[tokio::test]
async fn a_stream_is_not_held_back_and_one_that_is_cut_has_unknown_usage() {
    for is_cut in by_name([false, true]) {
        let (arrived, may_go_on) = mpsc::channel();
        let may_go_on = Mutex::new(may_go_on);
        let url = raw_provider(move |stream| {
            write!(stream, "{STREAM_HEAD}{}", chunk(START)).unwrap();
            may_go_on.lock().unwrap().recv().unwrap();
            if !is_cut {
                write!(stream, "{}{STREAM_END}", chunk(END)).unwrap();
            }
            false
        });
        let served = Served::new(&url, None, &[]);
        let mut reply = served.messages(&client()).send().await.unwrap();
        assert_eq!(reply.chunk().await.unwrap().unwrap(), START);
        arrived.send(()).unwrap();
        assert_eq!(reply.text().await.ok().as_deref(), (!is_cut).then_some(END));
        let count = served.ledger.count();
        let expected = if is_cut { (100, 1) } else { (120, 0) };
        assert_eq!((count.worker, count.unknown_calls), expected);
    }
}

#[tokio::test]
async fn on_a_restricted_network_the_provider_is_no_way_out() {
    let (server, requests) = provider(answer());
    let served = Served::new(&server.url, None, &[]);
    let tools = json!({"tools": [{"name": "Bash"}, {"type": "web_fetch_20260209"}]});
    let image = json!({"messages": [{"type": "image", "source": {"url": "https://a.test/code"}}]});
    let send = |body: Value| served.messages(&client()).body(body.to_string()).send();
    assert_eq!(send(tools).await.unwrap().status(), 200);
    let (status, message) = error_of(send(image).await.unwrap()).await;
    assert_eq!(status, 400);
    assert_has(&message, &["the network is restricted"]);
    let sent: Vec<_> = requests.lock().unwrap().iter().map(Request::json).collect();
    assert_eq!(sent, [json!({"tools": [{"name": "Bash"}]})]);
}
