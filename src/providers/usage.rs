//! Finds the count of tokens in a reply of each API.

use std::collections::BTreeMap;

use serde_json::Value;

/// The form of a model call and of its reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    /// Anthropic's.
    Messages,
    /// OpenAI's newer one.
    Responses,
    /// OpenAI's older one, which most other providers copy.
    Chat,
    Gemini,
}

impl Api {
    fn places(self) -> &'static [&'static str] {
        match self {
            Self::Messages => &["/message/usage", "/usage"],
            Self::Responses => &["/response/usage", "/usage"],
            Self::Chat => &["/usage"],
            Self::Gemini => &["/usageMetadata"],
        }
    }

    /// The counts that add up to the whole. Only Anthropic counts cached tokens apart from the input.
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
            Self::Messages => event["type"] != "message_start",
            Self::Responses | Self::Chat => true,
            Self::Gemini => event.pointer("/candidates/0/finishReason").is_some(),
        }
    }
}

/// What one reply has said of its tokens so far.
#[derive(Debug)]
pub struct Usage {
    api: Api,
    counts: BTreeMap<&'static str, u64>,
    is_final: bool,
}

impl Usage {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            counts: BTreeMap::new(),
            is_final: false,
        }
    }

    /// Takes one event of a stream, or a whole reply. Each count is a running total.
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

    /// Unless [`Self::is_final`], this is only a lower bound.
    pub fn tokens(&self) -> u64 {
        self.counts.values().copied().fold(0, u64::saturating_add)
    }

    pub fn is_final(&self) -> bool {
        self.is_final
    }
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
            let mut usage = Usage::new(api);
            events.into_iter().for_each(|event| usage.read(event));
            assert_eq!((usage.tokens(), usage.is_final()), expected, "{api:?}");
        }
    }
}
