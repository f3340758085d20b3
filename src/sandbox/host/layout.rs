//! Plans the worker's view of the file system. All that it does not name is read-only.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{credentials, job::HostJob, toolchains};
use crate::process::{Account, ExecEnv};

/// `/run` has the sockets of Docker, systemd and the name service.
const SYSTEM_PRIVATE: [&str; 2] = ["/run", "/root"];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// Under the runner's home. Many programs share them, so none is ever shown whole.
const MIXED: [&str; 4] = [".cache", ".config", ".local", ".local/share"];

/// What the worker finds at one path.
#[derive(Debug, PartialEq)]
pub(super) enum Mount {
    /// An empty directory.
    Hidden,
    /// This empty directory, which it can write to. It is in Foreman's own, so both can reach it there.
    Temporary(PathBuf),
    ReadOnly,
    Writable,
    /// The real directory, as if it were the worker's. What it writes there goes elsewhere.
    CopyOnWrite,
    /// A file with this text.
    File(String),
}

/// The mounts by path, so that a directory comes before what is in it.
pub struct Layout {
    pub(super) mounts: BTreeMap<PathBuf, Mount>,
    runner_home: Option<PathBuf>,
    scratch: PathBuf,
}

impl Layout {
    /// `writable` is the checkout, and its git directory if that is elsewhere.
    pub fn plan(job: &HostJob, writable: &[PathBuf], exec: &ExecEnv, worker: Account) -> Self {
        let real = |name| job.path_in(name)?.canonicalize().ok();
        let mut layout = Self {
            mounts: BTreeMap::new(),
            runner_home: real("HOME"),
            scratch: job.scratch.path().into(),
        };
        let (temp, workspace) = (real("RUNNER_TEMP"), real("GITHUB_WORKSPACE"));
        // The runner's work directory also has the actions, and other repositories.
        let work = temp.as_deref().filter(|it| it.ends_with("_temp"));
        let private = [
            real("HOME"),
            work.and_then(Path::parent).map(Into::into),
            temp.clone(),
        ];
        let private = private
            .into_iter()
            .chain([job.runner_dir().map(Into::into)]);
        for dir in private.flatten().chain(SYSTEM_PRIVATE.map(Into::into)) {
            layout.cover(&dir, Mount::Hidden);
        }
        for dir in TEMPORARY {
            layout.cover(dir.as_ref(), layout.temporary());
        }
        for dir in workspace.into_iter().chain(real("RUNNER_TOOL_CACHE")) {
            layout.mounts.insert(dir, Mount::ReadOnly);
        }
        for dir in writable.iter().cloned().chain([job.scratch.path().into()]) {
            layout.mounts.insert(dir, Mount::Writable);
        }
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

    fn temporary(&self) -> Mount {
        Mount::Temporary(self.scratch.join(format!("empty-{}", self.mounts.len())))
    }

    fn cover(&mut self, dir: &Path, mount: Mount) {
        if let Ok(dir) = dir.canonicalize()
            && dir.parent().is_some()
        {
            self.mounts.insert(dir, mount);
        }
    }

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
        let real: Vec<_> = found
            .iter()
            .filter_map(|it| it.canonicalize().ok())
            .collect();
        found.extend(real);
        found.sort();
        found.iter().for_each(|path| self.show(path));
    }

    /// Even one that is not covered has to be writable, and a tool may not have made it yet.
    fn show_cache(&mut self, dir: &Path) {
        let is_read_only = self.mount_over(dir).is_none_or(|it| *it == Mount::ReadOnly);
        if !self.may_show(dir) {
            return;
        }
        if dir.is_dir() && (is_read_only || self.is_covered(dir)) {
            self.mounts.insert(dir.into(), Mount::CopyOnWrite);
        } else if self.is_covered(dir) {
            self.mounts.insert(dir.into(), self.temporary());
        }
    }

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

    fn is_covered(&self, path: &Path) -> bool {
        matches!(
            self.mount_over(path),
            Some(Mount::Hidden | Mount::Temporary(_))
        )
    }

    fn mount_over(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|dir| self.mounts.get(dir))
    }

    fn replace_system_files(&mut self, job: &HostJob, exec: &ExecEnv, worker: Account) {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let mut files = Vec::new();
        // Many programs refuse to run for an account that has no name.
        if nix::unistd::User::from_uid(worker.uid.into()).is_ok_and(|user| user.is_none()) {
            let Account { uid, gid } = worker;
            let home = exec.get("HOME").unwrap_or_default().display();
            let user = format!("agent:x:{uid}:{gid}::{home}:/bin/bash");
            files.push(("/etc/passwd", format!("{}{user}\n", read("/etc/passwd"))));
            files.push((
                "/etc/group",
                format!("{}agent:x:{gid}:\n", read("/etc/group")),
            ));
        }
        // On Ubuntu it leads into `/run`.
        files.push(("/etc/resolv.conf", read("/etc/resolv.conf")));
        let docker = job.variables.get("DOCKER_HOST").unwrap_or_default();
        files.extend(
            docker
                .strip_prefix("unix://")
                .map(|socket| (socket, String::new())),
        );
        for (path, content) in files {
            self.cover(path.as_ref(), Mount::File(content));
        }
    }

    /// Tools look for their caches and their configuration under `HOME`, which is the worker's own.
    pub fn furnish_home(&self, home: &Path) -> Result<()> {
        let Some(runner_home) = &self.runner_home else {
            return Ok(());
        };
        let place_for = |name: &Path| -> Result<PathBuf> {
            let path = home.join(name);
            fs::create_dir_all(path.parent().unwrap_or(home))?;
            Ok(path)
        };
        // Before any link is there, so that nothing is written through one.
        for name in toolchains::home_files() {
            if let Some(content) = credentials::read_without(&runner_home.join(name)) {
                fs::write(place_for(name.as_ref())?, content)?;
            }
        }
        for (path, mount) in &self.mounts {
            if let (Ok(name), Mount::CopyOnWrite) = (path.strip_prefix(runner_home), mount)
                && !name.ancestors().any(|it| home.join(it).is_symlink())
                && !home.join(name).exists()
            {
                fs::os::unix::fs::symlink(path, place_for(name)?)?;
            }
        }
        Ok(())
    }
}
