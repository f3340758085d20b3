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
    host::{Layout, Namespaces, NetworkChoice, relay_services},
};
use crate::{
    background::Background,
    network::{self, Proxy, Service},
    process::{Account, Confinement, ExecEnv},
    settings::{HostPattern, NetworkMode, Settings, Variables},
};

/// `TMPDIR` in the host action, where the worker has its own. It is not `/tmp`, which holds the
/// home, because Codex 0.177 installs no helpers in a home that is under `TMPDIR`.
pub(super) const TEMP_ON_THE_HOST: &str = "/var/tmp";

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

    /// Confines every program that `exec` starts from now on, and returns the like for the checks.
    #[cfg(target_os = "linux")]
    pub(super) fn confine(&self, exec: &mut ExecEnv, dirs: &OwnDirs) -> Result<ChecksLimits> {
        if let (Some(job), Some(worker)) = (&self.host, exec.account) {
            return self.confine_on_the_host(exec, dirs, job, worker);
        }
        if self.proxy.is_some() {
            // If the runner has a proxy of its own on loopback, it would lead past Foreman's.
            let closed_ports = network::local_proxy_ports(&self.variables)?;
            exec.confinement = Some(Arc::new(LoopbackOnly::start(&closed_ports)?));
        }
        Ok(ChecksLimits {
            confinement: exec.confinement.clone(),
            temp: None,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn confine(&self, _: &mut ExecEnv, _: &OwnDirs) -> Result<ChecksLimits> {
        anyhow::bail!("the actions need Linux: use a Linux runner, or `foreman run`")
    }

    /// Builds two sets of namespaces, so that the checks see nothing that the worker writes to its
    /// copies of the toolchains. They share a network namespace if the network is restricted.
    #[cfg(target_os = "linux")]
    fn confine_on_the_host(
        &self,
        exec: &mut ExecEnv,
        dirs: &OwnDirs,
        job: &HostJob,
        worker: Account,
    ) -> Result<ChecksLimits> {
        let plan = |scratch| {
            let mut layout = Layout::plan(job, dirs.checkout, exec, worker, scratch);
            if self.proxy.is_some() {
                layout.resolve_names_locally();
            }
            layout
        };
        let (for_worker, for_checks) = (plan(job.scratch.path()), plan(dirs.aside));
        for_worker.furnish_home(dirs.home)?;
        let temp = for_checks.source_of_temporary(TEMP_ON_THE_HOST.as_ref());
        let create = |layout, network| {
            Namespaces::create(layout, job.runner, worker, network).context(
                "cannot keep the worker apart from this runner, which takes Linux 5.19, the right to mount, and no container around the job: use the container action",
            )
        };
        let network = match self.proxy {
            Some(_) => NetworkChoice::Empty,
            None => NetworkChoice::Open,
        };
        let workers = Arc::new(create(for_worker, network)?);
        let checks = create(for_checks, NetworkChoice::SharedWith(&workers))?;
        exec.confinement = Some(workers.clone());
        // In its own network namespace the worker has another loopback (`network_namespaces(7)`),
        // so Foreman has to listen there too.
        if let Some(proxy) = &self.proxy {
            proxy.serve_on(exec.listen(proxy.address)?)?;
            relay_services(exec, &self.variables, &self.relays)?;
        }
        Ok(ChecksLimits {
            confinement: Some(Arc::new(checks)),
            temp,
        })
    }
}

/// The directories that the worker and the checks may write to.
pub(super) struct OwnDirs<'a> {
    pub home: &'a Path,
    /// The directories of the repository.
    pub checkout: &'a [PathBuf],
    /// A directory that only Foreman can enter, for what is the checks' alone.
    pub aside: &'a Path,
}

/// How the project's checks are confined.
pub(super) struct ChecksLimits {
    pub confinement: Option<Arc<dyn Confinement>>,
    /// Where Foreman finds their [`TEMP_ON_THE_HOST`], if they have one of their own.
    pub temp: Option<PathBuf>,
}
