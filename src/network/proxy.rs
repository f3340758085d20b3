//! Starts the proxy of a restricted network, and is the handle through which a run uses it.
//!
//! The proxy listens on loopback for the whole run, on a thread of its own. The worker (the coding
//! agent) and the project's checks find it through `HTTPS_PROXY` and the like, and reach only the
//! hosts that it allows.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, Mutex, atomic::Ordering},
};

use anyhow::{Context, Result};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;

use super::{allow_list::AllowList, forward::ProxyForwarder, relay, variables};
use crate::{
    background::Background,
    process::ExecEnv,
    settings::{Host, HostPattern, Variables},
};

/// Where the proxy listens. It avoids 127.0.0.1, whose servers the worker of another job on this
/// machine can reach.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 70, 0, 1);

/// A running proxy. Dropping it ends every connection.
pub struct Proxy {
    pub address: SocketAddr,
    forwarder: Arc<ProxyForwarder>,
    /// The refused hosts that have not been reported yet.
    refusals: tokio::sync::Mutex<mpsc::UnboundedReceiver<Host>>,
    /// The names that lead to loopback, and so need no proxy.
    local_names: Vec<String>,
    background: Background,
}

/// While this lives, any host may be reached, and stays allowed afterwards.
pub struct Learning(Arc<ProxyForwarder>);

impl Proxy {
    /// Starts a proxy that allows the `listed` hosts.
    ///
    /// `services` are the names of the workflow job's service containers. `own` is Foreman's
    /// environment, which may name a proxy of the runner's.
    pub fn start(listed: Vec<HostPattern>, services: &[&str], own: &Variables) -> Result<Self> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let listener = TcpListener::bind((ADDRESS, 0))
            .context("cannot start the proxy on loopback: set `network` to `open`")?;
        let proxy = Self {
            address: listener.local_addr()?,
            forwarder: Arc::new(ProxyForwarder {
                allow_list: Mutex::new(AllowList::new(listed)),
                refusals: sender,
                requests: 0.into(),
                refused_requests: 0.into(),
                upstream: variables::upstream(own)?,
            }),
            refusals: receiver.into(),
            local_names: variables::local_names(services),
            background: Background::start("proxy")?,
        };
        proxy.serve_on(listener)?;
        Ok(proxy)
    }

    /// Serves on a further listener, for programs whose network namespace has its own loopback.
    pub fn serve_on(&self, listener: TcpListener) -> Result<()> {
        let listener = self.background.adopt(listener)?;
        let forwarder = self.forwarder.clone();
        self.background.spawn(async move {
            loop {
                tokio::spawn(serve(relay::accept(&listener).await, forwarder.clone()));
            }
        });
        Ok(())
    }

    /// Sets the variables that make the programs of `exec` use this proxy.
    pub fn point_at(&self, exec: &mut ExecEnv) {
        variables::point_at(self.address, &self.local_names, exec);
    }

    /// After [`Self::point_at`], includes every Java program. That reaches only Java's build tools.
    pub fn point_all_java_at(&self, exec: &mut ExecEnv) {
        variables::point_all_java_at(self.address, &self.local_names, exec);
    }

    /// After [`Self::point_at`], hides the proxy again from all but the package managers that the
    /// shell `script` names, and Java's build tools.
    pub fn leave_to_package_managers(&self, script: &str, exec: &mut ExecEnv) {
        variables::leave_to_package_managers(self.address, script, exec);
    }

    /// How many requests it has had.
    pub fn requests(&self) -> usize {
        self.forwarder.requests.load(Ordering::Relaxed)
    }

    /// How many requests it has refused.
    pub fn refused_requests(&self) -> usize {
        self.forwarder.refused_requests.load(Ordering::Relaxed)
    }

    /// Lets every host through, and adds it to the allowed ones, until the result is dropped.
    ///
    /// Only code that no worker wrote may run meanwhile, such as the user's `setup` script.
    #[must_use]
    pub fn learn(&self) -> Learning {
        self.forwarder.allow_list().is_learning = true;
        Learning(self.forwarder.clone())
    }

    /// Allows hosts that Foreman found by itself, such as those in a lockfile.
    pub fn allow(&self, hosts: impl IntoIterator<Item = Host>) {
        let mut allow_list = self.forwarder.allow_list();
        for host in hosts {
            allow_list.learn(host);
        }
    }

    /// The allowed hosts, as `allowed-hosts` would spell them.
    pub fn allowed(&self) -> Vec<String> {
        self.forwarder.allow_list().entries()
    }

    /// Waits for a host that has not been refused before. Safe to cancel.
    pub async fn next_refusal(&self) -> Option<Host> {
        self.refusals.lock().await.recv().await
    }
}

impl Drop for Learning {
    fn drop(&mut self) {
        let mut allow_list = self.0.allow_list();
        allow_list.is_learning = false;
        tracing::debug!("the allowed hosts are {:?}", allow_list.entries());
    }
}

/// Answers the requests on one connection.
async fn serve(client: tokio::net::TcpStream, forwarder: Arc<ProxyForwarder>) {
    let answer = service_fn(|request| {
        let forwarder = forwarder.clone();
        async move { Ok::<_, Infallible>(forwarder.answer(request).await) }
    });
    let connection = hyper::server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .serve_connection(TokioIo::new(client), answer);
    if let Err(error) = connection.with_upgrades().await {
        tracing::debug!("a connection to the proxy failed: {error}");
    }
}
