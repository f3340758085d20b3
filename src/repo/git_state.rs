//! What git knows in the checkout beside its objects: the branch, the refs, the local settings, and
//! the same for each submodule.
//!
//! The clean room, the copy of the project in which the checks run, gets a repository that is made
//! from this. It is read before the worker (the coding agent) starts, so a tag, a setting or an
//! ignore rule of the worker's cannot make a check pass. It holds no credential. The *store* is
//! Foreman's own git directory, and the *base* is the commit that the work is measured from.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{
    capture::declared_submodules,
    credentials::without_credentials,
    git::{Git, split_at_nul},
    objects::Objects,
    refs::{REMOTES, STASH, read_git_file},
    repository::Repo,
    store::Store,
};
use crate::{model::CommitId, text};

/// The file in the store from which a later process learns the state of the start.
const RECORD: &str = "git-state.json";
/// The names in a git directory that are git's, Git LFS's or Foreman's, or begin so
/// (gitrepository-layout(5)). git's others are in capitals, as `FETCH_HEAD` is.
const KNOWN_NAMES: &str = "branches commondir config foreman fsmonitor gc. gitdir hooks index info \
    lfs logs modules objects packed-refs rebase- refs reftable remotes rr-cache sequencer shallow \
    sharedindex worktrees";
/// A filter's keys are smaller than this. A larger directory is some tool's cache.
const MAX_FILTER_STATE_BYTES: u64 = 1 << 20;

/// One repository, the checkout's or a submodule's, as it was before the worker started.
#[derive(Serialize, Deserialize)]
pub struct GitState {
    pub history: RepoHistory,
    /// The keys and values of its own configuration, with what that includes, in git's order.
    pub settings: Vec<(String, String)>,
    /// Its ignore rules, attributes, sparse patterns and filters' keys, by their paths in `.git`.
    pub files: BTreeMap<String, GitDirFile>,
    /// The submodules that are checked out, by their paths in this repository.
    pub submodules: BTreeMap<String, GitState>,
}

/// Where a repository's commits are, and what names them.
#[derive(Serialize, Deserialize)]
pub struct RepoHistory {
    /// These two are as in [`super::Checkout`].
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The hash function: `sha1` or `sha256`.
    pub object_format: String,
    /// The commit that a submodule is at. For the checkout it is the base.
    pub commit: CommitId,
    /// The full name of the branch that is checked out. `None` if `HEAD` is detached.
    pub branch: Option<String>,
    /// The object that each ref names.
    pub refs: BTreeMap<String, CommitId>,
    /// The ref that each symbolic one, such as `refs/remotes/origin/HEAD`, stands for.
    pub symbolic_refs: BTreeMap<String, String>,
    /// The commits whose parents a shallow clone lacks.
    pub shallow: Vec<CommitId>,
}

/// A file in a git directory.
#[derive(Clone, Serialize, Deserialize)]
pub struct GitDirFile {
    pub content: Vec<u8>,
    pub is_executable: bool,
}

impl GitDirFile {
    /// A file that is no program.
    pub fn plain(content: impl Into<Vec<u8>>) -> Self {
        Self {
            content: content.into(),
            is_executable: false,
        }
    }
}

impl GitState {
    /// The checkout's state at the start of the run.
    ///
    /// Unless the store has a record of it, it is read now, so no worker may have run yet.
    pub fn at_start(repo: &Repo) -> Result<Self> {
        let record = text::read_if_present(&repo.store.path().join(RECORD))?;
        if record.is_empty() {
            return Self::of_checkout(repo);
        }
        let mut state: Self = serde_json::from_str(&record)?;
        // A person's own agent may be asked to switch branches, which moves the base along.
        if state.history.commit != repo.base {
            state.history = RepoHistory::of_checkout(repo)?;
        }
        Ok(state)
    }

    /// Keeps the present state in the store, for a process that opens it after a worker has run.
    pub(super) fn record(repo: &Repo) -> Result<()> {
        let record = serde_json::to_vec(&Self::of_checkout(repo)?)?;
        Ok(fs::write(repo.store.path().join(RECORD), record)?)
    }

    fn of_checkout(repo: &Repo) -> Result<Self> {
        RepoHistory::of_checkout(repo)
            .and_then(|history| Self::read(&repo.store, &repo.checkout.root, history))
            .context("cannot read the checkout's branches and git settings")
    }

    /// Reads the rest of the repository whose working files are in `root`.
    fn read(store: &Store, root: &Path, history: RepoHistory) -> Result<Self> {
        let git = git_on(store, &history.git_dir);
        let mut state = Self {
            history,
            settings: Vec::new(),
            files: BTreeMap::new(),
            submodules: BTreeMap::new(),
        };
        // The values of the settings that are left out. One may name a file of credentials.
        let mut withheld = String::new();
        for (key, value) in own_settings(&git)? {
            let is_an_include = key == "include.path";
            match without_credentials(&key, &value) {
                Some(value) if !is_an_include => state.settings.push((key, value)),
                _ => withheld += &value,
            }
        }
        state.add_rules(store);
        // A worker with an account of its own cannot write such a file, and Foreman, which is then
        // root, must not read one for it.
        if !store.has_a_reader_account() {
            state.add_outside_rules("core.excludesfile", "info/exclude", root);
            state.add_outside_rules("core.attributesfile", "info/attributes", root);
        }
        state.add_filter_state(&withheld);
        state.add_submodules(store, root)?;
        Ok(state)
    }

