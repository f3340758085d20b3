//! A gateway in this process, and a provider that writes its replies byte by byte.

use std::{
    io::{BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use foreman::{
    gateway::{Gateway, GatewayOptions, Ledger},
    model::Role,
    process::ExecEnv,
    providers::MODEL_PROVIDERS,
    settings::{NetworkMode, Variables},
};

pub const REAL_KEY: &str = "real-key-7Hq2Zx9Lm4Vb8Nc1";
/// The start of a reply whose chunks follow.
pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
pub const STREAM_END: &str = "0\r\n\r\n";

pub struct Served {
    pub gateway: Gateway,
    pub ledger: Arc<Ledger>,
}

impl Served {
    /// Every provider is at `upstream`, with the same key. `more` are further variables.
    pub fn new(upstream: &str, limit: Option<u64>, more: &[(&str, &str)]) -> Self {
        Self::for_roles(upstream, limit, more, |_, _| true)
    }

    /// Each role has only the keys that it `uses`.
    pub fn for_roles(
        upstream: &str,
        limit: Option<u64>,
        more: &[(&str, &str)],
        uses: impl Fn(Role, &str) -> bool,
    ) -> Self {
        let mut variables = Variables::default();
        for provider in MODEL_PROVIDERS {
            variables.set(provider.url_variable, upstream);
            variables.set(provider.key_variable(), REAL_KEY);
        }
        for (name, value) in more {
            variables.set(name, value);
        }
        let ledger = Arc::new(Ledger::new(limit));
        let options = GatewayOptions {
            variables: &variables,
            ledger: ledger.clone(),
            exec: &ExecEnv::default(),
            network: NetworkMode::Restricted,
        };
        let gateway = Gateway::start(options, uses);
        Self {
            gateway: gateway.unwrap().unwrap(),
            ledger,
        }
    }

    /// The value that `role` is given for a variable.
    pub fn given(&self, role: Role, name: &str) -> String {
        let mut exec = ExecEnv::default();
        self.gateway.point_at(&mut exec, role);
        exec.get(name).unwrap().to_string_lossy().into()
    }

    /// A worker's call to Anthropic's API.
    pub fn messages(&self, client: &reqwest::Client) -> reqwest::RequestBuilder {
        let url = self.given(Role::Worker, "ANTHROPIC_BASE_URL");
        client
            .post(format!("{url}/v1/messages?beta=true"))
            .header("x-api-key", self.given(Role::Worker, "ANTHROPIC_API_KEY"))
            .body("{}")
    }
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

/// `reply` writes the whole answer to each request, and returns whether to keep the connection.
pub fn raw_provider(reply: impl Fn(&mut TcpStream) -> bool + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let reply = Arc::new(reply);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let reply = reply.clone();
            stream.set_nodelay(true).unwrap();
            std::thread::spawn(move || {
                let mut reader = BufReader::new(stream);
                while skip_request(&mut reader) && reply(reader.get_mut()) {}
            });
        }
    });
    url
}

fn skip_request(reader: &mut BufReader<TcpStream>) -> bool {
    let mut length = 0;
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line).unwrap_or(0) == 0 {
            return false;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        } else if line == "\r\n" {
            return reader.read_exact(&mut vec![0; length]).is_ok();
        }
    }
}
