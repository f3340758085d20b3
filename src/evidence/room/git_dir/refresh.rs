//! Lets git look at the working files of one repository in the room, so that a check finds them
//! clean.
//!
//! The room is the copy of the project in which the checks run. Commands such as `git diff-index`
//! take each file for changed until `git status` has read it. And the room has a few untracked files
//! that git does not ignore but Foreman never delivers, such as its own log. A clone would lack
//! those, so git is told to ignore them.

use std::{
    io::Write,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;

use super::clone::ListedClone;
use crate::{repo::Git, util::open_plain_file};

/// Prints `?? PATH` for each untracked file or directory ("Short Format" in git-status(1)). Each
/// submodule gets a call of its own.
const STATUS: [&str; 6] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=normal",
    "--ignore-submodules=all",
];
/// These keep git from starting a program, and the index in a form that libgit2 reads.
const SWITCHED_OFF: [&str; 5] = [
    "core.fsmonitor",
    "core.splitIndex",
    "core.untrackedCache",
    "index.skipHash",
    "index.sparse",
];
/// The names of the files that Foreman itself puts in the room begin so.
const FOREMANS_OWN: &str = ".foreman-";

/// A repository whose git directory has been written, and that git has not looked at yet.
pub(super) struct PendingRefresh {
    clone: ListedClone,
    /// Its `info/exclude`, open for appending.
    excludes: fs::File,
}

impl PendingRefresh {
    pub fn open(clone: ListedClone) -> Result<Self> {
        let path = clone.git_dir.join("info/exclude");
        let excludes = fs::OpenOptions::new().append(true).open(path)?;
        Ok(Self { clone, excludes })
    }

    /// `git` must run as the checks do.
    pub fn run(mut self, git: &Git) -> Result<()> {
        let git = SWITCHED_OFF
            .iter()
            .fold(git.clone(), |git, key| git.config(key, "false"))
            .inside(&self.clone.dir)
            .config("core.hooksPath", "/dev/null")
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("GIT_OPTIONAL_LOCKS", "1");
        // What makes these calls fail is the project's, such as a broken filter or `.gitmodules`. A
        // clone has the same fault, and only a check that meets it is to fail.
        for path in &self.clone.new_submodules {
            if let Err(error) = git.text(&["submodule", "init", "--", &path.to_string_lossy()]) {
                tracing::debug!("a new submodule has no URL in the room: {error}");
            }
        }
        match git.bytes(&STATUS) {
            Ok(status) => {
                self.ignore_what_is_not_delivered(&status)?;
                self.save_index()
            }
            Err(error) => {
                tracing::debug!("git cannot read the room's files: {error}");
                Ok(())
            }
        }
    }

    /// What only an install in the room has made stays in sight, as it would in a clone.
    fn ignore_what_is_not_delivered(&mut self, status: &[u8]) -> Result<()> {
        let mut rules = Vec::new();
        for path in status
            .split_str("\0")
            .flat_map(|it| it.strip_prefix(b"?? "))
        {
            let original = self.clone.original.join(std::ffi::OsStr::from_bytes(path));
            if original.symlink_metadata().is_ok() || path.contains_str(FOREMANS_OWN) {
                rules.extend(rule_for(path));
            }
        }
        Ok(self.excludes.write_all(&rules)?)
    }

    fn save_index(&self) -> Result<()> {
        // A filter may have swapped a directory for a link to some file that only root can read.
        let owner = self.excludes.metadata()?.uid();
        if let Some(index) = open_plain_file(&self.clone.git_dir.join("index"))
            && index.metadata()?.uid() == owner
        {
            self.clone.index.replace_with(index)?;
        }
        Ok(())
    }
}

/// An ignore rule for just `path`, with a line break before it (gitignore(5)).
fn rule_for(path: &[u8]) -> Vec<u8> {
    let mut rule = b"\n/".to_vec();
    for &byte in path {
        match byte {
            // A rule cannot hold a line break.
            b'\n' | b'\r' => rule.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => rule.extend([b'\\', byte]),
            _ => rule.push(byte),
        }
    }
    rule.push(b'\n');
    rule
}
