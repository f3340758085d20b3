//! The names by which a run recognises the comments and check runs of other runs.

use crate::{github::CheckRun, model::RunId};

/// How each of Foreman's own comments begins. With a person's token, they come from a writer.
pub const OWN_TAG: &str = "<!-- foreman-";

/// What a comment is for. Its hidden first line says so.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    Escalation,
    Result,
    /// A result after which no question is open.
    Settled,
    Refused,
}

impl Purpose {
    pub fn new_tag(self) -> String {
        format!("{OWN_TAG}{self} {} -->", uuid::Uuid::new_v4())
    }

    pub fn is_of(self, comment: &str) -> bool {
        comment.starts_with(&format!("{OWN_TAG}{self} "))
    }
}

/// A run can make up to three check runs, and this tells them apart. It ends the external id.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckRole {
    /// Opened when the run starts.
    Main,
    /// Created complete, because GitHub refused to update the main one.
    Replacement,
    /// On the commit that Foreman pushed.
    Pushed,
}

impl CheckRole {
    pub fn external_id(self, run: &RunId) -> String {
        match self {
            Self::Main => run.to_string(),
            Self::Replacement => format!("{run}/again"),
            Self::Pushed => format!("{run}/pushed"),
        }
    }

    pub fn of(check_run: &CheckRun) -> Self {
        match check_run.external_id.rsplit_once('/') {
            Some((_, "again")) => Self::Replacement,
            Some((_, "pushed")) => Self::Pushed,
            _ => Self::Main,
        }
    }
}

pub fn check_name(key: &str) -> String {
    format!("Foreman ({key})")
}
