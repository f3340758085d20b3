//! Finds the files that a change hides from git: they lie in the checkout, and a fresh clone lacks them.
//!
//! `foreman check` copies a person's ignored files, such as `.env`, to where it runs the tests. These must
//! stay behind, or a change could pass on a file that it does not deliver.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::{forced, objects::as_path, repository::Repo};
use crate::paths::{self, PathKind};

/// The ignored files and directories that the base tracks, or that a new line of a `.gitignore` ignores.
/// What a package manager has installed is not among them. The paths are from the checkout's root.
pub fn by_the_change(repo: &Repo) -> Result<Vec<PathBuf>> {
    let objects = repo.objects()?;
    let changes = objects.changes(&repo.start_tree, &repo.opened.tree)?;
    let mut hidden = Vec::new();
    let mut has_new_rules = false;
    for change in &changes {
        has_new_rules |= change.relative_path().ends_with(".gitignore");
        if change.new.is_none() {
            hidden.push(change.relative_path().to_owned());
        }
    }
    if has_new_rules {
        hidden.extend(under_new_rules(repo)?);
    }
    let root = &repo.checkout.root;
    hidden.retain(|path| {
        root.join(path).exists() && !is_installed(&root.join(path), &path.to_string_lossy())
    });
    Ok(hidden)
}

/// The ignored paths whose rule the base's version of its `.gitignore` lacks.
fn under_new_rules(repo: &Repo) -> Result<Vec<PathBuf>> {
    let objects = repo.objects()?;
    let mut hidden = Vec::new();
    for (path, rule) in forced::rules_for(repo, repo.ignored_at_start()?)? {
        // The person's own lists, such as `.git/info/exclude`, are in neither tree.
        let [old, new] =
            [&repo.start_tree, &repo.opened.tree].map(|it| objects.entry(it, &rule.file));
        let old_rules = objects.text(old).unwrap_or_default();
        let is_old = old_rules
            .lines()
            .any(|it| it.trim().as_bytes() == rule.pattern.trim());
        if new.is_some() && !is_old {
            hidden.push(as_path(&path).to_owned());
        }
    }
    Ok(hidden)
}

/// Whether `place`, which is `name` in the checkout, holds dependencies that a clone would install too.
fn is_installed(place: &Path, name: &str) -> bool {
    let holds_packages = |kind| {
        matches!(
            kind,
            PathKind::Packages | PathKind::PackageMetadata | PathKind::Environment
        )
    };
    let by_marker = paths::by_marker(|marker| place.join(marker).exists());
    let by_name = paths::along(&format!("{}/", name.trim_end_matches('/')))
        .map(|it| it.kind)
        .collect::<Vec<_>>();
    by_name.into_iter().chain(by_marker).any(holds_packages)
}
