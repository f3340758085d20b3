//! Finds and removes secrets: the values that Foreman knows, and tokens by their shape.

use std::{borrow::Cow, collections::BTreeSet, ops::Range, sync::LazyLock};

use aho_corasick::AhoCorasick;
use base64::{Engine, engine::general_purpose as b64};
use regex::bytes::Regex;
use serde_json::Value;

const MASK: &str = "[REDACTED]";
/// A shorter value would match ordinary text.
const SHORTEST: usize = 8;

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

#[derive(Clone, Debug)]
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
            let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            forms.extend(lines.flat_map(encoded_forms));
        }
        Self { known: AhoCorasick::new(forms).expect("a few short patterns always fit") }
    }

    /// Where the secrets in `bytes` are, in order and without overlaps.
    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let known = self.known.find_overlapping_iter(bytes).map(|found| found.range());
        let shaped = TOKEN.find_iter(bytes).filter(|found| !is_placeholder(found.as_bytes()));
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

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.find(text.as_bytes()).as_slice() {
            [] => text.into(),
            ranges => String::from_utf8_lossy(&mask(text.as_bytes(), ranges)).into_owned().into(),
        }
    }

    /// Printable text with no secret in it. Clip only afterwards: half a secret matches nothing.
    pub fn clean(&self, text: &str) -> String {
        self.redact(&crate::text::printable(text)).into_owned()
    }

    /// Redacts every string in `value`.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(redacted) = self.redact(text) {
                    *text = redacted;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_json(field)),
            _ => {}
        }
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

/// The secret that an environment variable holds, going by its name or a password in a URL.
pub fn in_variable(name: &str, value: &str) -> Option<String> {
    const WORDS: [&str; 9] = ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "CREDENTIALS"];
    const PHRASES: [&str; 6] = ["SECRET", "API_KEY", "BEARER_TOKEN", "AUTH_TOKEN", "ACCESS_TOKEN", "CUSTOM_HEADERS"];
    // The action's own `key` input is a name.
    let name = Some(name.to_ascii_uppercase()).filter(|name| name != "INPUT_KEY")?;
    // `GIT_CONFIG_KEY_0` and `TOKEN_URL` name other things: the telling word comes last.
    let named = name.rsplit(['_', '-']).next().is_some_and(|word| WORDS.contains(&word))
        || (PHRASES.iter().any(|phrase| name.contains(phrase))
            && !["_URL", "_NAME", "_ARN", "_HELPER"].iter().any(|ending| name.ends_with(ending)))
        || name.ends_with("PASSWORD");
    let secret = match url::Url::parse(value).ok().as_ref().and_then(url::Url::password) {
        Some(password) => password.to_owned(),
        None if named => value.to_owned(),
        None => return None,
    };
    // `POSTGRES_PASSWORD=postgres` must not turn every mention of Postgres into a leak.
    let plain_word = secret.len() < 16 && secret.bytes().all(|byte| byte.is_ascii_lowercase());
    let path = secret.starts_with('/') && std::path::Path::new(&secret).exists();
    (!plain_word && !path).then_some(secret)
}

fn encoded_forms(value: &str) -> Vec<String> {
    if value.len() < SHORTEST {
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
                let starts = (0..=certain.len() - 16).step_by(8).chain([certain.len() - 16]);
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
        let mut texts =
            vec![format!("key={SECRET};"), "c0rrect%2Fhorse%2Bbattery+staple".to_owned(), hex::encode(SECRET)];
        texts.extend(["", "a", "ab"].map(|lead| b64::STANDARD.encode(format!("{lead}{SECRET}\n"))));
        for text in texts {
            let redacted = redactor.redact(&text);
            assert!(redacted.contains(MASK) && redacted.len() < MASK.len() + 12, "{redacted}");
        }
    }

    #[test]
    fn a_long_installation_token_goes_whole() {
        let part = "aB3-d_9Z".repeat(21);
        let text = format!("use ghs_12345_{part}.{part}.{part} now");
        assert_eq!(Redactor::new([]).redact(&text), "use [REDACTED] now");
    }

    #[test]
    fn placeholders_and_plain_words_are_not_secrets() {
        let text = format!("ghp_{} AKIAIOSFODNN7EXAMPLE task-ant-hill", "x".repeat(36));
        assert_eq!(Redactor::new([]).redact(&text), text);
        assert_eq!(in_variable("POSTGRES_PASSWORD", "postgres"), None);
        assert_eq!(in_variable("INPUT_KEY", "nightly-deps"), None);
        assert!(
            ["AWS_BEARER_TOKEN_BEDROCK", "OPENAI_API_KEY_2"].iter().all(|name| in_variable(name, "Zq7-Xk29").is_some())
        );
        assert_eq!(in_variable("GIT_AUTHOR_NAME", "Release Bot 9000"), None);
        assert_eq!(in_variable("DB", "mysql://app:s3cr3t-pw@db/x").as_deref(), Some("s3cr3t-pw"));
    }
}
