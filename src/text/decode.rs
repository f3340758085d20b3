//! Turns bytes into text.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result, ensure};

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
