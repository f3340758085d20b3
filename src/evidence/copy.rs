//! A throwaway copy of the checkout, for checks that must not touch the user's tree.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use walkdir::WalkDir;

use super::Inspector;
use crate::repo::Git;

/// Ignored directories that a build makes again. A stale one could pass for the wrong source.
pub(super) const BUILD_OUTPUT: [&str; 10] = [
    "target",
    "build",
    "dist",
    "out",
    "__pycache__",
    ".pytest_cache",
    ".gradle",
    ".next",
    ".tox",
    ".cache",
];
/// A larger ignored directory is data, not dependencies.
const LARGEST_IGNORED: u64 = 2 * 1024 * 1024 * 1024;

pub struct WorkingCopy {
    _parent: tempfile::TempDir,
    path: PathBuf,
}

impl WorkingCopy {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Inspector {
    /// The checkout as it is now, with its ignored dependencies and a git directory of its own.
    pub fn copy(&self) -> Result<WorkingCopy> {
        let parent = crate::util::private_dir("foreman-copy-")?;
        // Some tools go by the name of the project's directory.
        let path = parent.path().join(
            self.repo
                .checkout
                .root
                .file_name()
                .unwrap_or("repo".as_ref()),
        );
        self.exec.own(parent.path())?;
        let copy = WorkingCopy {
            _parent: parent,
            path,
        };
        self.fill(&copy)?;
        Ok(copy)
    }

    /// Makes `copy` as new, so that nothing from one run of `verify` decides the next.
    pub(super) fn fill(&self, copy: &WorkingCopy) -> Result<()> {
        if copy.path.exists() {
            fs::remove_dir_all(&copy.path)?;
        }
        self.copy_files(&copy.path)
            .context("cannot copy the checkout")?;
        self.exec.own(&copy.path)?;
        self.add_git_dir(&copy.path)
    }

    fn copy_files(&self, target: &Path) -> Result<()> {
        let root = &self.repo.checkout.root;
        let ignored = self.repo.ignored()?;
        let ignored = ignored.iter().map(|path| root.join(path.to_path_lossy()));
        let is_output = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| BUILD_OUTPUT.iter().any(|output| name == *output))
        };
        let size = |path: &PathBuf| -> u64 {
            let entries = WalkDir::new(path)
                .follow_root_links(false)
                .into_iter()
                .flatten();
            entries
                .filter_map(|entry| entry.metadata().ok())
                .map(|file| file.len())
                .sum()
        };
        let left_out: BTreeSet<_> = ignored
            .filter(|path| is_output(path) || size(path) > LARGEST_IGNORED)
            .collect();
        let wanted = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".git"
                && entry.path() != self.run_dir
                && !left_out.contains(entry.path())
        };
        // All but ignored files were read for the capture. One of those may be a service's own, or fleeting.
        for entry in WalkDir::new(root)
            .into_iter()
            .filter_entry(wanted)
            .flatten()
        {
            let path = target.join(entry.path().strip_prefix(root)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(path)?;
            } else if entry.path_is_symlink()
                && let Ok(link) = fs::read_link(entry.path())
            {
                symlink(
                    link.strip_prefix(root)
                        .map_or(link.clone(), |inside| target.join(inside)),
                    path,
                )?;
            } else if entry.file_type().is_file()
                && let Ok(mut original) = fs::File::open(entry.path())
            {
                // Not `fs::copy`, which would give root's copy the worker's set-user-id bit.
                let mut file = fs::File::create_new(path)?;
                std::io::copy(&mut original, &mut file)?;
                file.set_permissions(fs::Permissions::from_mode(
                    original.metadata()?.permissions().mode() & 0o777,
                ))?;
            }
        }
        Ok(())
    }

    /// So that `git log` and `git diff` work in the copy, on borrowed objects.
    fn add_git_dir(&self, path: &Path) -> Result<()> {
        let checkout = &self.repo.checkout;
        let git = Git::new(&self.exec, path)?.config("core.hooksPath", "/dev/null");
        git.text(&[
            "init",
            "--quiet",
            "--template=",
            "--object-format",
            &checkout.object_format,
        ])?;
        let git_dir = path.join(".git");
        fs::write(
            git_dir.join("objects/info/alternates"),
            checkout.common_dir.join("objects").as_os_str().as_bytes(),
        )?;
        if let Some(shallow) = self.repo.store.shallow_commits() {
            fs::write(git_dir.join("shallow"), shallow)?;
        }
        let head = self
            .repo
            .last_seen()
            .map_or(self.repo.base.clone(), |work| work.head);
        git.text(&["update-ref", "--no-deref", "HEAD", head.as_str()])?;
        git.text(&["read-tree", "HEAD"])?;
        Ok(())
    }
}
