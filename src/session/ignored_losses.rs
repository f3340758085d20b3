//! Words the loss of the user's ignored files, with one line for many files of one directory.
//!
//! A *loss* is something of the user's that the worker (the coding agent) has removed or changed. A
//! build or a test removes and changes ignored files too, so a person has to approve only the
//! deletion of files that cannot be restored.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::loss::{Loss, quoted};
use crate::{repo::ignored, secrets};

/// The most files of one directory that each get a line.
const MAX_SINGLE_FILES: usize = 3;

/// The files that one line is about.
struct FileGroup<'a> {
    /// The only file, or the directory that has them all. It is empty for the checkout's root.
    place: &'a Path,
    files: Vec<&'a Path>,
}

/// The losses for `files`, which are gone. `copies` is the directory that has them, if any does.
pub(super) fn gone(files: &[&Path], copies: Option<&Path>) -> Vec<Loss> {
    let losses = groups(files).into_iter().map(|group| {
        let what = group.sentence("is gone", "are gone");
        let Some(copies) = copies else {
            let message = format!("{what} Foreman has no copy, and cannot restore that.");
            let is_the_users = |file: &&Path| !ignored::may_be_output(file);
            return group.loss(message, group.files.iter().any(is_the_users));
        };
        let (from, to) = match group.place.parent() {
            Some(parent) => (copies.join(group.place), Path::new(".").join(parent)),
            None => (copies.join("."), PathBuf::from(".")),
        };
        let (from, to) = (quoted(&from), quoted(&to));
        let message = format!("{what} To restore it: mkdir -p {to} && cp -Rn {from} {to}");
        group.loss(message, false)
    });
    losses.collect()
}

/// The losses for `files`, which have changed. `copies` is the directory that has them as they
/// were, if any does.
pub(super) fn changed(files: &[&Path], copies: Option<&Path>) -> Vec<Loss> {
    let losses = groups(files).into_iter().map(|group| {
        let what = group.sentence("has changed", "have changed");
        let message = match copies {
            Some(copies) => {
                let copy = quoted(&copies.join(group.place));
                format!("{what} To restore it, copy or merge your version: {copy}")
            }
            None => format!("{what} Foreman has no copy of what was there before."),
        };
        group.loss(message, false)
    });
    losses.collect()
}

/// Groups `files` by their first directory, and those at the root by their extension. Each `.env`
/// file stands alone, and those come first.
fn groups<'a>(files: &[&'a Path]) -> Vec<FileGroup<'a>> {
    let mut groups = Vec::new();
    let mut by_place = BTreeMap::<Option<&OsStr>, Vec<&Path>>::new();
    for file in files {
        if secrets::is_env_file(file) {
            groups.push(FileGroup::of(vec![file]));
        } else if file.parent() == Some(Path::new("")) {
            by_place.entry(file.extension()).or_default().push(file);
        } else {
            by_place.entry(file.iter().next()).or_default().push(file);
        }
    }
    for files in by_place.into_values() {
        if files.len() > MAX_SINGLE_FILES {
            groups.push(FileGroup::of(files));
        } else {
            groups.extend(files.into_iter().map(|file| FileGroup::of(vec![file])));
        }
    }
    groups
}

impl<'a> FileGroup<'a> {
    /// `files` must not be empty.
    fn of(files: Vec<&'a Path>) -> Self {
        let mut places = files[0].ancestors();
        let place = places.find(|place| files.iter().all(|file| file.starts_with(place)));
        Self {
            place: place.unwrap_or(Path::new("")),
            files,
        }
    }

    fn sentence(&self, of_one: &str, of_many: &str) -> String {
        match &self.files[..] {
            [_] => format!("This ignored file {of_one}."),
            files => {
                let example = files.iter().min().unwrap_or(&self.place).display();
                let count = files.len();
                format!("{count} ignored files {of_many}, such as {example}.")
            }
        }
    }

    fn loss(&self, message: String, needs_approval: bool) -> Loss {
        let place = self.place.to_string_lossy();
        let path = match (self.files.len(), place.as_ref()) {
            (1, file) => file.into(),
            (_, "") => "./".into(),
            (_, dir) => format!("{dir}/"),
        };
        Loss {
            path,
            message,
            needs_approval,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_files_share_a_line_and_only_a_deletion_for_good_needs_a_person() {
        let files = "a/b/1 a/b/2 a/b/c/3 a/b/4 a/.env 1.csv 2.csv 3.csv 4.csv x.db out/1";
        let files: Vec<_> = files.split(' ').map(Path::new).collect();
        let lost = gone(&files, None);
        let lost: Vec<_> = lost
            .iter()
            .map(|it| (&*it.path, it.needs_approval))
            .collect();
        let users = ["a/.env", "a/b/", "./", "x.db"].map(|path| (path, true));
        assert_eq!(lost, [&users[..], &[("out/1", false)]].concat());
        let kept = gone(&files, Some(Path::new("/s")));
        assert_eq!(
            kept[1].to_string(),
            "a/b/: 4 ignored files are gone, such as a/b/1. To restore it: mkdir -p ./a && cp -Rn /s/a/b ./a"
        );
        assert!(kept.iter().all(|it| !it.needs_approval));
    }
}
