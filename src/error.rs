//! The one distinction between errors that decides the exit status.
//!
//! Foreman's errors are `anyhow` errors. A command wraps those that the user can correct in a
//! [`SetupError`], and exits with 2 for them. Any other is Foreman's own failure, and exits with 1.

/// Bad settings or set-up, found before any coding agent starts. The user has to change something.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct SetupError(#[from] anyhow::Error);
