//! Finds the open pull requests that may make the work's own needless: those that change the same lines,
//! or close the same issue.
//!
//! This is done after the push, so that it sees what was opened during the run. It takes one request and
//! one fetch, however many there are. *Upstream* is the branch that the work is to be merged into.

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::{branches::Destination, push::Pushed, remote_history::RemoteHistory};
use crate::{
    github::{Pull, Pulls},
    languages,
    model::{CommitId, Overlap},
    repo::{Change, Objects},
    supervisor::DeliveryOrder,
    text::{
        self,
        diff::{self, Hunk, LineMap},
    },
};

/// In a shallow checkout, a pull request with more commits than this is not compared.
const MAX_COMMITS: u32 = 100;
/// How long the list of pull requests may take. A rate limit is not waited out for its sake.
const MAX_WAIT: Duration = Duration::from_secs(30);
const MAX_OVERLAPS: usize = 10;
const MAX_PLACES: usize = 20;

/// The finished work, and where it goes.
pub(super) struct OverlapSearch<'a> {
    pub history: &'a RemoteHistory<'a>,
    pub destination: &'a Destination,
    pub pushed: &'a Pushed,
    pub order: &'a DeliveryOrder<'a>,
}

impl OverlapSearch<'_> {
    /// What the open pull requests from the repository's own branches have in common with the work.
    pub fn run(&self) -> Vec<Overlap> {
        // Whether a person's pull request is needed is for them to say.
        if self.destination.is_a_persons_pull {
            return Vec::new();
        }
        logged(self.compare_with_open_pulls()).unwrap_or_default()
    }

    fn compare_with_open_pulls(&self) -> Result<Vec<Overlap>> {
        let (client, order) = (self.history.client, self.order);
        let changes = order
            .repo
            .work_in(&self.history.objects, &order.work.tree)?;
        let listing = async {
            tokio::time::timeout(MAX_WAIT, Pulls(client).list_latest_from_own_branches()).await
        };
        let mut pulls = Handle::current().block_on(listing)??;
        let own = pulls
            .iter()
            .find(|it| Some(it.number) == self.destination.pull);
        let closed_by = |pull: &Pull| text::closed_issues(&pull.body, client.repository());
        let mut issues = own.map(closed_by).unwrap_or_default();
        issues.extend(self.destination.closes.map(|it| it.0));
        pulls.retain(|it| {
            Some(it.number) != self.destination.pull && it.head.name != self.pushed.branch
        });
        // A pull request into another branch, such as a backport, is meant to do the same.
        pulls.retain(|it| it.base.name == self.pushed.mergeability.upstream);

        let heads: Vec<_> = pulls.iter().map(|it| &it.head.sha).collect();
        let tip = match heads.as_slice() {
            [] => None,
            heads => logged(self.fetch_with_upstream(heads)),
        };
        let mut overlaps = Vec::new();
        for pull in &pulls {
            let places = tip
                .as_ref()
                .and_then(|tip| logged(self.shared_places(&changes, &pull.head.sha, tip)));
            let places = places.iter().flatten().take(MAX_PLACES);
            overlaps.push(Overlap {
                pull: pull.number.0,
                closes_the_same_issue: !closed_by(pull).is_disjoint(&issues),
                places: places.map(|it| order.redactor.redact(it)).collect(),
            });
        }
        overlaps.retain(|it| it.closes_the_same_issue || !it.places.is_empty());
        overlaps.sort_by_key(|it| !it.closes_the_same_issue);
        overlaps.truncate(MAX_OVERLAPS);
        Ok(overlaps)
    }

    /// Fetches `heads` and upstream, and returns the tip of that.
    fn fetch_with_upstream(&self, heads: &[&CommitId]) -> Result<CommitId> {
        let RemoteHistory {
            remote,
            git,
            objects,
            ..
        } = self.history;
        let tip = remote
            .tip_of(git, &self.pushed.mergeability.upstream)?
            .context("upstream is gone")?;
        let mut missing = [heads, &[&tip]].concat();
        missing.retain(|commit| !objects.has(commit));
        if !missing.is_empty() {
            remote.fetch_to_depth(git, &missing, MAX_COMMITS)?;
        }
        Ok(tip)
    }

    /// The first place in each file where both the work and the pull request at `head` change a line.
    /// `changes` are the work's, and `tip` is upstream's.
    fn shared_places(
        &self,
        changes: &[Change],
        head: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<String>> {
        let objects = &self.history.objects;
        let fork = objects.merge_base(head, tip)?;
        // One that is built on this pull request has its changes, and repeats none of them.
        let shared = objects.merge_base(head, &self.pushed.local_commit)?;
        if objects.merge_base(&shared, &fork)? != shared {
            return Ok(Vec::new());
        }
        let before = objects.tree_of(&fork)?;
        let after = objects.tree_of(head)?;
        let mut places = Vec::new();
        for own in changes {
            let other = Change {
                path: own.path.clone(),
                old: objects.entry(&before, &own.path),
                new: objects.entry(&after, &own.path),
            };
            if other.old != other.new
                && let Some(line) = first_shared_line(objects, own, &other)
            {
                places.push(format!("{}:{line}", own.name()));
            }
        }
        Ok(places)
    }
}

