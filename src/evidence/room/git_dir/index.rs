//! Makes the git index of one repository in the room, the copy of the project in which the checks
//! run.
//!
//! An index remembers which files git has found unchanged, which saves reading them all before each
//! run. A check can also mark files in it as not to be looked at, so the one that a check has left
//! is never used. A copy from before the check is kept in the *store*, Foreman's own git directory.
//!
//! libgit2 writes it, because `git reset` would run filters, and `git read-tree` would fetch what a
//! partial clone lacks. gitformat-index(5) describes the entries.

use std::{
    fs::File,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexEntryFlag, IndexTime, ObjectFormat};
use sha2::{Digest, Sha256};

use crate::{
    model::CommitId,
    repo::{Entry, Objects, Repo},
    temp_dir,
};

/// The store's copy of the index of one repository in the room.
pub(super) struct SavedIndex {
    file: PathBuf,
    /// The repository's working files.
    dir: PathBuf,
}

impl SavedIndex {
    /// The index of the working files in `dir`. It need not exist yet.
    pub fn of(repo: &Repo, dir: &Path) -> Result<Self> {
        let indexes = repo.store.path().join("room-indexes");
        fs::create_dir_all(&indexes)?;
        Ok(Self {
            file: indexes.join(hex::encode(Sha256::digest(dir.as_os_str().as_bytes()))),
            dir: dir.into(),
        })
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        fs::read(&self.file)
    }

    /// Replaces the copy with an index that git has brought up to date.
    pub fn replace_with(&self, mut refreshed: File) -> io::Result<()> {
        io::copy(&mut refreshed, &mut fs::File::create(&self.file)?)?;
        Ok(())
    }

    /// Makes the index hold the files of `commit`, and returns the path and the commit of each of
    /// its submodules. `room` is the room's root.
    pub fn update(
        &self,
        objects: &Objects,
        commit: &CommitId,
        room: &Path,
        is_sparse: bool,
    ) -> Result<Vec<(PathBuf, CommitId)>> {
        let mut index = self.open(objects.commit(commit)?.id().object_format())?;
        let (mut entries, mut submodules) = (Vec::new(), Vec::new());
        let mut is_unchanged = self.file.exists();
        objects.for_each_file(&objects.tree_of(commit)?, |path, file| {
            let mut entry = self.new_entry(path, file, room, is_sparse);
            if file.is_submodule() && entry.flags_extended == 0 {
                let id = CommitId::new(file.id.to_string());
                submodules.push((path.to_path_lossy().into_owned(), id));
            }
            match index.get_path(&path.to_path_lossy(), 0) {
                Some(old) if self.still_holds(&old, &entry) => entry = old,
                _ => is_unchanged = false,
            }
            entries.push(entry);
        })?;
        // A build may watch the index, so it is written only if it has to be.
        if !is_unchanged || entries.len() != index.len() {
            index.clear()?;
            for entry in &entries {
                index.add(entry)?;
            }
            index.write()?;
        }
        Ok(submodules)
    }

    fn open(&self, format: ObjectFormat) -> Result<Index> {
        // A Foreman that was killed may have left the lock, or half of the copy.
        temp_dir::remove(&self.file.with_extension("lock"))?;
        if let Ok(index) = Index::open_ext(&self.file, format) {
            return Ok(index);
        }
        temp_dir::remove(&self.file)?;
        Ok(Index::open_ext(&self.file, format)?)
    }

    /// An entry whose working file git has yet to read.
    fn new_entry(&self, path: &[u8], file: Entry, room: &Path, is_sparse: bool) -> IndexEntry {
        let working = || self.dir.join(path.to_path_lossy());
        // A link that names the checkout by its full path has been made to name the room.
        let mut flags = IndexEntryFlag::empty();
        if file.is_symlink() && working().read_link().is_ok_and(|to| to.starts_with(room)) {
            flags |= IndexEntryFlag::VALID;
        }
        let mut extended = IndexEntryExtendedFlag::empty();
        if is_sparse && working().symlink_metadata().is_err() {
            extended |= IndexEntryExtendedFlag::SKIP_WORKTREE;
        }
        IndexEntry {
            ctime: IndexTime::new(0, 0),
            mtime: IndexTime::new(0, 0),
            dev: 0,
            ino: 0,
            mode: file.mode.cast_unsigned(),
            uid: 0,
            gid: 0,
            file_size: 0,
            id: file.id,
            flags: flags.bits(),
            flags_extended: extended.bits(),
            path: path.into(),
        }
    }

    /// Whether `old`, with what git noted about its working file, can stand for `new`.
    fn still_holds(&self, old: &IndexEntry, new: &IndexEntry) -> bool {
        // Under a filter, files of two sizes can have one blob. git takes another size for a change
        // without reading the file, unless the noted size is 0 (seen in git 2.47).
        let has_its_size = || {
            let working = self.dir.join(old.path.to_path_lossy()).symlink_metadata();
            working.is_ok_and(|it| it.is_dir() || it.len() == u64::from(old.file_size))
        };
        (old.id, old.mode, old.flags_extended) == (new.id, new.mode, new.flags_extended)
            && (old.file_size == 0 || has_its_size())
    }
}
