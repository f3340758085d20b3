//! Makes the room, and switches it from one version of the project to another.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. It is
//! made once, before the worker (the coding agent) starts. Before each run it is given a git tree,
//! such as the code with or without the worker's changes, and a layer: a saved copy of the
//! untracked files, which hold the installed dependencies.

use std::{
    collections::HashSet,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::Result;
use fs_err::{self as fs, os::unix::fs::symlink};
use walkdir::WalkDir;

use super::{
    contents::Contents,
    git_dir::GitDir,
    ignored,
    layer::{self, LayerSource, UntrackedLayer},
    relocate::Relocation,
};
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::Repo,
    session::EarlierWorkers,
    temp_dir::{self, TempDir},
};

/// The most entries of the checkout's parent directory that get a link beside the room.
const MAX_SIBLINGS: usize = 1000;

/// A copy of the project.
///
/// No process of the worker's account may be alive while it is changed, since one could swap a
/// directory for a link under Foreman's hands.
///
/// ```text
/// foreman-tmp-room-XXXXXXXX/
///   layers/       the untracked files, which only Foreman reads
///   scratch/      hooks, results and builds that belong outside the project
///   work/NAME/    the room, beside a link to each neighbour of the checkout
/// ```
pub struct Room {
    dir: TempDir,
    repo: Arc<Repo>,
    /// The account and the environment of the checks.
    exec: ExecEnv,
    relocation: Relocation,
    contents: Contents,
    git_dir: GitDir,
    /// The tree that the checkout held when `original` was taken.
    first_tree: TreeId,
    /// The untracked files as they were before the worker started.
    original: UntrackedLayer,
    /// The untracked files as the latest install left them, if there has been one.
    installed: Option<UntrackedLayer>,
    /// Whether the room holds `installed`, and not `original`.
    uses_installed: bool,
}

impl Room {
    /// Copies the checkout as it is now, without Foreman's own `run_dir`.
    ///
    /// In a resumed run, `earlier` tells what the workers of the runs before did to ignored files.
    /// That is left out too, as far as it can be.
    pub fn create(
        repo: Arc<Repo>,
        exec: &ExecEnv,
        run_dir: &Path,
        earlier: Option<&EarlierWorkers>,
    ) -> Result<Self> {
        let dir = TempDir::new("room")?;
        let relocation = lay_out(dir.path(), &repo.checkout.root, exec)?;
        let first_tree = repo.capture()?.tree;
        let contents =
            Contents::copy_from_checkout(&repo, first_tree.clone(), &relocation, exec.account)?;
        let origin = LayerSource {
            relocation: &relocation,
            is_tracked: &|path| contents.is_tracked(path),
            left_out: &[run_dir.into(), dir.path().into()],
            earlier,
        };
        let original = UntrackedLayer::take(&origin, dir.path().join("layers/original"))?;
        // The layer has no copy of builds and of very large dependencies, so they go straight into
        // the room, and only this once.
        let mut dirs = HashSet::new();
        for kept in &original.kept {
            contents.make_parents(kept, &mut dirs)?;
            layer::copy_directory(&relocation, kept)?;
            exec.own(&relocation.to.join(kept))?;
        }
        Ok(Self {
            git_dir: GitDir::new(&repo, exec, &relocation.to)?,
            dir,
            repo,
            exec: exec.clone(),
            relocation,
            contents,
            first_tree,
            original,
            installed: None,
            uses_installed: false,
        })
    }

    /// The project's root in the room.
    pub fn path(&self) -> &Path {
        &self.relocation.to
    }

    /// Turns paths into the checkout into paths into the room.
    pub fn relocation(&self) -> &Relocation {
        &self.relocation
    }

    /// A directory of Foreman's, outside the project, that a check can read.
    pub fn scratch_dir(&self) -> PathBuf {
        self.dir.path().join("scratch")
    }

    /// Whether an earlier worker changed installed packages, so that the room lacks some files.
    pub fn lacks_dependencies(&self) -> bool {
        self.original.lacks_dependencies
    }

    /// The tree that the checkout held when the room was made.
    pub fn first_tree(&self) -> &TreeId {
        &self.first_tree
    }

    /// The ignored files that were too large to copy. The room links to them, so it sees what the
    /// worker does to them.
    pub fn shared_with_checkout(&self) -> &[PathBuf] {
        &self.original.linked
    }

    /// The ignored files that the room has as an earlier worker changed them.
    pub fn changed_by_a_worker(&self) -> impl Iterator<Item = &PathBuf> {
        self.original.as_left.iter()
    }

    /// Lets the Unix account of the checks into the room. That account is the worker's too.
    pub fn open(&self) -> Result<()> {
        self.set_mode(0o711)
    }

