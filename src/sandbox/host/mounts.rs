//! Builds the worker's view of the file system, in a thread that has a mount namespace of its own.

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
    /// Holds the sources of the mounts, and what the worker writes to its copies. Only root can enter it.
    pub staging: &'a Path,
    /// From [`id_map`].
    pub id_map: &'a File,
    pub worker: Account,
}

impl Builder<'_> {
    pub fn build(&self, layout: &Layout) -> Result<()> {
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        rustix::mount::mount_change("/", private)?;
        // First every source is taken hold of, since the mounts will hide them.
        let mut trees = Vec::new();
        for (number, (path, mount)) in layout.mounts.iter().enumerate() {
            let tree = self.prepare(path, mount, &self.staging.join(number.to_string()));
            trees.push(tree.with_context(|| format!("cannot mount {}", path.display()))?);
        }
        let root = open_tree("/".as_ref(), OpenTreeFlags::empty())?;
        set_attributes(&root, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID, None)?;
        for ((path, mount), tree) in layout.mounts.iter().zip(trees) {
            make_mount_point(path, mount)?;
            attach(&tree, path).with_context(|| format!("cannot mount {}", path.display()))?;
        }
        // The worker then sees only its own processes, and no other's command line.
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        rustix::mount::mount("proc", "/proc", "proc", flags, c"hidepid=invisible")?;
        Ok(())
    }

    /// Returns a mount that is attached nowhere. `own` is a free path for its use.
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

    /// The runner's files look like the worker's, with no pass over them to change their owner.
    fn mount_overlay(&self, path: &Path, own: &Path) -> Result<PathBuf> {
        let [lower, upper, work, merged] =
            ["lower", "upper", "work", "merged"].map(|name| make_dir(&own.join(name), 0o755));
        let (lower, upper, work, merged) = (lower?, upper?, work?, merged?);
        self.worker.take_over(&upper)?;
        let mapped = clone_tree(path)?;
        set_attributes(
            &mapped,
            MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
            Some(self.id_map),
        )
        .context("its file system has no id-mapped mounts")?;
        attach(&mapped, &lower)?;
        let [lower, upper, work] = [&lower, &upper, &work].map(|dir| dir.display());
        // Without `redirect_dir`, a tool could not rename one of the runner's directories.
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},redirect_dir=on");
        let options: &CStr = &CString::new(options)?;
        rustix::mount::mount("overlay", &merged, "overlay", MountFlags::empty(), options)
            .context("no overlay can be made of it")?;
        credentials::remove_from(&merged, self.worker)?;
        Ok(merged)
    }
}

/// A user namespace that maps the runner's ids to the worker's. No program runs in it.
pub(super) fn id_map(runner: Account, worker: Account) -> Result<File> {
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
        let root = if from == 0 { "" } else { "0 0 1\n" };
        fs::write(dir.join(file), format!("{root}{from} {to} 1\n"))?;
    }
    let namespace = File::open(dir.join("ns/user"))?;
    // It ends when its stdin closes, and the reaper may be the first to collect it.
    holder.wait().ok();
    Ok(namespace)
}

fn make_dir(path: &Path, mode: u32) -> io::Result<PathBuf> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    Ok(path.into())
}

/// It is missing only under one of the empty directories.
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

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    Ok(rustix::mount::move_mount(tree, "", CWD, path, flags)?)
}

/// On `tree`, and on every mount below it.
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
