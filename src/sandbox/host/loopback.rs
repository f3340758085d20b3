//! Relays the servers on the runner's loopback, such as the job's services, to the worker's
//! loopback.
//!
//! The host action runs on the GitHub runner itself. If the setting `network` is `restricted`, it
//! gives the worker (the agent that does the job) a network namespace with nothing in it. Its tests
//! still need the database on `localhost`. So Foreman listens on the same address in that
//! namespace, and copies each connection to the real server.

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::Result;
use tokio::net::TcpListener;

use crate::{
    background::Background, network, process::ExecEnv, sandbox::tcp_servers, settings::Variables,
};

/// The ports that are never relayed. DNS (53) leads outside, and Docker's API (2375 and 2376) to
/// root.
const CLOSED_PORTS: [u16; 3] = [53, 2375, 2376];
/// How often to look for new servers. One that the user's `setup` script started may begin to
/// listen late.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The address that the machine's own name stands for, on Debian and Ubuntu.
const OWN_NAME: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 1, 1));

/// Starts relaying into the network namespace of `exec`, the worker's environment, on the thread
/// `background`.
///
/// The servers that listen now can be reached when this returns. Later ones follow within
/// [`LOOK_EVERY`].
pub fn relay_services(
    exec: &ExecEnv,
    variables: &Variables,
    background: &Background,
) -> Result<()> {
    // A proxy of the runner's own would let the worker reach any host.
    let mut closed_ports = network::local_proxy_ports(variables)?;
    closed_ports.extend(CLOSED_PORTS);
    // `DOCKER_HOST` may put Docker's API on any port. Mostly it is unset, or names a socket file.
    if let Ok(docker) = url::Url::parse(variables.get("DOCKER_HOST").unwrap_or_default()) {
        closed_ports.extend(docker.port());
    }
    let mut relays = Relays {
        exec: exec.clone(),
        closed_ports,
        seen: BTreeSet::new(),
    };
    let mut opened = relays.open_new();
    background.spawn(async move {
        loop {
            for relay in opened {
                // One server that is out of reach must not take the others with it.
                if let Err(error) = relay.start() {
                    tracing::debug!("a relay did not start: {error}");
                }
            }
            tokio::time::sleep(LOOK_EVERY).await;
            opened = relays.open_new();
        }
    });
    Ok(())
}

/// A port that is open on the worker's loopback, and the runner's server that it stands for.
struct OpenedPort {
    listener: std::net::TcpListener,
    server: SocketAddr,
}

impl OpenedPort {
    /// Begins to accept connections, on the current runtime.
    fn start(self) -> std::io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(self.listener)?;
        tokio::spawn(network::relay(listener, self.server));
        Ok(())
    }
}

/// Finds the servers that have no relay yet.
struct Relays {
    exec: ExecEnv,
    closed_ports: Vec<u16>,
    /// The addresses that have been tried. None is tried twice.
    seen: BTreeSet<SocketAddr>,
}

impl Relays {
    /// Listens on the worker's loopback for each new server, unless the worker has taken its port.
    fn open_new(&mut self) -> Vec<OpenedPort> {
        // A failure only keeps the worker from a server until the next look.
        let servers = tcp_servers::all().unwrap_or_else(|error| {
            tracing::debug!("no new server is relayed: {error:#}");
            Vec::new()
        });
        let mut opened = Vec::new();
        for address in servers.into_iter().flat_map(on_localhost) {
            if !self.closed_ports.contains(&address.port()) && self.seen.insert(address) {
                let listener = self.exec.listen(address);
                tracing::debug!("relaying {address}: {listener:?}");
                opened.extend(listener.map(|listener| OpenedPort {
                    listener,
                    server: address,
                }));
            }
        }
        opened
    }
}

/// The usual loopback addresses at which a server that is bound to `server` can be reached.
///
/// The rest of 127.0.0.0/8 is left out, because the name service and Foreman's proxies are there.
fn on_localhost(server: SocketAddr) -> Vec<SocketAddr> {
    let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    let addresses: &[IpAddr] = match server.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => &[v4, OWN_NAME],
        IpAddr::V4(Ipv4Addr::LOCALHOST) => &[v4],
        OWN_NAME => &[OWN_NAME],
        IpAddr::V6(Ipv6Addr::LOCALHOST) => &[v6],
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => &[v4, OWN_NAME, v6],
        _ => &[],
    };
    addresses
        .iter()
        .map(|it| (*it, server.port()).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_localhost_reaches_is_relayed() {
        for (server, expected) in [
            ("127.0.0.1:5432", "[127.0.0.1:5432]"),
            ("0.0.0.0:5432", "[127.0.0.1:5432, 127.0.1.1:5432]"),
            ("[::]:80", "[127.0.0.1:80, 127.0.1.1:80, [::1]:80]"),
            ("[::1]:80", "[[::1]:80]"),
            ("127.0.0.53:53", "[]"),
        ] {
            let relayed = on_localhost(server.parse().unwrap());
            assert_eq!(format!("{relayed:?}"), expected, "{server}");
        }
    }
}
