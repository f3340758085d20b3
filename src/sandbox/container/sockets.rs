//! Makes the sockets that a confined program gets.

use std::{io, os::fd::OwnedFd};

use nix::errno::Errno;
use socket2::Socket;

use super::filter::SocketCall;

/// Only TCP can be tied to a device for good: each UDP message may name another.
pub(super) fn make(call: &SocketCall) -> io::Result<OwnedFd> {
    let kind = call.kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    let is_tcp = [libc::AF_INET, libc::AF_INET6].contains(&call.family)
        && kind == libc::SOCK_STREAM
        && [0, libc::IPPROTO_TCP].contains(&call.protocol);
    if !is_tcp {
        return Err(Errno::EACCES.into());
    }
    let socket = Socket::new(call.family.into(), call.kind.into(), None)?;
    socket.bind_device(Some(b"lo"))?;
    Ok(socket.into())
}
