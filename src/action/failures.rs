//! How the GitHub Action presents a failure: with advice on what to do, and as a warning if the run
//! can go on.
//!
//! GitHub's own messages seldom name the setting that is at fault, so the code that calls GitHub
//! adds that here. A post is what the action writes on GitHub, such as a check, an issue or a
//! comment. Most posts are best effort: one that fails becomes a warning in the log and in the
//! later posts.

use std::cell::RefCell;

use anyhow::{Error, Result};

use super::runner::output;
use crate::{
    delivery::RemoteError,
    error::SetupError,
    github::ApiError,
    secrets::{Redacted, Redactor},
};

/// Both names are inputs of the action. `push-token` is for pushes and pull requests alone.
const TOKEN_HINT: &str = "the token was rejected, so check `github-token` and `push-token`";

/// A permission of the workflow's token, as a workflow file writes it.
#[derive(Clone, Copy, strum::Display)]
pub enum WorkflowPermission {
    #[strum(to_string = "checks: write")]
    Checks,
    #[strum(to_string = "issues: write")]
    Issues,
    #[strum(to_string = "issues: read")]
    ReadIssues,
    #[strum(to_string = "pull-requests: write")]
    PullRequests,
}

/// Adds advice to the error of a call that needs `permission`.
pub fn with_permission_hint<T>(
    permission: WorkflowPermission,
    result: Result<T, ApiError>,
) -> Result<T> {
    result.map_err(|error| match hint(permission, &error) {
        Some(hint) => Error::new(error).context(hint),
        None => error.into(),
    })
}

fn hint(permission: WorkflowPermission, error: &ApiError) -> Option<String> {
    Some(match error {
        ApiError::TokenRejected(_) => TOKEN_HINT.into(),
        // GitHub answers 404 for what the token may not see.
        ApiError::Forbidden(_) | ApiError::NotFound(_) => {
            format!("add `{permission}` to the workflow's `permissions`")
        }
        ApiError::IssuesDisabled(_) => {
            "issues are turned off, so turn them on in the repository's settings".into()
        }
        ApiError::IssueGone(_) => {
            "the issue is no longer in this repository, so start the job again from another".into()
        }
        ApiError::IssueLocked(_) => "the conversation is locked, so unlock it".into(),
        // That setting is off by default (the README of peter-evans/create-pull-request).
        ApiError::PullsNotAllowed(_) => {
            "turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's settings, or set `push-token`".into()
        }
        _ => return None,
    })
}

/// Classifies a failure from before the coding agent starts.
///
/// It is the user's to correct, and so becomes a [`SetupError`], unless GitHub was unavailable.
/// Foreman exits with 2 for a [`SetupError`], and with 1 for any other error.
pub fn outage_or_bad_setup(error: Error) -> Error {
    let is_outage = error.downcast_ref().is_some_and(ApiError::is_outage)
        || error.downcast_ref().is_some_and(RemoteError::is_outage);
    if is_outage {
        return error.context("GitHub could not be reached, so run the job again");
    }
    let error = match error.downcast_ref() {
        Some(ApiError::TokenRejected(_)) => error.context(TOKEN_HINT),
        _ => error,
    };
    SetupError::from(error).into()
}

/// A warning is cut to this length, since it may quote a long error.
const MAX_WARNING_BYTES: usize = 700;

/// What has gone wrong so far without ending the run, each with its fix. Later posts list them.
pub struct StepWarnings {
    redactor: Redactor,
    list: RefCell<Vec<Redacted>>,
}

impl StepWarnings {
    pub fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            list: RefCell::default(),
        }
    }

    /// Masks the secrets in `text`, shows it in the workflow's log, and keeps it for later posts.
    pub fn add(&self, text: &str) {
        tracing::debug!("warning: {text}");
        let warning = self.redactor.clean(text).one_line(MAX_WARNING_BYTES);
        output::warn(&warning);
        self.list.borrow_mut().push(warning);
    }

    /// Turns an error into `None` and a warning that begins with `what`, such as "The reply was not
    /// posted".
    pub fn warn_on_error<T>(&self, what: &str, result: Result<T>) -> Option<T> {
        result
            .inspect_err(|error| self.add(&format!("{what}: {error:#}")))
            .ok()
    }

    /// Like [`Self::warn_on_error`], for a look at what earlier runs have left, which needs
    /// `permission`.
    ///
    /// A job that may not look still runs, or a missing permission would stop it for good. An outage
    /// stays an error: it passes, and is no reason to pay for a run that may have been made already.
    pub fn warn_unless_outage<T: Default>(
        &self,
        what: &'static str,
        permission: WorkflowPermission,
        result: Result<T, ApiError>,
    ) -> Result<T> {
        match result {
            Err(error) if error.is_outage() => Err(Error::new(error).context(what)),
            result => {
                let result = with_permission_hint(permission, result);
                Ok(self.warn_on_error(what, result).unwrap_or_default())
            }
        }
    }

    /// All warnings so far, one to a line.
    pub fn text(&self) -> String {
        let list = self.list.borrow();
        let lines: Vec<&str> = list.iter().map(Redacted::as_str).collect();
        lines.join("\n")
    }
}
