//! Reading the text files that people write, and fitting text into a budget.

pub mod escape;

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

const GAP: &str = "\n[…]\n";

/// Reads a file that a person wrote, with `\n` line ends and no byte order mark.
pub fn read_file(path: &Path, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    from_file_bytes(&path.display().to_string(), &bytes, limit)
}

/// As [`read_file`], for content that came from git.
pub fn from_file_bytes(name: &str, bytes: &[u8], limit: usize) -> Result<String> {
    ensure!(
        bytes.len() <= limit,
        "{name} is over the limit of {} KiB: shorten it",
        limit / 1024
    );
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "{name} is not UTF-8 text: save it as UTF-8"
    );
    Ok(text.replace("\r\n", "\n"))
}

/// Decodes what a program or an agent wrote, where a bad byte is no reason to stop.
pub fn lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}

/// Drops colours, cursor movement and other control characters.
pub fn printable(text: &str) -> String {
    console::strip_ansi_codes(text)
        .replace('\r', "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// The start of `text`, in at most `limit` bytes.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub('…'.len_utf8()) else {
        return "".into();
    };
    format!("{}…", &text[..text.floor_char_boundary(room)]).into()
}

/// The end of `text`, in at most `limit` bytes.
pub fn tail(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub('…'.len_utf8()) else {
        return "".into();
    };
    format!("…{}", &text[text.ceil_char_boundary(text.len() - room)..]).into()
}

/// Both ends of `text`, in at most `limit` bytes.
pub fn truncate_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit || limit <= GAP.len() {
        return head(text, limit);
    }
    let half = (limit - GAP.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{GAP}{end}").into()
}

/// `text` on one line of at most `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    head(
        &printable(text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        limit,
    )
    .into_owned()
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "4.2 s", "12 min 5 s", "2 h 3 min".
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0..10) => format!("{:.1} s", millis as f64 / 1000.0),
        (0, 0, seconds) => format!("{seconds} s"),
        (0, minutes, 0) => format!("{minutes} min"),
        (0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (hours, 0, _) => format!("{hours} h"),
        (hours, minutes, _) => format!("{hours} h {minutes} min"),
    }
}

/// The last JSON object in `text` that has the shape of `T`. Models wrap JSON in prose.
pub fn last_json<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    let mut found = None;
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde_json::Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                found = serde_json::from_value(value).ok().or(found);
                values.byte_offset()
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn clipping_stays_within_the_limit(text in ".{0,80}", limit in 0usize..120) {
            for clipped in [head(&text, limit), tail(&text, limit), truncate_middle(&text, limit)] {
                prop_assert!(clipped.len() <= limit);
                prop_assert_eq!(clipped == text, text.len() <= limit);
            }
        }
    }

    #[test]
    fn json_is_found_inside_prose() {
        let found: Option<serde_json::Value> =
            last_json("Use {braces}. Not {\"a\":0}.\n```json\n{\"a\":{\"b\":1}}\n```");
        assert_eq!(found, Some(serde_json::json!({"a": {"b": 1}})));
    }
}
