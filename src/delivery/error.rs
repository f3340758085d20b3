//! Sorts a failed push or fetch into the cases that callers act on, such as retrying or trying
//! another token. No other file here reads git's messages.
//!
//! Those messages quote the names of repositories and branches, and may quote commit messages. So a
//! single word is never matched: only git's status for the ref (`git-push(1)`, "Output"), or a
//! whole phrase of git's or GitHub's own. The tests below have whole messages.

use std::sync::LazyLock;

use regex::Regex;

use crate::{github::ApiError, repo::GitError};

/// GitHub's refusal of a token that may not change workflows, at the start of a line. The
/// workflow's own token never may (peter-evans/create-pull-request#1234).
static WORKFLOW_REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^(remote: +(error: |- )?)?refusing to allow an? [\w ]+ to create or update workflow",
    )
    .expect("the pattern is valid")
});
/// GitHub's words when that check ran out of time, which can be transient (cli/cli#13635).
const WORKFLOW_TIMEOUT: &str = "Unable to determine if workflow can be created or updated";

/// GitHub's words when a branch takes only signed commits.
const UNSIGNED: &str = "Commits must have verified signatures";

/// Signs of a bad token. After a 401 git wants to ask for a user name, and cannot.
const TOKEN_REJECTED: [&str; 3] = [
    "could not read Username",
    "Authentication failed for",
    "returned error: 401",
];
/// Signs of a good token that lacks a permission.
const DENIED: [&str; 3] = [
    "returned error: 403",
    "remote: Permission to ",
    "remote: Write access to repository not granted",
];
/// Signs of a missing branch, commit or repository.
const NOT_FOUND: [&str; 5] = [
    "couldn't find remote ref",
    "not our ref",
    "Repository not found",
    "' not found",
    "returned error: 404",
];
/// Any server error (the `5` begins every 5xx status), a timeout, or a rate limit.
const TRANSIENT: [&str; 3] = [
    "returned error: 5",
    "returned error: 408",
    "returned error: 429",
];
/// Failures that stay until someone acts, though git goes on to report a lost connection. The `4`
/// begins every 4xx status.
const LASTING: [&str; 4] = [
    "returned error: 4",
    "SSL certificate problem",
    "certificate verification failed",
    "No space left on device",
];
/// Signs of a transfer that broke off, or never began.
const CONNECTION_LOST: [&str; 8] = [
    "fatal: unable to access '",
    "RPC failed",
    "early EOF",
    "unexpected disconnect",
    "the remote end hung up unexpectedly",
    "expected flush after",
    "remote: Internal Server Error",
    "remote: fatal error in commit_refs",
];

/// Why a push or a fetch failed. The text of each case is git's, with any secrets still in it.
#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// The token lacks a permission.
    #[error("{0}")]
    Denied(String),
    /// The token is wrong, or has expired.
    #[error("{0}")]
    TokenRejected(String),
    /// The token may not change workflow files.
    #[error("{0}")]
    WorkflowScope(String),
    /// GitHub ran out of time to tell whether workflow files changed. Another try may pass.
    #[error("{0}")]
    WorkflowCheckTimedOut(String),
    /// The branch has commits that the push lacks.
    #[error("{0}")]
    NonFastForward(String),
    /// The push is from a shallow clone, whose oldest commit is on none of the server's refs.
    #[error("{0}")]
    ShallowBase(String),
    /// The branch takes only signed commits.
    #[error("{0}")]
    Unsigned(String),
    /// A ruleset, a branch protection or a hook refused the push.
    #[error("{0}")]
    Ruleset(String),
    /// There is no such repository, branch or commit.
    #[error("{0}")]
    NotFound(String),
    /// A server error, a rate limit or a lost connection.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Other(String),
}

