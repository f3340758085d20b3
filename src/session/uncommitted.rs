//! The changes that the user had not committed, and whether the work still has them.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use fs_err as fs;

use super::{
    loss::{Loss, quoted},
    lost_lines::{self, LineFate, Versions},
};
use crate::{
    model::TreeId,
    repo::{Change, Objects, Repo, busy},
    text,
};

/// Where the store has the user's version of each file that has lost some of it.
const DIR: &str = "uncommitted";

/// The user's changes to the files of the checkout.
pub(super) struct Uncommitted {
    /// Each with the tree that has its new side.
    changes: Vec<(Change, TreeId)>,
}

impl Uncommitted {
    /// `on_top_of_work` has the user's edits to files that an earlier run had changed.
    pub fn record(repo: &Repo, on_top_of_work: Vec<Change>) -> Result<Self> {
        let objects = repo.objects()?;
        let at_start = objects.changes(&objects.tree_of(&repo.base)?, &repo.start_tree)?;
        let at_start = at_start.into_iter().map(|it| (it, repo.start_tree.clone()));
        let later = on_top_of_work.into_iter();
        let later = later.map(|it| (it, repo.opened.tree.clone()));
        Ok(Self {
            changes: at_start.chain(later).collect(),
        })
    }

    /// `patch` is the file in the run directory that has all of the changes, if there is one.
    pub fn losses(&self, repo: &Repo, work: &TreeId, patch: Option<&str>) -> Result<Vec<Loss>> {
        let objects = repo.objects()?;
        let is_touched =
            |(change, _): &&(Change, _)| objects.entry(work, &change.path) != change.new;
        let touched: Vec<_> = self.changes.iter().filter(is_touched).collect();
        if touched.is_empty() {
            return Ok(Vec::new());
        }
        let done = objects.changes(&repo.start_tree, work)?;
        let added = added_lines(&objects, &done);
        let added = added.iter().map(String::as_str).collect();
        let mut harmed = Vec::new();
        for (change, tree) in touched {
            let was_moved = done
                .iter()
                .any(|it| it.new.is_some() && it.new == change.new);
            let fate = fate(&objects, change, work, &added);
            if !was_moved && fate != LineFate::Kept {
                harmed.push((change, tree, fate));
            }
        }
        let paths = harmed.iter().map(|(change, ..)| change.path.clone());
        let busy = busy::keep_changing(&repo.checkout.root, paths);
        harmed.retain(|(change, ..)| !busy.contains(&change.path));
        let dir = repo.store.path().join(DIR);
        fs::create_dir_all(&dir)?;
        for tree in [&repo.start_tree, &repo.opened.tree] {
            let in_tree = harmed
                .iter()
                .filter(|it| it.1 == tree && it.0.new.is_some());
            let paths: Vec<_> = in_tree.map(|it| it.0.relative_path().into()).collect();
            repo.store.check_out(tree, &paths, &dir)?;
        }
        let losses = harmed.iter().map(|(change, _, fate)| match change.new {
            Some(_) => loss(
                &change.name(),
                fate,
                &dir.join(change.relative_path()),
                patch,
            ),
            None => deletion_undone(change),
        });
        Ok(losses.collect())
    }
}

/// `copy` is the user's version of the file.
pub(super) fn loss(path: &str, fate: &LineFate, copy: &Path, patch: Option<&str>) -> Loss {
    let mut what = match fate {
        LineFate::Kept | LineFate::Lost(0) => "What you had not committed is gone.".to_owned(),
        LineFate::Lost(count) => format!(
            "{} that you had not committed {} gone.",
            text::count(*count, "line"),
            if *count == 1 { "is" } else { "are" }
        ),
        LineFate::Edited(_) => "The worker has edited what you had not committed.".to_owned(),
    };
    what.extend(patch.map(|name| format!(" It is in {name}.")));
    Loss {
        path: path.into(),
        message: format!(
            "{what} To restore it, copy or merge your version: {}",
            quoted(copy)
        ),
        needs_approval: matches!(fate, LineFate::Lost(_)),
    }
}

fn deletion_undone(change: &Change) -> Loss {
    Loss {
        path: change.name().into_owned(),
        message: "You had deleted this file, and it is back. To restore that, delete it again."
            .into(),
        needs_approval: false,
    }
}

fn fate(objects: &Objects, change: &Change, work: &TreeId, added: &HashSet<&str>) -> LineFate {
    let now = objects.entry(work, &change.path);
    if change.new.is_some_and(|it| it.is_submodule()) {
        return LineFate::Kept;
    }
    let texts = [change.old, change.new, now].map(|entry| objects.text(entry));
    let by_lines = match &texts {
        [Some(committed), Some(theirs), Some(now)] => lost_lines::fate(
            &Versions {
                committed,
                theirs,
                now,
            },
            added,
        ),
        _ if now.is_none() || now == change.old => LineFate::Lost(0),
        _ => LineFate::Edited(0),
    };
    // A change of white space or of the mode has no lines.
    let [committed, theirs, _] = texts
        .each_ref()
        .map(|it| it.as_deref().map(lost_lines::lines));
    let is_layout_only = committed == theirs;
    if by_lines == LineFate::Kept && is_layout_only && now == change.old {
        LineFate::Lost(0)
    } else {
        by_lines
    }
}

/// The lines that `changes` add to their files.
fn added_lines(objects: &Objects, changes: &[Change]) -> Vec<String> {
    let mut added = Vec::new();
    for change in changes {
        let [old, new] = [change.old, change.new].map(|it| objects.text(it).unwrap_or_default());
        let old: HashSet<_> = lost_lines::lines(&old).into_iter().collect();
        let new = lost_lines::lines(&new).into_iter();
        added.extend(new.filter(|line| !old.contains(line)).map(String::from));
    }
    added
}
