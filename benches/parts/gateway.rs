//! What the gateway adds to a model call.
//!
//! The *gateway* is the proxy between an agent and its model's API, which holds the real keys and
//! counts the tokens. Here it runs inside the benchmark's process, before a stand-in API on
//! loopback. The measures are the delay before the first byte, and the memory for a long stream.

use std::io::Write;

use tokio::runtime::Runtime;

use crate::{
    compare, seconds,
    support::gateway::{STREAM_END, STREAM_HEAD, Served, chunk, client, raw_provider},
};

pub fn run() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let client = client();

    let url = provider(1);
    let served = Served::new(&url, None, &[]);
    let message = serde_json::json!({"role": "user", "content": [{"type": "text", "text": "a line\n".repeat(120)}]});
    let request = serde_json::json!({"messages": vec![message; 200]}).to_string();
    compare(
        "The first byte after a request of 200 kB, against a direct connection",
        501,
        || first_byte(&runtime, served.messages(&client).body(request.clone())),
        || first_byte(&runtime, client.post(&url).body(request.clone())),
    );
    for megabytes in [1, 10, 100] {
        let served = Served::new(&provider(megabytes * 1000), None, &[]);
        let took = seconds(|| _ = first_byte(&runtime, served.messages(&client)));
        // `VmHWM` is the peak memory of this process so far (proc(5)), so the sizes go upwards.
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find(|it| it.starts_with("VmHWM")).unwrap();
        println!("A stream of {megabytes} MB: {took:.2} s, {peak}");
    }
}

/// Starts a stand-in API that answers with `events` events of 1 kB each, and returns its URL.
fn provider(events: usize) -> String {
    let piece = chunk(&format!(
        "data: {{\"delta\":{{\"text\":\"{}\"}}}}\n\n",
        "x".repeat(970)
    ));
    raw_provider(move |stream| {
        stream.write_all(STREAM_HEAD.as_bytes()).unwrap();
        (0..events).for_each(|_| stream.write_all(piece.as_bytes()).unwrap());
        stream.write_all(STREAM_END.as_bytes()).is_ok()
    })
}

/// Sends `request` and reads the whole reply. Returns the seconds to the first byte of its body.
fn first_byte(runtime: &Runtime, request: reqwest::RequestBuilder) -> f64 {
    let mut reply = None;
    let took = seconds(|| {
        let reply = reply.insert(runtime.block_on(async { request.send().await.unwrap() }));
        runtime.block_on(reply.chunk()).unwrap();
    });
    let mut reply = reply.unwrap();
    runtime.block_on(async { while reply.chunk().await.unwrap().is_some() {} });
    took
}
