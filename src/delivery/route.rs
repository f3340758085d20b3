//! Answers where a run's work goes now, since people merge, rename and delete branches meanwhile.
//!
//! The work goes where GitHub would send an open pull request: to a renamed branch under its new
//! name, and from a branch that was merged and deleted to the one that it was merged into. This is
//! asked before a run starts, so that none is paid for in vain, and again when the work is pushed.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio::runtime::Handle;

use super::{branches::is_own_branch, refs::RemoteRefs, remote_history::RemoteHistory};
use crate::{
    github::{ApiError, Pull, PullNumber, Pulls},
    model::CommitId,
};

/// How many branches are asked whether a deleted one was merged into them with no pull request.
/// Each takes a request.
const MAX_SEARCHED_BRANCHES: usize = 30;

/// Where work was meant to go when its job began.
pub struct PlannedRoute {
    /// The branch that the work is meant for.
    pub target: String,
    /// The pull request whose head is `target`.
    pub pull: Option<PullNumber>,
    /// A commit of `target`, by which its changes are recognised in another branch.
    pub commit: CommitId,
    /// The setting `branch-prefix`. No work is sent on to a branch of Foreman's own.
    pub branch_prefix: String,
}

/// Where work goes now.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkRoute {
    /// To its target, as planned.
    Unchanged,
    /// Onto its pull request, which is open, and goes into this branch by now.
    PullInto(String),
    /// Into this branch, which has taken the target's place.
    Moved(String),
    /// Nowhere, because this branch was deleted, and no other is known to have its changes.
    Deleted(String),
    /// Nowhere, because somebody has closed this pull request of Foreman's. A new one would bring
    /// back what they refused.
    Closed(PullNumber),
}

impl WorkRoute {
    /// The branch that the work is merged into in the end, if that may differ from the plan.
    pub fn upstream(&self) -> Option<&str> {
        match self {
            Self::PullInto(branch) | Self::Moved(branch) => Some(branch),
            Self::Unchanged | Self::Deleted(_) | Self::Closed(_) => None,
        }
    }
}

impl PlannedRoute {
    /// Where the work goes now. What GitHub cannot say counts as unchanged, since a push reports its
    /// own failure.
    pub fn now(&self, history: &RemoteHistory) -> WorkRoute {
        // A push must not depend on the API, so a pull request that cannot be read counts as open.
        let pull = self.pull.and_then(|number| {
            let pull = Handle::current().block_on(Pulls(history.client).get(number));
            pull.inspect_err(|error| tracing::debug!("#{number} cannot be read: {error}"))
                .ok()
        });
        let tip = history.remote.tip_of(&history.git, &self.target);
        let tip = tip.inspect_err(|error| tracing::debug!("{} is not known: {error}", self.target));
        let is_gone = matches!(tip, Ok(None));
        let (branch, commit) = match &pull {
            None if is_gone => (&self.target, &self.commit),
            None => return WorkRoute::Unchanged,
            Some(pull) if pull.is_merged() => (&pull.base.name, &pull.head.sha),
            Some(pull) if is_gone => (&self.target, &pull.head.sha),
            Some(pull) if self.is_refused(history, pull) => return WorkRoute::Closed(pull.number),
            // Nobody would see work on the branch of a closed pull request.
            Some(pull) if pull.is_closed() => (&pull.base.name, &pull.base.sha),
            Some(pull) => return WorkRoute::PullInto(pull.base.name.clone()),
        };
        let followed = self.follow(history, branch.clone(), commit);
        followed.unwrap_or_else(|error| {
            tracing::debug!("cannot tell what became of {branch}: {error:#}");
            // The pull request is known to take no more work, so its branch must get no push.
            match &pull {
                Some(pull) => WorkRoute::Moved(pull.base.name.clone()),
                None => WorkRoute::Unchanged,
            }
        })
    }

