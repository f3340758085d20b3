//! Closes the ports of those servers on loopback that lead outside: Docker's name server, and the
//! runner's own proxy.
//!
//! Landlock does it, because newer kernels take `NET_ADMIN` to put a packet filter on a TCP socket.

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
    /// `None` if there is no port to close, so that an older kernel will do.
    pub fn new(closed: &BTreeSet<u16>) -> Result<Option<Self>> {
        if closed.is_empty() {
            return Ok(None);
        }
        let open = (0..=u16::MAX).filter(|port| !closed.contains(port));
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

    /// For this process and its descendants. Safe between fork and exec.
    pub fn enforce(&self) -> io::Result<()> {
        // SAFETY: the call takes only numbers.
        let result =
            unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) };
        Errno::result(result)?;
        Ok(())
    }
}

/// Docker's name server has an address of its own, where it really listens on a random port.
pub(super) fn of_name_servers(resolv_conf: &str, servers: &[SocketAddr]) -> BTreeSet<u16> {
    let lines = resolv_conf.lines();
    let named = lines.filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    let local: Vec<IpAddr> = named.filter(IpAddr::is_loopback).collect();
    let is_a_name_server = |server: &&SocketAddr| {
        let has_own_address = local.contains(&server.ip()) && server.ip() != Ipv4Addr::LOCALHOST;
        server.port() == DNS_PORT || has_own_address && server.is_ipv4()
    };
    let listening = servers.iter().filter(is_a_name_server);
    let mut ports: BTreeSet<_> = listening.map(SocketAddr::port).collect();
    if !local.is_empty() {
        ports.insert(DNS_PORT);
    }
    ports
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
