//! Lists the files of one repository in the room: the project's, or a submodule's.
//!
//! The room is the copy of the project in which the checks run. The files are those that
//! `git clone --shared` would write, and gitrepository-layout(5) describes them. Refs are always
//! files, whatever format the checkout keeps them in. The *start* is the time before the worker
//! (the coding agent) ran, and the *store* is Foreman's own git directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

use super::{config::RoomConfig, index::SavedIndex, layout::GitDirLayout};
use crate::{
    evidence::room::Relocation,
    model::CommitId,
    repo::{
        Objects, Repo,
        git_state::{self, GitState, RepoHistory},
    },
};

/// What one repository in the room is made from.
pub(super) struct RoomClone<'a> {
    repo: &'a Repo,
    relocation: &'a Relocation,
    /// The room's root.
    room: PathBuf,
    /// Its working files, from the room's root. It is empty for the project.
    path: PathBuf,
    /// Its git directory, from the room's root.
    git_dir: PathBuf,
    /// `None` for a submodule that the work has added.
    start: Option<&'a GitState>,
    history: &'a RepoHistory,
    /// The commit to check out.
    commit: &'a CommitId,
    /// The objects in which `commit` is found.
    objects: Objects,
}

/// A repository whose files have been listed.
pub(super) struct ListedClone {
    /// Its working files in the room, and in the checkout.
    pub dir: PathBuf,
    pub original: PathBuf,
    pub git_dir: PathBuf,
    pub index: SavedIndex,
    /// The paths of its submodules that have a repository, but no settings yet.
    pub new_submodules: Vec<PathBuf>,
}

impl<'a> RoomClone<'a> {
    /// The project's own repository, at a `commit` that the store has.
    pub fn of_project(
        repo: &'a Repo,
        relocation: &'a Relocation,
        start: &'a GitState,
        commit: &'a CommitId,
    ) -> Result<Self> {
        Ok(Self {
            repo,
            relocation,
            room: relocation.copy_of(&repo.checkout.root),
            path: PathBuf::new(),
            git_dir: ".git".into(),
            start: Some(start),
            history: &start.history,
            commit,
            objects: repo.objects()?,
        })
    }

    /// Adds the files of this repository and of its submodules. Returns it, and then those.
    pub fn add_to(&self, layout: &mut GitDirLayout) -> Result<Vec<ListedClone>> {
        for dir in ["hooks", "objects/pack", "refs/heads", "refs/tags"] {
            layout.add_dir(self.git_dir.join(dir));
        }
        layout.add(self.git_dir.join("info/exclude"), "");
        for (name, file) in self.start.iter().flat_map(|start| &start.files) {
            layout.add_file(self.git_dir.join(name), file.clone());
        }
        let borrowed = self.history.common_dir.join("objects");
        let alternates = [borrowed.as_os_str().as_bytes(), b"\n"].concat();
        layout.add(self.git_dir.join("objects/info/alternates"), alternates);
        self.add_refs(layout)?;
        self.add_shallow(layout);
        self.add_lfs_objects(layout)?;
        self.config().add_to(layout);

        let dir = self.room.join(&self.path);
        let index = SavedIndex::of(self.repo, &dir)?;
        let gitlinks = index.update(&self.objects, self.commit, &self.room, self.is_sparse())?;
        layout.add(self.git_dir.join("index"), index.read()?);
        let mut listed = vec![ListedClone {
            dir,
            original: self.repo.checkout.root.join(&self.path),
            git_dir: self.room.join(&self.git_dir),
            index,
            new_submodules: Vec::new(),
        }];
        for (path, commit) in gitlinks {
            let inner = self.add_submodule(layout, &path, &commit)?;
            if !inner.is_empty() && self.submodule_at_start(&path).is_none() {
                listed[0].new_submodules.push(path);
            }
            listed.extend(inner);
        }
        Ok(listed)
    }

    fn is_a_submodule(&self) -> bool {
        !self.path.as_os_str().is_empty()
    }

    fn is_sparse(&self) -> bool {
        let value = self.start.and_then(|it| it.setting("core.sparsecheckout"));
        value.is_some_and(|it| git2::Config::parse_bool(it) == Ok(true))
    }

