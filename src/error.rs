//! The one distinction between errors that callers act on.

/// Bad settings or set-up, found before any worker starts.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub String);

impl From<anyhow::Error> for SetupError {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}
