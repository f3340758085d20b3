//! `secret`: a known secret or a token that the work adds, in a file or anywhere in its commits.

use std::{collections::BTreeSet, ops::Range, path::Path};

use anyhow::Result;
use bstr::ByteSlice;

use super::Subject;
use crate::{
    model::{Finding, FindingKind},
    repo::{Change, Objects, Repo},
    secrets::{Redactor, mask},
};

pub(super) fn find(subject: &Subject) -> Result<Vec<Finding>> {
    let (repo, work) = (&subject.inspector.repo, subject.work);
    between(repo, &subject.inspector.redactor, (&repo.base, &repo.start_tree), (&work.head, &work.tree))
}

/// The secrets that were added on the way from one commit and tree to another.
pub fn between(
    repo: &Repo,
    redactor: &Redactor,
    (base, before): (&str, &str),
    (head, tree): (&str, &str),
) -> Result<Vec<Finding>> {
    let objects = repo.objects()?;
    let mut findings = Vec::new();
    let mut seen = BTreeSet::new();
    let mut look = |change: &Change, place: &str| {
        if change.new.is_some_and(|new| seen.insert((change.path.clone(), new.id))) {
            let since_start = Change { old: objects.entry(before, &change.path), ..change.clone() };
            let in_content = added(repo, &objects, redactor, &since_start)
                .map(|(content, ranges)| content[..ranges[0].start].find_iter("\n").count() + 1);
            if let Some(line) = in_content.or(in_name(redactor, &since_start).then_some(1)) {
                findings.push(finding(&change.name(), line, format!("A secret is in this file{place}.")));
            }
        }
    };
    objects.changes(before, tree)?.iter().for_each(|change| look(change, ""));
    let mut in_messages = Vec::new();
    for commit in objects.commits(base, head) {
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
        if let Some((content, ranges)) = added(repo, &objects, redactor, &change) {
            entry = repo.write_blob(entry, &mask(&content, &ranges))?;
        }
        if in_name(redactor, &change) {
            let path = mask(&change.path, &redactor.find(&change.path)).into();
            edits.extend([Change { new: None, ..change }, Change { path, old: None, new: Some(entry) }]);
        } else if Some(entry) != change.new {
            edits.push(Change { new: Some(entry), ..change });
        }
    }
    repo.with_changes(tree, &edits)
}

/// Writes the patch from `old` to `new`. Its lines of context hold no uncommitted secret either.
pub fn write_patch(repo: &Repo, redactor: &Redactor, old: &str, new: &str, path: &Path) -> Result<()> {
    let committed = repo.objects()?.tree_of(&repo.base)?;
    repo.write_patch(&scrub(repo, redactor, &committed, old)?, &scrub(repo, redactor, &committed, new)?, path)
}

/// The new file, and where it holds a secret that the old one did not. `None` if it holds none.
fn added(repo: &Repo, objects: &Objects, redactor: &Redactor, change: &Change) -> Option<(Vec<u8>, Vec<Range<usize>>)> {
    let content = |entry| match repo.lfs_object(objects, entry) {
        Some(file) => std::fs::read(file).ok(),
        None => Some(objects.blob(entry)?.content().to_vec()),
    };
    let new = content(change.new?)?;
    let mut ranges = redactor.find(&new);
    if let Some(old) = change.old.filter(|_| !ranges.is_empty()).and_then(content) {
        let known: BTreeSet<_> = redactor.find(&old).into_iter().map(|range| &old[range]).collect();
        ranges.retain(|range| !known.contains(&new[range.clone()]));
    }
    (!ranges.is_empty()).then_some((new, ranges))
}

fn in_name(redactor: &Redactor, change: &Change) -> bool {
    change.old.is_none() && !redactor.find(&change.path).is_empty()
}

fn finding(path: &str, line: usize, message: String) -> Finding {
    Finding { kind: FindingKind::Secret, path: path.into(), line, message }
}
