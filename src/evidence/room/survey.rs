//! Lists the untracked files that the room needs, and holds back those that a fresh clone would
//! lack.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. It needs
//! the installed dependencies, and files such as `.env`. It must not have what was built from the
//! old source, since that could pass for the work. Nothing is copied here. In a resumed run,
//! *earlier workers* (coding agents) have had the checkout already, so what they changed is taken
//! from older copies or left out.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::{DirEntry, Metadata},
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::Result;
use indexmap::IndexMap;

use super::{
    builds,
    files::{self, FileVersion, Stamp},
    ignored::{self, UntrackedTreatment},
    relocate::Relocation,
    tracked::TrackedFiles,
};
use crate::{languages, repo::submodules, session::EarlierWorkers};

/// A larger directory is data that a fresh clone would lack, or a build that is quicker to repeat
/// than to copy.
const MAX_COPIED_BYTES: u64 = 2 << 30;

/// The directory to list, and what is known about it.
#[derive(Clone, Copy)]
pub(super) struct SurveyOf<'a> {
    pub root: &'a Path,
    pub tracked: &'a TrackedFiles,
    pub relocation: &'a Relocation,
    /// What is never copied, such as Foreman's own directories, which may be inside `root`.
    pub left_out: &'a [PathBuf],
    pub earlier: Option<&'a EarlierWorkers>,
    /// Whether output and very large data are held back, as they are in the checkout.
    pub withholds: bool,
}

/// The untracked files of one directory. All paths are from its root.
#[derive(Default)]
pub(super) struct Survey {
    /// The files below one directory are next to each other.
    pub files: IndexMap<PathBuf, UntrackedFile>,
    pub dirs: HashMap<PathBuf, ListedDir>,
    /// The builds whose tool notices each change. They are copied once, and never restored.
    pub kept: Vec<PathBuf>,
    pub withheld: Vec<Withheld>,
    /// What is copied although a build may write it: a kept build, or a single source file such as
    /// `_version.py`, which may as well be a person's.
    pub may_be_built: Vec<PathBuf>,
    /// The paths that are listed as an earlier worker left them, for want of the user's version.
    pub as_left: BTreeSet<PathBuf>,
    /// Whether a file of an installed package is left out, because an earlier worker changed it.
    pub lacks_dependencies: bool,
    /// The sum of a hash of each entry so far.
    checksum: u64,
}

/// One listed directory.
pub(super) struct ListedDir {
    /// The positions in [`Survey::files`] of all that is below it.
    pub files: Range<usize>,
    /// Changes with the name or the version of anything below it.
    pub version: u64,
    /// False once something has been added below it, which `files` and `version` do not cover.
    pub is_complete: bool,
}

/// How far a survey had come when it entered a directory.
#[derive(Clone, Copy)]
struct DirStart {
    files: usize,
    checksum: u64,
}

/// One listed file or link.
pub(super) struct UntrackedFile {
    pub kind: UntrackedKind,
    pub stamp: Stamp,
    pub version: FileVersion,
    /// Where to copy it from, if not from its own path.
    pub source: Option<PathBuf>,
}

/// How a listed file is put into the room.
#[derive(PartialEq)]
pub(super) enum UntrackedKind {
    /// A link with this target.
    Link(PathBuf),
    /// It came with a package, and is copied as it is.
    OfAPackage,
    /// A submodule tracks it. It is copied as it is, and looks new to a build.
    OfASubmodule,
    /// A person or an installer wrote it, so it may name the checkout.
    Local,
}

/// An ignored file or directory that the room lacks, unless `verify` turns out to need it.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    /// The path from the project's root.
    pub path: PathBuf,
    pub kind: WithheldKind,
}

/// Why something is held back, from the most harmless to have in the room to the least.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum WithheldKind {
    /// It is too large to copy without need.
    LargeData,
    /// It is a database or holds one, whose schema may be that of the old source.
    Database,
    /// CMake or Meson has configured it, and brings it up to date with the source.
    ConfiguredBuild,
    /// It holds code, so it is a build's output or a tool that was fetched.
    MaybeOutput,
    /// Its name or its form shows that a build wrote it.
    Output,
}

/// A survey that is under way.
struct Surveyor<'a> {
    of: SurveyOf<'a>,
    survey: Survey,
    /// The files that the submodules track, and the directories above them.
    in_submodules: HashSet<PathBuf>,
    /// The tracked source files, without their extensions.
    source_stems: HashSet<PathBuf>,
}

impl Survey {
    /// Lists all that is untracked.
    pub fn take(of: SurveyOf) -> Result<Self> {
        let mut surveyor = Surveyor::new(of, Self::default());
        if of.withholds {
            let sources = of.tracked.files.keys();
            let sources = sources.filter(|path| ignored::may_be_compiled(path));
            surveyor.source_stems = sources.map(|path| path.with_extension("")).collect();
        }
        for submodule in &of.tracked.submodules {
            surveyor.note_submodule(submodule);
        }
        surveyor.add_source_dir(Path::new(""))?;
        Ok(surveyor.survey)
    }

