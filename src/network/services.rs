//! Brings the job's service containers to loopback, for a worker in the action's container.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    net::{Ipv4Addr, TcpListener},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::relay::relay;
use crate::background::Background;

const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// An entry of the workflow's `job.services`.
#[derive(Deserialize)]
pub struct Service {
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    id: String,
    /// By the port in the container. Only those that the workflow publishes are here.
    #[serde(default)]
    ports: BTreeMap<String, IgnoredAny>,
}

impl Service {
    pub fn parse_all(json: &str) -> Result<Vec<Self>> {
        let services: Option<BTreeMap<String, Self>> = serde_json::from_str(json)
            .context("`job-services` is not the job's services: take it out of `with`")?;
        let named = services.unwrap_or_default().into_iter();
        Ok(named.map(|(name, it)| Self { name, ..it }).collect())
    }

    /// Gives each service a loopback address under its own name, for the rest of the container's life.
    pub async fn bring_to_loopback(services: &[Self], background: &Background) -> Result<()> {
        for (service, number) in services.iter().zip(1..=u8::MAX) {
            let relayed = service.relay_from(Ipv4Addr::new(127, 71, 0, number), background);
            relayed.await.with_context(|| {
                let name = &service.name;
                format!("the service `{name}` cannot be reached on a restricted network: see that it runs, or set `network` to `open`")
            })?;
        }
        Ok(())
    }

    async fn relay_from(&self, alias: Ipv4Addr, background: &Background) -> Result<()> {
        let mut addresses = tokio::net::lookup_host((self.name.as_str(), 0)).await?;
        let address = addresses.next().context("it has no address")?.ip();
        for port in self.tcp_ports().await {
            let listener = background.adopt(TcpListener::bind((alias, port))?)?;
            background.spawn(relay(listener, (address, port).into()));
            tracing::debug!("{alias}:{port} leads to the service {}", self.name);
        }
        let mut hosts_file = fs_err::OpenOptions::new().append(true).open("/etc/hosts")?;
        Ok(writeln!(hosts_file, "\n{alias} {}", self.name)?)
    }

    async fn tcp_ports(&self) -> BTreeSet<u16> {
        let exposed = self.exposed_ports().await.unwrap_or_else(|error| {
            tracing::debug!("Docker did not name the ports of {}: {error:#}", self.name);
            Vec::new()
        });
        let all = self.ports.keys().chain(&exposed);
        all.filter_map(|port| port.trim_end_matches("/tcp").parse().ok())
            .collect()
    }

    /// Those that its image declares, such as `5432/tcp`.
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
