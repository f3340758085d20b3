//! Answers one request to the proxy that is a coding agent's only way out of a restricted network.
//!
//! A `CONNECT` opens a tunnel, whose content Foreman never sees. A plain HTTP request is sent on.
//! Either goes through only if its host is allowed, and by way of the upstream proxy if the GitHub
//! runner has one of its own.

use std::{
    net::SocketAddr,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{Method, Request, StatusCode, Uri, header};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};
use tokio::{net::TcpStream, sync::mpsc, task::JoinSet};

use super::{allow_list::AllowList, relay};
use crate::settings::Host;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address gets before the next is tried too.
const NEXT_ADDRESS_DELAY: Duration = Duration::from_millis(250);

/// What the proxy needs for every request.
pub(super) struct ProxyForwarder {
    pub allow_list: Mutex<AllowList>,
    /// Takes each refused host once, for the report.
    pub refusals: mpsc::UnboundedSender<Host>,
    pub requests: AtomicUsize,
    pub refused_requests: AtomicUsize,
    /// Says which requests go through the runner's own proxy, if there is one.
    pub upstream: Matcher,
}

/// Why a request was not sent on.
enum Failure {
    /// The request needs this entry in `allowed-hosts`.
    Refused(Host),
    Unreachable(anyhow::Error),
}

/// The server that a request is for.
struct RequestedServer {
    host: Host,
    port: u16,
}

impl ProxyForwarder {
    pub fn allow_list(&self) -> MutexGuard<'_, AllowList> {
        self.allow_list
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The server's response, or one of Foreman's that says why there is none.
    pub async fn answer(&self, request: Request<Incoming>) -> Response {
        let Some(RequestedServer { host, port }) = destination(&request) else {
            let message = "Foreman's proxy takes CONNECT, or a whole http:// URL.\n";
            return (StatusCode::BAD_REQUEST, message).into_response();
        };
        self.requests.fetch_add(1, Ordering::Relaxed);
        match self.forward(request, &host, port).await {
            Ok(response) => response,
            Err(Failure::Refused(host)) => {
                self.refused_requests.fetch_add(1, Ordering::Relaxed);
                let message = format!(
                    "Foreman refused the connection: the network is restricted, and {host} is not in `allowed-hosts`.\n"
                );
                if self.allow_list().record_refusal(&host) {
                    // This fails only once the run is over, when nobody listens.
                    self.refusals.send(host).ok();
                }
                (StatusCode::FORBIDDEN, message).into_response()
            }
            Err(Failure::Unreachable(error)) => {
                tracing::debug!("cannot reach {host}:{port}: {error:#}");
                let message = format!("Foreman's proxy cannot reach {host}: {error:#}\n");
                (StatusCode::BAD_GATEWAY, message).into_response()
            }
        }
    }

    async fn forward(
        &self,
        request: Request<Incoming>,
        host: &Host,
        port: u16,
    ) -> Result<Response, Failure> {
        if !self.allow_list().allows(host) {
            return Err(Failure::Refused(host.clone()));
        }
        let response = match self.upstream_for(&request) {
            Some(upstream) => {
                // The upstream proxy looks names up itself, so only a literal address can be
                // checked.
                if let Host::Address(address) = host {
                    let checked = self.allow_list().check_address(host, *address);
                    checked.map_err(Failure::Refused)?;
                }
                through_upstream(request, &upstream).await
            }
            None => directly(request, self.addresses(host, port).await?).await,
        };
        let response = response.map_err(Failure::Unreachable)?;
        // While the list is learning, before the agent starts, every host is let through. Only one
        // that has been reached stays allowed afterwards.
        let mut allow_list = self.allow_list();
        if allow_list.is_learning {
            allow_list.learn(host.clone());
        }
        Ok(response)
    }

    /// The runner's own proxy, if its variables send this request there.
    fn upstream_for(&self, request: &Request<Incoming>) -> Option<Intercept> {
        if request.method() != Method::CONNECT {
            return self.upstream.intercept(request.uri());
        }
        // A `CONNECT` has no scheme. It counts as HTTPS, so that `HTTPS_PROXY` applies.
        let url = format!("https://{}", request.uri().authority()?);
        self.upstream.intercept(&url.parse().ok()?)
    }

