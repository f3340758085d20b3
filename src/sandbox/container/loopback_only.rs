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
    filter::{self, Listener},
    sockets,
};
use crate::process::{Account, Confinement, reaper};

/// The confinement of a restricted network in the container.
pub struct LoopbackOnly {
    program: Arc<Program>,
    /// Each new process sends its filter's listener to Foreman through this.
    channel: Arc<UnixStream>,
}

impl LoopbackOnly {
    /// `proxy_ports` are ports on loopback that must stay out of reach.
    pub fn start(proxy_ports: &[u16]) -> Result<Self> {
        let resolv_conf = fs_err::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let packet_filter = Arc::new(sockets::packet_filter(proxy_ports, &resolv_conf));
        let (channel, receiver) = UnixStream::pair()?;
        std::thread::Builder::new()
            .name("sockets".into())
            .spawn(move || serve(&receiver, &packet_filter))?;
        let confinement = Self {
            program: Arc::new(filter::program()),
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
        // SAFETY: both functions make only system calls, and allocate nothing.
        unsafe { command.pre_exec(move || send(&channel, &filter::install(&program)?)) };
    }
}

/// Each started program gets a thread, which ends with its last descendant.
fn serve(channel: &UnixStream, packet_filter: &Arc<Program>) {
    while let Some(listener) = receive(channel).map(Listener) {
        let packet_filter = packet_filter.clone();
        std::thread::spawn(move || {
            while let Some(call) = listener.next_call() {
                listener.answer(&call, sockets::make(&call, &packet_filter));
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
