//! A command's result, on stdout.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::{logging::terminal, util::blocking};

/// How long a reader has to take the result of a cancelled run.
const TIME_AFTER_CANCEL: Duration = Duration::from_secs(2);

/// It follows all progress so far. A reader that has had enough is no failure.
pub fn print(text: &str) -> Result<()> {
    terminal::flush();
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// As [`print`], but a signal ends the wait for a reader.
pub async fn print_until_cancelled(text: String, cancel: &CancellationToken) -> Result<()> {
    let too_late = async {
        cancel.cancelled().await;
        tokio::time::sleep(TIME_AFTER_CANCEL).await;
    };
    tokio::select! {
        printed = blocking(move || print(&text)) => printed,
        () = too_late => Ok(()),
    }
}
