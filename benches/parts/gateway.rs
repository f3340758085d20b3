//! What the gateway adds to a model call.

use std::io::Write;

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
    let event = format!(
        "data: {{\"delta\":{{\"text\":\"{}\"}}}}\n\n",
        "x".repeat(970)
    );
    let provider = |events: usize| {
        let piece = chunk(&event);
        raw_provider(move |stream| {
            stream.write_all(STREAM_HEAD.as_bytes()).unwrap();
            (0..events).for_each(|_| stream.write_all(piece.as_bytes()).unwrap());
            stream.write_all(STREAM_END.as_bytes()).is_ok()
        })
    };
    // Returns the time to the first byte of the body, and reads the rest.
    let call = |request: reqwest::RequestBuilder| {
        let mut reply = None;
        let took = seconds(|| {
            let reply = reply.insert(runtime.block_on(async { request.send().await.unwrap() }));
            runtime.block_on(reply.chunk()).unwrap();
        });
        let mut reply = reply.unwrap();
        runtime.block_on(async { while reply.chunk().await.unwrap().is_some() {} });
        took
    };

    let url = provider(1);
    let served = Served::new(&url, None, &[]);
    let message = serde_json::json!({"role": "user", "content": [{"type": "text", "text": "a line\n".repeat(120)}]});
    let request = serde_json::json!({"messages": vec![message; 200]}).to_string();
    compare(
        "The first byte after a request of 200 kB, against a direct connection",
        501,
        || call(served.messages(&client).body(request.clone())),
        || call(client.post(&url).body(request.clone())),
    );
    for megabytes in [1, 10, 100] {
        let served = Served::new(&provider(megabytes * 1000), None, &[]);
        let took = seconds(|| _ = call(served.messages(&client)));
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find(|it| it.starts_with("VmHWM")).unwrap();
        println!("A stream of {megabytes} MB: {took:.2} s, {peak}");
    }
}