    /// Whether `pull` is Foreman's own, and was closed without its change landing in another way.
    fn is_refused(&self, history: &RemoteHistory, pull: &Pull) -> bool {
        if !pull.is_closed() || !is_own_branch(&self.target, &self.branch_prefix) {
            return false;
        }
        // If its base is gone, GitHub has closed it, and nobody has refused anything.
        let base = history.remote.tip_of(&history.git, &pull.base.name);
        matches!(base, Ok(Some(tip)) if !history.has_landed(&pull.head.sha, &tip))
    }

    /// Follows `branch`, which had `commit`, through its renames and merges to one that exists.
    fn follow(
        &self,
        history: &RemoteHistory,
        mut branch: String,
        commit: &CommitId,
    ) -> Result<WorkRoute> {
        let refs = history.remote.list_refs(&history.git)?;
        let mut seen = BTreeSet::new();
        while refs.branch(&branch).is_none() {
            // Two branches may have been merged into each other.
            if !seen.insert(branch.clone()) {
                return Ok(WorkRoute::Deleted(branch));
            }
            match self.successor(history, &refs, &branch, commit)? {
                Some(next) => branch = next,
                None => return Ok(WorkRoute::Deleted(branch)),
            }
        }
        Ok(WorkRoute::Moved(branch))
    }

    /// The branch that took the place of `gone`, which had `commit`. It may be gone too.
    fn successor(
        &self,
        history: &RemoteHistory,
        refs: &RemoteRefs,
        gone: &str,
        commit: &CommitId,
    ) -> Result<Option<String>> {
        let renamed = ask(history.client.current_name_of_branch(gone))?;
        if let Some(name) = renamed.filter(|name| name != gone) {
            return Ok(Some(name));
        }
        let pulls = ask(Pulls(history.client).list_from("closed", gone))?.unwrap_or_default();
        let latest = pulls.iter().max_by_key(|pull| pull.number.0);
        if let Some(pull) = latest
            && pull.is_merged()
            && !was_merged_before(history, pull, commit)
        {
            return Ok(Some(pull.base.name.clone()));
        }
        // A merge bot closes the pull request of what it lands, and a person may merge with none.
        let likely = latest.map(|pull| &pull.base.name).into_iter();
        let landed_on = likely.chain(&refs.default_branch).find(|name| {
            refs.branch(name)
                .is_some_and(|tip| history.has_landed(commit, tip))
        });
        Ok(landed_on
            .cloned()
            .or_else(|| self.only_branch_with(history, refs, commit)))
    }

    /// The one branch of a person's that has `commit`, as after a merge or a rename with plain git.
    fn only_branch_with(
        &self,
        history: &RemoteHistory,
        refs: &RemoteRefs,
        commit: &CommitId,
    ) -> Option<String> {
        let mut branches: Vec<_> = refs.branches().collect();
        branches.retain(|(name, _)| !is_own_branch(name, &self.branch_prefix));
        // Among too many branches, only those that are at the commit can be told for nothing.
        let may_ask = branches.len() <= MAX_SEARCHED_BRANCHES;
        branches.retain(|(_, tip)| *tip == commit || (may_ask && history.contains(tip, commit)));
        match branches.as_slice() {
            [(name, _)] => Some((*name).to_owned()),
            _ => None,
        }
    }
}

/// Whether `commit` builds on the merge of `pull`, which was then of an earlier branch of the same
/// name.
fn was_merged_before(history: &RemoteHistory, pull: &Pull, commit: &CommitId) -> bool {
    let merge = pull.merge_commit_sha.as_ref();
    merge.is_some_and(|merge| merge != commit && history.contains(commit, merge))
}

/// Runs an API call to its end. A refusal is `None`, but an outage stays an error, so that it does
/// not pass for a deleted branch.
fn ask<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<Option<T>> {
    match Handle::current().block_on(call) {
        Ok(reply) => Ok(Some(reply)),
        Err(error) if error.is_outage() => Err(error.into()),
        Err(error) => {
            tracing::debug!("GitHub does not say: {error}");
            Ok(None)
        }
    }
}
