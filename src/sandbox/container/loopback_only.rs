//! Starts programs under the filter, and answers their calls.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use super::{
    bpf::Program,
    closed_ports::{self, ClosedPorts},
    filter::{self, Listener},
    sockets,
};
use crate::{
    process::{Account, Confinement, reaper},
    sandbox::tcp_servers,
};

/// The confinement of a restricted network in the container.
pub struct LoopbackOnly {
    program: Arc<Program>,
    closed_ports: Arc<Option<ClosedPorts>>,
    /// Each new process sends its filter's listener to Foreman through this.
    channel: Arc<UnixStream>,
}

impl LoopbackOnly {
    /// `proxy_ports` are ports on loopback that must stay out of reach.
    pub fn start(proxy_ports: &[u16]) -> Result<Self> {
        let resolv_conf = fs_err::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let mut ports = closed_ports::of_name_servers(&resolv_conf, &tcp_servers::all());
        ports.extend(proxy_ports);
        let closed_ports = ClosedPorts::new(&ports).context(
            "cannot keep the worker from the name server or proxy on loopback, which takes Linux 6.7 and Landlock: use the host action, or set `network` to `open`",
        )?;
        let (channel, receiver) = UnixStream::pair()?;
        std::thread::Builder::new()
            .name("sockets".into())
            .spawn(move || serve(&receiver))?;
        let confinement = Self {
            program: Arc::new(filter::program()),
            closed_ports: Arc::new(closed_ports),
            channel: Arc::new(channel),
        };
        confinement.probe().context(
            "cannot restrict the network, which takes Linux 5.14 and seccomp's user notifications: use the host action, or set `network` to `open`",
        )?;
        Ok(confinement)
    }

    /// A kernel that cannot hand a socket over would otherwise show only in the worker's errors.
    fn probe(&self) -> io::Result<()> {
        let mut command = Command::new("/bin/sh");
        self.apply(command.args(["-c", ":"]), None);
        let open_socket = || {
            let (family, kind) = (
                rustix::net::AddressFamily::INET,
                rustix::net::SocketType::STREAM,
            );
            rustix::net::socket(family, kind, None)?;
            Ok(())
        };
        // SAFETY: it makes only system calls.
        unsafe { command.pre_exec(open_socket) };
        reaper::output(&mut command, &[]).map(drop)
    }
}

impl Confinement for LoopbackOnly {
    fn apply(&self, command: &mut Command, account: Option<Account>) {
        if let Some(Account { uid, gid }) = account {
            command.uid(uid).gid(gid);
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
}

/// Each started program gets a thread, which ends with its last descendant.
fn serve(channel: &UnixStream) {
    while let Some(listener) = receive(channel).map(Listener) {
        std::thread::spawn(move || {
            while let Some(call) = listener.next_call() {
                listener.answer(&call, sockets::make(&call));
            }
        });
    }
}

fn send(channel: &UnixStream, fd: &OwnedFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let fds = [fd.as_fd()];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    rustix::net::sendmsg(
        channel,
        &[IoSlice::new(b".")],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}

/// `None` once the other end is closed.
fn receive(channel: &UnixStream) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let data = &mut [IoSliceMut::new(&mut byte)];
    let flags = RecvFlags::CMSG_CLOEXEC;
    rustix::io::retry_on_intr(|| rustix::net::recvmsg(channel, data, &mut control, flags)).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    }
}
