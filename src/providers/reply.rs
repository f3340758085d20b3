//! Reads a model provider's reply: the tokens that it says were used, its error, and the wait that
//! it asks for.
//!
//! The gateway, Foreman's proxy between an agent and its provider, reads each reply with this as it
//! passes. Foreman's own calls to a model use it for their errors. The fields for tokens are those
//! that the agent Pi 1.11.0 reads (`pi-ai/dist/api`) and that Anthropic's SDK documents.

use std::{collections::BTreeMap, time::Duration};

use http::HeaderMap;
use serde_json::Value;

/// The form of a model call and of its reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Anthropic's Messages API.
    Messages,
    /// OpenAI's Responses API.
    Responses,
    /// OpenAI's chat completions, which most other providers copy.
    Chat,
    /// Google's `generateContent`.
    Gemini,
}

impl Api {
    /// Where an event or a whole reply may hold its usage, as JSON pointers.
    fn places(self) -> &'static [&'static str] {
        match self {
            Self::Messages => &["/message/usage", "/usage"],
            Self::Responses => &["/response/usage", "/usage"],
            Self::Chat => &["/usage"],
            Self::Gemini => &["/usageMetadata"],
        }
    }

    /// The counts that add up to the whole. Only Anthropic counts cached tokens apart from the
    /// input.
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Messages => &[
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ],
            Self::Responses => &["input_tokens", "output_tokens"],
            Self::Chat => &["prompt_tokens", "completion_tokens"],
            Self::Gemini => &[
                "promptTokenCount",
                "toolUsePromptTokenCount",
                "thoughtsTokenCount",
                "candidatesTokenCount",
            ],
        }
    }

    /// Whether the counts in `event` are the reply's last.
    fn is_final(self, event: &Value) -> bool {
        match self {
            // `message_start` has the input's count, and the output's follows in `message_delta`.
            Self::Messages => event["type"] != "message_start",
            // These give their counts only once, at the end.
            Self::Responses | Self::Chat => true,
            // Any chunk may have counts.
            Self::Gemini => event.pointer("/candidates/0/finishReason").is_some(),
        }
    }
}

/// What one reply has said of its tokens so far.
#[derive(Debug)]
pub struct ReplyUsage {
    api: Api,
    /// The latest figure for each of the API's fields.
    counts: BTreeMap<&'static str, u64>,
    is_final: bool,
}

impl ReplyUsage {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            counts: BTreeMap::new(),
            is_final: false,
        }
    }

    /// Takes one event of a stream, or a whole reply. Each count is a running total, so it replaces
    /// the one before.
    pub fn read(&mut self, event: &Value) {
        let mut places = self.api.places().iter();
        let Some(usage) = places.find_map(|place| event.pointer(place)) else {
            return;
        };
        for field in self.api.fields() {
            if let Some(count) = usage[field].as_u64() {
                self.counts.insert(field, count);
                self.is_final |= self.api.is_final(event);
            }
        }
    }

    /// All the tokens so far. Unless [`Self::is_final`], this is only a lower bound.
    pub fn tokens(&self) -> u64 {
        self.counts.values().copied().fold(0, u64::saturating_add)
    }

    /// Whether the reply has given its last counts, which one that was cut off has not.
    pub fn is_final(&self) -> bool {
        self.is_final
    }
}

/// Where an error's message may be, as JSON pointers.
///
/// The first is Anthropic's, OpenAI's and Google's. The next five are the other places that
/// `typesafe-sdk` 0.7.6 reads. The last two are for a failed Responses stream, and for Google's
/// error inside an array.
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

/// The message in an error's JSON body, in the form of any known provider.
pub fn error_message(body: &Value) -> Option<&str> {
    MESSAGE_PLACES
        .iter()
        .find_map(|place| body.pointer(place)?.as_str())
}

/// The wait that the server asks for, or `None` if it names none that can be read.
///
/// `retry-after-ms` goes first, as in `typesafe-sdk` 0.7.6. `Retry-After` is in seconds, or is a
/// date (RFC 9110, section 10.2.3).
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cached_tokens_count_once_and_a_later_figure_replaces_an_earlier_one() {
        let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 200, "output_tokens": 1}}});
        let delta =
            json!({"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 5}});
        let created = json!({"response": {"usage": null}});
        let completed = json!({"response": {"usage": {"input_tokens": 210, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 5}}});
        let chunk =
            json!({"usage": {"prompt_tokens": 210, "completion_tokens": 5, "total_tokens": 215}});
        let thinking = json!({"usageMetadata": {"promptTokenCount": 210, "cachedContentTokenCount": 200, "thoughtsTokenCount": 2}});
        let stop = json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 210, "candidatesTokenCount": 3}});
        for (api, events, expected) in [
            (Api::Messages, vec![&start, &delta], (215, true)),
            (Api::Messages, vec![&start], (211, false)),
            (Api::Responses, vec![&created, &completed], (215, true)),
            (Api::Responses, vec![&created], (0, false)),
            (
                Api::Chat,
                vec![&json!({"usage": null}), &chunk],
                (215, true),
            ),
            (Api::Gemini, vec![&thinking, &stop], (215, true)),
            (Api::Gemini, vec![&thinking], (212, false)),
        ] {
            let mut usage = ReplyUsage::new(api);
            events.iter().for_each(|event| usage.read(event));
            assert_eq!(
                (usage.tokens(), usage.is_final()),
                expected,
                "{api:?}: {events:?}"
            );
        }
    }
}
