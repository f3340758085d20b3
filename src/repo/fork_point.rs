//! Finds the commit that the change in a checkout is measured from, for `foreman check`.
//!
//! That is the merge base of `HEAD` and the branch that the change is for, as in a pull request. So
//! what that branch has gained since is no part of the change.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow};

use super::checkout::Checkout;
use crate::model::CommitId;

/// The names that a default branch usually has, for a repository whose remotes name none.
const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];
const USUAL_REMOTES: [&str; 2] = ["origin", "upstream"];
const DEEPEN: &str = "this is a shallow clone, so run `git fetch --unshallow`, and fetch that branch if it is missing";

/// Where `HEAD` has left the branch that its change is for.
pub struct ForkPoint {
    /// That branch, or whichever revision the user gave.
    pub name: String,
    /// The commit that `name` stands for.
    pub tip: CommitId,
    pub merge_base: CommitId,
}

impl ForkPoint {
    /// Where `HEAD` has left `revision`.
    pub fn from_revision(checkout: &Checkout, revision: &str) -> Result<Self> {
        let tip = checkout.resolve(revision).map_err(|error| {
            if checkout.is_shallow() {
                anyhow!("`{revision}` is not a commit in this checkout: {DEEPEN}")
            } else {
                error
            }
        })?;
        let merge_base = checkout.git.text(&["merge-base", "HEAD", tip.as_str()]);
        let merge_base = merge_base.map_err(|error| {
            tracing::debug!("{error}");
            let advice = if checkout.is_shallow() {
                DEEPEN
            } else {
                "give another `--base`"
            };
            anyhow!("`{revision}` and `HEAD` have no commit in common: {advice}")
        })?;
        Ok(Self {
            name: revision.into(),
            tip,
            merge_base: CommitId::new(merge_base),
        })
    }

    /// Where `HEAD` has left the default branch.
    ///
    /// The repository's remotes may each have a copy of that, and any of them may be out of date. So
    /// the one counts that leaves the fewest commits as the change.
    pub fn from_default_branch(checkout: &Checkout) -> Result<Self> {
        let mut nearest: Option<(usize, Self)> = None;
        let mut failure = None;
        for branch in copies_of_the_default_branch(checkout)? {
            let fork = match Self::from_revision(checkout, &branch) {
                Ok(fork) => fork,
                Err(error) => {
                    failure = Some(error);
                    continue;
                }
            };
            let range = format!("{}..HEAD", fork.merge_base);
            let commits = checkout
                .git
                .text(&["rev-list", "--count", &range])?
                .parse()?;
            if nearest.as_ref().is_none_or(|(fewest, _)| commits < *fewest) {
                nearest = Some((commits, fork));
            }
        }
        match (nearest, failure) {
            (Some((_, fork)), _) => Ok(fork),
            (None, Some(error)) => Err(error),
            (None, None) if checkout.is_shallow() => Err(anyhow!(
                "the default branch is not in this checkout: {DEEPEN}"
            )),
            (None, None) => Err(anyhow!(
                "cannot tell which is the default branch: name the one that the change is for in `--base`"
            )),
        }
    }
}

/// One line of `git for-each-ref`.
struct ListedBranch<'a> {
    is_checked_out: bool,
    /// The whole name, such as `refs/remotes/origin/main`.
    reference: &'a str,
    /// The shortest name that is not ambiguous, such as `origin/main`.
    short: &'a str,
    /// The ref that this one stands for, as `origin/HEAD` does. It is empty for a plain branch.
    target: &'a str,
    /// The remote that this local branch tracks, if any.
    tracked_remote: &'a str,
}

impl<'a> ListedBranch<'a> {
    const FORMAT: &'static str =
        "--format=%(HEAD)%09%(refname)%09%(refname:short)%09%(symref)%09%(upstream:remotename)%09.";

    fn parse(line: &'a str) -> Option<Self> {
        let [head, reference, short, target, tracked_remote, _] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            is_checked_out: head == "*",
            reference,
            short,
            target,
            tracked_remote,
        })
    }

    /// The remote that has this branch. `None` for a local one.
    fn remote(&self) -> Option<&'a str> {
        remote_and_branch(self.reference).map(|(remote, _)| remote)
    }
}

/// The two names in `refs/remotes/REMOTE/BRANCH`. `None` for any other `reference`.
fn remote_and_branch(reference: &str) -> Option<(&str, &str)> {
    reference.strip_prefix("refs/remotes/")?.split_once('/')
}

/// The name of the branch `reference`, without that of its remote.
fn branch_name(reference: &str) -> Option<&str> {
    match remote_and_branch(reference) {
        Some((_, branch)) => Some(branch),
        None => reference.strip_prefix("refs/heads/"),
    }
}

/// The remotes that stand for the repository itself. Any other may be the fork that the change came from,
/// whose author could choose the base, and with it the settings.
fn own_remotes<'a>(branches: &[ListedBranch<'a>]) -> Vec<&'a str> {
    let has_a_usual_name =
        |it: &&ListedBranch| !it.is_checked_out && USUAL_NAMES.contains(&it.short);
    let tracked = branches
        .iter()
        .filter(has_a_usual_name)
        .map(|it| it.tracked_remote);
    let mut remotes: Vec<_> = USUAL_REMOTES.into_iter().chain(tracked).collect();
    // A clone may have given its only remote any name.
    let all: HashSet<_> = branches.iter().filter_map(ListedBranch::remote).collect();
    if all.len() == 1 {
        remotes.extend(all);
    }
    remotes
}

/// The default branch on each of the repository's own remotes, or else the local one.
fn copies_of_the_default_branch(checkout: &Checkout) -> Result<Vec<String>> {
    let args = [
        "for-each-ref",
        ListedBranch::FORMAT,
        "--sort=-refname",
        "refs/remotes",
        "refs/heads",
    ];
    let listing = checkout
        .git
        .bytes(&args)
        .context("cannot list the branches")?;
    let listing = String::from_utf8_lossy(&listing);
    let mut branches: Vec<_> = listing.lines().filter_map(ListedBranch::parse).collect();
    let own = own_remotes(&branches);
    branches.retain(|it| it.remote().is_none_or(|remote| own.contains(&remote)));
    // A clone records the remote's default branch as `origin/HEAD` (git-remote(1), `set-head`).
    let mut named: Vec<_> = branches.iter().filter(|it| !it.target.is_empty()).collect();
    named.sort_by_key(|it| it.reference != "refs/remotes/origin/HEAD");
    let names = named.iter().filter_map(|it| branch_name(it.target));
    for name in names.chain(USUAL_NAMES) {
        let is_a_copy = |it: &&ListedBranch| branch_name(it.reference) == Some(name);
        let mut copies: Vec<_> = branches.iter().filter(is_a_copy).collect();
        // What has not been pushed is a part of the change, as it would be of its pull request.
        if copies.len() > 1 {
            copies.retain(|it| it.remote().is_some());
        }
        if !copies.is_empty() {
            return Ok(copies.iter().map(|it| it.short.into()).collect());
        }
    }
    Ok(Vec::new())
}
