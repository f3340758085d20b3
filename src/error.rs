//! The one distinction between errors that decides the exit status.

/// Bad settings or set-up, found before any worker starts. The user has to change something.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct SetupError(#[from] anyhow::Error);
