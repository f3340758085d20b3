//! Brings the servers on the runner's loopback, such as the job's services, to the worker's own.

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

/// DNS leads outside, and Docker's API to root.
const CLOSED_PORTS: [u16; 3] = [53, 2375, 2376];
/// A service that `setup` started may begin to listen late.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// What the machine's own name stands for, on Debian and Ubuntu.
const OWN_NAME: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 1, 1));

/// Those that listen now are there when it returns.
pub fn relay_services(
    exec: &ExecEnv,
    variables: &Variables,
    background: &Background,
) -> Result<()> {
    let docker = url::Url::parse(variables.get("DOCKER_HOST").unwrap_or_default());
    let mut relays = Relays {
        exec: exec.clone(),
        closed_ports: network::local_proxy_ports(variables)?,
        seen: BTreeSet::new(),
    };
    relays.closed_ports.extend(CLOSED_PORTS);
    relays
        .closed_ports
        .extend(docker.ok().and_then(|url| url.port()));
    let mut opened = relays.open_new();
    background.spawn(async move {
        loop {
            for (listener, address) in opened {
                let listener = listener
                    .set_nonblocking(true)
                    .and_then(|()| TcpListener::from_std(listener));
                listener
                    .map(|it| tokio::spawn(network::relay(it, address)))
                    .ok();
            }
            tokio::time::sleep(LOOK_EVERY).await;
            opened = relays.open_new();
        }
    });
    Ok(())
}

/// The servers that have been seen.
struct Relays {
    exec: ExecEnv,
    closed_ports: Vec<u16>,
    seen: BTreeSet<SocketAddr>,
}

impl Relays {
    /// Listens on the worker's loopback for each new server, unless the worker has taken its port.
    fn open_new(&mut self) -> Vec<(std::net::TcpListener, SocketAddr)> {
        let mut opened = Vec::new();
        for address in tcp_servers::all().into_iter().flat_map(on_localhost) {
            if !self.closed_ports.contains(&address.port()) && self.seen.insert(address) {
                let listener = self.exec.listen(address);
                tracing::debug!("relaying {address}: {listener:?}");
                opened.extend(listener.map(|listener| (listener, address)));
            }
        }
        opened
    }
}

/// The rest of 127.0.0.0/8 is left out. The name service and Foreman's proxies are there.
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
        let zeros = "0".repeat(24);
        for (local, state, expected) in [
            ("0100007F:1538".into(), "0A", "[127.0.0.1:5432]"),
            (
                "00000000:1538".into(),
                "0A",
                "[127.0.0.1:5432, 127.0.1.1:5432]",
            ),
            (
                format!("{zeros}00000000:0050"),
                "0A",
                "[127.0.0.1:80, 127.0.1.1:80, [::1]:80]",
            ),
            (format!("{zeros}01000000:0050"), "0A", "[[::1]:80]"),
            ("3500007F:0035".into(), "0A", "[]"),
            ("0100007F:1538".into(), "01", "[]"),
        ] {
            let row = format!("  0: {local} 00000000:0000 {state} 00000000:00000000");
            let relayed = tcp_servers::listening(&row)
                .map(on_localhost)
                .unwrap_or_default();
            assert_eq!(format!("{relayed:?}"), expected);
        }
    }
}
