//! The changes that the user had not committed, and whether the work still has them.
//!
//! They are noted at the start of a local run, and compared with the *work*, the checkout's files
//! as a git tree, after each turn of the worker (the coding agent). A file that has lost some of
//! them is reported as a *loss*, and the user's version is written out in the *store*, Foreman's
//! own git directory, for them to copy back.
//!
//! The *starting tree* is the *base* commit, which the work is measured from, with those changes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{
    added_lines::AddedLines,
    loss::{Loss, quoted},
    lost_lines::{self, LineFate, Versions},
    record::EditOnWork,
};
use crate::{
    model::TreeId,
    repo::{Change, Entry, Objects, Repo, busy},
    text,
};

/// Where the store has the user's version of each file that has lost some of it.
const DIR: &str = "uncommitted";
/// What comes before the loss of a change that may be a worker's own.
const DOUBT: &str = "This file changed as an earlier run was killed, or after, so that change counts as yours too. ";

/// The user's changes to the files of the checkout.
pub(super) struct Uncommitted {
    changes: Vec<UserChange>,
}

/// The user's change to one file.
struct UserChange {
    change: Change,
    /// A tree that has the user's version of the file.
    tree: TreeId,
    /// Whether it may be the change of a worker that was killed.
    is_doubtful: bool,
}

/// A change of the user's that the work does not have as it was.
struct HarmedChange<'a> {
    of: &'a UserChange,
    fate: LineFate,
}

impl Uncommitted {
    /// Notes what the starting tree has beyond the base commit.
    ///
    /// `on_top_of_work` has the user's edits to files that an earlier run had changed. The starting
    /// tree lacks those.
    pub fn record(repo: &Repo, on_top_of_work: &[EditOnWork]) -> Result<Self> {
        let objects = repo.objects()?;
        let mut changes = Vec::new();
        for change in objects.changes(&objects.tree_of(&repo.base)?, &repo.start_tree)? {
            changes.push(UserChange {
                change,
                tree: repo.start_tree.clone(),
                is_doubtful: false,
            });
        }
        for edit in on_top_of_work {
            changes.push(UserChange {
                change: Change {
                    path: edit.path.clone().into(),
                    old: objects.entry(&edit.before, &edit.path),
                    new: objects.entry(&edit.after, &edit.path),
                },
                tree: edit.after.clone(),
                is_doubtful: edit.is_doubtful,
            });
        }
        Ok(Self { changes })
    }

    /// The changes that `work` has edited or lost.
    ///
    /// `patch` is the file in the run directory that has all of the changes, if there is one.
    pub fn losses(&self, repo: &Repo, work: &TreeId, patch: Option<&str>) -> Result<Vec<Loss>> {
        let objects = repo.objects()?;
        let touched: Vec<_> = self
            .changes
            .iter()
            .filter(|it| objects.entry(work, &it.change.path) != it.change.new)
            .collect();
        if touched.is_empty() {
            return Ok(Vec::new());
        }
        let done = objects.changes(&repo.start_tree, work)?;
        let added = AddedLines::of(&objects, &done);
        let excused = added.lines().collect();
        let written: HashSet<_> = done.iter().filter_map(|it| it.new).collect();
        let mut harmed = Vec::new();
        for of in touched {
            let change = &of.change;
            // A file that is whole under another name has lost nothing.
            let was_moved = change.new.is_some_and(|it| written.contains(&it));
            let may_be_reset = true;
            let now = added.version_of(&objects, change, work);
            let fate = fate(&objects, change, now, &excused, may_be_reset);
            if !was_moved && fate != LineFate::Kept {
                harmed.push(HarmedChange { of, fate });
            }
        }
        // A file that another program keeps writing, such as a log, was not the worker's doing.
        let paths = harmed.iter().map(|it| it.of.change.path.clone());
        let busy = busy::keep_changing(&repo.checkout.root, paths);
        harmed.retain(|it| !busy.contains(&it.of.change.path));
        let dir = write_users_versions(repo, &harmed)?;
        let mut losses = Vec::new();
        for HarmedChange { of, fate } in harmed {
            let change = &of.change;
            let mut found = if change.new.is_some() {
                let copy = dir.join(change.relative_path());
                let patch = patch.filter(|_| of.tree == repo.start_tree);
                loss(&change.name(), &fate, &copy, patch)
            } else {
                deletion_undone(change)
            };
            if of.is_doubtful {
                found.message.insert_str(0, DOUBT);
                found.needs_approval = false;
            }
            losses.push(found);
        }
        Ok(losses)
    }
}

/// Writes the user's version of each harmed file into the store, and returns their directory.
fn write_users_versions(repo: &Repo, harmed: &[HarmedChange]) -> Result<PathBuf> {
    let dir = repo.store.path().join(DIR);
    fs::create_dir_all(&dir)?;
    // The later trees come last, so that they win if the user has changed a file in several.
    for of_one_tree in harmed.chunk_by(|one, next| one.of.tree == next.of.tree) {
        let changes = of_one_tree.iter().map(|it| &it.of.change);
        let present = changes.filter(|change| change.new.is_some());
        let paths: Vec<_> = present.map(|it| it.relative_path().into()).collect();
        repo.store
            .check_out(&of_one_tree[0].of.tree, &paths, &dir)?;
    }
    Ok(dir)
}

/// Words the loss of uncommitted lines at `path`. `copy` is the user's version of the file, and
/// `patch` names a patch that has the lines too. A count of 0 in `fate` means that no lines could
/// be compared.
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
    if let Some(name) = patch {
        what += &format!(" It is in {name}.");
    }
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

/// What has become of the user's `change`, whose file is `entry` by now. `added` has the lines that any file has gained.
pub(super) fn fate(
    objects: &Objects,
    change: &Change,
    entry: Option<Entry>,
    added: &HashSet<&str>,
    may_be_reset: bool,
) -> LineFate {
    // The files inside a submodule are in no tree, and are copied and compared separately.
    if change.new.is_some_and(|it| it.is_submodule()) {
        return LineFate::Kept;
    }
    let is_reset = entry == change.old;
    let texts = (
        objects.text(change.old),
        objects.text(change.new),
        objects.text(entry),
    );
    let (Some(committed), Some(theirs), Some(now)) = &texts else {
        // A binary or very large file can only be compared as a whole.
        return if entry.is_none() || is_reset {
            LineFate::Lost(0)
        } else {
            LineFate::Edited(0)
        };
    };
    let versions = Versions {
        committed,
        theirs,
        now,
        may_be_reset,
    };
    let by_lines = lost_lines::fate(&versions, added);
    // A change of white space or of the mode has no lines, but a reset loses it all the same.
    let is_layout_only = lost_lines::lines(committed) == lost_lines::lines(theirs);
    if by_lines == LineFate::Kept && is_layout_only && is_reset {
        LineFate::Lost(0)
    } else {
        by_lines
    }
}