    /// The value of `key`, which is in lower case.
    pub fn setting(&self, key: &str) -> Option<&str> {
        let (_, value) = self.settings.iter().rfind(|(other, _)| other == key)?;
        Some(value)
    }

    /// Adds the files of `info/`. Each worktree has sparse patterns of its own.
    fn add_rules(&mut self, store: &Store) {
        for (dir, name) in [
            (&self.history.common_dir, "info/exclude"),
            (&self.history.common_dir, "info/attributes"),
            (&self.history.git_dir, "info/sparse-checkout"),
        ] {
            let path = dir.join(name);
            // Foreman is root if the worker has an account of its own, and the worker of an earlier
            // step may have left a link to a file that only root can read.
            let content = if store.has_a_reader_account() {
                let is_plain = !dir.join("info").is_symlink() && !path.is_symlink();
                (is_plain && path.is_file()).then(|| read_git_file(&path))
            } else {
                fs::read(path).ok()
            };
            // git too does without such a file if it cannot read it.
            if let Some(content) = content {
                self.files.insert(name.into(), GitDirFile::plain(content));
            }
        }
    }

    /// If the setting `key` names a file outside the project, this copies its rules to the start of
    /// `name`, where they are the weaker ones as before (gitignore(5), gitattributes(5)).
    fn add_outside_rules(&mut self, key: &str, name: &str, root: &Path) {
        let Some(value) = self.setting(key) else {
            return;
        };
        let path = match value.strip_prefix("~/") {
            Some(in_home) => std::env::home_dir().unwrap_or_default().join(in_home),
            None => root.join(value),
        };
        // git too does without a file that it cannot read.
        let Ok(path) = path.canonicalize() else {
            return;
        };
        if (!path.starts_with(root) || path.starts_with(&self.history.common_dir))
            && let Ok(mut rules) = fs::read(path)
        {
            rules.push(b'\n');
            rules.extend(
                self.files
                    .remove(name)
                    .into_iter()
                    .flat_map(|it| it.content),
            );
            self.files.insert(name.into(), GitDirFile::plain(rules));
            self.settings.retain(|(other, _)| other != key);
            self.settings.push((key.into(), "/dev/null".into()));
        }
    }

    /// Adds what a filter may keep in the git directory, as git-crypt does its keys. A file whose
    /// name is in `withheld` is left out.
    fn add_filter_state(&mut self, withheld: &str) {
        let is_a_filter = |key: &str| key.starts_with("filter.") && !key.starts_with("filter.lfs.");
        if !self.settings.iter().any(|(key, _)| is_a_filter(key)) {
            return;
        }
        for dir in [&self.history.common_dir, &self.history.git_dir] {
            for entry in super::entries_of(dir) {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_known = KNOWN_NAMES.split(' ').any(|it| name.starts_with(it))
                    || !name.contains(char::is_lowercase);
                if !is_known && !name.contains("credential") && !withheld.contains(&name) {
                    self.files.extend(small_files(dir, &name));
                }
            }
        }
    }

    fn add_submodules(&mut self, store: &Store, root: &Path) -> Result<()> {
        if !root.join(".gitmodules").is_file() {
            return Ok(());
        }
        for path in declared_submodules(&store.git.clone().inside(root)) {
            let dir = root.join(&path);
            // A path such as `.` or `..`, or a link, could lead round in a circle.
            let is_below = dir != root && dir.canonicalize().is_ok_and(|real| real == dir);
            if is_below && let Some(history) = RepoHistory::of_submodule(store, &dir) {
                self.submodules
                    .insert(path, Self::read(store, &dir, history)?);
            }
        }
        Ok(())
    }
}

impl RepoHistory {
    /// Opens the repository's own objects for reading, without those of the store.
    pub fn objects(&self) -> Result<Objects> {
        Objects::in_dir(&self.common_dir.join("objects"), &self.object_format)
    }

    /// Whether the repository has `commit` now. One that cannot be opened has none.
    pub fn has(&self, commit: &CommitId) -> bool {
        self.objects().is_ok_and(|objects| objects.has(commit))
    }

    fn of_checkout(repo: &Repo) -> Result<Self> {
        let checkout = &repo.checkout;
        let (git_dir, common_dir) = (&checkout.git_dir, &checkout.common_dir);
        let format = &checkout.object_format;
        Self::read(&repo.store, git_dir, common_dir, format, &repo.base)
    }

