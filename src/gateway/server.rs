//! Starts the gateway, and points an agent at it.

use std::{
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
};

use anyhow::{Context, Result};
use axum::{extract::Request, serve::ListenerExt};

use super::{forward::Forwarder, ledger::Ledger, routes::Route};
use crate::{
    background::Background,
    model::Role,
    process::ExecEnv,
    providers::MODEL_PROVIDERS,
    settings::{NetworkMode, Variables},
};

/// What a gateway is made from.
pub struct GatewayOptions<'a> {
    pub variables: &'a Variables,
    pub ledger: Arc<Ledger>,
    /// The programs that are to reach it.
    pub exec: &'a ExecEnv,
    pub network: NetworkMode,
}

/// A running gateway. Dropping it ends every call.
pub struct Gateway {
    url: String,
    forwarder: Arc<Forwarder>,
    _background: Background,
}

impl Gateway {
    /// Serves each provider that has a key which the agent `uses`. `None` if there is no such key.
    pub fn start(options: GatewayOptions, uses: impl Fn(&str) -> bool) -> Result<Option<Self>> {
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
        let forwarder = Arc::new(Forwarder::new(routes, variables, ledger, network)?);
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

    /// Gives `exec` the gateway's address, and the dummies of `role` in place of the keys.
    pub fn point_at(&self, exec: &mut ExecEnv, role: Role) {
        for route in &self.forwarder.routes {
            let provider = route.provider;
            exec.set(
                provider.url_variable,
                format!("{}/{}", self.url, provider.name),
            );
            // The gateway adds them itself, since they may hold another key.
            if let Some(name) = provider.headers_variable {
                exec.unset(name);
            }
            for dummy in route.dummies.iter().filter(|dummy| dummy.role == role) {
                exec.set(dummy.variable, &dummy.value);
            }
        }
        let direct = exec.get("no_proxy").or(exec.get("NO_PROXY"));
        let direct = match direct.map(|hosts| hosts.to_string_lossy()) {
            Some(hosts) if hosts == "*" => hosts.into_owned(),
            Some(hosts) => format!("{hosts},127.0.0.1"),
            None => "127.0.0.1".into(),
        };
        exec.set("no_proxy", &direct);
        exec.set("NO_PROXY", &direct);
    }

    /// The variables whose keys it holds.
    pub fn keys(&self) -> Vec<&'static str> {
        let dummies = self.forwarder.routes.iter().flat_map(|it| &it.dummies);
        let mut names: Vec<_> = dummies.map(|dummy| dummy.variable).collect();
        names.dedup();
        names
    }

    /// How many calls agents have made through it.
    pub fn calls(&self) -> u64 {
        self.forwarder.calls()
    }
}

fn serve(listener: TcpListener, forwarder: Arc<Forwarder>) -> Result<Background> {
    let background = Background::start("gateway")?;
    let listener = background.adopt(listener)?;
    // Otherwise each small event of a stream would wait for the one before to be acknowledged.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let app = axum::Router::new()
        .fallback(move |request: Request| async move { forwarder.forward(request).await });
    background.spawn(axum::serve(listener, app).into_future());
    Ok(background)
}
