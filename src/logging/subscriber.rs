//! Sends `tracing`'s lines to the run's `debug.log` and to stderr, with their secrets masked.
//!
//! The file gets all of Foreman's debug lines. Stderr gets only warnings, unless more are asked
//! for. The state is global, because logging starts before the run's directory and all of its
//! secrets are known.

use std::{
    io::{self, Write},
    path::Path,
    sync::{Mutex, PoisonError, RwLock},
};

use tracing::Level;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use super::{bounded_file::BoundedFile, terminal};
use crate::{
    secrets::{Redacted, Redactor},
    text::escape,
};

/// The log's name in a run directory.
pub const FILE: &str = "debug.log";
const MAX_LINE_BYTES: usize = 4000;

static REDACTOR: RwLock<Option<Redactor>> = RwLock::new(None);
static LOG: Mutex<BoundedFile> = Mutex::new(BoundedFile::Pending(Vec::new()));

/// Starts logging. Call it once, before anything else runs.
pub fn init(redactor: Redactor) {
    set_redactor(redactor);
    let file = fmt::layer()
        .with_ansi(false)
        .with_writer(|| FileWriter)
        .with_filter(Targets::new().with_target("foreman", Level::DEBUG));
    let stderr = fmt::layer()
        .with_ansi(false)
        .without_time()
        .with_target(false)
        .with_writer(|| StderrWriter)
        .with_filter(stderr_filter());
    tracing_subscriber::registry()
        .with(file)
        .with(stderr)
        .init();
}

/// Replaces what masks the secrets, when more become known after [`init`], such as the GitHub
/// Action's inputs.
pub fn set_redactor(redactor: Redactor) {
    *REDACTOR.write().unwrap_or_else(PoisonError::into_inner) = Some(redactor);
}

/// Writes the lines so far, and all later ones, to `debug.log` in `run_dir`.
pub fn write_to(run_dir: &Path) {
    let path = run_dir.join(FILE);
    // The lock is released before the warning below, which takes it too.
    let opened = LOG
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .open(&path);
    if let Err(error) = opened {
        tracing::warn!(
            "cannot write {}, so this run has no log: {error}",
            path.display()
        );
    }
}

/// Which lines go to stderr: warnings, unless `FOREMAN_LOG` or a workflow's debug logging asks for
/// more.
fn stderr_filter() -> EnvFilter {
    let chosen = std::env::var("FOREMAN_LOG")
        .ok()
        .filter(|filter| !filter.trim().is_empty());
    // A filter that does not parse is ignored. That cannot be logged, since logging has not
    // started.
    if let Some(filter) = chosen.and_then(|filter| EnvFilter::try_new(filter).ok()) {
        return filter;
    }
    let is_debugging = std::env::var_os("RUNNER_DEBUG").is_some_and(|value| value == "1");
    EnvFilter::new(if is_debugging {
        "foreman=debug"
    } else {
        "foreman=warn"
    })
}

/// One formatted event as one line with no secret in it.
fn redacted_line(event: &[u8]) -> Redacted {
    let redactor = REDACTOR.read().unwrap_or_else(PoisonError::into_inner);
    let line = redactor
        .as_ref()
        .map(|redactor| redactor.clean(&String::from_utf8_lossy(event)));
    // With no redactor the line is dropped, since it might hold a secret.
    line.unwrap_or_default().one_line(MAX_LINE_BYTES)
}

/// Writes to the run's log. `tracing` hands it each event in a single call.
struct FileWriter;

/// Writes to stderr, which a workflow runner may be reading for commands.
struct StderrWriter;

// Neither writer reports a failure: a full disk or a closed terminal is no reason to end a run.

impl Write for FileWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", escape::log(&redacted_line(event)));
        LOG.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .append(line.as_bytes())
            .ok();
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for StderrWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        terminal::eprint(&escape::log(&redacted_line(event)));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
