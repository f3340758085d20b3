//! Printing that survives a closed pipe.

use std::io::{self, Write};

use anyhow::Result;

/// A command's result, on stdout. A reader that has had enough is no failure.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Progress and advice, on stderr.
pub fn eprint(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}