    /// Adds all of the file or directory at `path`, or the source of the submodule there.
    pub fn add(&mut self, of: SurveyOf, path: &Path) -> Result<()> {
        // What has vanished meanwhile cannot be added.
        let Ok(found) = of.root.join(path).symlink_metadata() else {
            return Ok(());
        };
        let mut surveyor = Surveyor::new(of, std::mem::take(self));
        if of.tracked.submodules.contains(path) && found.is_dir() {
            surveyor.note_submodule(path);
            surveyor.add_source_dir(path)?;
        } else {
            surveyor.add_whole(path, &found)?;
        }
        *self = surveyor.survey;
        for dir in path.ancestors().skip(1) {
            if let Some(listed) = self.dirs.get_mut(dir) {
                listed.is_complete = false;
            }
        }
        Ok(())
    }

    /// Takes out `paths`, which must be the last that were added.
    pub fn remove_latest(&mut self, paths: &[PathBuf]) {
        let paths: HashSet<_> = paths.iter().map(PathBuf::as_path).collect();
        let is_below = |path: &Path| path.ancestors().any(|it| paths.contains(it));
        while self.files.last().is_some_and(|(path, _)| is_below(path)) {
            self.files.pop();
        }
        self.dirs.retain(|dir, _| !is_below(dir));
        self.as_left.retain(|path| !is_below(path));
    }
}

impl<'a> Surveyor<'a> {
    fn new(of: SurveyOf<'a>, survey: Survey) -> Self {
        Self {
            of,
            survey,
            in_submodules: HashSet::new(),
            source_stems: HashSet::new(),
        }
    }

    fn note_submodule(&mut self, path: &Path) {
        self.in_submodules.insert(path.into());
        for file in submodules::tracked_files(&self.of.root.join(path)) {
            let file = path.join(file);
            self.in_submodules
                .extend(file.ancestors().map(PathBuf::from));
        }
    }

    /// Adds the untracked entries of a directory that holds tracked files.
    fn add_source_dir(&mut self, dir: &Path) -> Result<()> {
        for entry in self.entries_of(dir) {
            let path = dir.join(entry.file_name());
            if self.of.tracked.files.contains_key(&path) {
                continue;
            }
            let Ok(found) = entry.metadata() else {
                continue;
            };
            if self.of.tracked.has_dir(&path) && found.is_dir() {
                self.add_source_dir(&path)?;
            } else if !self.in_submodules.contains(&path) {
                self.add_or_withhold(&path, &found)?;
            } else if found.is_dir() {
                let start = self.open_dir();
                self.add_source_dir(&path)?;
                self.close_dir(&path, start);
            } else {
                self.add_file(&path, &found, UntrackedKind::OfASubmodule)?;
            }
        }
        Ok(())
    }

    /// Decides about an untracked entry beside tracked ones.
    fn add_or_withhold(&mut self, path: &Path, found: &Metadata) -> Result<()> {
        let original = self.of.root.join(path);
        let treatment = ignored::treatment(self.of.root, path);
        if treatment == UntrackedTreatment::Drop || self.of.left_out.contains(&original) {
            return Ok(());
        }
        if treatment == UntrackedTreatment::Keep && found.is_dir() {
            // So large a build starts afresh.
            if !files::is_larger_than(&original, MAX_COPIED_BYTES) {
                self.survey.kept.push(path.into());
            }
            self.survey.may_be_built.push(path.into());
            return Ok(());
        }
        match self.reason_to_withhold(path, found) {
            Some(kind) => {
                let path = path.into();
                self.survey.withheld.push(Withheld { path, kind });
                Ok(())
            }
            None => {
                if found.is_file() && languages::is_code(&path.to_string_lossy()) {
                    self.survey.may_be_built.push(path.into());
                }
                self.add_whole(path, found)
            }
        }
    }

    fn reason_to_withhold(&self, path: &Path, found: &Metadata) -> Option<WithheldKind> {
        let original = self.of.root.join(path);
        if !self.of.withholds || found.is_symlink() || ignored::is_of_others(&original) {
            return None;
        }
        // `tsc`, Cython and many generators write `a.js` beside `a.ts`.
        let is_beside_its_source = found.is_file()
            && languages::is_code(&path.to_string_lossy())
            && self
                .source_stems
                .contains(&ignored::without_extensions(path));
        if found.is_dir() && builds::is_configured(&original) {
            Some(WithheldKind::ConfiguredBuild)
        } else if is_beside_its_source || ignored::is_output(&original, found) {
            Some(WithheldKind::Output)
        } else if found.is_dir() && ignored::holds_own_code(&original) {
            Some(WithheldKind::MaybeOutput)
        } else if files::is_larger_than(&original, MAX_COPIED_BYTES) {
            Some(WithheldKind::LargeData)
        } else if ignored::holds_only_databases(&original) {
            Some(WithheldKind::Database)
        } else {
            None
        }
    }

