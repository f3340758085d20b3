//! The names by which a run recognises the comments and check runs that Foreman posted.
//!
//! Each comment begins with a tag, an HTML comment that says what it is for. Each check run has a
//! name and an external id. They are written when a run posts on GitHub, and read when a later one
//! is planned, so what is on GitHub already depends on their form.

use crate::{github::CheckRun, model::RunId};

/// How each of Foreman's own comments begins.
///
/// The author does not tell them apart: with a person's token, they come from someone with write
/// access, and could be taken for that person's `/foreman` commands.
pub const OWN_TAG: &str = "<!-- foreman-";

/// What a comment is for. Its hidden first line says so.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    /// A question for a person, or the notice that an issue has a new one.
    Escalation,
    /// How a run ended.
    Result,
    /// A result after which no question is open.
    Settled,
    /// Why a person's label or `/foreman` comment started no run.
    Refused,
}

impl Purpose {
    /// A first line for a new comment. It is unique, so that the comment can be found if GitHub's
    /// reply is lost.
    pub fn new_tag(self) -> String {
        format!("{OWN_TAG}{self} {} -->", uuid::Uuid::new_v4())
    }

    /// Whether `comment` was posted for this purpose.
    pub fn is_of(self, comment: &str) -> bool {
        comment.starts_with(&format!("{OWN_TAG}{self} "))
    }
}

/// Which of a run's check runs this is. There can be up to three, and the external id says which.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckRole {
    /// The one that is opened when the run starts.
    Main,
    /// One that is created complete, because GitHub refused to update the main one.
    Replacement,
    /// The one on the commit that Foreman pushed.
    Pushed,
}

impl CheckRole {
    /// The external id of the check run that has this role in `run`.
    pub fn external_id(self, run: &RunId) -> String {
        match self {
            Self::Main => run.to_string(),
            Self::Replacement => format!("{run}/again"),
            Self::Pushed => format!("{run}/pushed"),
        }
    }

    /// Reads the role from the external id of `check_run`.
    pub fn of(check_run: &CheckRun) -> Self {
        match check_run.external_id.rsplit_once('/') {
            Some((_, "again")) => Self::Replacement,
            Some((_, "pushed")) => Self::Pushed,
            _ => Self::Main,
        }
    }
}

/// The name of the check runs of `key`, which is the name that keeps one job apart from another.
pub fn check_name(key: &str) -> String {
    format!("Foreman ({key})")
}
