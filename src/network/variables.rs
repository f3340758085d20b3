//! The proxy variables: those that the runner gave Foreman, and those that Foreman gives the worker.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;

use crate::{process::ExecEnv, settings::Variables};

/// Not every program understands a range, so the addresses that tests use most are listed too. The
/// last is a cloud's metadata service, which `setup` may need and no proxy can stand in for.
const ALWAYS_DIRECT: [&str; 10] = [
    "localhost",
    ".localhost",
    "127.0.0.0/8",
    "127.0.0.1",
    "127.0.0.2",
    "127.0.0.3",
    "127.0.1.1",
    "::1",
    "0.0.0.0",
    "169.254.169.254",
];
/// Yarn 2 and later read only their own.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];

fn in_either_case<'a>(variables: &'a Variables, name: &str) -> &'a str {
    let lower = variables.get(&name.to_lowercase());
    lower.or(variables.get(name)).unwrap_or_default()
}

/// The runner's own proxy, through which allowed traffic goes on.
pub(super) fn upstream(variables: &Variables) -> Result<Matcher> {
    let get = |name| in_either_case(variables, name);
    let matcher = Matcher::builder()
        .all(get("ALL_PROXY"))
        .http(get("HTTP_PROXY"))
        .https(get("HTTPS_PROXY"))
        .no(get("NO_PROXY"))
        .build_lossy();
    ensure!(
        proxies(&matcher).all(|proxy| proxy.scheme_str() == Some("http")),
        "a restricted network works only behind a proxy whose URL begins with http://: change HTTPS_PROXY, or set `network` to `open`"
    );
    Ok(matcher)
}

fn proxies(matcher: &Matcher) -> impl Iterator<Item = http::Uri> {
    let samples = ["http://example.invalid", "https://example.invalid"];
    let found = samples.map(|url| matcher.intercept(&http::Uri::from_static(url)));
    found.into_iter().flatten().map(|it| it.uri().clone())
}

/// If the runner's own proxy is on this machine, the worker could leave through it.
pub fn local_proxy_ports(variables: &Variables) -> Result<Vec<u16>> {
    let names = local_names(&[]);
    let is_local = |proxy: &http::Uri| {
        let host = proxy.host().unwrap_or_default().trim_matches(['[', ']']);
        host.starts_with("127.") || names.iter().any(|name| name == host)
    };
    let upstream = upstream(variables)?;
    let local = proxies(&upstream).filter(is_local);
    Ok(local.map(|proxy| proxy.port_u16().unwrap_or(80)).collect())
}

pub(super) fn local_names(services: &[&str]) -> Vec<String> {
    let hosts_file = fs_err::read_to_string("/etc/hosts").unwrap_or_default();
    let mut names = ALWAYS_DIRECT.to_vec();
    for name in loopback_names(&hosts_file).chain(services.iter().copied()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.into_iter().map(String::from).collect()
}

fn loopback_names(hosts_file: &str) -> impl Iterator<Item = &str> {
    hosts_file.lines().flat_map(|line| {
        let mut words = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let address = words.next().and_then(|it| it.parse::<IpAddr>().ok());
        words.filter(move |_| address.is_some_and(|it| it.is_loopback()))
    })
}

pub(super) fn point_at(proxy: SocketAddr, local_names: &[String], exec: &mut ExecEnv) {
    for name in PROXY_VARIABLES {
        exec.set(name, format!("http://{proxy}"));
    }
    for name in ["NO_PROXY", "no_proxy"] {
        exec.set(name, local_names.join(","));
    }
    for name in ["ALL_PROXY", "all_proxy"] {
        exec.unset(name);
    }
    // Java ignores the variables, and Maven ignores Java's properties unless it is told not to.
    let (host, port, direct) = (proxy.ip(), proxy.port(), local_names.join("|"));
    let given = exec.get("JAVA_TOOL_OPTIONS").unwrap_or_default();
    let options = format!(
        "{} -Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} \
         -Dhttp.nonProxyHosts={direct}|127.*|[::1] -Daether.connector.http.useSystemProperties=true",
        given.to_string_lossy()
    );
    exec.set("JAVA_TOOL_OPTIONS", options.trim_start());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_for_loopback_are_local() {
        let file = "127.0.0.1\tapp.test db # old\r\n10.0.0.1 mirror\n# 127.0.0.1 gone\n::1 six\n";
        assert_eq!(
            Vec::from_iter(loopback_names(file)),
            ["app.test", "db", "six"]
        );
    }
}
