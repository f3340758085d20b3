//! Makes the sockets that a confined program gets.

use std::{
    io,
    net::Ipv4Addr,
    os::fd::{AsRawFd, OwnedFd},
};

use nix::errno::Errno;
use socket2::Socket;

use super::{bpf::Program, filter::SocketCall};

const DNS_PORT: u16 = 53;
const KEEP: u32 = u32::MAX;
const DROP: u32 = 0;
/// Where a socket filter finds the IP header. The TCP header is at 0.
const IP_HEADER: u32 = libc::SKF_NET_OFF as u32;

/// Some servers on loopback lead outside: Docker's name server, and the runner's own proxy. A
/// socket never receives their packets, so it can open no connection to them.
pub(super) fn packet_filter(proxy_ports: &[u16], resolv_conf: &str) -> Program {
    let mut program = Program::default().load(0).mask(0xFFFF_0000);
    for port in proxy_ports.iter().chain(&[DNS_PORT]) {
        program = program.return_if_equal(u32::from(*port) << 16, DROP);
    }
    // Docker's really listens on a random port.
    let is_ipv4 = 0x4000_0000;
    program = program.load(IP_HEADER).mask(0xF000_0000);
    program = program
        .return_unless_equal(is_ipv4, KEEP)
        .load(IP_HEADER + 12);
    for address in local_name_servers(resolv_conf) {
        program = program.return_if_equal(address.to_bits(), DROP);
    }
    program.finish(KEEP)
}

fn local_name_servers(resolv_conf: &str) -> impl Iterator<Item = Ipv4Addr> {
    let lines = resolv_conf.lines();
    let addresses = lines.filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    addresses.filter(|it: &Ipv4Addr| it.is_loopback() && *it != Ipv4Addr::LOCALHOST)
}

/// Only TCP can be tied to a device for good: each UDP message may name another.
pub(super) fn make(call: &SocketCall, packet_filter: &Program) -> io::Result<OwnedFd> {
    let kind = call.kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    let is_tcp = [libc::AF_INET, libc::AF_INET6].contains(&call.family)
        && kind == libc::SOCK_STREAM
        && [0, libc::IPPROTO_TCP].contains(&call.protocol);
    if !is_tcp {
        return Err(Errno::EACCES.into());
    }
    let socket = Socket::new(call.family.into(), call.kind.into(), None)?;
    socket.bind_device(Some(b"lo"))?;
    set_option(&socket, libc::SO_ATTACH_FILTER, &packet_filter.header())?;
    set_option(&socket, libc::SO_LOCK_FILTER, &1_i32)?;
    Ok(socket.into())
}

fn set_option<T>(socket: &Socket, name: i32, value: &T) -> io::Result<()> {
    let (pointer, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as u32);
    // SAFETY: the kernel only reads `size` bytes of `value`.
    let result =
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, pointer, size) };
    Errno::result(result)?;
    Ok(())
}
