//! A layer: the untracked files of a directory at one moment, and where to get each of them again.
//!
//! `verify`, the user's check command, runs in the room, a copy of the project, and needs files
//! that no git tree has, such as installed packages and `.env`. Those that a run changes are put
//! back before the next. One layer is taken from the checkout before the worker (the coding agent)
//! starts, and another from the room after an install.
//!
//! The worker may change the originals at any time, so a layer keeps backups. Packages are too many
//! for that, and runs seldom change them. They get a backup only once one is needed.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};
use fs_err::{self as fs, os::unix::fs::symlink};

use super::{
    files::{self, Stamp},
    ignored,
    relocate::Relocation,
    survey::{Survey, SurveyOf, UntrackedFile, UntrackedKind},
};
use crate::{process::Account, temp_dir};

/// A larger file gets a backup only once a run has changed it.
const MAX_BACKED_UP_BYTES: u64 = 16 << 20;
/// A larger file is copied as it is, without the room's path in place of the checkout's.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;
/// A smaller file is read and written, which takes fewer calls than to have the kernel copy it.
const MAX_READ_BYTES: u64 = 8 << 10;

/// The untracked files of a directory at one moment, from which the room's are restored.
pub(super) struct UntrackedLayer {
    /// What there was, by paths from `origin`.
    pub survey: Survey,
    /// The directory that was listed.
    origin: PathBuf,
    /// The directory of the backups, each under its position in the survey. It is deleted with the
    /// layer. `None` if the files are written only once.
    backups: Option<PathBuf>,
}

/// Where and how a layer's files are written.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    pub root: &'a Path,
    pub relocation: &'a Relocation,
    pub owner: Option<Account>,
}

impl UntrackedLayer {
    /// Lists the untracked files, and keeps the backups in a new directory under `layers`.
    pub fn take(of: SurveyOf, layers: &Path) -> Result<Self> {
        let backups = layers.join(uuid::Uuid::new_v4().to_string());
        fs::create_dir(&backups)?;
        let layer = Self {
            survey: Survey::take(of)?,
            origin: of.root.into(),
            backups: Some(backups),
        };
        layer.back_up_from(0)?;
        Ok(layer)
    }

    /// Lists only what is at `path`, for one copy that is made at once.
    pub fn without_backups(of: SurveyOf, path: &Path) -> Result<Self> {
        let mut survey = Survey::default();
        survey.add(of, path)?;
        Ok(Self {
            survey,
            origin: of.root.into(),
            backups: None,
        })
    }

    /// Adds the file or directory at `path`, which the survey held back.
    pub fn add(&mut self, of: SurveyOf, path: &Path) -> Result<()> {
        let first_new = self.survey.files.len();
        self.survey.add(of, path)?;
        // After an install the layer's own origin is the room, which lacks these.
        for (path, file) in self.survey.files.iter_mut().skip(first_new) {
            file.source.get_or_insert_with(|| of.root.join(path));
        }
        self.back_up_from(first_new)
    }

    /// Makes the backups that need no occasion, for the files from position `first` on.
    fn back_up_from(&self, first: usize) -> Result<()> {
        for (index, file) in self.survey.files.values().enumerate().skip(first) {
            if file.kind != UntrackedKind::OfAPackage && file.stamp.size <= MAX_BACKED_UP_BYTES {
                self.back_up(index)?;
            }
        }
        Ok(())
    }

    /// Copies the original of the file at `index` among the backups, if that is still possible and
    /// has not been done.
    pub fn back_up(&self, index: usize) -> Result<()> {
        if let Some(backup) = self.backup_path(index)
            && self.open_backup(index).is_none()
            && let Some((content, stamp)) = self.open_original(index)
        {
            temp_dir::remove(&backup)?;
            files::create(&backup, content, stamp, None)
                .with_context(|| format!("cannot write {}", backup.display()))?;
        }
        Ok(())
    }

    /// Makes `copy`, which is the room's file for `index`, its backup too, unless it has one.
    ///
    /// That takes no space. It suits an install, which replaces files and seldom writes into one.
    pub fn link_as_backup(&self, index: usize, copy: &Path) -> Result<()> {
        let is_a_link = matches!(self.survey.files[index].kind, UntrackedKind::Link(_));
        if let Some(backup) = self.backup_path(index)
            && !is_a_link
            && !backup.exists()
        {
            fs::hard_link(copy, backup)?;
        }
        Ok(())
    }

