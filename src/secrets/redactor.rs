//! Finds secrets in text and bytes, and masks them.
//!
//! A [`Redactor`] looks for the secrets that a run knows, in their usual encodings, and for
//! anything that has the shape of a service's token. It alone can turn outside text into
//! [`Redacted`], so the compiler shows where a redaction is missing.

use std::{
    collections::BTreeSet,
    fmt,
    ops::{Deref, Range},
    sync::{Arc, LazyLock, Mutex},
};

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::{forms, shapes};
use crate::{text, util::lock};

const MASK: &str = "[REDACTED]";

/// Matches eight or more ASCII characters in UTF-16, in either byte order. No secret is shorter.
static WIDE_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:[\t-~]\x00){7,}[\t-~]").expect("the pattern is valid"));

/// Knows the secrets of a run, in each form that they are likely to take. Its clones share what it
/// learns later.
#[derive(Clone)]
pub struct Redactor {
    known: Arc<Mutex<KnownSecrets>>,
}

/// Some secrets, and what finds their forms.
struct KnownSecrets {
    values: BTreeSet<String>,
    forms: AhoCorasick,
}

impl KnownSecrets {
    fn new(values: BTreeSet<String>) -> Self {
        let forms = values.iter().flat_map(|value| forms::of(value.trim()));
        let forms: BTreeSet<_> = forms.collect();
        Self {
            forms: AhoCorasick::new(forms).expect("short patterns always fit"),
            values,
        }
    }
}

impl Redactor {
    /// A redactor for the secrets in `values`. With none, it still finds tokens by their shape.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let known = KnownSecrets::new(values.into_iter().collect());
        Self {
            known: Arc::new(Mutex::new(known)),
        }
    }

    /// Adds `values` to the secrets.
    pub fn learn(&self, values: Vec<String>) {
        let mut known = lock(&self.known);
        if !values.iter().all(|value| known.values.contains(value)) {
            *known = KnownSecrets::new(known.values.iter().cloned().chain(values).collect());
        }
    }

    /// Where the secrets in `bytes` are, in order and without overlaps.
    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut ranges = self.find_in_narrow_text(bytes);
        // UTF-16 is searched with its zero bytes taken out, and the ranges are then scaled back.
        for wide in WIDE_TEXT.find_iter(bytes) {
            let narrow: Vec<_> = wide.as_bytes().iter().step_by(2).copied().collect();
            for Range { start, end } in self.find_in_narrow_text(&narrow) {
                ranges.push(wide.start() + 2 * start..wide.start() + 2 * end - 1);
            }
        }
        // Several forms of one secret match in the same place, so ranges that touch are joined.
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

    /// The secrets in text that has one byte for each ASCII character. The ranges may overlap.
    fn find_in_narrow_text(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        // The clone is cheap, and frees the lock for the time of the search.
        let forms = lock(&self.known).forms.clone();
        let known = forms.find_overlapping_iter(bytes);
        let known = known.map(|found| found.range());
        known.chain(shapes::find(bytes)).collect()
    }

    /// `text` with its secrets masked, and nothing else changed.
    pub fn redact(&self, text: &str) -> Redacted {
        let masked = mask(text.as_bytes(), &self.find(text.as_bytes()));
        Redacted(String::from_utf8_lossy(&masked).into_owned())
    }

    /// Redacts a program's output. It first drops colours and control characters, which could split
    /// a secret.
    pub fn clean(&self, text: &str) -> Redacted {
        self.redact(&text::printable(text))
    }

    /// Whether [`Self::clean`] would mask anything in `text`.
    pub fn has_a_secret(&self, text: &str) -> bool {
        !self.find(text::printable(text).as_bytes()).is_empty()
    }

    /// The error with its causes, redacted.
    pub fn clean_error(&self, error: &anyhow::Error) -> Redacted {
        self.clean(&format!("{error:#}"))
    }
}

