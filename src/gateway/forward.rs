//! The core of the gateway, Foreman's proxy that holds the model keys. It checks an agent's call,
//! and sends it on to the model's provider with the real key.
//!
//! The agent calls `/PROVIDER/PATH` with a dummy key. The dummy shows that the call is this run's,
//! and which role makes it: the worker does the job, the verifier reviews it, and the judge answers
//! questions about it. A call passes if its dummy is right, it is a call to a model, and the run
//! has tokens left.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{extract::Request, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};
use serde_json::{Value, json};

use super::{
    allowed,
    ledger::Ledger,
    relay::{ForwardedCall, Refusal, remove_hop_headers},
    routes::Route,
};
use crate::{
    model::Role,
    providers::Api,
    secrets::Redactor,
    settings::{NetworkMode, Variables},
    text,
};

/// The largest request that is read. It is twice what Anthropic accepts
/// (<https://platform.claude.com/docs/en/api/errors>).
const MAX_REQUEST_MIB: usize = 64;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a provider may send nothing. A model may think for minutes without a word.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(840);

/// What the gateway's server needs for every call.
pub(super) struct CallForwarder {
    /// The providers that it has a key for.
    pub routes: Vec<Route>,
    client: reqwest::Client,
    /// The run's count of tokens, and its limit on them.
    ledger: Arc<Ledger>,
    /// Masks the real keys and Foreman's other secrets in a provider's errors.
    redactor: Redactor,
    network: NetworkMode,
    /// The roles that have made a call with a right dummy.
    callers: Mutex<HashSet<Role>>,
}

impl CallForwarder {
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
            callers: Mutex::default(),
        })
    }

    pub fn was_called_by(&self, role: Role) -> bool {
        self.callers().contains(&role)
    }

    fn callers(&self) -> MutexGuard<'_, HashSet<Role>> {
        self.callers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Handles one call: the provider's reply, or why there is none.
    pub async fn forward(&self, request: Request) -> Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        // Codex 0.177.4 tries a WebSocket first. On this status it gives that up at once, and uses
        // HTTP.
        if head.headers.contains_key(header::UPGRADE) {
            let message = "it takes no WebSocket: use HTTP";
            return Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, message));
        }
        let Some(Routed { route, rest }) = self.route(head.uri.path()) else {
            return Err(not_forwarded(&head));
        };
        let Some(role) = route.swap_keys(&mut head.headers) else {
            let message = "invalid API key: use the dummy in the agent's environment";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, message));
        };
        self.callers().insert(role);
        let path = match allowed::model_path(route.provider, rest) {
            Some(path) if head.method == Method::POST => path,
            // The dummy was right, so one of the run's agents may need this path. The user is told.
            _ => {
                let refusal = not_forwarded(&head);
                tracing::warn!(
                    "the gateway refused a call of the {role}: {}",
                    refusal.message
                );
                return Err(refusal);
            }
        };
        // The status is not 429, which Claude Code 2.1.358 and Gemini CLI 0.72.0 try again for
        // minutes.
        if self.ledger.is_spent() {
            let message = "the run has used its `max-tokens`";
            return Err(Refusal::new(StatusCode::PAYMENT_REQUIRED, message));
        }
        let Ok(body) = axum::body::to_bytes(body, MAX_REQUEST_MIB * 1024 * 1024).await else {
            let message = format!("the request was cut off, or is over {MAX_REQUEST_MIB} MiB");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        };
        let body = match self.network {
            NetworkMode::Restricted => without_remote_access(&body)?,
            NetworkMode::Open => body,
        };
        let query = head.uri.query().map(|it| format!("?{it}"));
        let url = [&route.base_url, path.upstream, &query.unwrap_or_default()].concat();
        let call = ForwardedCall {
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

    /// Finds the provider that the first part of `path` names.
    fn route<'a>(&'a self, path: &'a str) -> Option<Routed<'a>> {
        self.routes.iter().find_map(|route| {
            let rest = path.strip_prefix('/')?.strip_prefix(route.provider.name)?;
            rest.starts_with('/').then_some(Routed { route, rest })
        })
    }
}

/// A call's path, split after the provider's name.
struct Routed<'a> {
    route: &'a Route,
    /// The rest of the path, from its slash on.
    rest: &'a str,
}

fn not_forwarded(head: &Parts) -> Refusal {
    let method = &head.method;
    let path = text::head(head.uri.path(), 200);
    let message = format!("`{method} {path}` is not a model call, so it is not forwarded");
    Refusal::new(StatusCode::NOT_FOUND, message)
}

/// The HTTP client for the providers. It takes its proxy from the usual variables, and trusts the
/// certificates that the agents would.
fn client(variables: &Variables) -> Result<reqwest::Client> {
    let certificates = reqwest::Certificate::from_pem_bundle(&extra_certificates(variables))
        .context("NODE_EXTRA_CA_CERTS must name a file of PEM certificates")?;
    reqwest::Client::builder()
        .tls_certs_merge(certificates)
        // A redirect could lead the key to another host.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .build()
        .context("cannot set up HTTPS: install the system's CA certificates")
}

/// The content of the file that `NODE_EXTRA_CA_CERTS` names. It is empty if there is none.
fn extra_certificates(variables: &Variables) -> Vec<u8> {
    let Some(path) = variables.get("NODE_EXTRA_CA_CERTS") else {
        return Vec::new();
    };
    match fs_err::read(path) {
        Ok(pem) => pem,
        // The provider may not need them, and a call says so if it does.
        Err(error) => {
            tracing::debug!("ignored NODE_EXTRA_CA_CERTS: {error}");
            Vec::new()
        }
    }
}

/// The agent's headers as they go to the provider, with the user's custom ones added.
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

/// The request for a restricted network, on which the agent may reach only listed hosts, and so the
/// provider must not reach the web for it. One that cannot be checked is refused.
fn without_remote_access(body: &[u8]) -> Result<Bytes, Refusal> {
    let refuse = |message| Refusal::new(StatusCode::BAD_REQUEST, message);
    let mut request =
        serde_json::from_slice(body).map_err(|_| refuse("the request is not plain JSON"))?;
    if allowed::names_a_url(&request) {
        return Err(refuse(
            "the network is restricted, so the provider may not fetch a URL: send the file itself",
        ));
    }
    allowed::remove_web_tools(&mut request);
    // It is written out afresh even if nothing was removed, so that the provider reads exactly what
    // was checked.
    Ok(request.to_string().into())
}

/// Adds `include_usage` to a request for a stream of chat completions.
///
/// Such a stream says what it used only if it is asked to, and OpenCode 1.19.5 does not ask
/// OpenRouter. The other APIs reject the option.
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
        // A reply that is not streamed has its usage anyway, and a malformed request is for the
        // provider to refuse.
        _ => body,
    }
}
