//! `secret`: a known secret or a token that the work adds, in a file or anywhere in its commits.

use std::{collections::BTreeSet, ops::Range};

use anyhow::Result;
use bstr::ByteSlice;

use super::Subject;
use crate::{
    repo::{Change, Objects, Repo},
    secrets::{Redactor, mask},
    timeline::{Finding, FindingKind},
};

pub(super) fn find(subject: &Subject) -> Result<Vec<Finding>> {
    let inspector = subject.inspector;
    in_work(&inspector.repo, &inspector.redactor, &subject.work.tree, &subject.work.head)
}

/// The secrets in `tree`, and in the commits that lead to `head`.
pub fn in_work(repo: &Repo, redactor: &Redactor, tree: &str, head: &str) -> Result<Vec<Finding>> {
    let objects = repo.objects()?;
    let mut findings = Vec::new();
    let mut seen = BTreeSet::new();
    let mut look = |change: &Change, place: &str| {
        let Some(new) = change.new.filter(|new| seen.insert((change.path.clone(), new.id))) else { return };
        let since_start = Change { old: objects.entry(&repo.start_tree, &change.path), ..change.clone() };
        let in_content = added(&objects, redactor, &since_start)
            .first()
            .and_then(|range| Some(objects.blob(new)?.content()[..range.start].find_iter("\n").count() + 1));
        if let Some(line) = in_content.or(in_name(redactor, &since_start).then_some(1)) {
            findings.push(finding(&change.name(), line, format!("A secret is in this file{place}.")));
        }
    };
    objects.changes(&repo.start_tree, tree)?.iter().for_each(|change| look(change, ""));
    let mut in_messages = Vec::new();
    for commit in objects.commits(&repo.base, head) {
        let short = &commit.id[..8];
        objects.changes_of(&commit.id)?.iter().for_each(|change| look(change, &format!(", in commit {short}")));
        let commit = objects.commit(&commit.id)?;
        if [commit.message_raw_bytes(), commit.raw_header_bytes()].iter().any(|part| !redactor.find(part).is_empty()) {
            in_messages.push(finding("", 1, format!("A secret is in the message of commit {short}.")));
        }
    }
    findings.extend(in_messages);
    Ok(findings)
}

/// `tree` with each secret that it adds to `before` masked.
pub fn scrub(repo: &Repo, redactor: &Redactor, before: &str, tree: &str) -> Result<String> {
    let objects = repo.objects()?;
    let mut edits = Vec::new();
    for change in objects.changes(before, tree)? {
        let Some(mut entry) = change.new else { continue };
        let ranges = added(&objects, redactor, &change);
        if let Some(blob) = objects.blob(entry).filter(|_| !ranges.is_empty()) {
            entry = repo.write_blob(entry, &mask(blob.content(), &ranges))?;
        }
        if in_name(redactor, &change) {
            let path = mask(&change.path, &redactor.find(&change.path)).into();
            edits.extend([Change { new: None, ..change }, Change { path, old: None, new: Some(entry) }]);
        } else if !ranges.is_empty() {
            edits.push(Change { new: Some(entry), ..change });
        }
    }
    repo.with_changes(tree, &edits)
}

/// Where the new file holds a secret that the old one did not.
fn added(objects: &Objects, redactor: &Redactor, change: &Change) -> Vec<Range<usize>> {
    let Some(new) = change.new.and_then(|entry| objects.blob(entry)) else { return Vec::new() };
    let mut ranges = redactor.find(new.content());
    if let Some(old) = change.old.filter(|_| !ranges.is_empty()).and_then(|entry| objects.blob(entry)) {
        let known: BTreeSet<_> = redactor.find(old.content()).into_iter().map(|range| &old.content()[range]).collect();
        ranges.retain(|range| !known.contains(&new.content()[range.clone()]));
    }
    ranges
}

fn in_name(redactor: &Redactor, change: &Change) -> bool {
    change.old.is_none() && !redactor.find(&change.path).is_empty()
}

fn finding(path: &str, line: usize, message: String) -> Finding {
    Finding { kind: FindingKind::Secret, path: path.into(), line, message }
}