    /// Writes the file at `index` into the room, and returns what it is like there. Returns `None`
    /// if it is lost: it has no backup, and the original has changed.
    pub fn place(&self, index: usize, at: Placement) -> Result<Option<Metadata>> {
        let (path, file) = self.file(index);
        let copy = at.root.join(path);
        if let UntrackedKind::Link(target) = &file.kind {
            symlink(target, &copy)?;
            files::hand_over(&copy, at.owner)?;
            return Ok(Some(fs::symlink_metadata(&copy)?));
        }
        let found = self.open_original(index);
        let Some((content, stamp)) = found.or_else(|| self.open_backup(index)) else {
            return Ok(None);
        };
        let written = write(&copy, content, stamp, &file.kind, at);
        Ok(Some(written.with_context(|| {
            format!("cannot write {}", copy.display())
        })?))
    }

    /// Notes that [`Self::place`] could not write the file at `index`.
    pub fn note_lost(&mut self, index: usize) {
        let (path, _) = self.file(index);
        tracing::debug!("{} cannot be put back", path.display());
        // A file that Foreman could never read is not one that an install would bring.
        let is_unreadable = self.origin.join(path).is_file() && self.open_source(index).is_err();
        self.survey.lacks_dependencies |= ignored::is_installed(path) && !is_unreadable;
    }

    /// The path and the record of the file at `index`.
    pub fn file(&self, index: usize) -> (&Path, &UntrackedFile) {
        let found = self.survey.files.get_index(index);
        let (path, file) = found.expect("each position comes from the survey");
        (path, file)
    }

    fn backup_path(&self, index: usize) -> Option<PathBuf> {
        // A position is used again after files were taken out of the survey.
        let name = format!("{index}-{}", files::hash(self.survey.files[index].stamp));
        Some(self.backups.as_ref()?.join(name))
    }

    fn open_source(&self, index: usize) -> io::Result<(File, Stamp)> {
        let (path, file) = self.file(index);
        match &file.source {
            Some(source) => files::open(source),
            None => files::open(&self.origin.join(path)),
        }
    }

    /// The original, if it still is the very file that was listed. So a link that the worker has put
    /// in the place of a directory leads Foreman to no other file.
    fn open_original(&self, index: usize) -> Option<(File, Stamp)> {
        let (content, stamp) = self.open_source(index).ok()?;
        (stamp == self.survey.files[index].stamp).then_some((content, stamp))
    }

    /// The backup, unless there is none or a run has written to it through a hard link.
    fn open_backup(&self, index: usize) -> Option<(File, Stamp)> {
        let (content, found) = files::open(&self.backup_path(index)?).ok()?;
        let listed = self.survey.files[index].stamp;
        (found.size == listed.size && found.modified == listed.modified)
            .then_some((content, listed))
    }
}

impl Drop for UntrackedLayer {
    fn drop(&mut self) {
        // What is left goes with the room's directory.
        if let Some(Err(error)) = self.backups.as_deref().map(temp_dir::remove) {
            tracing::debug!("a layer's backups were not removed: {error}");
        }
    }
}

/// Writes the new file `copy` in the way that suits its `kind`.
fn write(
    copy: &Path,
    content: File,
    mut stamp: Stamp,
    kind: &UntrackedKind,
    at: Placement,
) -> io::Result<Metadata> {
    if *kind == UntrackedKind::OfASubmodule {
        stamp.modified = SystemTime::now();
    }
    let is_rewritten = *kind == UntrackedKind::Local && stamp.size <= MAX_REWRITTEN_BYTES;
    // With the size, the copy needs no further call to find the end.
    let mut content = content.take(stamp.size);
    if !is_rewritten && stamp.size > MAX_READ_BYTES {
        return files::create(copy, content, stamp, at.owner);
    }
    let mut bytes = Vec::with_capacity(stamp.size as usize);
    content.read_to_end(&mut bytes)?;
    // A path of another length would break a binary file.
    if is_rewritten && !bytes.contains(&0) {
        bytes = at.relocation.in_bytes(&bytes);
    }
    files::create(copy, bytes.as_slice(), stamp, at.owner)
}
