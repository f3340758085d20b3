//! Checks an agent's call, and sends it on with the real key.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{extract::Request, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};

use super::{
    ledger::Ledger,
    paths,
    refusal::Refusal,
    relay::{Call, remove_hop_headers},
    remote_access,
    routes::Route,
};
use crate::{
    providers::Api,
    secrets::Redactor,
    settings::{NetworkMode, Variables},
};

/// Twice what Anthropic accepts.
const MAX_REQUEST_MIB: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A model may think for minutes without a word.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(840);

/// What the gateway's server needs for every call.
pub(super) struct Forwarder {
    pub routes: Vec<Route>,
    client: reqwest::Client,
    ledger: Arc<Ledger>,
    redactor: Redactor,
    network: NetworkMode,
    calls: AtomicU64,
}

impl Forwarder {
    pub fn new(
        routes: Vec<Route>,
        variables: &Variables,
        ledger: Arc<Ledger>,
        network: NetworkMode,
    ) -> Result<Self> {
        let secrets = routes.iter().flat_map(Route::secrets);
        Ok(Self {
            redactor: Redactor::new(secrets.chain(variables.secrets())),
            routes,
            client: client(variables)?,
            ledger,
            network,
            calls: AtomicU64::default(),
        })
    }

    /// How many calls have come with a right dummy.
    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub async fn forward(&self, request: Request) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        // On this status Codex gives up its WebSocket at once, and uses HTTP.
        if head.headers.contains_key(header::UPGRADE) {
            let message = "it takes no WebSocket: use HTTP";
            return Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, message));
        }
        let unknown_path = || not_forwarded(&head.method, head.uri.path());
        let (route, path) = self.route(head.uri.path()).ok_or_else(unknown_path)?;
        let role = route.swap_keys(&mut head.headers).ok_or_else(|| {
            let message = "invalid API key: use the dummy in the agent's environment";
            Refusal::new(StatusCode::UNAUTHORIZED, message)
        })?;
        self.calls.fetch_add(1, Ordering::Relaxed);
        let path = paths::allowed(route.provider, path).filter(|_| head.method == Method::POST);
        let path = path.ok_or_else(|| {
            let refusal = unknown_path();
            tracing::warn!(
                "the gateway refused a call of the {role}: {}",
                refusal.message
            );
            refusal
        })?;
        // Not 429, which agents try again for minutes.
        if self.ledger.is_spent() {
            let message = "the run has used its `max-tokens`";
            return Err(Refusal::new(StatusCode::PAYMENT_REQUIRED, message));
        }
        let body = axum::body::to_bytes(body, MAX_REQUEST_MIB * 1024 * 1024).await;
        let body = body.map_err(|_| {
            let message = format!("the request was cut off, or is over {MAX_REQUEST_MIB} MiB");
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        })?;
        let body = match self.network {
            NetworkMode::Restricted => without_remote_access(&body)?,
            NetworkMode::Open => body,
        };
        let query = head.uri.query().map(|it| format!("?{it}"));
        let url = [&route.base_url, path.upstream, &query.unwrap_or_default()].concat();
        let call = Call {
            role,
            api: path.api,
            ledger: self.ledger.clone(),
            redactor: self.redactor.clone(),
            _open: self.ledger.open_call(role),
        };
        let upstream = self
            .client
            .post(url)
            .headers(upstream_headers(head.headers, route))
            .body(asking_for_usage(body, path.api));
        let reply = upstream.send().await;
        let reply = reply.map_err(|error| call.not_answered(error))?;
        tracing::debug!("POST {} for the {role}: {}", path.upstream, reply.status());
        Ok(call.relay(reply).await)
    }

    /// Each provider is under its own name. Returns the rest of the path too.
    fn route<'a>(&self, path: &'a str) -> Option<(&Route, &'a str)> {
        self.routes.iter().find_map(|route| {
            let rest = path.strip_prefix('/')?.strip_prefix(route.provider.name)?;
            rest.starts_with('/').then_some((route, rest))
        })
    }
}

fn not_forwarded(method: &Method, path: &str) -> Refusal {
    let path = crate::text::head(path, 200);
    let message = format!("`{method} {path}` is not a model call, so it is not forwarded");
    Refusal::new(StatusCode::NOT_FOUND, message)
}

/// It takes the proxy from the usual variables, and trusts the certificates that the agents would.
fn client(variables: &Variables) -> Result<reqwest::Client> {
    let extra = variables.get("NODE_EXTRA_CA_CERTS");
    let extra = extra.and_then(|path| fs_err::read(path).ok());
    let certificates = reqwest::Certificate::from_pem_bundle(&extra.unwrap_or_default())
        .context("NODE_EXTRA_CA_CERTS must name a file of PEM certificates")?;
    reqwest::Client::builder()
        .tls_certs_merge(certificates)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .build()
        .context("cannot set up HTTPS: install the system's CA certificates")
}

fn upstream_headers(mut headers: HeaderMap, route: &Route) -> HeaderMap {
    remove_hop_headers(&mut headers);
    headers.remove(header::HOST);
    // A compressed reply would hide its usage.
    headers.insert(
        header::ACCEPT_ENCODING,
        HeaderValue::from_static("identity"),
    );
    headers.extend(route.custom_headers.clone());
    headers
}

fn without_remote_access(body: &[u8]) -> Result<Bytes, Refusal> {
    let refuse = |message| Refusal::new(StatusCode::BAD_REQUEST, message);
    let mut request =
        serde_json::from_slice(body).map_err(|_| refuse("the request is not plain JSON"))?;
    if remote_access::names_a_url(&request) {
        return Err(refuse(
            "the network is restricted, so the provider may not fetch a URL: send the file itself",
        ));
    }
    remote_access::remove_tools(&mut request);
    Ok(request.to_string().into())
}

/// A Chat stream says what it used only if it is asked to. The other APIs reject the option.
fn asking_for_usage(body: Bytes, api: Option<Api>) -> Bytes {
    if api != Some(Api::Chat) {
        return body;
    }
    match serde_json::from_slice::<Value>(&body) {
        Ok(mut request) if request["stream"] == true => {
            if !request["stream_options"].is_object() {
                request["stream_options"] = json!({});
            }
            request["stream_options"]["include_usage"] = true.into();
            request.to_string().into()
        }
        _ => body,
    }
}
