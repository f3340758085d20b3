//! Reads a provider's reply to a call that failed.

use std::time::Duration;

use http::HeaderMap;
use serde_json::Value;

const MESSAGE_PLACES: [&str; 8] = [
    "/error/message",
    "/error",
    "/message",
    "/detail/message",
    "/detail/0/msg",
    "/detail",
    "/response/error/message",
    "/0/error/message",
];

pub fn error_message(body: &Value) -> Option<&str> {
    MESSAGE_PLACES
        .iter()
        .find_map(|place| body.pointer(place)?.as_str())
}

/// The wait that the server asks for: in milliseconds, in seconds, or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(millis) =
        header(headers, "retry-after-ms").and_then(|text| text.parse::<f64>().ok())
    {
        return Duration::try_from_secs_f64(millis / 1000.0).ok();
    }
    let text = header(headers, "retry-after")?;
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let time = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
    Duration::try_from(time.duration_since(jiff::Timestamp::now())).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
