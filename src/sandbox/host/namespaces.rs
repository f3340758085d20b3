//! Makes the Linux namespaces that confine the worker (the agent that does the job) on a GitHub
//! runner, and starts programs in them.
//!
//! There is a mount and an IPC namespace, and a network namespace if the setting `network` is
//! `restricted`. No process holds them open. Foreman keeps a descriptor for each, and every program
//! joins them between fork and exec (`setns(2)`). So the programs stay Foreman's descendants. The
//! project's checks share the worker's network, and have the other two of their own.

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
    name_server::{self, NameServer},
};
use crate::{
    process::{Account, Confinement, WorkingDir},
    temp_dir::TempDir,
};

/// The confinement of the host action, which runs on the runner itself and not in a container.
pub struct Namespaces {
    handles: Arc<Handles>,
    layout: Layout,
    /// `None` on an open network.
    name_server: Option<NameServer>,
    /// Holds the files behind the mounts, for as long as the namespaces are in use.
    _staging: TempDir,
}

/// An open file for each namespace.
struct Handles {
    mount: File,
    ipc: File,
    /// The worker's network namespace, which on an open network is Foreman's own.
    network: File,
}

/// Which network namespace a new set of namespaces gets.
#[derive(Clone, Copy)]
pub enum NetworkChoice<'a> {
    /// Foreman's own.
    Open,
    /// A new one, with only loopback in it.
    Empty,
    SharedWith(&'a Namespaces),
}

impl Namespaces {
    /// Makes the namespaces, with the file system as `layout` plans it. `runner` is the account
    /// whose files the worker gets copies of.
    pub fn create(
        layout: Layout,
        runner: Account,
        worker: Account,
        network: NetworkChoice,
    ) -> Result<Self> {
        let staging = TempDir::new("view")?;
        let builder = Builder {
            staging: staging.path(),
            id_map: &mounts::id_map(runner, worker).context("cannot make a user namespace")?,
            worker,
        };
        let handles = on_another_thread(|| unshare(&builder, &layout, network))?;
        let name_server = match network {
            NetworkChoice::Open => None,
            NetworkChoice::Empty => {
                let socket = handles.in_its_network(|| UdpSocket::bind(name_server::ADDRESS));
                Some(NameServer::start(
                    socket.context("cannot start a name server")?,
                ))
            }
            NetworkChoice::SharedWith(other) => other.name_server.clone(),
        };
        Ok(Self {
            handles: Arc::new(handles),
            layout,
            name_server,
            _staging: staging,
        })
    }
}

/// Runs `work` on a thread that then ends. Namespaces belong to a thread, and one that has changed
/// its own is of no further use to Foreman.
fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let result = std::thread::scope(|scope| scope.spawn(work).join());
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Moves the calling thread into new namespaces, sets them up, and returns their descriptors.
fn unshare(builder: &Builder, layout: &Layout, network: NetworkChoice) -> Result<Handles> {
    let is_new_network = matches!(network, NetworkChoice::Empty);
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, is_new_network);
    // SAFETY: the table of open files stays shared with the other threads.
    unsafe { rustix::thread::unshare_unsafe(flags) }.context("cannot make namespaces")?;
    if let NetworkChoice::SharedWith(other) = network {
        move_into_link_name_space(other.handles.network.as_fd(), None)?;
    }
    // The worker has to pass through the directories that are made here. `NEWNS` has given this
    // thread a umask of its own (`unshare(2)`).
    rustix::process::umask(0o022.into());
    let open = |kind| File::open(format!("/proc/thread-self/ns/{kind}"));
    let handles = Handles {
        mount: open("mnt")?,
        ipc: open("ipc")?,
        network: open("net")?,
    };
    if is_new_network {
        bring_up_loopback().context("cannot bring up loopback")?;
    }
    builder.build(layout)?;
    Ok(handles)
}

/// Brings up `lo`, which is down in a new network namespace. Any socket takes the `ioctl`
/// (`netdevice(7)`).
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
    /// Makes a socket in the network namespace. It stays there, whichever thread then uses it.
    fn in_its_network<T: Send>(
        &self,
        bind: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        on_another_thread(|| {
            move_into_link_name_space(self.network.as_fd(), None)?;
            bind()
        })
    }

    /// Moves this process into the namespaces as `account`, in the same directory. It is safe
    /// between fork and exec.
    fn enter(&self, account: Option<Account>) -> io::Result<()> {
        // Joining a mount namespace moves a process to its root, so the directory is noted first.
        let dir = WorkingDir::note()?;
        for namespace in [&self.mount, &self.ipc, &self.network] {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        // Root is given up only now, since joining a namespace needs it. The account gets no
        // supplementary groups.
        switch_to(account, &[])?;
        // This keeps sudo and every other setuid program from giving root back.
        rustix::thread::set_no_new_privs(true)?;
        dir.enter()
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
        self.handles.in_its_network(|| TcpListener::bind(address))
    }

    fn failed_lookups(&self) -> usize {
        let server = self.name_server.as_ref();
        server.map_or(0, NameServer::failed_lookups)
    }
}