/// `bytes` with each of `ranges` masked. The ranges must be in order, and must not overlap.
///
/// UTF-16 stays UTF-16, and in a binary file all else keeps its offset, so that the file can still
/// be read.
pub fn mask(bytes: &[u8], ranges: &[Range<usize>]) -> Vec<u8> {
    let is_binary = !ranges.is_empty() && bytes.contains(&0);
    let mut masked = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for range in ranges {
        masked.extend(&bytes[copied..range.start]);
        if is_binary {
            masked.extend(mask_of_the_same_length(&bytes[range.clone()]));
        } else {
            masked.extend(MASK.as_bytes());
        }
        copied = range.end;
    }
    masked.extend(&bytes[copied..]);
    masked
}

/// The mask, cut or padded to the length of `secret`. Zero bytes stay, since they are half of each
/// UTF-16 character.
fn mask_of_the_same_length(secret: &[u8]) -> impl Iterator<Item = u8> {
    let mut letters = MASK.bytes();
    secret.iter().map(move |byte| match byte {
        0 => 0,
        _ => letters.next().unwrap_or(b'*'),
    })
}

/// Free text with its secrets masked. It comes from a `Redactor`, or from a stored timeline, the
/// file of a run's events.
///
/// Every field of an event that holds other people's text has this type, so none can be forgotten,
/// and tags and ids are never touched. Text is shortened only in this form, because half a secret
/// would match nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Redacted(String);

impl Redacted {
    /// Takes words that are written in Foreman's source, and so hold no secret.
    pub fn literal(text: &'static str) -> Self {
        Self(text.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text after `words`, which are written in Foreman's source.
    #[must_use]
    pub fn introduced_by(&self, words: &'static str) -> Self {
        Self(format!("{words}{}", self.0))
    }

    #[must_use]
    pub fn trimmed(&self) -> Self {
        Self(self.0.trim().to_owned())
    }

    pub fn redacted_lines(&self) -> impl Iterator<Item = Self> {
        self.0.lines().map(|line| Self(line.to_owned()))
    }

    /// The start of the text, in at most `limit` bytes.
    #[must_use]
    pub fn head(&self, limit: usize) -> Self {
        Self(text::head(&self.0, limit).into_owned())
    }

    /// The end of the text, in at most `limit` bytes.
    #[must_use]
    pub fn tail(&self, limit: usize) -> Self {
        Self(text::tail(&self.0, limit).into_owned())
    }

    /// Both ends of the text, in at most `limit` bytes.
    #[must_use]
    pub fn truncate_middle(&self, limit: usize) -> Self {
        Self(text::truncate_middle(&self.0, limit).into_owned())
    }

    /// The text on one line of at most `limit` bytes.
    #[must_use]
    pub fn one_line(&self, limit: usize) -> Self {
        Self(text::one_line(&self.0, limit))
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Redacted> for String {
    fn from(text: Redacted) -> Self {
        text.0
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose as b64};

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
                "{text} became {redacted}"
            );
        }
    }

    #[test]
    fn a_long_part_is_found_but_not_what_other_tokens_share() {
        let header = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
        let redactor = Redactor::new([
            "django-insecure-Zq7Xk29Lm40aB3d9Pq02mz".to_owned(),
            format!("{header}.eyJzdWIiOiIxIn0.Jd83hs0Jd83hs0Jd83hs0"),
        ]);
        assert_eq!(
            redactor.redact("ends in k29Lm40aB3d9Pq02mz").as_str(),
            "ends in [REDACTED]"
        );
        let honest = format!("django-insecure-test {header}.eyJzdWIiOiIyIn0.other");
        assert_eq!(redactor.redact(&honest).as_str(), honest);
    }

    #[test]
    fn utf_16_is_searched_and_stays_readable() {
        let redactor = Redactor::new(["Zq7-Xk29-Lm40".to_owned()]);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let encode =
                |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(to_bytes).collect() };
            for end in ["", "\r\n", "я"] {
                let file = encode(&format!("\u{feff}ключ=Zq7-Xk29-Lm40{end}"));
                assert_eq!(
                    mask(&file, &redactor.find(&file)),
                    encode(&format!("\u{feff}ключ=[REDACTED]***{end}")),
                    "{end:?} in the byte order {:?}",
                    to_bytes(0x0102)
                );
            }
        }
    }
}