impl RemoteError {
    /// Whether the same command may succeed later, with nothing changed by the user.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Transient(_))
    }

    /// Whether to run the command again. An unknown failure is retried too, since a few seconds
    /// cost less than lost work.
    pub(super) fn is_worth_retrying(&self) -> bool {
        matches!(
            self,
            Self::Transient(_) | Self::WorkflowCheckTimedOut(_) | Self::Other(_)
        )
    }

    /// Whether the push may pass without its changes to workflow files.
    pub(super) fn is_about_workflows(&self) -> bool {
        matches!(
            self,
            Self::WorkflowScope(_) | Self::WorkflowCheckTimedOut(_)
        )
    }

    /// The error of a push, with what the user can do about it.
    pub(super) fn with_push_advice(self) -> anyhow::Error {
        let advice = match self {
            Self::Denied(_) => "add `contents: write` to the workflow's `permissions`",
            Self::TokenRejected(_) => {
                "the token was rejected, so check `github-token` and `push-token`"
            }
            Self::WorkflowScope(_) | Self::WorkflowCheckTimedOut(_) => {
                "GitHub takes this push only from a `push-token` that may change workflows"
            }
            Self::Ruleset(_) | Self::Unsigned(_) => {
                "GitHub refused the push, so check the repository's rulesets and `push-token`"
            }
            Self::ShallowBase(_) => "GitHub no longer has the commit that the work builds on",
            Self::Transient(_) => "GitHub could not be reached",
            Self::NonFastForward(_) | Self::NotFound(_) | Self::Other(_) => return self.into(),
        };
        anyhow::Error::new(self).context(advice)
    }

    /// The error of a fetch, with what the user can do about it.
    pub(super) fn with_fetch_advice(self) -> anyhow::Error {
        match self {
            Self::Denied(_) => anyhow::Error::new(self)
                .context("add `contents: read` to the workflow's `permissions`"),
            Self::TokenRejected(_) => self.with_push_advice(),
            _ => self.into(),
        }
    }

    /// Sorts a push that reached the server. `status` is like `[rejected] (fetch first)`, and
    /// `message` becomes the error's text.
    fn from_ref_status(status: &str, stderr: &str, message: String) -> Self {
        // git itself did not send the ref, which for a branch means that it is no fast-forward.
        if status.starts_with("[rejected]") {
            return Self::NonFastForward(message);
        }
        let Some(reason) = status.strip_prefix("[remote rejected] (") else {
            // This is `[remote failure]`: the server did not say what became of the push.
            return Self::Transient(message);
        };
        // `reason` still ends in the status's closing parenthesis.
        if WORKFLOW_REFUSAL.is_match(reason) || WORKFLOW_REFUSAL.is_match(stderr) {
            Self::WorkflowScope(message)
        } else if reason.starts_with(WORKFLOW_TIMEOUT) {
            Self::WorkflowCheckTimedOut(message)
        } else if stderr.contains(UNSIGNED) {
            Self::Unsigned(message)
        } else if reason == "shallow update not allowed)" {
            Self::ShallowBase(message)
        } else if reason == "permission denied)" {
            Self::Denied(message)
        } else if reason == "Internal Server Error)" || reason == "failure)" {
            Self::Transient(message)
        } else {
            Self::Ruleset(message)
        }
    }

    /// Sorts a failure that has no status for a ref: a fetch, or a push that did not get that far.
    fn from_stderr(stderr: &str, message: String) -> Self {
        // git often reports a lost connection after the real cause, so that is looked for last.
        if has_any(stderr, &TOKEN_REJECTED) {
            Self::TokenRejected(message)
        } else if has_any(stderr, &DENIED) {
            Self::Denied(message)
        } else if has_any(stderr, &NOT_FOUND) {
            Self::NotFound(message)
        } else if has_any(stderr, &TRANSIENT)
            || (has_any(stderr, &CONNECTION_LOST) && !has_any(stderr, &LASTING))
        {
            Self::Transient(message)
        } else {
            Self::Other(message)
        }
    }
}

impl From<GitError> for RemoteError {
    fn from(error: GitError) -> Self {
        let GitError::Failed { stdout, stderr, .. } = &error else {
            return Self::Other(format!("{:#}", anyhow::Error::new(error)));
        };
        match refused_ref_status(stdout) {
            Some(status) => Self::from_ref_status(status, stderr, format!("{error}\n{status}")),
            None => Self::from_stderr(stderr, error.to_string()),
        }
    }
}

// Signed commits reach their branch through the API, and their failures are handled like a push's.
impl From<ApiError> for RemoteError {
    fn from(error: ApiError) -> Self {
        let message = error.to_string();
        match error {
            ApiError::Unavailable(_) | ApiError::RateLimited { .. } => Self::Transient(message),
            ApiError::TokenRejected(_) => Self::TokenRejected(message),
            ApiError::Forbidden(_) | ApiError::NotFound(_) => Self::Denied(message),
            ApiError::NotFastForward(_) => Self::NonFastForward(message),
            _ => Self::Ruleset(message),
        }
    }
}

