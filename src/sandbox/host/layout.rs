//! Plans what the worker (the agent that does the job) sees of the file system in the host action,
//! which runs on the GitHub runner itself.
//!
//! The plan is a list of mounts, and all that it does not name is read-only. The runner's home and
//! work directories are *covered* with empty ones, since they hold credentials. The checkout is
//! then put back writable, and the toolchains and caches as copies. `mounts.rs` carries the plan
//! out.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{credentials, job::HostJob, toolchains};
use crate::{
    network,
    process::{Account, ExecEnv},
    sandbox::passwd,
};

/// The system's directories that are hidden. `/run` has the sockets of Docker, systemd and the name
/// service.
const SYSTEM_PRIVATE: [&str; 2] = ["/run", "/root"];
/// The directories of which the worker gets an empty one of its own.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The directories in the runner's home that many programs share. None is ever shown whole.
const MIXED: [&str; 4] = [".cache", ".config", ".local", ".local/share"];

/// What the worker finds at one path.
#[derive(Debug, PartialEq)]
pub(super) enum Mount {
    /// An empty directory.
    Hidden,
    /// An empty, writable directory. It really is at this path in Foreman's temporary directory,
    /// where both can reach it.
    Temporary(PathBuf),
    /// The real directory, which the worker cannot change.
    ReadOnly,
    /// The real directory, with its own permissions.
    Writable,
    /// The real directory, as if it were the worker's. What it writes there goes elsewhere.
    CopyOnWrite,
    /// A file with this text.
    File(String),
}

/// The worker's view of the file system.
pub struct Layout {
    /// The mounts in order of path, so that a directory comes before what is in it.
    pub(super) mounts: BTreeMap<PathBuf, Mount>,
    /// The home of the account that the workflow job's steps run as.
    runner_home: Option<PathBuf>,
    /// Where the directories of the temporary mounts are made.
    scratch: PathBuf,
    /// How many directories in `scratch` have been named for temporary mounts.
    temporaries: usize,
}

impl Layout {
    /// Plans the view for `worker`, whose environment `exec` says which toolchains it needs.
    ///
    /// `writable` is the checkout, and its git directory if that is elsewhere. What is written to
    /// `/tmp` and the like will really be under `scratch`.
    pub fn plan(
        job: &HostJob,
        writable: &[PathBuf],
        exec: &ExecEnv,
        worker: Account,
        scratch: &Path,
    ) -> Self {
        // A directory that does not exist needs no mount.
        let real = |name| job.path_in(name)?.canonicalize().ok();
        let mut layout = Self {
            mounts: BTreeMap::new(),
            runner_home: real("HOME"),
            scratch: scratch.into(),
            temporaries: 0,
        };
        let (temp, workspace) = (real("RUNNER_TEMP"), real("GITHUB_WORKSPACE"));
        let mut private = Vec::from_iter(real("HOME"));
        // `_temp` is in the runner's work directory, which also has the actions and other
        // repositories.
        if let Some(temp) = &temp
            && temp.ends_with("_temp")
        {
            private.extend(temp.parent().map(Path::to_owned));
        }
        private.extend(temp);
        private.extend(job.runner_dir().map(Path::to_owned));
        private.extend(SYSTEM_PRIVATE.map(PathBuf::from));
        for dir in private {
            layout.cover(&dir, Mount::Hidden);
        }
        for dir in TEMPORARY {
            let mount = layout.temporary();
            layout.cover(dir.as_ref(), mount);
        }
        for dir in workspace.into_iter().chain(real("RUNNER_TOOL_CACHE")) {
            layout.mounts.insert(dir, Mount::ReadOnly);
        }
        // These replace the read-only mount where the checkout is the workspace itself.
        for dir in writable.iter().cloned().chain([job.scratch.path().into()]) {
            layout.mounts.insert(dir, Mount::Writable);
        }
        // This comes after the covers, since only what they hide has to be shown again.
        layout.show_toolchains(exec);
        layout.replace_system_files(job, exec, worker);
        layout
    }

