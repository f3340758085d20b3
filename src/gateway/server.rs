//! Starts the gateway, and points an agent at it.
//!
//! The gateway is an HTTP server on loopback that holds the real model keys for the length of a
//! run. Each time that an agent is started, [`Gateway::point_at`] swaps the providers' usual
//! variables in the agent's environment: the base URL for the gateway's, and each key for a dummy.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{extract::Request, serve::ListenerExt};

use super::{forward::CallForwarder, ledger::Ledger, routes::Route};
use crate::{
    background::Background,
    model::Role,
    process::ExecEnv,
    providers::MODEL_PROVIDERS,
    settings::{NetworkMode, Variables},
};

/// What a gateway is made from.
pub struct GatewayOptions<'a> {
    /// Foreman's own environment, with the real keys and the user's base URLs.
    pub variables: &'a Variables,
    /// The run's count of tokens, which each call is added to.
    pub ledger: Arc<Ledger>,
    /// How the agents are started. The gateway listens on the loopback that they see.
    pub exec: &'a ExecEnv,
    /// Whether agents may reach only listed hosts. If so, the provider may not reach the web for
    /// them either.
    pub network: NetworkMode,
}

/// A running gateway. Dropping it ends every call.
pub struct Gateway {
    url: String,
    forwarder: Arc<CallForwarder>,
    /// The thread that serves the calls, which stops when this is dropped.
    _background: Background,
}

impl Gateway {
    /// Serves each provider that has a key which some role's agent needs, as `uses` tells from the
    /// role and the variable's name. `None` if there is no such key.
    pub fn start(
        options: GatewayOptions,
        uses: impl Fn(Role, &str) -> bool,
    ) -> Result<Option<Self>> {
        let GatewayOptions {
            variables,
            ledger,
            exec,
            network,
        } = options;
        let mut routes = Vec::new();
        for provider in MODEL_PROVIDERS {
            routes.extend(Route::new(provider, variables, &uses)?);
        }
        if routes.is_empty() {
            return Ok(None);
        }
        let forwarder = Arc::new(CallForwarder::new(routes, variables, ledger, network)?);
        let listener = exec
            .listen((Ipv4Addr::LOCALHOST, 0).into())
            .context("cannot start the gateway on loopback: set `gateway` to false")?;
        let url = format!("http://{}", listener.local_addr()?);
        let background = serve(listener, forwarder.clone())?;
        tracing::debug!("the gateway is at {url}");
        Ok(Some(Self {
            url,
            forwarder,
            _background: background,
        }))
    }

    /// Gives `exec` the gateway's address, and the dummies of `role` in place of the keys. Each
    /// role, such as doing the job or reviewing it, has its own, so a call shows whose tokens it
    /// spends.
    pub fn point_at(&self, exec: &mut ExecEnv, role: Role) {
        for route in &self.forwarder.routes {
            if route.dummies_of(role).next().is_none() {
                continue;
            }
            let provider = route.provider;
            exec.set(
                provider.url_variable,
                format!("{}/{}", self.url, provider.name),
            );
            // The user's custom headers may hold another key, so only the gateway has them.
            if let Some(name) = provider.headers_variable {
                exec.unset(name);
            }
            for dummy in route.dummies_of(role) {
                exec.set(dummy.variable, &dummy.value);
            }
        }
        // The call to the gateway must not go to an HTTP proxy. Programs differ in which spelling
        // of the variable they read, so both are set.
        let exempt = exec.get("no_proxy").or(exec.get("NO_PROXY"));
        let direct = match exempt.map(|hosts| hosts.to_string_lossy()) {
            Some(hosts) if hosts == "*" => hosts.into_owned(),
            Some(hosts) => format!("{hosts},127.0.0.1"),
            None => "127.0.0.1".into(),
        };
        exec.set("no_proxy", &direct);
        exec.set("NO_PROXY", &direct);
    }

    /// The variables whose keys it holds for `role`.
    pub fn keys(&self, role: Role) -> Vec<&'static str> {
        let routes = self.forwarder.routes.iter();
        let dummies = routes.flat_map(|route| route.dummies_of(role));
        dummies.map(|dummy| dummy.variable).collect()
    }

    /// Whether an agent in `role` has made a call through it.
    pub fn was_called_by(&self, role: Role) -> bool {
        self.forwarder.was_called_by(role)
    }
}

/// Answers calls on `listener`, on a thread of its own, until the result is dropped.
fn serve(listener: TcpListener, forwarder: Arc<CallForwarder>) -> Result<Background> {
    let background = Background::start("gateway")?;
    let listener = background.adopt(listener)?;
    // Without `TCP_NODELAY`, each small event of a stream would wait for the one before to be
    // acknowledged (`tcp(7)`). If it cannot be set, the stream is only slower.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let app = axum::Router::new()
        .fallback(move |request: Request| async move { forwarder.forward(request).await });
    background.spawn(axum::serve(listener, app).into_future());
    Ok(background)
}
