//! Gets a commit onto a branch on GitHub: by a push, or through the API where it has to be signed.

use std::cell::RefCell;

use anyhow::{Error, Result};

use super::{
    error::RemoteError, history::History, remote::Remote, signing, upstream::git_on_store,
};
use crate::{github::GitData, model::CommitId};

/// One commit, and the ways to publish it.
pub(super) struct Pusher<'a> {
    pub remote: &'a Remote,
    pub api: GitData<'a>,
    pub history: &'a History<'a>,
    pub commit: &'a CommitId,
    pub needs_signatures: bool,
    /// Unsigned work is better than lost work, but is no FINISH.
    pub may_go_unsigned: bool,
    /// The copy of `commit` that GitHub has signed.
    pub signed: RefCell<Option<CommitId>>,
}

impl Pusher<'_> {
    /// Returns the commit that `branch` then has.
    pub fn push(&self, branch: &str) -> Result<CommitId, RemoteError> {
        if self.needs_signatures {
            match self.push_signed(branch) {
                Err(error @ RemoteError::NonFastForward(_)) => return Err(error),
                Err(error) if self.may_go_unsigned => tracing::debug!("not signed: {error}"),
                result => return result,
            }
        }
        match self
            .remote
            .push(&git_on_store(self.history.repo), self.commit, branch)
        {
            // A branch protection of the older kind is not among the rules that GitHub lists.
            Err(RemoteError::Unsigned(_)) if !self.needs_signatures => self.push_signed(branch),
            result => result.map(|()| self.commit.clone()),
        }
    }

    fn push_signed(&self, branch: &str) -> Result<CommitId, RemoteError> {
        let known = self.signed.borrow().clone();
        let signed = match known {
            Some(signed) => signed,
            None => self.sign().map_err(as_remote_error)?,
        };
        self.signed.replace(Some(signed.clone()));
        signing::wait(self.api.set_branch(branch, &signed))?;
        Ok(signed)
    }

    fn sign(&self) -> Result<CommitId> {
        let commits = self.history.unpublished_commits(self.commit)?;
        let copy = signing::copy_to_github(self.api, self.history.objects, &commits)?;
        Ok(copy.unwrap_or(self.commit.clone()))
    }
}

fn as_remote_error(error: Error) -> RemoteError {
    error
        .downcast()
        .unwrap_or_else(|other| RemoteError::Other(format!("{other:#}")))
}
