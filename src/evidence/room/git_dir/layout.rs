//! Makes the room's `.git` hold exactly a given list of files.
//!
//! The room is the copy of the project in which the checks run. A file that is right already is left
//! alone, so a build that watches `.git/HEAD` sees a change only when there is one. An earlier check
//! may have left links anywhere, and Foreman may be root, so nothing here follows one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Permissions,
    io::{ErrorKind, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, ensure};
use fs_err as fs;

use crate::{process::ExecEnv, repo::git_state::GitDirFile, temp_dir, util::open_plain_file};

/// All that is to be in the room's `.git`. The paths are from the room's root.
pub(super) struct GitDirLayout<'a> {
    room: &'a Path,
    /// Names the account that the files belong to.
    exec: &'a ExecEnv,
    files: BTreeMap<PathBuf, GitDirFile>,
    /// The target of each symbolic link.
    links: BTreeMap<PathBuf, PathBuf>,
    /// The order of the paths puts a directory before those in it.
    dirs: BTreeSet<PathBuf>,
}

impl<'a> GitDirLayout<'a> {
    pub fn new(room: &'a Path, exec: &'a ExecEnv) -> Self {
        Self {
            room,
            exec,
            files: BTreeMap::new(),
            links: BTreeMap::new(),
            dirs: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, path: PathBuf, content: impl Into<Vec<u8>>) {
        self.add_file(path, GitDirFile::plain(content));
    }

    pub fn add_file(&mut self, path: PathBuf, file: GitDirFile) {
        self.add_dir(path.parent().unwrap_or(&path).into());
        self.files.insert(path, file);
    }

    pub fn add_link(&mut self, path: PathBuf, target: PathBuf) {
        self.add_dir(path.parent().unwrap_or(&path).into());
        self.links.insert(path, target);
    }

    pub fn add_dir(&mut self, path: PathBuf) {
        let dirs = path.ancestors().filter(|it| !it.as_os_str().is_empty());
        self.dirs.extend(dirs.map(PathBuf::from));
    }

    /// Makes the directory of a submodule, which a clone has even if it is empty, with no `.git` in
    /// it. Returns false if a file or a link is in the way.
    pub fn make_submodule_dir(&self, path: &Path) -> Result<bool> {
        require_inside(path)?;
        let mut dir = self.room.to_owned();
        for part in path {
            dir.push(part);
            match fs::symlink_metadata(&dir) {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Ok(false),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    fs::create_dir(&dir)?;
                    self.exec.own(&dir)?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        temp_dir::remove(&dir.join(".git"))?;
        Ok(true)
    }

    /// Writes the `.git` file that leads from the submodule at `path` to its `git_dir`. Call
    /// [`Self::make_submodule_dir`] first.
    pub fn link_submodule(&self, path: &Path, git_dir: &Path) -> Result<()> {
        let target = way_up(path).join(git_dir);
        let content = [b"gitdir: ", target.as_os_str().as_bytes(), b"\n"].concat();
        let link = self.room.join(path).join(".git");
        create(&link, &GitDirFile::plain(content))?;
        self.exec.own(&link)
    }

    /// Deletes from `.git` all that differs from the list, and writes what is then missing.
    pub fn write(mut self) -> Result<()> {
        let mut pending = vec![PathBuf::from(".git")];
        while let Some(path) = pending.pop() {
            let full = self.room.join(&path);
            let found = match fs::symlink_metadata(&full) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                result => result?,
            };
            if found.is_dir() && self.dirs.remove(&path) {
                temp_dir::make_writable(&full, &found)?;
                for entry in fs::read_dir(&full)? {
                    pending.push(path.join(entry?.file_name()));
                }
            } else if self.files.get(&path).is_some_and(|it| holds(&full, it)) {
                self.files.remove(&path);
            } else if found.is_symlink() && self.links.get(&path) == Some(&fs::read_link(&full)?) {
                self.links.remove(&path);
            } else {
                temp_dir::remove(&full)?;
            }
        }
        for dir in &self.dirs {
            require_inside(dir)?;
            fs::create_dir(self.room.join(dir))?;
        }
        for (path, file) in &self.files {
            create(&self.room.join(path), file)?;
        }
        // These come last, so that nothing is written through one.
        for (path, target) in &self.links {
            fs::os::unix::fs::symlink(target, self.room.join(path))?;
        }
        self.exec.own(&self.room.join(".git"))
    }
}

/// The relative path from the directory `path` up to the room's root.
pub(super) fn way_up(path: &Path) -> PathBuf {
    std::iter::repeat_n("..", path.components().count()).collect()
}

/// The worker (the coding agent) can give any name to a file or a ref in a submodule.
fn require_inside(path: &Path) -> Result<()> {
    let mut parts = path.components();
    ensure!(
        parts.all(|part| matches!(part, Component::Normal(_))),
        "{} leads out of the repository",
        path.display()
    );
    Ok(())
}

fn mode_of(file: &GitDirFile) -> u32 {
    if file.is_executable { 0o755 } else { 0o644 }
}

/// Whether `path` is a plain file that equals `wanted`, and has no other name.
fn holds(path: &Path, wanted: &GitDirFile) -> bool {
    let Some(mut file) = open_plain_file(path) else {
        return false;
    };
    let looks_right = file.metadata().is_ok_and(|found| {
        found.nlink() == 1
            && found.mode() & 0o7777 == mode_of(wanted)
            && found.len() == wanted.content.len() as u64
    });
    let mut content = Vec::new();
    looks_right && file.read_to_end(&mut content).is_ok() && content == wanted.content
}

fn create(path: &Path, wanted: &GitDirFile) -> Result<()> {
    // This fails if anything is at `path`, a link too (`O_EXCL` in open(2)).
    let mut file = fs::File::create_new(path)?;
    file.set_permissions(Permissions::from_mode(mode_of(wanted)))?;
    Ok(file.write_all(&wanted.content)?)
}
