//! The list of the user's ignored files that are too large or too many to copy, such as a data set.
//!
//! A worker (the coding agent) may run `git clean -x` in the user's own checkout. So these files are
//! listed at the start of a local run, and get a hard link in the *store*, Foreman's own git
//! directory. A link takes no space, and keeps a file that is deleted or replaced, though not one
//! that is written over. Each file that is gone or changed is reported as a *loss*.
//!
//! Making or removing a link sets a file's status change time, by which later runs tell what a
//! worker wrote. So both are done outside the time of a run, and never to a file that a worker may
//! have written.

use std::{
    collections::HashMap,
    fs::Metadata,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;

use super::{copies, ignored_losses, local::FileAuthor, loss::Loss};
use crate::repo::{Repo, ignored, without_backup_in};

/// The file in the store that has the list. Each entry is `BYTES MODIFIED PATH` and a NUL.
const LIST: &str = "ignored-files";
/// The most files that get a link. So many take about a second.
const MAX_LINKS: usize = 50_000;
/// The most bytes that are copied of the files that may not be linked.
const MAX_COPIED_BYTES: u64 = 32 << 20;

/// The listed files, and where they and their links are.
pub(super) struct Inventory {
    root: PathBuf,
    store: PathBuf,
    files: Vec<ListedFile>,
}

/// One file as the user had it.
struct ListedFile {
    /// The path from the checkout's root.
    path: PathBuf,
    version: SizeAndTime,
}

/// Tells one content of a file from another without reading it.
#[derive(Clone, Copy, PartialEq)]
struct SizeAndTime {
    bytes: u64,
    modified_nanos: i128,
}

impl Inventory {
    /// Reads the list that `store` has for the checkout at `root`. It is empty if there is none.
    pub fn open(root: &Path, store: &Path) -> Self {
        let list = fs::read(store.join(LIST)).unwrap_or_default();
        Self {
            root: root.into(),
            store: store.into(),
            files: list.split_str("\0").filter_map(ListedFile::parse).collect(),
        }
    }

    /// Lists and links the user's files. What an earlier worker has harmed stays listed as it was.
    ///
    /// `author_of` says who wrote a file last. The small files must have been copied by now.
    pub fn take(repo: &Repo, author_of: impl Fn(&Metadata) -> FileAuthor) -> Result<Self> {
        let mut inventory = Self::open(&repo.checkout.root, repo.store.path());
        let earlier = inventory.files.drain(..);
        let mut earlier: HashMap<_, _> = earlier.map(|it| (it.path, it.version)).collect();
        let copied = copies::ignored_paths(repo);
        let (mut links, mut copied_bytes) = (0, 0);
        for (path, found) in ignored::all_files(repo)? {
            let (author, version) = (author_of(&found), SizeAndTime::of(&found));
            let is_passed_over = match author {
                FileAuthor::User => copied.contains(&path),
                FileAuthor::Worker => true,
                // The earlier link may be all that is left of the user's version.
                FileAuthor::Unknown => earlier.contains_key(&path),
            };
            if is_passed_over {
                continue;
            }
            let (file, link) = (inventory.root.join(&path), inventory.links().join(&path));
            // A killed run has left its links.
            if earlier.remove(&path).is_some() {
                fs::remove_file(&link).ok();
            }
            // A file that cannot be kept, as on another file system, is still listed.
            if author == FileAuthor::User && links < MAX_LINKS {
                links += 1;
                with_its_dir(&link, || std::fs::hard_link(&file, &link)).ok();
            } else if author == FileAuthor::Unknown
                && found.is_file()
                && copied_bytes + version.bytes <= MAX_COPIED_BYTES
            {
                copied_bytes += version.bytes;
                with_its_dir(&link, || copies::copy_with_its_time(&file, &link)).ok();
            }
            inventory.files.push(ListedFile { path, version });
        }
        let earlier = earlier.into_iter();
        let earlier = earlier.map(|(path, version)| ListedFile { path, version });
        inventory.files.extend(earlier);
        inventory.write()?;
        Ok(inventory)
    }

    /// Whether any listed file is no longer there.
    pub fn has_lost_a_file(&self) -> bool {
        let mut files = self.files.iter();
        files.any(|it| SizeAndTime::at(&self.root.join(&it.path)).is_none())
    }

    /// The listed files that are gone or have changed.
    pub fn losses(&self) -> Vec<Loss> {
        let links = self.links();
        // Each pair has the files that are kept, and those that are not.
        let (mut gone, mut changed) = ([vec![], vec![]], [vec![], vec![]]);
        for ListedFile { path, version } in &self.files {
            let now = SizeAndTime::at(&self.root.join(path));
            if now == Some(*version) || !ignored::is_worth_naming(&self.root, path, now.is_none()) {
                continue;
            }
            let is_kept = SizeAndTime::at(&links.join(path)) == Some(*version);
            let [kept, not_kept] = if now.is_none() {
                &mut gone
            } else {
                &mut changed
            };
            if is_kept { kept } else { not_kept }.push(path.as_path());
        }
        [
            ignored_losses::gone(&gone[1], None),
            ignored_losses::gone(&gone[0], Some(&links)),
            ignored_losses::changed(&changed[1], None),
            ignored_losses::changed(&changed[0], Some(&links)),
        ]
        .concat()
    }

    /// Forgets the files that are as they were, so that deleting one later frees its space. Call it
    /// once the run's end has been recorded.
    pub fn release(mut self) -> Result<()> {
        let links = self.links();
        let whole = self.files.extract_if(.., |it| {
            SizeAndTime::at(&self.root.join(&it.path)) == Some(it.version)
        });
        for file in whole {
            // Not every file has a link.
            std::fs::remove_file(links.join(file.path)).ok();
        }
        self.write()
    }

    /// The directory that has the links, at the files' own paths.
    fn links(&self) -> PathBuf {
        without_backup_in(&self.store).join("ignored")
    }

    fn write(&self) -> Result<()> {
        let mut list = Vec::new();
        for ListedFile { path, version } in &self.files {
            list.extend(format!("{} {} ", version.bytes, version.modified_nanos).bytes());
            list.extend(path.as_os_str().as_bytes());
            list.push(0);
        }
        Ok(fs::write(self.store.join(LIST), list)?)
    }
}

impl ListedFile {
    fn parse(entry: &[u8]) -> Option<Self> {
        let mut fields = entry.splitn_str(3, " ");
        let version = SizeAndTime {
            bytes: fields.next()?.to_str().ok()?.parse().ok()?,
            modified_nanos: fields.next()?.to_str().ok()?.parse().ok()?,
        };
        let path = fields.next()?.to_path().ok()?.into();
        Some(Self { path, version })
    }
}

impl SizeAndTime {
    fn of(file: &Metadata) -> Self {
        Self {
            bytes: file.len(),
            modified_nanos: i128::from(file.mtime()) * 1_000_000_000
                + i128::from(file.mtime_nsec()),
        }
    }

    /// `None` if there is no such file.
    fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&path.symlink_metadata().ok()?))
    }
}

/// Calls `create`, and if it fails, once more after making the directory of `file`.
fn with_its_dir(file: &Path, create: impl Fn() -> std::io::Result<()>) -> std::io::Result<()> {
    create().or_else(|_| {
        std::fs::create_dir_all(file.parent().unwrap_or(file))?;
        create()
    })
}