    /// The history that the submodule in `dir` has now. This is safe after a worker has run too.
    ///
    /// It is `None` if the submodule is not checked out, or is so broken that git could do nothing
    /// with it in the checkout either.
    pub fn of_submodule(store: &Store, dir: &Path) -> Option<Self> {
        let dot_git = dir.join(".git");
        if !dot_git.exists() {
            return None;
        }
        Self::behind(store, &dot_git)
            .inspect_err(|error| tracing::debug!("{} is no repository: {error:#}", dir.display()))
            .ok()
    }

    /// Reads the repository that `dot_git` is, or leads to.
    fn behind(store: &Store, dot_git: &Path) -> Result<Self> {
        let found = git_on(store, dot_git).text(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
            "HEAD",
        ])?;
        let [git_dir, common_dir, format, head] = found.lines().collect::<Vec<_>>()[..] else {
            bail!("its path has a line break");
        };
        let head = CommitId::new(head);
        Self::read(store, git_dir.as_ref(), common_dir.as_ref(), format, &head)
    }

    fn read(
        store: &Store,
        git_dir: &Path,
        common_dir: &Path,
        object_format: &str,
        commit: &CommitId,
    ) -> Result<Self> {
        let mut history = Self {
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            object_format: object_format.into(),
            commit: commit.clone(),
            branch: None,
            refs: BTreeMap::new(),
            symbolic_refs: BTreeMap::new(),
            shallow: shallow_commits_in(common_dir),
        };
        // No ref's name has a colon (git-check-ref-format(1)).
        let format = "--format=%(HEAD):%(refname):%(objectname):%(symref)";
        let listing = git_on(store, git_dir).text(&["for-each-ref", format])?;
        for line in listing.lines() {
            let [mark, name, id, target] = line.split(':').collect::<Vec<_>>()[..] else {
                bail!("git listed a ref as `{line}`");
            };
            if mark == "*" {
                history.branch = Some(name.into());
            }
            if !target.is_empty() {
                history.symbolic_refs.insert(name.into(), target.into());
            } else if name != STASH {
                history.refs.insert(name.into(), CommitId::new(id));
            }
        }
        Ok(history)
    }
}

/// The commits that the git directory `dir` lists as having no parents (`shallow` in
/// gitrepository-layout(5)).
pub fn shallow_commits_in(dir: &Path) -> Vec<CommitId> {
    let listing = read_git_file(&dir.join("shallow"));
    let ids = listing.lines().map(ByteSlice::to_str_lossy);
    ids.map(CommitId::new).collect()
}

/// The remote-tracking refs that have moved to a commit which the work has merged since the start.
///
/// At their old places, `git diff origin/main...HEAD` would show other people's commits as work.
pub fn merged_remote_refs(repo: &Repo) -> Result<BTreeMap<String, CommitId>> {
    let Some(merged) = repo.upstream.merged() else {
        return Ok(BTreeMap::new());
    };
    let mut refs = RepoHistory::of_checkout(repo)?.refs;
    refs.retain(|name, id| name.starts_with(REMOTES) && *id == merged.commit);
    Ok(refs)
}

/// git on `git_dir` alone, with none of the user's global settings.
fn git_on(store: &Store, git_dir: &Path) -> Git {
    store.on_checkout.clone().env("GIT_DIR", git_dir)
}

/// The keys and values of the repository's and the worktree's configuration files, and of those
/// that they include.
fn own_settings(git: &Git) -> Result<Vec<(String, String)>> {
    let listing = git.bytes(&["config", "--list", "--show-scope", "-z"])?;
    let fields: Vec<_> = split_at_nul(&listing).map(<[u8]>::to_str_lossy).collect();
    let mut settings = Vec::new();
    for [scope, entry] in fields.as_chunks().0 {
        if scope == "local" || scope == "worktree" {
            // A key with no value has the value `true` ("Syntax" in git-config(1)).
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            settings.push((key.into(), value.into()));
        }
    }
    Ok(settings)
}

/// The file `name` in `dir`, or the files below it, by their paths from `dir`. It is empty if they
/// are too large to be a filter's keys.
fn small_files(dir: &Path, name: &str) -> BTreeMap<String, GitDirFile> {
    let (mut files, mut total) = (BTreeMap::new(), 0);
    let entries = WalkDir::new(dir.join(name)).follow_root_links(false);
    // What Foreman cannot read, a filter cannot either.
    for entry in entries.into_iter().flatten() {
        if let Ok(metadata) = entry.path().symlink_metadata()
            && metadata.is_file()
            && let Ok(path) = entry.path().strip_prefix(dir)
        {
            total += metadata.len();
            if total > MAX_FILTER_STATE_BYTES {
                return BTreeMap::new();
            }
            let file = GitDirFile {
                content: read_git_file(entry.path()),
                is_executable: metadata.mode() & 0o100 != 0,
            };
            files.insert(path.to_string_lossy().into(), file);
        }
    }
    files
}
