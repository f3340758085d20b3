//! Passes TCP connections on, byte for byte, and so brings a job's services within reach.
//!
//! On a restricted network, the worker (the coding agent) and the checks can connect only to
//! loopback. A database from the workflow's `services` is elsewhere, and its clients know nothing
//! of HTTP proxies. So Foreman listens on loopback in its place. The tunnels of Foreman's own HTTP
//! proxy copy their bytes with the same functions.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};

use crate::background::Background;

const BUFFER_BYTES: usize = 64 * 1024;
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// A service container: one entry of `job.services`, in the context that GitHub gives a workflow.
#[derive(Deserialize)]
pub struct Service {
    /// The entry's key, which is also the container's host name.
    #[serde(skip)]
    pub name: String,
    /// Docker's id for the container.
    #[serde(default)]
    id: String,
    /// The ports that the workflow publishes, each by its number inside the container.
    #[serde(default)]
    ports: BTreeMap<String, IgnoredAny>,
}

impl Service {
    /// Reads `job.services` as JSON, which may be `null`.
    pub fn parse_all(json: &str) -> Result<Vec<Self>> {
        let services: Option<BTreeMap<String, Self>> = serde_json::from_str(json)
            .context("`job-services` is not the job's services: take it out of `with`")?;
        let named = services.unwrap_or_default().into_iter();
        Ok(named.map(|(name, it)| Self { name, ..it }).collect())
    }

    /// Gives each service a loopback address under its own name, for the rest of the life of the
    /// action's container.
    pub async fn bring_to_loopback(services: &[Self], background: &Background) -> Result<()> {
        // Each has a loopback address of its own, 127.71.0.N, since two services may use the same
        // port.
        for (service, number) in services.iter().zip(1..=u8::MAX) {
            let relayed = service.relay_from(Ipv4Addr::new(127, 71, 0, number), background);
            relayed.await.with_context(|| {
                let name = &service.name;
                format!("the service `{name}` cannot be reached on a restricted network: see that it runs, or set `network` to `open`")
            })?;
        }
        Ok(())
    }

    /// Relays each of the service's ports from `alias`, and makes its name lead there.
    async fn relay_from(&self, alias: Ipv4Addr, background: &Background) -> Result<()> {
        // The real address has to be found before `/etc/hosts` gives the name another.
        let mut addresses = tokio::net::lookup_host((self.name.as_str(), 0)).await?;
        let address = addresses.next().context("it has no address")?.ip();
        for port in self.tcp_ports().await {
            let listener = background.adopt(std::net::TcpListener::bind((alias, port))?)?;
            background.spawn(relay(listener, (address, port).into()));
            tracing::debug!("{alias}:{port} leads to the service {}", self.name);
        }
        let mut hosts_file = fs_err::OpenOptions::new().append(true).open("/etc/hosts")?;
        Ok(writeln!(hosts_file, "\n{alias} {}", self.name)?)
    }

    /// The TCP ports that the workflow publishes or the image exposes.
    async fn tcp_ports(&self) -> BTreeSet<u16> {
        // Without Docker's socket, the published ports still work.
        let exposed = self.exposed_ports().await.unwrap_or_else(|error| {
            tracing::debug!("Docker did not name the ports of {}: {error:#}", self.name);
            Vec::new()
        });
        let all = self.ports.keys().chain(&exposed);
        // An entry such as `53/udp` does not parse, and so is left out.
        all.filter_map(|port| port.trim_end_matches("/tcp").parse().ok())
            .collect()
    }

    /// Asks Docker for the ports that the service's image declares, such as `5432/tcp`.
    async fn exposed_ports(&self) -> Result<Vec<String>> {
        let docker = reqwest::Client::builder()
            .unix_socket(DOCKER_SOCKET)
            .timeout(Duration::from_secs(10))
            .build()?;
        let request = docker.get(format!("http://docker/containers/{}/json", self.id));
        let container: Value = request.send().await?.error_for_status()?.json().await?;
        let ports = container["Config"]["ExposedPorts"].as_object();
        Ok(ports
            .into_iter()
            .flat_map(|it| it.keys().cloned())
            .collect())
    }
}

/// Sends each connection that `listener` accepts on to `target`.
pub async fn relay(listener: TcpListener, target: SocketAddr) {
    loop {
        let client = accept(&listener).await;
        tokio::spawn(async move {
            match TcpStream::connect(target).await {
                Ok(server) => {
                    send_at_once(&server);
                    copy(client, server).await;
                }
                Err(error) => tracing::debug!("cannot reach the service at {target}: {error}"),
            }
        });
    }
}

/// Waits for the next connection. A failure is retried, so that a listener lasts for the whole run.
pub(super) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                send_at_once(&stream);
                return stream;
            }
            // Most likely there are too many open files, until some connections end.
            Err(error) => {
                tracing::debug!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Turns off the kernel's batching of small writes (`TCP_NODELAY` in tcp(7)).
fn send_at_once(stream: &TcpStream) {
    // Without it the connection is only slower.
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!("cannot set TCP_NODELAY: {error}");
    }
}

/// Copies bytes in both directions until both sides have closed.
pub(super) async fn copy(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mut server: impl AsyncRead + AsyncWrite + Unpin,
) {
    // An error needs no report: either side learns of it when its connection closes.
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .ok();
}
