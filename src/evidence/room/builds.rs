//! Which builds stay in the room from one run to the next, so that they are incremental.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs, on one
//! git tree after another. CMake and Meson notice each changed source. But they keep what they
//! built from a deleted file or target, and the first value of each option. So their builds stay
//! only while nothing is taken away.

use std::{collections::HashMap, path::Path};

use anyhow::Result;

use crate::{languages::words, model::TreeId, repo::Objects};

/// The entries that show that CMake or Meson has configured a directory.
const MARKERS: [&str; 2] = ["CMakeCache.txt", "meson-private"];
/// How the names of the files that describe such a build end.
const BUILD_FILES: [&str; 6] = [
    "CMakeLists.txt",
    ".cmake",
    "CMakePresets.json",
    "meson.build",
    "meson.options",
    "meson_options.txt",
];

/// Whether the builds in the room may stay, and what they were made from.
#[derive(Default)]
pub struct KeptBuilds {
    /// The trees that the room has held since its builds were last deleted. While there is none, it
    /// is unknown what a build was made from, so none may stay.
    trees: Vec<TreeId>,
    /// Whether the latest run found a build in place.
    was_one_kept: bool,
    is_turned_off: bool,
}

impl KeptBuilds {
    /// Has the builds deleted before the next run. Returns whether the latest run had one.
    pub fn discard(&mut self) -> bool {
        self.trees.clear();
        self.was_one_kept
    }

    /// Has them deleted if they may hold something that a fresh build of `tree` would not.
    pub fn discard_if_outdated(&mut self, objects: &Objects, tree: &TreeId) -> Result<()> {
        for built in &self.trees {
            if is_outdated(objects, built, tree)? {
                self.trees.clear();
                break;
            }
        }
        Ok(())
    }

    /// Keeps no build from now on, as a `verify` needs that begins with `mkdir build`.
    pub fn turn_off(&mut self) {
        self.is_turned_off = true;
    }

    pub(super) fn may_stay(&self) -> bool {
        !self.is_turned_off && !self.trees.is_empty()
    }

    pub(super) fn note_reset(&mut self, has_kept_one: bool) {
        self.was_one_kept = has_kept_one;
        if !has_kept_one {
            self.trees.clear();
        }
    }

    /// Notes that a run may now build `tree`.
    pub(super) fn note(&mut self, tree: &TreeId) {
        if !self.trees.contains(tree) {
            self.trees.push(tree.clone());
        }
    }
}

/// Whether `dir` is such a build, or holds one, as `build/` holds a preset's `build/debug/`.
pub(super) fn is_configured(dir: &Path) -> bool {
    let has_marker = |dir: &Path| MARKERS.iter().any(|name| dir.join(name).exists());
    // A directory that cannot be listed is deleted like any other that a run leaves.
    let mut below = dir.read_dir().into_iter().flatten().flatten();
    has_marker(dir) || below.any(|it| it.path().is_dir() && has_marker(&it.path()))
}

/// Whether a build of the tree `built` may hold something that a fresh one of `tree` would not.
fn is_outdated(objects: &Objects, built: &TreeId, tree: &TreeId) -> Result<bool> {
    for change in objects.changes(built, tree)? {
        if change.new.is_none() {
            return Ok(true);
        }
        if BUILD_FILES.iter().any(|it| change.name().ends_with(it)) {
            let old = objects.text(change.old).unwrap_or_default();
            let new = objects.text(change.new).unwrap_or_default();
            if loses_a_word(&old, &new) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether `old` has any word more often than `new` has.
fn loses_a_word(old: &str, new: &str) -> bool {
    let mut balance = HashMap::<&str, isize>::new();
    words(new).for_each(|word| *balance.entry(word).or_default() += 1);
    words(old).for_each(|word| *balance.entry(word).or_default() -= 1);
    balance.values().any(|count| *count < 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_source_or_test_keeps_the_build_and_a_new_value_does_not() {
        let old = "option(A \"\" OFF)\noption(B \"\" OFF)\nadd_executable(t a.c)\n";
        for (from, to, is_lost) in [
            ("a.c)", "a.c b.c)\nadd_test(t t)", false),
            ("OFF", "ON", true),
            ("(t ", "(u ", true),
        ] {
            assert_eq!(loses_a_word(old, &old.replacen(from, to, 1)), is_lost);
        }
    }
}
