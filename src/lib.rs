//! Foreman runs a coding agent on a checkout while nobody watches, and ends in FINISH, with
//! evidence, or in ESCALATE, with the work saved and a question for a person.
//!
//! `docs/architecture.md` is the map. The library serves the binary and its tests, and is not a
//! stable API.

mod action;
pub mod calibrate;
pub mod cli;
mod delivery;
pub mod error;
pub mod evidence;
mod github;
pub mod judge;
mod logging;
pub mod model;
pub mod observe;
pub mod policy;
pub mod process;
pub mod repo;
pub mod report;
mod sandbox;
pub mod secrets;
pub mod session;
pub mod settings;
pub mod supervisor;
pub mod text;
pub mod timeline;
pub mod worker;

// For the test that keeps `action.yml` and the docs current.
pub use action::{MATRIX_INPUT, OUTPUT_NAMES};

/// Runs git or file work off the loop's thread.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await?
}

/// A temporary directory that no other account can enter.
fn private_dir(prefix: &str) -> std::io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()
}

#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