/// The status of the ref that a push could not update, if there is one.
///
/// `git push --porcelain` prints `!`, the refspec and the status, with tabs between.
fn refused_ref_status(stdout: &str) -> Option<&str> {
    let line = stdout.lines().find_map(|line| line.strip_prefix("!\t"))?;
    let (_refspec, status) = line.split_once('\t')?;
    Some(status)
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::{RemoteError::*, *};

    /// Every name in these messages holds words that mean something elsewhere in them.
    const URL: &str = "https://github.com/workflow/denied-rejected-timeout.git";

    fn failed(stdout: &str, stderr: &str) -> RemoteError {
        RemoteError::from(GitError::Failed {
            subcommand: "push".into(),
            code: Some(1),
            stdout: stdout.into(),
            stderr: stderr.into(),
        })
    }

    fn refused(status: &str, remote_says: &str) -> RemoteError {
        failed(
            &format!("To {URL}\n!\t1a2b:refs/heads/foreman/workflow-timeout/1\t{status}\nDone\n"),
            &format!("{remote_says}\nerror: failed to push some refs to '{URL}'"),
        )
    }

    fn unable_to_access(cause: &str) -> RemoteError {
        failed("", &format!("fatal: unable to access '{URL}/': {cause}"))
    }

    #[test]
    fn only_githubs_own_phrases_blame_workflow_files() {
        for reason in [
            "refusing to allow a GitHub App to create or update workflow `.github/workflows/a.yml` without `workflows` permission",
            "refusing to allow a Personal Access Token to create or update workflow `.github/workflows/a.yml` without `workflow` scope",
            "refusing to allow an OAuth App to create or update workflow `.github/workflows/a.yml` without `workflow` scope",
        ] {
            let error = refused(&format!("[remote rejected] ({reason})"), "");
            assert!(matches!(error, WorkflowScope(_)), "{error:?}");
            assert!(!error.is_worth_retrying(), "{reason}");
            assert!(error.to_string().contains(reason), "{reason}");
        }
        let slow = refused(
            "[remote rejected] (Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.)",
            "",
        );
        assert!(slow.is_about_workflows() && slow.is_worth_retrying());
    }

    #[test]
    fn a_ruleset_is_a_ruleset_whatever_it_quotes() {
        let error = refused(
            "[remote rejected] (push declined due to repository rule violations)",
            "remote: error: GH013: Repository rule violations found for refs/heads/foreman/workflow-timeout/1.\n\
             remote: - Required workflow 'CI' is not satisfied\n\
             remote: - Bad message: Stop refusing to allow a bot to create or update workflow, returned error: 403",
        );
        assert!(matches!(error, Ruleset(_)), "{error:?}");
        assert!(!error.is_worth_retrying());
        let protected = refused(
            "[remote rejected] (protected branch hook declined)",
            "remote: error: GH006: Protected branch update failed for refs/heads/main.",
        );
        assert!(matches!(protected, Ruleset(_)), "{protected:?}");
    }

    #[test]
    fn a_branch_that_has_moved_is_not_a_refusal_by_github() {
        for status in ["[rejected] (fetch first)", "[rejected] (non-fast-forward)"] {
            assert!(matches!(refused(status, ""), NonFastForward(_)), "{status}");
        }
    }

    #[test]
    fn a_missing_permission_differs_from_a_bad_token() {
        let denied = unable_to_access("The requested URL returned error: 403");
        assert!(matches!(denied, Denied(_)), "{denied:?}");
        for stderr in [
            "fatal: could not read Username for 'https://github.com': terminal prompts disabled",
            "remote: Invalid username or token.\nfatal: Authentication failed for 'https://github.com/a/b/'",
        ] {
            assert!(matches!(failed("", stderr), TokenRejected(_)), "{stderr}");
        }
    }

    #[test]
    fn what_is_gone_is_no_outage() {
        for stderr in [
            "fatal: couldn't find remote ref refs/heads/foreman/timeout/1",
            "fatal: remote error: upload-pack: not our ref 1a2b\nfatal: the remote end hung up unexpectedly",
            "remote: Repository not found.\nfatal: repository 'https://github.com/a/b/' not found",
        ] {
            assert!(matches!(failed("", stderr), NotFound(_)), "{stderr}");
        }
    }

    #[test]
    fn server_errors_and_lost_connections_are_outages() {
        for error in [
            unable_to_access("The requested URL returned error: 502"),
            unable_to_access("The requested URL returned error: 429"),
            unable_to_access("Could not resolve host: github.com"),
            unable_to_access("Empty reply from server"),
            failed(
                "",
                "error: RPC failed; curl 18 transfer closed\nfatal: early EOF",
            ),
            refused("[remote rejected] (Internal Server Error)", ""),
            refused("[remote failure] (remote failed to report status)", ""),
        ] {
            assert!(error.is_outage(), "{error:?}");
        }
    }

    #[test]
    fn a_bad_certificate_or_an_oversized_push_is_no_outage() {
        for error in [
            unable_to_access("SSL certificate problem: self-signed certificate"),
            failed(
                "",
                "error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413",
            ),
        ] {
            assert!(matches!(error, Other(_)), "{error:?}");
        }
    }
}
