//! An HTTP server on loopback, whose handler is a plain function.

use std::{fmt, sync::Arc};

use axum::{
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Reply {
    /// 0 drops the connection.
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Server {
    pub url: String,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Request {
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.method == other.method
            && self.path == other.path
            && self.query == other.query
            && self.body == other.body
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }
}

/// Only the start of the body is shown, as it may have megabytes.
impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let start = &self.body[..self.body.len().min(40)];
        write!(f, "{} {:?}", self.status, String::from_utf8_lossy(start))
    }
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self::text(status, &body.to_string()).with("content-type", "application/json")
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub fn serve(handler: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Server {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handler = Arc::new(handler);
    let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let request = Request {
            method: method.to_string(),
            path: uri.path().into(),
            query: uri.query().unwrap_or_default().into(),
            headers,
            body: body.into(),
        };
        let reply = tokio::task::spawn_blocking(move || handler(request))
            .await
            .unwrap();
        if reply.status == 0 {
            std::panic::resume_unwind(Box::new("dropped"));
        }
        let response = reply.headers.iter().fold(
            Response::builder().status(reply.status),
            |response, (name, value)| response.header(name, value),
        );
        response.body(Body::from(reply.body)).unwrap()
    };
    let (stop, stopped) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let app = axum::Router::new()
                .fallback(answer)
                .layer(DefaultBodyLimit::disable());
            tokio::spawn(
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app)
                    .into_future(),
            );
            stopped.await.ok();
        });
        runtime.shutdown_background();
    });
    Server { url, _stop: stop }
}
