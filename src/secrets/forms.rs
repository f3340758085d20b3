//! Lists the forms in which a known secret may turn up: encoded, cut into lines, or in part.
//!
//! Programs seldom print a secret just as it is. It appears in a URL, in JSON or in a base64
//! header, or a log cuts it short. The redactor, which masks secrets, searches for each of these
//! forms as a plain string.

use base64::{Engine, engine::general_purpose as b64};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::value;

/// The length of the shortest secret. A shorter value would match ordinary text.
pub(super) const MIN_SECRET_BYTES: usize = 8;
/// This much of a secret gives it away. The prefix that an issuer's tokens share is shorter.
const PART_BYTES: usize = 16;
/// What a URL escapes: all but letters, digits and these four.
const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// The strings that give `secret` away. Some may be listed twice.
pub(super) fn of(secret: &str) -> Vec<String> {
    let mut forms = encodings(secret);
    // Output is often cut into lines. PEM armour and lines of words give nothing away.
    for line in secret.lines().map(str::trim) {
        if line != secret && !value::is_words(line) {
            forms.extend(encodings(line));
        }
        forms.extend(parts(line).map(String::from));
    }
    forms
}

/// `value` as it is, and as JSON, a URL, hex and base64 write it.
fn encodings(value: &str) -> Vec<String> {
    if value.len() < MIN_SECRET_BYTES {
        return Vec::new();
    }
    let json = Value::from(value).to_string();
    let mut forms = vec![
        value.to_owned(),
        // This is the JSON string without its quotes.
        json[1..json.len() - 1].to_owned(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        utf8_percent_encode(value, RESERVED_IN_URLS).to_string(),
        hex::encode(value),
    ];
    forms.extend(in_base64(value));
    forms
}

/// The stretches of base64 that `value` gives, wherever it stands in the encoded text.
fn in_base64(value: &str) -> Vec<String> {
    const PEM_LINE_BYTES: usize = 64;
    const PIECE_BYTES: usize = 16;
    let mut forms = Vec::new();
    // Base64 encodes three bytes at a time, so the value starts at one of three offsets.
    for offset in 0..3 {
        let padded = [&[0; 2][..offset], value.as_bytes()].concat();
        for engine in [b64::STANDARD_NO_PAD, b64::URL_SAFE_NO_PAD] {
            let encoded = engine.encode(&padded);
            // A character holds six bits, so those at each edge also depend on the neighbours.
            let certain = &encoded[(offset * 8).div_ceil(6)..padded.len() * 8 / 6];
            // `base64` and PEM wrap long lines, so overlapping pieces count as well.
            if certain.len() > PEM_LINE_BYTES {
                let last = certain.len() - PIECE_BYTES;
                for start in (0..=last).step_by(PIECE_BYTES / 2).chain([last]) {
                    forms.push(certain[start..start + PIECE_BYTES].to_owned());
                }
            }
            forms.push(certain.to_owned());
        }
    }
    forms
}

/// Every stretch of `line` that is long enough, and that other text is unlikely to share.
fn parts(line: &str) -> impl Iterator<Item = &str> {
    // JSON web tokens, which begin with `eyJ`, differ little before their signature.
    let own = match line.rsplit_once('.') {
        Some((_, signature)) if line.contains("eyJ") => signature,
        _ => line,
    };
    let stretches = (0..own.len()).filter_map(move |start| own.get(start..start + PART_BYTES));
    // A stretch with a separator may span the public fields of a connection string.
    stretches.filter(|part| !part.contains([' ', ';', '=', ':']) && !value::is_words(part))
}