    /// Keeps the worker out of the room between runs, if it has an account of its own.
    pub fn close(&self) -> Result<()> {
        self.set_mode(0o700)
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        if self.exec.account.is_some() {
            fs::set_permissions(self.dir.path(), Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Makes the open room hold exactly `tree`, which git there sees as a commit after `parent`.
    ///
    /// With `installed` it has the dependencies of the latest install, and otherwise the original
    /// ones.
    pub fn switch(&mut self, tree: &TreeId, parent: &CommitId, installed: bool) -> Result<()> {
        if installed != self.uses_installed {
            self.contents.forget_untracked();
            self.uses_installed = installed;
        }
        let layer = match &self.installed {
            Some(layer) if installed => layer,
            _ => &self.original,
        };
        self.contents.reset(&self.repo, tree, layer)?;
        self.copy_moved_submodules()?;
        // Few checks call git, and one that does will say what it lacks.
        if let Err(error) = self.git_dir.point_at(&self.repo, tree, parent) {
            tracing::debug!("the room's git directory is not up to date: {error:#}");
        }
        Ok(())
    }

    /// Records the untracked files as they are now, after an install.
    pub fn keep_installed(&mut self) -> Result<()> {
        if let Some(outdated) = self.installed.take() {
            outdated.delete()?;
        }
        // The install ran in the room, so the paths that it wrote are right already.
        let unmoved = Relocation {
            from: self.path().into(),
            to: self.path().into(),
        };
        let origin = LayerSource {
            relocation: &unmoved,
            is_tracked: &|path| self.contents.is_tracked(path),
            left_out: &[],
            earlier: None,
        };
        let name = uuid::Uuid::new_v4().to_string();
        let layer = UntrackedLayer::take(&origin, self.dir.path().join("layers").join(name))?;
        self.contents.accept(&layer)?;
        self.installed = Some(layer);
        self.uses_installed = true;
        Ok(())
    }

    /// Treats the latest install as if it had been there from the start.
    pub fn make_installed_the_original(&mut self) -> Result<()> {
        if let Some(installed) = self.installed.take() {
            std::mem::replace(&mut self.original, installed).delete()?;
            self.uses_installed = false;
        }
        Ok(())
    }

    /// An empty directory under the scratch directory, which a check can write to.
    pub fn fresh_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.scratch_dir().join(name);
        temp_dir::remove(&dir)?;
        fs::create_dir(&dir)?;
        self.exec.own(&dir)?;
        Ok(dir)
    }

    /// The files with one of these extensions that a run wrote after `time`, such as test reports.
    pub fn written_since(&self, time: SystemTime, extensions: &[&str]) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.path()).sort_by_file_name().into_iter();
        let mut written = Vec::new();
        // What the run has made unreadable holds no report that Foreman could use.
        for entry in entries.filter_entry(may_hold_reports).flatten() {
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            if entry.file_type().is_file()
                && extensions.iter().any(|wanted| extension == *wanted)
                && !self.contents.is_as_placed(path)
                && path.metadata().and_then(|file| file.modified()).ok() >= Some(time)
            {
                written.push(entry.into_path());
            }
        }
        written
    }

    /// Copies from the checkout each submodule that the room's tree has moved to another commit.
    ///
    /// The layer has a submodule's old files. Only the checkout has those that the work names.
    fn copy_moved_submodules(&self) -> Result<()> {
        let objects = self.repo.objects()?;
        // This is the tree that the checkout held when Foreman last read it.
        let latest = self.repo.last_seen().unwrap_or_default().work.tree;
        for change in objects.changes(&self.first_tree, self.contents.tree())? {
            let path = change.relative_path();
            // The checkout's files are right only while it is at the same commit of the submodule.
            if change.new.is_some_and(|entry| entry.is_submodule())
                && change.new == objects.entry(&latest, &change.path)
                && self.contents.make_parents(path, &mut HashSet::new())?
            {
                let copy = self.path().join(path);
                temp_dir::remove(&copy)?;
                layer::copy_directory(&self.relocation, path)?;
                temp_dir::remove(&copy.join(".git"))?;
                self.exec.own(&copy)?;
            }
        }
        Ok(())
    }
}

fn may_hold_reports(entry: &walkdir::DirEntry) -> bool {
    entry.file_name() != ".git" && !ignored::is_package_dir(entry.file_name())
}

/// Makes the directories of an empty room in `dir`.
fn lay_out(dir: &Path, checkout: &Path, exec: &ExecEnv) -> Result<Relocation> {
    // Some tools go by the name of the project's directory.
    let name = checkout.file_name().unwrap_or("project".as_ref());
    let (work, layers) = (dir.join("work"), dir.join("layers"));
    // The modes are set outright, so that no umask shuts the checks' account out.
    for new in [&work.join(name), &layers, &dir.join("scratch")] {
        fs::create_dir_all(new)?;
        fs::set_permissions(new, Permissions::from_mode(0o755))?;
    }
    fs::set_permissions(&layers, Permissions::from_mode(0o700))?;
    fs::set_permissions(&work, Permissions::from_mode(0o755))?;
    exec.own(&work.join(name))?;
    // A project may depend on `../another`. If the checkout's parent cannot be listed, the room has
    // no neighbours, which most projects never notice.
    let siblings = checkout.parent().and_then(|parent| parent.read_dir().ok());
    for sibling in siblings.into_iter().flatten().flatten().take(MAX_SIBLINGS) {
        if sibling.file_name() != name && sibling.path() != dir {
            symlink(sibling.path(), work.join(sibling.file_name()))?;
        }
    }
    Ok(Relocation {
        from: checkout.into(),
        to: work.join(name),
    })
}
