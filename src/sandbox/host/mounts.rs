//! Builds the view of the file system that the worker (the agent that does the job) has in the host
//! action, which runs on the GitHub runner itself.
//!
//! This runs once, as root, in a thread that has a mount namespace of its own. It makes everything
//! read-only, and then attaches each mount of a [`Layout`]. It uses detached mounts and id-mapped
//! ones, which `mount_setattr(2)` describes. An overlay on an id-mapped mount needs Linux 5.19.

use std::{
    ffi::{CStr, CString},
    fs::{File, Permissions},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{fs::PermissionsExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use fs_err as fs;
use libc::{MOUNT_ATTR_IDMAP, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use nix::errno::Errno;
use rustix::{
    fs::CWD,
    mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags},
    thread::UnshareFlags,
};

use super::{
    credentials,
    layout::{Layout, Mount},
};
use crate::process::Account;

/// What it takes to make each mount.
pub(super) struct Builder<'a> {
    /// Holds the sources of the mounts, and what the worker writes to its copies. Only root can
    /// enter it.
    pub staging: &'a Path,
    /// The user namespace from [`id_map`], which makes the runner's files look like the worker's.
    pub id_map: &'a File,
    pub worker: Account,
}

impl Builder<'_> {
    /// Changes the calling thread's mount namespace to `layout`.
    pub fn build(&self, layout: &Layout) -> Result<()> {
        // Otherwise the new mounts would propagate to the runner's namespace
        // (`mount_namespaces(7)`).
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        rustix::mount::mount_change("/", private)?;
        // Every source is opened first, since the mounts will hide them.
        let mut trees = Vec::new();
        for (number, (path, mount)) in layout.mounts.iter().enumerate() {
            let tree = self.prepare(path, mount, &self.staging.join(number.to_string()));
            trees.push(tree.with_context(|| format!("cannot mount {}", path.display()))?);
        }
        // The prepared mounts are still detached, so they keep their own attributes.
        let root = open_tree("/".as_ref(), OpenTreeFlags::empty())?;
        set_attributes(&root, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, None)?;
        for ((path, mount), tree) in layout.mounts.iter().zip(trees) {
            make_mount_point(path, mount)?;
            attach(&tree, path).with_context(|| format!("cannot mount {}", path.display()))?;
        }
        // With `hidepid` (`proc(5)`) the worker sees only its own processes, and no other's command
        // line.
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        rustix::mount::mount("proc", "/proc", "proc", flags, c"hidepid=invisible")?;
        Ok(())
    }

    /// Makes the mount that is to go at `path`, and returns it attached nowhere. `own` is a free
    /// path in the staging directory for its files.
    fn prepare(&self, path: &Path, mount: &Mount, own: &Path) -> Result<OwnedFd> {
        let source = match mount {
            Mount::ReadOnly | Mount::Writable => path.into(),
            Mount::Hidden => make_dir(own, 0o755)?,
            Mount::Temporary(source) => make_dir(source, 0o1777)?,
            Mount::CopyOnWrite => self.mount_overlay(path, &make_dir(own, 0o700)?)?,
            Mount::File(content) => {
                fs::write(own, content)?;
                fs::set_permissions(own, Permissions::from_mode(0o644))?;
                own.into()
            }
        };
        let tree = clone_tree(&source)?;
        let read_only = if *mount == Mount::ReadOnly {
            MOUNT_ATTR_RDONLY
        } else {
            0
        };
        set_attributes(&tree, MOUNT_ATTR_NOSUID | read_only, None)?;
        Ok(tree)
    }

    /// Mounts a copy-on-write view of `path` under `own`, without its credentials, and returns
    /// where it is.
    ///
    /// The lower layer is id-mapped, so the runner's files look like the worker's with no pass over
    /// them to change their owner.
    fn mount_overlay(&self, path: &Path, own: &Path) -> Result<PathBuf> {
        let lower = make_dir(&own.join("lower"), 0o755)?;
        let upper = make_dir(&own.join("upper"), 0o755)?;
        let work = make_dir(&own.join("work"), 0o755)?;
        let merged = make_dir(&own.join("merged"), 0o755)?;
        self.worker.take_over(&upper)?;
        let mapped = clone_tree(path)?;
        set_attributes(
            &mapped,
            MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
            Some(self.id_map),
        )
        .context("its file system has no id-mapped mounts")?;
        attach(&mapped, &lower)?;
        // Without `redirect_dir`, renaming one of the runner's directories fails with `EXDEV`.
        let options = format!(
            "lowerdir={},upperdir={},workdir={},redirect_dir=on",
            lower.display(),
            upper.display(),
            work.display()
        );
        let options: &CStr = &CString::new(options)?;
        rustix::mount::mount("overlay", &merged, "overlay", MountFlags::empty(), options)
            .context("no overlay can be made of it")?;
        credentials::remove_from(&merged, self.worker)?;
        Ok(merged)
    }
}