    /// Adds a file, or a directory with all that is below it.
    fn add_whole(&mut self, path: &Path, found: &Metadata) -> Result<()> {
        if !found.is_dir() {
            return self.add_file(path, found, UntrackedKind::Local);
        }
        let start = self.open_dir();
        // This is asked once for the directory, since there may be very many files.
        let holds_a_package = ignored::is_a_packages_own_file(&path.join("file"));
        for entry in self.entries_of(path) {
            let (path, found) = (path.join(entry.file_name()), entry.metadata());
            let Ok(found) = found else {
                continue;
            };
            if holds_a_package && found.is_file() {
                self.add_file(&path, &found, UntrackedKind::OfAPackage)?;
                continue;
            }
            match ignored::treatment(self.of.root, &path) {
                _ if self.of.left_out.contains(&entry.path()) => {}
                UntrackedTreatment::Drop => {}
                UntrackedTreatment::Keep if found.is_dir() => self.survey.kept.push(path),
                _ => self.add_whole(&path, &found)?,
            }
        }
        self.close_dir(path, start);
        Ok(())
    }

    fn open_dir(&self) -> DirStart {
        DirStart {
            files: self.survey.files.len(),
            checksum: self.survey.checksum,
        }
    }

    /// Records a directory, which holds all that was added since `start`.
    fn close_dir(&mut self, dir: &Path, start: DirStart) {
        self.add_to_checksum(dir, 0);
        let listed = ListedDir {
            files: start.files..self.survey.files.len(),
            version: self.survey.checksum.wrapping_sub(start.checksum),
            is_complete: true,
        };
        self.survey.dirs.insert(dir.into(), listed);
    }

    fn add_to_checksum(&mut self, path: &Path, version: FileVersion) {
        let hash = files::hash((path.as_os_str(), version));
        self.survey.checksum = self.survey.checksum.wrapping_add(hash);
    }

    fn add_file(&mut self, path: &Path, found: &Metadata, kind: UntrackedKind) -> Result<()> {
        let mut file = UntrackedFile {
            kind,
            stamp: Stamp::of(found)?,
            version: 0,
            source: None,
        };
        if found.is_symlink() {
            let Ok(target) = self.of.root.join(path).read_link() else {
                return Ok(());
            };
            file.kind = UntrackedKind::Link(self.of.relocation.of_path(&target));
        } else if !found.is_file() {
            // A socket or a pipe leads to a running service, which a copy would not.
            file.kind = UntrackedKind::Link(self.of.root.join(path));
        }
        // A worker's edit inside a submodule is a finding of its own, which stops a FINISH.
        if let Some(earlier) = self.of.earlier
            && (found.is_file() || found.is_symlink())
            && file.kind != UntrackedKind::OfASubmodule
            && earlier.have_changed_it(found)
            && !self.go_back_before(earlier, path, found, &mut file)?
        {
            return Ok(());
        }
        file.version = files::hash(file.stamp);
        self.add_to_checksum(path, file.version);
        self.survey.files.insert(path.into(), file);
        Ok(())
    }

    /// Makes `file` the best version of one that `earlier` workers changed. Returns false if it is
    /// better left out.
    fn go_back_before(
        &mut self,
        earlier: &EarlierWorkers,
        path: &Path,
        found: &Metadata,
        file: &mut UntrackedFile,
    ) -> Result<bool> {
        self.survey.lacks_dependencies |= ignored::is_installed(path);
        let users_version = earlier.originals.join(path);
        if users_version.is_file() {
            file.stamp = Stamp::of(&users_version.metadata()?)?;
            file.kind = UntrackedKind::Local;
            file.source = Some(users_version);
            return Ok(true);
        }
        // A package can be installed again.
        if ignored::is_in_a_package_dir(path) {
            return Ok(false);
        }
        let users_own = earlier.users_path_at(path, found);
        self.survey.as_left.extend(users_own.map(PathBuf::from));
        Ok(users_own.is_some())
    }

    /// The entries of `dir`. A service's files may be closed to Foreman, or gone by now. The checks
    /// could not read those either, so here and above they are left out.
    fn entries_of(&self, dir: &Path) -> Vec<DirEntry> {
        match self.of.root.join(dir).read_dir() {
            Ok(entries) => entries.flatten().collect(),
            Err(error) => {
                tracing::debug!("{} is left out of the room: {error}", dir.display());
                Vec::new()
            }
        }
    }
}
