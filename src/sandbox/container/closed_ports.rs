//! Closes the ports of those servers on loopback that lead outside: Docker's name server, and the
//! GitHub runner's own proxy.
//!
//! On a restricted network the worker (the coding agent) may reach loopback alone, and either
//! server would carry its data out. Landlock (`landlock(7)`, with TCP rules since Linux 6.7) does
//! the closing, because newer kernels take `NET_ADMIN` to put a packet filter on a TCP socket, and
//! a container action lacks it.

use std::{
    collections::BTreeSet,
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::fd::{AsRawFd, OwnedFd},
};

use anyhow::{Context, Result};
use landlock::{
    AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
};
use nix::errno::Errno;

const DNS_PORT: u16 = 53;

/// A Landlock ruleset that lets a program connect to every TCP port but a few.
pub(super) struct ClosedPorts(OwnedFd);

impl ClosedPorts {
    /// Builds the ruleset. Returns `None` if there is no port to close, so that an older kernel
    /// will do.
    pub fn new(closed: &BTreeSet<u16>) -> Result<Option<Self>> {
        if closed.is_empty() {
            return Ok(None);
        }
        // A Landlock rule can only allow, so every other port needs one.
        let open = (0..=u16::MAX).filter(|port| !closed.contains(port));
        // By default the crate would silently enforce nothing on a kernel without these rules.
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessNet::ConnectTcp)?
            .create()?;
        for port in open {
            ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
        }
        let fd: Option<OwnedFd> = ruleset.into();
        Ok(Some(Self(fd.context("Landlock is off")?)))
    }

    /// Closes the ports to this process and its descendants. It is safe between fork and exec.
    pub fn enforce(&self) -> io::Result<()> {
        // SAFETY: the call takes only numbers: the ruleset, and 0 for no flags.
        let result =
            unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) };
        Errno::result(result)?;
        Ok(())
    }
}

/// The ports on which a name server can be reached over loopback.
///
/// `resolv_conf` is the text of `resolv.conf(5)`, and `servers` are the TCP servers that listen
/// now.
pub(super) fn of_name_servers(resolv_conf: &str, servers: &[SocketAddr]) -> BTreeSet<u16> {
    let lines = resolv_conf.lines();
    let named = lines.filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    let local: Vec<IpAddr> = named.filter(IpAddr::is_loopback).collect();
    let listening = servers.iter().filter(|it| is_a_name_server(it, &local));
    let mut ports: BTreeSet<_> = listening.map(SocketAddr::port).collect();
    if !local.is_empty() {
        ports.insert(DNS_PORT);
    }
    ports
}

/// Whether `server` answers for DNS, given the name servers' addresses on loopback.
fn is_a_name_server(server: &SocketAddr, local: &[IpAddr]) -> bool {
    // Docker's has an address of its own, where it really listens on a random port. 127.0.0.1 is
    // shared with other servers, such as a database.
    let has_own_address = local.contains(&server.ip()) && server.ip() != Ipv4Addr::LOCALHOST;
    server.port() == DNS_PORT || has_own_address && server.is_ipv4()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ports_of_a_local_name_server_are_closed() {
        let servers = ["127.0.0.11:40123", "127.0.0.1:5432"].map(|it| it.parse().unwrap());
        for (address, expected) in [
            ("127.0.0.11", vec![53, 40123]),
            ("127.0.0.1", vec![53]),
            ("192.0.2.1", vec![]),
        ] {
            let ports = of_name_servers(&format!("nameserver {address}\n"), &servers);
            assert_eq!(Vec::from_iter(ports), expected, "{address}");
        }
    }
}
