//! Chooses and builds the limits around the worker (the agent that does the job) in a GitHub
//! Action.
//!
//! The action runs on the host, which is the runner itself, or in a container. On the host,
//! namespaces always limit the files that the worker sees. In the container, the only limit is on
//! the network, and only if the setting `network` is `restricted`. In both, a restricted worker
//! reaches nothing but loopback, where it finds the job's service containers and Foreman's proxy to
//! the allowed hosts.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};

use super::host::HostJob;
#[cfg(target_os = "linux")]
use super::{
    container::LoopbackOnly,
    host::{Layout, Namespaces, relay_services},
};
use crate::{
    background::Background,
    network::{self, Proxy, Service},
    process::{Account, Confinement, ExecEnv},
    settings::{HostPattern, NetworkMode, Settings, Variables},
};

/// The proxy and the relays of a run, and what is needed to confine its worker.
pub struct Boundary {
    /// The workflow job that started Foreman on the host. `None` in the container.
    pub host: Option<Arc<HostJob>>,
    /// The only way out of a restricted network. `None` on an open one.
    pub proxy: Option<Arc<Proxy>>,
    /// The job's service containers that have to be relayed to loopback.
    services: Vec<Service>,
    /// Foreman's environment, which may name a proxy of the runner's.
    variables: Variables,
    /// The thread that copies bytes between the worker and the services.
    relays: Background,
}

impl Boundary {
    /// Starts the proxy if the network is restricted. Nothing is confined until `confine`.
    ///
    /// `services` is the JSON of the workflow's `job.services`.
    pub fn new(
        settings: &Settings,
        variables: &Variables,
        host: Option<Arc<HostJob>>,
        services: Option<&str>,
    ) -> Result<Self> {
        let is_restricted = settings.network == NetworkMode::Restricted;
        // On the host, the services are on loopback already.
        let services = match services {
            Some(json) if is_restricted && host.is_none() => Service::parse_all(json)?,
            _ => Vec::new(),
        };
        let names: Vec<_> = services.iter().map(|it| it.name.as_str()).collect();
        let listed = HostPattern::parse_list(&settings.allowed_hosts)?;
        let proxy = if is_restricted {
            Some(Arc::new(Proxy::start(listed, &names, variables)?))
        } else {
            None
        };
        Ok(Self {
            host,
            proxy,
            services,
            variables: variables.clone(),
            relays: Background::start("relays")?,
        })
    }

    /// Makes the job's services reachable on loopback, for a restricted worker in the container.
    pub async fn connect_services(&self) -> Result<()> {
        Service::bring_to_loopback(&self.services, &self.relays).await
    }

    /// Confines every program that `exec` starts from now on.
    ///
    /// `home` is the worker's home directory. `checkout` lists the directories of the repository,
    /// which stay writable.
    #[cfg(target_os = "linux")]
    pub(super) fn confine(
        &self,
        exec: &mut ExecEnv,
        home: &Path,
        checkout: &[PathBuf],
    ) -> Result<()> {
        exec.confinement = match (&self.host, exec.account) {
            (Some(job), Some(worker)) => {
                let layout = Layout::plan(job, checkout, exec, worker);
                layout.furnish_home(home)?;
                Some(self.on_the_host(layout, job.runner, worker)?)
            }
            _ if self.proxy.is_some() => {
                // If the runner has a proxy of its own on loopback, it would lead past Foreman's.
                let closed_ports = network::local_proxy_ports(&self.variables)?;
                Some(Arc::new(LoopbackOnly::start(&closed_ports)?))
            }
            _ => None,
        };
        // In its own network namespace the worker has another loopback (`network_namespaces(7)`),
        // so Foreman has to listen there too.
        if let (Some(proxy), Some(_)) = (&self.proxy, &self.host) {
            proxy.serve_on(exec.listen(proxy.address)?)?;
            relay_services(exec, &self.variables, &self.relays)?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn confine(&self, _: &mut ExecEnv, _: &Path, _: &[PathBuf]) -> Result<()> {
        anyhow::bail!("the actions need Linux: use a Linux runner, or `foreman run`")
    }

    /// Builds the namespaces, with a network namespace only if the network is restricted. `runner`
    /// is the account that the workflow job's steps run as.
    #[cfg(target_os = "linux")]
    fn on_the_host(
        &self,
        layout: Layout,
        runner: Account,
        worker: Account,
    ) -> Result<Arc<dyn Confinement>> {
        let network = match self.proxy {
            Some(_) => NetworkMode::Restricted,
            None => NetworkMode::Open,
        };
        let namespaces = Namespaces::create(layout, runner, worker, network).context(
            "cannot keep the worker apart from this runner, which takes Linux 5.19, the right to mount, and no container around the job: use the container action",
        )?;
        Ok(Arc::new(namespaces))
    }
}
