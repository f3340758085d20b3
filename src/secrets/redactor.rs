//! Finds secrets in text and bytes, and masks them.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;
use base64::{Engine, engine::general_purpose as b64};
use regex::bytes::Regex;
use serde_json::Value;

use super::redacted::Redacted;
use crate::text;

const MASK: &str = "[REDACTED]";
/// A shorter value would match ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// Tokens that are known by their shape.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
        \bghs_[0-9]+_[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}
        | \bgh[pousr]_[\w-]{36,}(?:\.[\w-]{10,})*
        | \bgithub_pat_\w{40,}
        | \bsk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}
        | \bsk-[A-Za-z0-9]{40,}
        | \bAIza[\w-]{35}
        | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
        | \bxox[abprs]-[\w-]{24,}
        | \bnpm_[A-Za-z0-9]{36}
        | -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY-----(?:\s|\\n)+[A-Za-z0-9+/]{40,}[A-Za-z0-9+/=\s\\]*",
    )
    .expect("the pattern is valid")
});

/// Knows the secrets of a run, in each form that they are likely to take.
#[derive(Clone)]
pub struct Redactor {
    known: AhoCorasick,
}

impl Redactor {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut forms = BTreeSet::new();
        for value in values {
            let value = value.trim();
            forms.extend(encoded_forms(value));
            // Output is often cut into lines. PEM armour and JSON's keys alone give nothing away.
            let lines = value
                .lines()
                .map(str::trim)
                .filter(|line| !line.starts_with("-----"));
            forms.extend(lines.flat_map(encoded_forms));
        }
        Self {
            known: AhoCorasick::new(forms).expect("a few short patterns always fit"),
        }
    }

    /// Where the secrets in `bytes` are, in order and without overlaps.
    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let known = self
            .known
            .find_overlapping_iter(bytes)
            .map(|found| found.range());
        let shaped = TOKEN
            .find_iter(bytes)
            .filter(|found| !is_placeholder(found.as_bytes()));
        let mut ranges: Vec<_> = known.chain(shaped.map(|found| found.range())).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        ranges
    }

    /// `text` with its secrets masked, and nothing else changed.
    pub fn redact(&self, text: &str) -> Redacted {
        let masked = mask(text.as_bytes(), &self.find(text.as_bytes()));
        Redacted(String::from_utf8_lossy(&masked).into_owned())
    }

    /// For a program's output: drops colours and control characters, which could split a secret,
    /// and then redacts.
    pub fn clean(&self, text: &str) -> Redacted {
        self.redact(&text::printable(text))
    }

    /// The error with its causes, redacted.
    pub fn clean_error(&self, error: &anyhow::Error) -> Redacted {
        self.clean(&format!("{error:#}"))
    }
}

/// `bytes` with each of the ordered `ranges` masked.
pub fn mask(bytes: &[u8], ranges: &[Range<usize>]) -> Vec<u8> {
    let mut masked = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for range in ranges {
        masked.extend(&bytes[copied..range.start]);
        masked.extend(MASK.as_bytes());
        copied = range.end;
    }
    masked.extend(&bytes[copied..]);
    masked
}

/// `value` as it is, and as JSON, a URL, hex and base64 write it.
fn encoded_forms(value: &str) -> Vec<String> {
    if value.len() < MIN_SECRET_BYTES {
        return Vec::new();
    }
    let json = Value::from(value).to_string();
    let mut forms = vec![
        value.to_owned(),
        json[1..json.len() - 1].to_owned(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        hex::encode(value),
    ];
    // Inside longer base64 the value starts at any of three offsets, and its
    // neighbours decide the characters at each edge.
    for offset in 0..3 {
        let padded = [&[0; 2][..offset], value.as_bytes()].concat();
        for engine in [b64::STANDARD_NO_PAD, b64::URL_SAFE_NO_PAD] {
            let encoded = engine.encode(&padded);
            let certain = &encoded[(offset * 8).div_ceil(6)..padded.len() * 8 / 6];
            // `base64` and PEM wrap long lines, so the pieces count as well.
            if certain.len() > 64 {
                let starts = (0..=certain.len() - 16)
                    .step_by(8)
                    .chain([certain.len() - 16]);
                forms.extend(starts.map(|start| certain[start..start + 16].to_owned()));
            }
            forms.push(certain.to_owned());
        }
    }
    forms
}

/// Documentation shows tokens such as `ghp_xxxx…` and AWS's `…EXAMPLE`.
fn is_placeholder(token: &[u8]) -> bool {
    let end = &token[token.len().saturating_sub(20)..];
    token.ends_with(b"EXAMPLE") || end.iter().all(|byte| b"xX".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "c0rrect/horse+battery staple";

    #[test]
    fn a_known_value_is_found_in_each_encoding() {
        let redactor = Redactor::new([SECRET.to_owned()]);
        let mut texts = vec![
            format!("key={SECRET};"),
            "c0rrect%2Fhorse%2Bbattery+staple".to_owned(),
            hex::encode(SECRET),
        ];
        texts.extend(["", "a", "ab"].map(|lead| b64::STANDARD.encode(format!("{lead}{SECRET}\n"))));
        for text in texts {
            let redacted = redactor.redact(&text);
            assert!(
                redacted.contains(MASK) && redacted.len() < MASK.len() + 12,
                "{redacted}"
            );
        }
    }

    #[test]
    fn a_long_installation_token_goes_whole() {
        let part = "aB3-d_9Z".repeat(21);
        let text = format!("use ghs_12345_{part}.{part}.{part} now");
        assert_eq!(
            Redactor::new([]).redact(&text).as_str(),
            "use [REDACTED] now"
        );
    }

    #[test]
    fn placeholders_are_not_secrets() {
        let text = format!("ghp_{} AKIAIOSFODNN7EXAMPLE task-ant-hill", "x".repeat(36));
        assert_eq!(Redactor::new([]).redact(&text).as_str(), text);
    }
}