    /// Where Foreman finds what the worker has at `path`.
    pub(super) fn shared_path(&self, path: &Path) -> PathBuf {
        match path
            .ancestors()
            .find_map(|dir| self.mounts.get_key_value(dir))
        {
            Some((dir, Mount::Temporary(source))) => {
                source.join(path.strip_prefix(dir).unwrap_or(path))
            }
            _ => path.into(),
        }
    }

    /// Where Foreman finds the worker's empty directory at `dir`. `None` if there is no such mount.
    pub fn source_of_temporary(&self, dir: &Path) -> Option<PathBuf> {
        match self.mounts.get(&dir.canonicalize().ok()?)? {
            Mount::Temporary(source) => Some(source.clone()),
            _ => None,
        }
    }

    /// A new temporary mount, with a directory of its own.
    fn temporary(&mut self) -> Mount {
        self.temporaries += 1;
        Mount::Temporary(self.scratch.join(format!("empty-{}", self.temporaries)))
    }

    /// Puts `mount` over the place that `dir` leads to, unless that is missing or is `/`.
    fn cover(&mut self, dir: &Path, mount: Mount) {
        if let Ok(dir) = dir.canonicalize()
            && dir.parent().is_some()
        {
            self.mounts.insert(dir, mount);
        }
    }

    /// Shows the toolchains and caches that the usual places, `PATH` and the toolchains' variables
    /// name.
    fn show_toolchains(&mut self, exec: &ExecEnv) {
        let mut found = Vec::new();
        if let Some(home) = &self.runner_home {
            found.extend(toolchains::home_dirs().map(|name| home.join(name)));
        }
        for dir in toolchains::program_dirs(
            exec.get("PATH").unwrap_or_default(),
            self.runner_home.as_deref(),
        ) {
            found.extend(toolchains::installation_of(&dir).map(Path::to_owned));
            found.push(dir);
        }
        for (name, value) in &exec.env {
            let (name, text) = (name.to_string_lossy(), value.to_string_lossy());
            if toolchains::is_a_cache_variable(&name.to_uppercase()) {
                self.show_cache(value.as_ref());
            } else if toolchains::value_for_the_worker(&name, &text).is_some() {
                found.extend(std::env::split_paths(value));
            }
        }
        // A link is of no use unless its target is shown too.
        let real: Vec<_> = found
            .iter()
            .filter_map(|it| it.canonicalize().ok())
            .collect();
        found.extend(real);
        // A directory comes first, so that what is in it needs no mount of its own.
        found.sort();
        found.iter().for_each(|path| self.show(path));
    }

    /// Makes the cache directory `dir` writable for the worker, as a copy.
    ///
    /// Unlike a toolchain, it needs a mount even where nothing covers it. If its tool has not made
    /// it yet, it gets an empty one.
    fn show_cache(&mut self, dir: &Path) {
        let is_read_only = self.mount_over(dir).is_none_or(|it| *it == Mount::ReadOnly);
        if !self.may_show(dir) {
            return;
        }
        if dir.is_dir() && (is_read_only || self.is_covered(dir)) {
            self.mounts.insert(dir.into(), Mount::CopyOnWrite);
        } else if self.is_covered(dir) {
            let mount = self.temporary();
            self.mounts.insert(dir.into(), mount);
        }
    }

    /// Shows a copy of the directory or the file at `path`, if it is covered. A file loses its
    /// credentials.
    fn show(&mut self, path: &Path) {
        if !self.is_covered(path) || !self.may_show(path) {
            return;
        }
        if path.is_dir() {
            self.mounts.insert(path.into(), Mount::CopyOnWrite);
        } else if let Some(content) = credentials::read_without(path) {
            self.mounts.insert(path.into(), Mount::File(content));
        }
    }

    /// Whether a copy of `path` would undo no other part of the plan.
    ///
    /// A variable may name any directory, such as the whole home. So one that is or holds a
    /// directory of [`MIXED`], or any mount but a copy, is refused.
    fn may_show(&self, path: &Path) -> bool {
        let is_plain = path.is_absolute() && path.iter().all(|part| part != "..");
        let real = path.canonicalize().unwrap_or(path.into());
        let mixed = self
            .runner_home
            .iter()
            .flat_map(|home| MIXED.map(|name| home.join(name)));
        let others = self
            .mounts
            .iter()
            .filter(|(_, mount)| **mount != Mount::CopyOnWrite);
        let mut kept_apart = mixed.chain(others.map(|(path, _)| path.clone()));
        is_plain && !kept_apart.any(|dir| dir.starts_with(&real))
    }

