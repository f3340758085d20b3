//! The type of text that is known to hold no secret.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};

use crate::text;

/// Free text with its secrets masked. It comes from a `Redactor`, or from a stored timeline.
///
/// Every field of an event that holds other people's text has this type, so none can be forgotten,
/// and tags and ids are never touched. Text is shortened only in this form, because half a secret
/// would match nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Redacted(pub(super) String);

impl Redacted {
    /// Words that are written in Foreman's source, and so hold no secret.
    pub fn literal(text: &'static str) -> Self {
        Self(text.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    #[must_use]
    pub fn trimmed(&self) -> Self {
        Self(self.0.trim().to_owned())
    }

    /// The start, in at most `limit` bytes.
    #[must_use]
    pub fn head(&self, limit: usize) -> Self {
        Self(text::head(&self.0, limit).into_owned())
    }

    /// The end, in at most `limit` bytes.
    #[must_use]
    pub fn tail(&self, limit: usize) -> Self {
        Self(text::tail(&self.0, limit).into_owned())
    }

    /// Both ends, in at most `limit` bytes.
    #[must_use]
    pub fn truncate_middle(&self, limit: usize) -> Self {
        Self(text::truncate_middle(&self.0, limit).into_owned())
    }

    /// On one line of at most `limit` bytes.
    #[must_use]
    pub fn one_line(&self, limit: usize) -> Self {
        Self(text::one_line(&self.0, limit))
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Redacted> for String {
    fn from(text: Redacted) -> Self {
        text.0
    }
}
