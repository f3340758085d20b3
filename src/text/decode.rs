//! Reads text that comes from outside Foreman.
//!
//! A file that a person wrote, such as the settings or a job, is decoded strictly, with an error
//! that says what to correct. What a program or a model wrote is decoded leniently, since a run
//! must go on whatever it prints.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

/// Reads a file that a person wrote, and returns it with `\n` line ends and no byte order mark.
///
/// It fails if the file is over `limit` bytes, or is not text.
pub fn read_file(path: &Path, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    // One byte more than the limit is enough to show that the file is too long.
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    from_file_bytes(&path.display().to_string(), &bytes, limit)
}

/// Decodes a file that a person wrote, as [`read_file`] does, from bytes that came from git. `name`
/// is for the error.
pub fn from_file_bytes(name: &str, bytes: &[u8], limit: usize) -> Result<String> {
    ensure!(
        bytes.len() <= limit,
        "{name} is over the limit of {} KiB: shorten it",
        limit / 1024
    );
    // `decode` drops a byte order mark, and switches to UTF-16 if the mark calls for it.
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

/// The text of the file at `path`, decoded as [`lossy`] does. It is empty if there is no such file.
pub fn read_if_present(path: &Path) -> std::io::Result<String> {
    match fs_err::read(path) {
        Ok(bytes) => Ok(lossy(&bytes)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error),
    }
}

/// Drops colours, cursor movement and other control characters.
pub fn printable(text: &str) -> String {
    console::strip_ansi_codes(text)
        .replace('\r', "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// The last JSON object in `text` that has the shape of `T`. Models wrap JSON in prose.
pub fn last_json<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    last_json_and_rest(text).map(|(found, _)| found)
}

/// As [`last_json`], with the text that follows the object.
pub fn last_json_and_rest<T: serde::de::DeserializeOwned>(text: &str) -> Option<(T, &str)> {
    let mut found = None;
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde_json::Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                // An object of another shape is no error: it may be an example in the model's
                // prose.
                if let Ok(value) = serde_json::from_value(value) {
                    found = Some((value, &rest[values.byte_offset()..]));
                }
                values.byte_offset()
            }
            // This brace begins no JSON, so the search goes on after it.
            _ => 1,
        };
        rest = &rest[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_inside_prose() {
        let found: Option<serde_json::Value> =
            last_json("Use {braces}. Not {\"a\":0}.\n```json\n{\"a\":{\"b\":1}}\n```");
        assert_eq!(found, Some(serde_json::json!({"a": {"b": 1}})));
    }
}