    /// Whether an empty directory hides `path`.
    fn is_covered(&self, path: &Path) -> bool {
        matches!(
            self.mount_over(path),
            Some(Mount::Hidden | Mount::Temporary(_))
        )
    }

    /// The innermost mount that `path` is in.
    fn mount_over(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|dir| self.mounts.get(dir))
    }

    /// Gives the worker's account a name, keeps name resolution working, and hides Docker's socket.
    fn replace_system_files(&mut self, job: &HostJob, exec: &ExecEnv, worker: Account) {
        let home = Path::new(exec.get("HOME").unwrap_or_default());
        self.edit(passwd::USERS, |users| {
            passwd::with_user(users, worker, home)
        });
        self.edit(passwd::GROUPS, |groups| passwd::with_group(groups, worker));
        // On Ubuntu this is a link into `/run`, which is hidden, so the worker needs a copy.
        self.edit("/etc/resolv.conf", str::to_owned);
        let docker = job.variables.get("DOCKER_HOST").unwrap_or_default();
        if let Some(socket) = docker.strip_prefix("unix://") {
            self.cover(socket.as_ref(), Mount::File(String::new()));
        }
    }

    /// Makes the machine's own names lead to loopback, for a worker that has no other network.
    #[cfg(target_os = "linux")]
    pub fn resolve_names_locally(&mut self) {
        let server = super::name_server::ADDRESS;
        self.edit("/etc/resolv.conf", |_| {
            format!("nameserver {}\n", server.ip())
        });
        self.edit("/etc/hosts", network::with_own_name_on_loopback);
    }

    /// Shows the worker a copy of the file at `path`, whose text has gone through `change`.
    fn edit(&mut self, path: &str, change: impl FnOnce(&str) -> String) {
        // The worker may well manage without the system's own entries, so the run goes on.
        let content = fs::read_to_string(path).unwrap_or_else(|error| {
            tracing::debug!("the worker's copy starts empty: {error}");
            String::new()
        });
        self.cover(path.as_ref(), Mount::File(change(&content)));
    }

    /// Fills the worker's `home` with the package managers' configuration, and with links to the
    /// copies of the runner's caches. Tools look for both under `HOME`.
    pub fn furnish_home(&self, home: &Path) -> Result<()> {
        let Some(runner_home) = &self.runner_home else {
            return Ok(());
        };
        // The files come before any link is there, so that nothing is written through one.
        for name in toolchains::home_files() {
            if let Some(content) = credentials::read_without(&runner_home.join(name)) {
                fs::write(with_its_parents(home, name.as_ref())?, content)?;
            }
        }
        // A copy gets no link if its place is taken, or lies behind an earlier link.
        for (path, mount) in &self.mounts {
            if let (Ok(name), Mount::CopyOnWrite) = (path.strip_prefix(runner_home), mount)
                && !name.ancestors().any(|it| home.join(it).is_symlink())
                && !home.join(name).exists()
            {
                fs::os::unix::fs::symlink(path, with_its_parents(home, name)?)?;
            }
        }
        Ok(())
    }
}

/// The path of `name` in `home`, with the directories above it made.
fn with_its_parents(home: &Path, name: &Path) -> Result<PathBuf> {
    let path = home.join(name);
    fs::create_dir_all(path.parent().unwrap_or(home))?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_mount_that_replaces_another_shares_no_directory_with_the_next() {
        let dir = tempfile::tempdir().unwrap();
        let mut layout = Layout {
            mounts: BTreeMap::new(),
            runner_home: None,
            scratch: dir.path().into(),
            temporaries: 0,
        };
        layout.cover(dir.path(), Mount::Hidden);
        let first = layout.temporary();
        layout.cover(dir.path(), first);
        let second = layout.temporary();
        assert!(layout.mounts.values().all(|mount| *mount != second));
    }
}
