//! Makes the room, and switches it from one tree to another.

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

const MAX_SIBLINGS: usize = 1000;

/// A copy of the project. No process of the worker's account may be alive while it is changed.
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
    exec: ExecEnv,
    relocation: Relocation,
    contents: Contents,
    git_dir: GitDir,
    /// The tree that the checkout held when `original` was taken.
    first_tree: TreeId,
    original: UntrackedLayer,
    /// What the latest install left, while it is in use or may be again.
    installed: Option<UntrackedLayer>,
    uses_installed: bool,
}

impl Room {
    /// Copies the checkout as it is now, without the directory `run_dir`, and without what `earlier`
    /// workers did to ignored files.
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

    pub fn path(&self) -> &Path {
        &self.relocation.to
    }

    /// From the checkout to the room.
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

    /// The ignored files that were too large to copy. The worker can change those.
    pub fn shared_with_checkout(&self) -> &[PathBuf] {
        &self.original.linked
    }

    /// The ignored files that the room has as an earlier worker changed them.
    pub fn changed_by_a_worker(&self) -> impl Iterator<Item = &PathBuf> {
        self.original.as_left.iter()
    }

    /// Lets the account of the checks in.
    pub fn open(&self) -> Result<()> {
        self.set_mode(0o711)
    }

    /// Keeps the worker out, if it has an account of its own.
    pub fn close(&self) -> Result<()> {
        self.set_mode(0o700)
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        if self.exec.account.is_some() {
            fs::set_permissions(self.dir.path(), Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Makes the open room hold exactly `tree`, as a commit after `parent`, with the original
    /// dependencies or those of the latest install.
    pub fn switch(&mut self, tree: &TreeId, parent: &CommitId, installed: bool) -> Result<()> {
        if installed != self.uses_installed {
            self.contents.forget_untracked();
            self.uses_installed = installed;
        }
        let layer = self.installed.as_ref().filter(|_| installed);
        self.contents
            .reset(&self.repo, tree, layer.unwrap_or(&self.original))?;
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

    /// Takes the latest install for what was there from the start.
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

    /// The untracked files with one of these extensions that were written after `time`.
    pub fn written_since(&self, time: SystemTime, extensions: &[&str]) -> Vec<PathBuf> {
        let may_hold_reports = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".git" && !ignored::is_package_dir(entry.file_name())
        };
        let is_wanted = |path: &Path| {
            let extension = path.extension().unwrap_or_default();
            extensions.iter().any(|wanted| extension == *wanted)
                && !self.contents.is_as_placed(path)
                && path.metadata().and_then(|file| file.modified()).ok() >= Some(time)
        };
        let entries = WalkDir::new(self.path()).sort_by_file_name().into_iter();
        entries
            .filter_entry(may_hold_reports)
            .flatten()
            .filter(|entry| entry.file_type().is_file() && is_wanted(entry.path()))
            .map(walkdir::DirEntry::into_path)
            .collect()
    }

    /// The layer has a submodule's old commit. Only the checkout has the one that the work names.
    fn copy_moved_submodules(&self) -> Result<()> {
        let objects = self.repo.objects()?;
        let latest = self.repo.last_seen().unwrap_or_default().work.tree;
        for change in objects.changes(&self.first_tree, self.contents.tree())? {
            let path = change.relative_path();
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

/// Makes the directories of an empty room in `dir`.
fn lay_out(dir: &Path, checkout: &Path, exec: &ExecEnv) -> Result<Relocation> {
    // Some tools go by the name of the project's directory.
    let name = checkout.file_name().unwrap_or("project".as_ref());
    let (work, layers) = (dir.join("work"), dir.join("layers"));
    for new in [&work.join(name), &layers, &dir.join("scratch")] {
        fs::create_dir_all(new)?;
        fs::set_permissions(new, Permissions::from_mode(0o755))?;
    }
    fs::set_permissions(&layers, Permissions::from_mode(0o700))?;
    fs::set_permissions(&work, Permissions::from_mode(0o755))?;
    exec.own(&work.join(name))?;
    // A project may depend on `../another`.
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
