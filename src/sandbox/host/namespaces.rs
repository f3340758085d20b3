//! The worker's namespaces. No process holds them open: each program joins them as it starts.

use std::{
    fs::File,
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    os::{
        fd::{AsFd, AsRawFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use nix::errno::Errno;
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::{
    job::switch_to,
    layout::Layout,
    mounts::{self, Builder},
};
use crate::{
    process::{Account, Confinement},
    settings::NetworkMode,
    temp_dir::TempDir,
};

/// The confinement of the host action.
pub struct Namespaces {
    handles: Arc<Handles>,
    layout: Layout,
    _staging: TempDir,
}

/// An open file for each namespace.
struct Handles {
    mount: File,
    ipc: File,
    /// Foreman's own, on an open network.
    network: File,
}

impl Namespaces {
    pub fn create(
        layout: Layout,
        runner: Account,
        worker: Account,
        network: NetworkMode,
    ) -> Result<Self> {
        let staging = TempDir::new("view")?;
        let builder = Builder {
            staging: staging.path(),
            id_map: &mounts::id_map(runner, worker).context("cannot make a user namespace")?,
            worker,
        };
        let handles = on_another_thread(|| unshare(&builder, &layout, network))?;
        Ok(Self {
            handles: Arc::new(handles),
            layout,
            _staging: staging,
        })
    }
}

/// A thread that has changed its namespaces is of no further use.
fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let result = std::thread::scope(|scope| scope.spawn(work).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn unshare(builder: &Builder, layout: &Layout, network: NetworkMode) -> Result<Handles> {
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, network == NetworkMode::Restricted);
    // SAFETY: the table of open files stays shared with the other threads.
    unsafe { rustix::thread::unshare_unsafe(flags) }.context("cannot make namespaces")?;
    // The worker has to pass through the directories that are made here.
    rustix::process::umask(0o022.into());
    let open = |kind| File::open(format!("/proc/thread-self/ns/{kind}"));
    let handles = Handles {
        mount: open("mnt")?,
        ipc: open("ipc")?,
        network: open("net")?,
    };
    if network == NetworkMode::Restricted {
        bring_up_loopback().context("cannot bring up loopback")?;
    }
    builder.build(layout)?;
    Ok(handles)
}

fn bring_up_loopback() -> io::Result<()> {
    let any_socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: it holds only numbers.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
    // SAFETY: this request takes that type.
    Errno::result(unsafe {
        libc::ioctl(any_socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })?;
    Ok(())
}

impl Handles {
    /// Safe between fork and exec.
    fn enter(&self, account: Option<Account>) -> io::Result<()> {
        // Joining a mount namespace moves a process to its root.
        let mut dir = [0; libc::PATH_MAX as usize];
        // SAFETY: the pointer and the length are those of one array.
        if unsafe { libc::getcwd(dir.as_mut_ptr(), dir.len()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        for namespace in [&self.mount, &self.ipc, &self.network] {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        switch_to(account, &[])?;
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: `getcwd` has ended the path with a zero.
        Errno::result(unsafe { libc::chdir(dir.as_ptr()) })?;
        Ok(())
    }
}

impl Confinement for Namespaces {
    fn apply(&self, command: &mut Command, account: Option<Account>) {
        let handles = self.handles.clone();
        // SAFETY: `enter` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(move || handles.enter(account)) };
    }

    fn shared_path(&self, path: &Path) -> PathBuf {
        self.layout.shared_path(path)
    }

    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        on_another_thread(|| {
            move_into_link_name_space(self.handles.network.as_fd(), None)?;
            TcpListener::bind(address)
        })
    }
}
