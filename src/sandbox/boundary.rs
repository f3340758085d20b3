//! Chooses and builds the limits around the worker, for the place and the network of a run.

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
    /// `None` in the container.
    pub host: Option<Arc<HostJob>>,
    /// `None` on an open network.
    pub proxy: Option<Arc<Proxy>>,
    services: Vec<Service>,
    variables: Variables,
    relays: Background,
}

impl Boundary {
    /// `services` is the JSON of the workflow's `job.services`.
    pub fn new(
        settings: &Settings,
        variables: &Variables,
        host: Option<Arc<HostJob>>,
        services: Option<&str>,
    ) -> Result<Self> {
        let is_restricted = settings.network == NetworkMode::Restricted;
        // On the host they are on loopback already.
        let services = services.filter(|_| is_restricted && host.is_none());
        let services = Service::parse_all(services.unwrap_or("null"))?;
        let names: Vec<_> = services.iter().map(|it| it.name.as_str()).collect();
        let listed = HostPattern::parse_list(&settings.allowed_hosts)?;
        let proxy = is_restricted.then(|| Proxy::start(listed, &names, variables));
        Ok(Self {
            host,
            proxy: proxy.transpose()?.map(Arc::new),
            services,
            variables: variables.clone(),
            relays: Background::start("relays")?,
        })
    }

    pub async fn connect_services(&self) -> Result<()> {
        Service::bring_to_loopback(&self.services, &self.relays).await
    }

    /// Confines `exec`, whose home is `home`. It can write to `checkout`.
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
                let closed_ports = network::local_proxy_ports(&self.variables)?;
                Some(Arc::new(LoopbackOnly::start(&closed_ports)?))
            }
            _ => None,
        };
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
