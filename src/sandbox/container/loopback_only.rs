//! Starts the programs of the worker (the coding agent) so that they can reach loopback alone. This
//! is how the GitHub Action restricts the network in its container.
//!
//! Between fork and exec, each program installs a seccomp filter and sends the filter's listener to
//! Foreman. A thread then answers each of its calls to `socket` with a TCP socket that is tied to
//! the loopback device, or with an error. `seccomp_unotify(2)` describes the mechanism.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Context, Result};
use nix::errno::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType,
};
use socket2::{Domain, Socket, Type};

use super::{
    closed_ports::{self, ClosedPorts},
    filter::{self, Listener, Program, SocketCall},
};
use crate::{
    process::{Account, Confinement, reaper},
    sandbox::tcp_servers,
    text,
};

/// The confinement of a restricted network in the container.
pub struct LoopbackOnly {
    /// The seccomp filter, in BPF.
    program: Arc<Program>,
    /// The ports on loopback that lead outside, if there are any.
    closed_ports: Arc<Option<ClosedPorts>>,
    /// Each new process sends its filter's listener to Foreman through this.
    channel: Arc<UnixStream>,
    /// How many calls have had the form of a resolver's.
    failed_lookups: Arc<AtomicUsize>,
}

impl LoopbackOnly {
    /// Starts the thread that answers calls, and fails if this kernel cannot enforce the limit.
    ///
    /// `proxy_ports` are those of the runner's own proxy on loopback, which must stay out of reach.
    pub fn start(proxy_ports: &[u16]) -> Result<Self> {
        let mut ports = closed_ports::of_name_servers(&resolv_conf()?, &tcp_servers::all()?);
        ports.extend(proxy_ports);
        let closed_ports = ClosedPorts::new(&ports).context(
            "cannot keep the worker from the name server or proxy on loopback, which takes Linux 6.7 and Landlock: use the host action, or set `network` to `open`",
        )?;
        let (channel, receiver) = UnixStream::pair()?;
        let failed_lookups = Arc::new(AtomicUsize::new(0));
        let counter = failed_lookups.clone();
        std::thread::Builder::new()
            .name("sockets".into())
            .spawn(move || serve(&receiver, &counter))?;
        let confinement = Self {
            program: Arc::new(filter::program()),
            closed_ports: Arc::new(closed_ports),
            channel: Arc::new(channel),
            failed_lookups,
        };
        confinement.probe().context(
            "cannot restrict the network, which takes Linux 5.14 and seccomp's user notifications: use the host action, or set `network` to `open`",
        )?;
        Ok(confinement)
    }

    /// Opens one socket under the filter, just before a shell that does nothing. A kernel that
    /// cannot hand a socket over would otherwise show only in the worker's errors.
    fn probe(&self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        self.apply(command.args(["-c", ":"]), None);
        let open_socket = || {
            rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
            Ok(())
        };
        // SAFETY: it makes only system calls.
        unsafe { command.pre_exec(open_socket) };
        reaper::output(&mut command, &[]).map(drop)
    }
}

impl Confinement for LoopbackOnly {
    fn apply(&self, command: &mut Command, account: Option<Account>) {
        if let Some(account) = account {
            account.run(command);
        }
        let (program, channel) = (self.program.clone(), self.channel.clone());
        let closed_ports = self.closed_ports.clone();
        let confine = move || {
            send(&channel, &filter::install(&program)?)?;
            closed_ports.iter().try_for_each(ClosedPorts::enforce)
        };
        // SAFETY: it makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(confine) };
    }

    fn failed_lookups(&self) -> usize {
        self.failed_lookups.load(Ordering::Relaxed)
    }
}

/// The text of `/etc/resolv.conf`, which is empty if there is no such file.
fn resolv_conf() -> Result<String> {
    text::read_if_present("/etc/resolv.conf".as_ref())
        .context("cannot tell which name server to keep the worker from")
}

/// Answers the calls of every program that sends its listener through `channel`. Each program gets
/// a thread, which ends with its last descendant.
fn serve(channel: &UnixStream, failed_lookups: &Arc<AtomicUsize>) {
    while let Some(listener) = receive(channel).map(Listener) {
        let failed_lookups = failed_lookups.clone();
        std::thread::spawn(move || {
            while let Some(call) = listener.next_call() {
                // The resolvers of glibc, musl and Go ask for such a socket, and few others do.
                if call.kind & !libc::SOCK_CLOEXEC == libc::SOCK_DGRAM | libc::SOCK_NONBLOCK {
                    failed_lookups.fetch_add(1, Ordering::Relaxed);
                }
                listener.answer(&call, make_socket(&call));
            }
        });
    }
}

/// Passes `fd` to the other end of `channel` (`SCM_RIGHTS` in `unix(7)`). It is safe between fork
/// and exec.
fn send(channel: &UnixStream, fd: &OwnedFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let fds = [fd.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    // A stream socket carries a descriptor only with at least one byte of data.
    rustix::net::sendmsg(
        channel,
        &[IoSlice::new(b".")],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}

/// Waits for a descriptor from [`send`]. Returns `None` once the other end is closed.
fn receive(channel: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let data = &mut [IoSliceMut::new(&mut byte)];
    let flags = RecvFlags::CMSG_CLOEXEC;
    let received =
        rustix::io::retry_on_intr(|| rustix::net::recvmsg(channel, data, &mut control, flags));
    if let Err(error) = received {
        // The channel then closes, so a later program fails to start and cannot run unconfined.
        tracing::debug!("cannot receive a seccomp listener: {error}");
        return None;
    }
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    }
}

/// The socket that `call` asks for, tied to loopback with `SO_BINDTODEVICE` (`socket(7)`).
///
/// All but TCP is refused. Only TCP can be tied to a device for good: each UDP message may name
/// another (`IP_PKTINFO` in `ip(7)`).
fn make_socket(call: &SocketCall) -> io::Result<OwnedFd> {
    let kind = call.kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    let is_internet = [libc::AF_INET, libc::AF_INET6].contains(&call.family);
    // Java (seen in 17) opens a UDP socket with no flags only to list the network's interfaces.
    // Any socket answers those questions (`netdevice(7)`), and a Unix one can send to no host.
    if is_internet && call.kind == libc::SOCK_DGRAM {
        return Ok(Socket::new(Domain::UNIX, Type::DGRAM, None)?.into());
    }
    // Protocol 0 asks for the default, which for these streams is TCP.
    let is_tcp =
        is_internet && kind == libc::SOCK_STREAM && [0, libc::IPPROTO_TCP].contains(&call.protocol);
    if !is_tcp {
        return Err(Errno::EACCES.into());
    }
    let socket = Socket::new(call.family.into(), call.kind.into(), None)?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket.into())
}
