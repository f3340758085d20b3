//! Knows what the room's files should be, and puts them back after a run.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. Its
//! tracked files come from a git tree, and the others from a layer, which is a saved copy of the
//! untracked files. Each file gets a stamp (its inode, size and time of last change) when it is
//! placed. So a reset can tell what a run has touched without reading any file, and writes only
//! what differs.

use std::{
    collections::{HashMap, HashSet},
    io::ErrorKind,
    os::unix::fs::lchown,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use fs_err as fs;

use super::{
    files::{self, Stamp},
    ignored::{self, UntrackedTreatment},
    layer::{EntryKind, UntrackedLayer},
    relocate::Relocation,
};
use crate::{
    model::TreeId,
    process::Account,
    repo::{Change, Repo},
    temp_dir,
};

/// The files in the room. All paths are from its root.
pub(super) struct Contents {
    root: PathBuf,
    /// Turns paths into the checkout into paths under `root`.
    relocation: Relocation,
    /// Who runs the checks in the room, if not Foreman's own account.
    owner: Option<Account>,
    /// The tree that the room holds.
    tree: TreeId,
    /// The files of `tree`, less those that a sparse checkout lacks.
    tracked: HashSet<PathBuf>,
    /// Every directory above a tracked file.
    tracked_dirs: HashSet<PathBuf>,
    /// The stamp of each file as it was placed. A reset deletes a file that has none here, or no
    /// longer matches it.
    stamps: HashMap<PathBuf, Stamp>,
}

impl Contents {
    /// Fills an empty room with the files of `tree`, which the checkout must hold.
    ///
    /// They are copied from the user's checkout, where they have been through git's filters
    /// already.
    pub fn copy_from_checkout(
        repo: &Repo,
        tree: TreeId,
        relocation: &Relocation,
        owner: Option<Account>,
    ) -> Result<Self> {
        let listing = repo.objects()?.files(&tree)?;
        let mut contents = Self {
            root: relocation.to.clone(),
            relocation: relocation.clone(),
            owner,
            tree,
            tracked: HashSet::new(),
            tracked_dirs: HashSet::new(),
            stamps: HashMap::new(),
        };
        let (mut dirs, now) = (HashSet::new(), SystemTime::now());
        for file in listing.iter().filter(|file| !is_submodule(file)) {
            let path = file.relative_path();
            let (original, copy) = (repo.checkout.root.join(path), contents.root.join(path));
            // A sparse checkout lacks some of the files of its tree, and so does its room.
            let Ok(metadata) = original.symlink_metadata() else {
                continue;
            };
            contents.make_parents(path, &mut dirs)?;
            contents.tracked.insert(path.into());
            if let Err(error) = files::copy(&original, &copy) {
                // It has no stamp, so the first reset takes it from the tree.
                tracing::debug!("{} was not copied: {error}", path.display());
                continue;
            }
            if metadata.is_file() {
                // A copied build may have the checkout's path compiled in, as Cargo 1.95 has
                // `CARGO_MANIFEST_DIR`. Source that looks newer makes it build again.
                files::set_attributes(&copy, &metadata, now)?;
            }
            contents.adopt(path)?;
        }
        contents.list_tracked_dirs();
        Ok(contents)
    }

    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// Whether the room's tree has the file, or a file under the directory.
    pub fn is_tracked(&self, path: &Path) -> bool {
        self.tracked.contains(path) || self.tracked_dirs.contains(path)
    }

    /// Whether the file at this absolute path is still as Foreman put it there.
    pub fn is_as_placed(&self, file: &Path) -> bool {
        let path = file.strip_prefix(&self.root).unwrap_or(file);
        let now = file.symlink_metadata().ok().map(|file| Stamp::of(&file));
        now.is_some() && self.stamps.get(path) == now.as_ref()
    }

    /// Makes the room hold `tree` and `layer`, and nothing else but its builds.
    ///
    /// Only files that differ are written, so only they look new to a build.
    pub fn reset(&mut self, repo: &Repo, tree: &TreeId, layer: &UntrackedLayer) -> Result<()> {
        // A file that differs between the trees loses its stamp, and so is deleted as a stray.
        for change in repo.objects()?.changes(&self.tree, tree)? {
            let path = change.relative_path();
            self.stamps.remove(path);
            if change.new.is_none() || is_submodule(&change) {
                self.tracked.remove(path);
            } else {
                self.tracked.insert(path.into());
            }
        }
        self.tree = tree.clone();
        self.list_tracked_dirs();
        self.remove_strays(layer)?;

        // What is left now is right. The tree and the layer supply the rest.
        let missing = self.tracked.iter();
        let missing = missing.filter(|path| !self.stamps.contains_key(*path));
        let missing: Vec<_> = missing.cloned().collect();
        repo.store.check_out(tree, &missing, &self.root)?;
        for path in &missing {
            self.adopt(path)?;
        }
        self.restore(layer)
    }

    /// Makes the next reset replace every untracked file, as a change of layer needs.
    pub fn forget_untracked(&mut self) {
        self.stamps.retain(|path, _| self.tracked.contains(path));
    }

    /// Stamps the files of a layer that was just taken from the room, and so is in place already.
    pub fn accept(&mut self, layer: &UntrackedLayer) -> Result<()> {
        self.forget_untracked();
        let files = layer.entries().filter(|(_, kind)| *kind == EntryKind::File);
        for (path, _) in files {
            self.adopt(path)?;
        }
        Ok(())
    }

    /// Creates the directories above `path`. `known` remembers those that are real directories.
    ///
    /// Returns false if a file or a link is in the way, since writing through a link could reach
    /// any place.
    pub fn make_parents(&self, path: &Path, known: &mut HashSet<PathBuf>) -> Result<bool> {
        match path.parent() {
            Some(parent) => self.make_dir(parent, known),
            None => Ok(true),
        }
    }

    /// As [`Self::make_parents`], and creates `dir` itself too.
    fn make_dir(&self, dir: &Path, known: &mut HashSet<PathBuf>) -> Result<bool> {
        if known.contains(dir) {
            return Ok(true);
        }
        if !self.make_parents(dir, known)? {
            return Ok(false);
        }
        match fs::symlink_metadata(self.root.join(dir)) {
            Ok(found) if !found.is_dir() => return Ok(false),
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                fs::create_dir(self.root.join(dir))?;
                self.hand_over(dir)?;
            }
            Err(error) => return Err(error.into()),
        }
        known.insert(dir.into());
        Ok(true)
    }

    fn list_tracked_dirs(&mut self) {
        self.tracked_dirs.clear();
        for file in &self.tracked {
            for dir in file.ancestors().skip(1) {
                // If a directory is listed already, so are all those above it.
                if !self.tracked_dirs.insert(dir.into()) {
                    break;
                }
            }
        }
    }

    /// Deletes all that a run added or changed, and keeps the stamps of the files that are left.
    fn remove_strays(&mut self, layer: &UntrackedLayer) -> Result<()> {
        let mut unchanged = HashMap::with_capacity(self.stamps.len());
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(self.root.join(&dir))? {
                let entry = entry?;
                let (path, file) = (dir.join(entry.file_name()), entry.metadata()?);
                if !file.is_dir() {
                    match self.stamps.remove_entry(&path) {
                        Some((path, stamp)) if stamp == Stamp::of(&file) => {
                            unchanged.insert(path, stamp);
                        }
                        _ => temp_dir::remove(&entry.path())?,
                    }
                } else if self.tracked_dirs.contains(&path) || layer.has_directory(&path) {
                    // A test may have made the directory read-only.
                    temp_dir::make_writable(&entry.path(), &file)?;
                    pending.push(path);
                } else if !self.is_kept(&path) && !layer.kept.contains(&path) {
                    temp_dir::remove(&entry.path())?;
                }
            }
        }
        self.stamps = unchanged;
        Ok(())
    }

    /// Whether `dir` stays as the last run left it, as a build does whose tool notices each change.
    /// The room's `.git` is made anew by other code.
    fn is_kept(&self, dir: &Path) -> bool {
        dir == Path::new(".git") || ignored::treatment(&self.root, dir) == UntrackedTreatment::Keep
    }

    /// Copies in each file of `layer` that the room lacks. A tracked file at the same path wins.
    fn restore(&mut self, layer: &UntrackedLayer) -> Result<()> {
        let mut dirs = HashSet::new();
        for (path, kind) in layer.entries() {
            // A file that still has its stamp is in place and unchanged.
            if self.stamps.contains_key(path) {
                continue;
            }
            if kind == EntryKind::Directory {
                self.make_dir(path, &mut dirs)?;
            } else if !self.is_tracked(path) && self.make_parents(path, &mut dirs)? {
                layer.copy_out(path, &self.root)?;
                self.adopt(path)?;
            }
        }
        Ok(())
    }

    /// Stamps the file at `path` as right, and gives it to the account of the checks.
    fn adopt(&mut self, path: &Path) -> Result<()> {
        // A tracked link may name the checkout by its full path.
        if self.tracked.contains(path)
            && let Ok(target) = self.root.join(path).read_link()
            && target.starts_with(&self.relocation.from)
        {
            fs::remove_file(self.root.join(path))?;
            fs::os::unix::fs::symlink(self.relocation.of_path(&target), self.root.join(path))?;
        }
        // A change of owner changes the stamp (inode(7), on ctime), so it has to come first.
        self.hand_over(path)?;
        let file = fs::symlink_metadata(self.root.join(path))?;
        self.stamps.insert(path.into(), Stamp::of(&file));
        Ok(())
    }

    /// Gives `path` to the account of the checks, and follows no link.
    fn hand_over(&self, path: &Path) -> Result<()> {
        if let Some(Account { uid, gid }) = self.owner {
            lchown(self.root.join(path), Some(uid), Some(gid))?;
        }
        Ok(())
    }
}

/// Whether `change` leaves a submodule. Its files are not in the tree, so they count as untracked.
fn is_submodule(change: &Change) -> bool {
    change.new.is_some_and(|entry| entry.is_submodule())
}