/// A user namespace that maps the runner's ids to the worker's, and root to itself
/// (`user_namespaces(7)`). It only serves id-mapped mounts: none of the worker's programs runs in
/// it.
pub(super) fn id_map(runner: Account, worker: Account) -> Result<File> {
    // A process with threads cannot make a user namespace (`unshare(2)`). So a child does, and
    // waits on its stdin while the maps are written.
    let mut command = Command::new("cat");
    command.env_clear().stdin(Stdio::piped());
    // SAFETY: it makes one system call, in a process of its own.
    unsafe { command.pre_exec(|| Ok(rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER)?)) };
    let mut holder = command.spawn()?;
    let dir = PathBuf::from(format!("/proc/{}", holder.id()));
    for (file, from, to) in [
        ("uid_map", runner.uid, worker.uid),
        ("gid_map", runner.gid, worker.gid),
    ] {
        // A line is "inner id, outer id, count". No id may be mapped twice, so root gets no line of
        // its own if the runner is root.
        let root = if from == 0 { "" } else { "0 0 1\n" };
        fs::write(dir.join(file), format!("{root}{from} {to} 1\n"))?;
    }
    let namespace = File::open(dir.join("ns/user"))?;
    // `wait` closes the child's stdin, which ends it. The call fails if Foreman's reaper, which
    // collects every child that it does not track, was first.
    holder.wait().ok();
    Ok(namespace)
}

/// Makes a directory with exactly `mode`, whatever the umask.
fn make_dir(path: &Path, mode: u32) -> io::Result<PathBuf> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    Ok(path.into())
}

/// Makes something at `path` to mount on. It is missing only under one of the empty directories
/// that the layout mounts, which are writable.
fn make_mount_point(path: &Path, mount: &Mount) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    if let Mount::File(_) = mount {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        return fs::write(path, "");
    }
    fs::create_dir_all(path)
}

/// A detached bind mount of `path`, with the mounts below it.
fn clone_tree(path: &Path) -> io::Result<OwnedFd> {
    open_tree(
        path,
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE,
    )
}

fn open_tree(path: &Path, flags: OpenTreeFlags) -> io::Result<OwnedFd> {
    Ok(rustix::mount::open_tree(
        CWD,
        path,
        flags | OpenTreeFlags::OPEN_TREE_CLOEXEC,
    )?)
}

/// Puts the detached `tree` at `path`.
fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    Ok(rustix::mount::move_mount(tree, "", CWD, path, flags)?)
}

/// Sets `MOUNT_ATTR_*` flags on `tree` and on every mount below it, with `mount_setattr(2)`.
fn set_attributes(tree: &OwnedFd, attributes: u64, id_map: Option<&File>) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: id_map.map_or(0, |file| file.as_raw_fd() as u64),
    };
    let (fd, flags) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: the kernel only reads the empty path and `change`, whose size it is told.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    Errno::result(result)?;
    Ok(())
}