    /// Looks `host` up, and returns those of its addresses that may be reached.
    ///
    /// The connection is made to these very addresses, so a second lookup cannot change the answer.
    async fn addresses(&self, host: &Host, port: u16) -> Result<Vec<SocketAddr>, Failure> {
        let found = tokio::net::lookup_host((host.to_string(), port)).await;
        let found = found.map_err(|error| Failure::Unreachable(error.into()))?;
        let (mut allowed, mut missing) = (Vec::new(), None);
        for address in found {
            match self.allow_list().check_address(host, address.ip()) {
                Ok(()) => allowed.push(address),
                Err(entry) => missing = Some(entry),
            }
        }
        match missing {
            Some(entry) if allowed.is_empty() => Err(Failure::Refused(entry)),
            _ => Ok(allowed),
        }
    }
}

/// `None` for a request that is not meant for a proxy, or whose host is in doubt.
fn destination(request: &Request<Incoming>) -> Option<RequestedServer> {
    let uri = request.uri();
    let port = if request.method() == Method::CONNECT {
        uri.port_u16()?
    } else if uri.scheme_str() == Some("http") {
        uri.port_u16().unwrap_or(80)
    } else {
        return None;
    };
    // Another proxy might read a user name as the host.
    if uri.authority()?.as_str().contains('@') {
        return None;
    }
    let host = Host::parse(uri.host()?)?;
    Some(RequestedServer { host, port })
}

/// Carries `request` to the first of `addresses` that answers.
async fn directly(mut request: Request<Incoming>, addresses: Vec<SocketAddr>) -> Result<Response> {
    let server = connect(addresses).await?;
    if request.method() == Method::CONNECT {
        // hyper hands the connection over only after the response is sent, so a task has to wait.
        let client = hyper::upgrade::on(request);
        tokio::spawn(async move {
            relay::copy(TokioIo::new(client.await?), server).await;
            anyhow::Ok(())
        });
        return Ok(StatusCode::OK.into_response());
    }
    // The server is told the name that was checked, whatever the header said.
    let authority = request.uri().authority().context("the URL has no host")?;
    let authority = authority.as_str().parse()?;
    request.headers_mut().insert(header::HOST, authority);
    request.headers_mut().remove(header::PROXY_AUTHORIZATION);
    request.headers_mut().remove("proxy-connection");
    // A proxy is sent the whole URL, and a server only the path (RFC 9112, section 3.2).
    let path = request.uri().path_and_query().cloned();
    *request.uri_mut() = path.map(Uri::from).unwrap_or_default();
    send(request, server).await
}

/// Passes `request` to the runner's own proxy, with that proxy's login.
async fn through_upstream(mut request: Request<Incoming>, proxy: &Intercept) -> Result<Response> {
    let host = proxy.uri().host().unwrap_or_default();
    let address = format!("{host}:{}", proxy.uri().port_u16().unwrap_or(80));
    let server = connect(tokio::net::lookup_host(address).await?.collect()).await;
    if let Some(credentials) = proxy.basic_auth() {
        let headers = request.headers_mut();
        headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
    }
    send(request, server.context("the runner's own proxy is down")?).await
}

/// Sends `request` to `server`. If the reply begins a tunnel or another protocol, such as a
/// WebSocket, the two connections are joined.
async fn send(mut request: Request<Incoming>, server: TcpStream) -> Result<Response> {
    let is_tunnel = request.method() == Method::CONNECT;
    let client = hyper::upgrade::on(&mut request);
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(server))
        .await?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;
    let status = response.status();
    if (is_tunnel && status.is_success()) || status == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(join(client, hyper::upgrade::on(&mut response)));
    }
    Ok(response.map(Body::new))
}

async fn join(client: OnUpgrade, server: OnUpgrade) -> Result<()> {
    relay::copy(TokioIo::new(client.await?), TokioIo::new(server.await?)).await;
    Ok(())
}

/// Connects to the first of `addresses` that answers.
///
/// The attempts overlap, so that an address without a route costs little. Dropping the set ends
/// the others.
async fn connect(addresses: Vec<SocketAddr>) -> Result<TcpStream> {
    let mut attempts = JoinSet::new();
    // `place` is the address's position in the list, from 0.
    for (address, place) in addresses.into_iter().zip(0..) {
        attempts.spawn(async move {
            if place > 0 {
                tokio::time::sleep(NEXT_ADDRESS_DELAY * place).await;
            }
            anyhow::Ok(tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??)
        });
    }
    let mut error = anyhow::anyhow!("the name has no address");
    while let Some(result) = attempts.join_next().await {
        match result? {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Err(latest) => error = latest,
        }
    }
    Err(error)
}