    fn config(&self) -> RoomConfig<'_> {
        RoomConfig {
            settings: self.start.map_or(&[], |start| &start.settings),
            object_format: &self.history.object_format,
            relocation: self.relocation,
            checkout: &self.repo.checkout.root,
            room: &self.room,
            path: &self.path,
            git_dir: &self.git_dir,
        }
    }

    fn add_refs(&self, layout: &mut GitDirLayout) -> Result<()> {
        let mut refs: BTreeMap<_, _> = self.history.refs.clone();
        // `git submodule update` leaves a submodule on no branch (git-submodule(1)).
        let mut branch = None;
        if !self.is_a_submodule() {
            refs.extend(git_state::merged_remote_refs(self.repo)?);
            branch = self.history.branch.as_ref();
        }
        // The worker may have deleted a branch and its commits, and many commands of git's stop at
        // a ref that leads nowhere.
        let borrowed = self.history.objects()?;
        refs.retain(|name, id| Some(name) != branch && borrowed.has(id));
        let packed = refs.iter().map(|(name, id)| format!("{id} {name}\n"));
        layout.add(self.git_dir.join("packed-refs"), packed.collect::<String>());
        for (name, target) in &self.history.symbolic_refs {
            layout.add(self.git_dir.join(name), format!("ref: {target}\n"));
        }

        // Build scripts read or watch these files to learn the commit.
        let commit = self.commit;
        if let Some(branch) = branch {
            layout.add(self.git_dir.join("HEAD"), format!("ref: {branch}\n"));
            layout.add(self.git_dir.join(branch), format!("{commit}\n"));
        } else {
            layout.add(self.git_dir.join("HEAD"), format!("{commit}\n"));
        }
        let none = "0".repeat(commit.as_str().len());
        let committer = self.objects.committer_like(commit)?;
        let log = format!("{none} {commit} {committer}\tclone: from the checkout\n");
        layout.add(self.git_dir.join("logs/HEAD"), log);
        Ok(())
    }

    /// Without this list, git would look for the parents that a shallow clone lacks.
    fn add_shallow(&self, layout: &mut GitDirLayout) {
        let mut shallow = BTreeSet::from_iter(self.history.shallow.iter().cloned());
        if !self.is_a_submodule() {
            shallow.extend(git_state::shallow_commits_in(self.repo.store.path()));
        }
        // The worker may have fetched commits without their parents. It is not believed about
        // others, or it could hide history from a check.
        for id in git_state::shallow_commits_in(&self.history.common_dir) {
            let parent = self.objects.parent(&id, 0);
            if parent.is_some_and(|parent| !self.objects.has(&parent)) {
                shallow.insert(id);
            }
        }
        if !shallow.is_empty() {
            let lines: String = shallow.iter().map(|id| format!("{id}\n")).collect();
            layout.add(self.git_dir.join("shallow"), lines);
        }
    }

    /// Links to each file that Git LFS has stored. It replaces or deletes such a file, and never
    /// writes into one (seen in 3.3), so the checkout's stay as they are.
    fn add_lfs_objects(&self, layout: &mut GitDirLayout) -> Result<()> {
        let storage = self.start.and_then(|start| start.setting("lfs.storage"));
        let storage = self.history.common_dir.join(storage.unwrap_or("lfs"));
        // A worker could plant a link here, to have Foreman list what the worker may not.
        let stored = storage.join("objects");
        if stored.canonicalize().ok().as_ref() != Some(&stored) {
            return Ok(());
        }
        // The object `abcd…` is at `ab/cd/abcd…`. One that cannot be listed cannot be read either.
        for entry in WalkDir::new(&stored)
            .min_depth(3)
            .max_depth(3)
            .into_iter()
            .flatten()
        {
            let link = self
                .git_dir
                .join("lfs")
                .join(entry.path().strip_prefix(&storage)?);
            layout.add_link(link, entry.into_path());
        }
        Ok(())
    }

    fn submodule_at_start(&self, path: &Path) -> Option<&'a GitState> {
        self.start?.submodules.get(path.to_str()?)
    }

    /// Adds the submodule that this repository has at `path`, checked out at `commit`.
    ///
    /// If the room lacks its files, or the checkout its commit, it gets no repository. A check can
    /// then fetch it, as in a clone that was made without submodules.
    fn add_submodule(
        &self,
        layout: &mut GitDirLayout,
        path: &Path,
        commit: &CommitId,
    ) -> Result<Vec<ListedClone>> {
        let in_room = self.path.join(path);
        if !layout.make_submodule_dir(&in_room)?
            || fs::read_dir(self.room.join(&in_room))?.next().is_none()
        {
            return Ok(Vec::new());
        }
        let start = self.submodule_at_start(path);
        let then = start.map(|start| &start.history);
        // Where the work has moved a submodule, a clone has the tags that came with the new commit.
        let mut now = None;
        if !then.is_some_and(|then| then.commit == *commit && then.has(commit)) {
            let original = self.repo.checkout.root.join(&in_room);
            now = RepoHistory::of_submodule(&self.repo.store, &original);
        }
        let Some(history) = now.iter().chain(then).find(|it| it.has(commit)) else {
            return Ok(Vec::new());
        };
        // git keeps a submodule under its name, which is its path unless it has been moved.
        let modules = self.history.git_dir.join("modules");
        let name = history.git_dir.strip_prefix(modules).unwrap_or(path);
        let submodule = RoomClone {
            repo: self.repo,
            relocation: self.relocation,
            room: self.room.clone(),
            path: in_room,
            git_dir: self.git_dir.join("modules").join(name),
            start,
            history,
            commit,
            objects: history.objects()?,
        };
        layout.link_submodule(&submodule.path, &submodule.git_dir)?;
        submodule.add_to(layout)
    }
}