/// The work is on GitHub by now, so what cannot be compared is left out.
fn logged<T>(result: Result<T>) -> Option<T> {
    let result =
        result.inspect_err(|error| tracing::debug!("a pull request was not compared: {error:#}"));
    result.ok()
}

/// A file's text before and after one change.
#[derive(Clone, Copy)]
struct EditedText<'a> {
    old: &'a str,
    new: &'a str,
}

/// The first line of the file that `own` changes and `other` does too, numbered as in the work.
fn first_shared_line(objects: &Objects, own: &Change, other: &Change) -> Option<usize> {
    let are_both_gone = own.new.is_none() && other.new.is_none();
    if are_both_gone || (own.old.is_none() && other.old.is_none()) {
        return Some(1);
    }
    // A file that only one of them lacks has most often been moved, which changes no line.
    if own.new.is_none() || other.new.is_none() {
        return None;
    }
    let [own_old, own_new, other_old, other_new] =
        [own.old, own.new, other.old, other.new].map(|entry| objects.text(entry));
    let name = own.name();
    shared_line(
        EditedText {
            old: &own_old?,
            new: &own_new?,
        },
        EditedText {
            old: &other_old?,
            new: &other_new?,
        },
        languages::is_code(&name) && !languages::is_test_path(&name),
    )
}

/// As [`first_shared_line`], for two texts whose old versions may differ.
///
/// Nearly every change adds to the top of a changelog or to the end of the tests. So two additions at one
/// place count only in a file that `is_source`.
fn shared_line(own: EditedText, other: EditedText, is_source: bool) -> Option<usize> {
    let (own_old, other_old) = (diff::lines_of(own.old), diff::lines_of(other.old));
    let map = LineMap::between(other.old, own.old);
    // Where a line of the other's old text is in the work's, unless upstream has changed it since.
    let place_of = |index: usize| {
        let moved = map.new_line(index + 1) - 1;
        (own_old.get(moved) == other_old.get(index)).then_some(moved)
    };
    let mut is_replaced = vec![false; own_old.len()];
    let mut is_added_before = vec![false; own_old.len() + 1];
    for Hunk { old, .. } in diff::hunks(&other_old, &diff::lines_of(other.new)) {
        if !old.is_empty() {
            old.filter_map(place_of)
                .for_each(|index| is_replaced[index] = true);
        } else if let Some(index) = old
            .start
            .checked_sub(1)
            .map_or(Some(0), |above| Some(place_of(above)? + 1))
        {
            is_added_before[index] = true;
        }
    }
    let is_shared = |old: &Range<usize>| {
        if old.is_empty() {
            let is_inside =
                old.start > 0 && is_replaced.get(old.start - 1..=old.start) == Some(&[true, true]);
            return is_inside || (is_source && is_added_before[old.start]);
        }
        is_replaced[old.clone()].contains(&true)
            || is_added_before[old.start + 1..old.end].contains(&true)
    };
    let own_new = diff::lines_of(own.new);
    let first = diff::hunks(&own_old, &own_new)
        .into_iter()
        .find(|hunk| is_shared(&hunk.old))?;
    Some((first.new.start + 1).min(own_new.len()).max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn shared(own: [&str; 2], other: [&str; 2], is_source: bool) -> Option<usize> {
        let [own_old, own_new, other_old, other_new] =
            [own[0], own[1], other[0], other[1]].map(|it| it.replace("", "\n")[1..].to_owned());
        shared_line(
            EditedText {
                old: &own_old,
                new: &own_new,
            },
            EditedText {
                old: &other_old,
                new: &other_new,
            },
            is_source,
        )
    }

    #[test]
    fn only_a_change_to_the_same_lines_is_shared() {
        for (own, other, expected) in [
            (["abcd", "aXcd"], ["abcd", "aYcd"], Some(2)),
            (["abcd", "aXcd"], ["abcd", "abYd"], None),
            (["abcd", "ZZabcX"], ["abcd", "abc"], Some(6)),
            (["abcd", ""], ["abcd", "abYcd"], Some(1)),
            (["abcd", "abXcd"], ["abcd", "aYd"], Some(3)),
            // The other began before upstream added lines, or changed the line itself.
            (["uvabcd", "uvaXcd"], ["abcd", "aYcd"], Some(4)),
            (["uvabcd", "uXabcd"], ["abcd", "aYcd"], None),
            (["aUcd", "aXcd"], ["abcd", "aYcd"], None),
            (["", "X"], ["abcd", "aYcd"], None),
        ] {
            assert_eq!(shared(own, other, true), expected, "{own:?} {other:?}");
        }
    }

    #[test]
    fn two_additions_at_one_place_count_only_in_source() {
        for (own, other, line) in [("abX", "abY", 3), ("Xab", "Yab", 1)] {
            assert_eq!(shared(["ab", own], ["ab", other], true), Some(line));
            assert_eq!(shared(["ab", own], ["ab", other], false), None);
        }
    }
}
