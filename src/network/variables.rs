//! The proxy variables, such as `HTTPS_PROXY`, on a restricted network: one whose only way out is
//! Foreman's proxy to the allowed hosts.
//!
//! Those that the GitHub runner gave Foreman name the upstream proxy, through which allowed traffic
//! goes on. Those that Foreman gives the worker (the coding agent) and the checks name Foreman's
//! own proxy, and the local names that need none.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;

use crate::{process::ExecEnv, settings::Variables};

/// What `NO_PROXY` always lists.
///
/// Not every program understands a range, so the addresses that tests use most are listed too. The
/// last is a cloud's metadata service, which the user's `setup` script may need and no proxy can
/// stand in for.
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
/// The variables that name Foreman's proxy. Yarn 2 and later read only their own.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];

/// The value of a proxy variable, or an empty one. The lower-case spelling wins.
fn in_either_case<'a>(variables: &'a Variables, name: &str) -> &'a str {
    let lower = variables.get(&name.to_lowercase());
    lower.or(variables.get(name)).unwrap_or_default()
}

/// The rules for the runner's own proxy. It fails unless that speaks plain HTTP.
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

/// The proxies that `matcher` names for HTTP and for HTTPS, found by asking it about a URL of each.
fn proxies(matcher: &Matcher) -> impl Iterator<Item = http::Uri> {
    let samples = ["http://example.invalid", "https://example.invalid"].into_iter();
    samples
        .filter_map(|url| matcher.intercept(&http::Uri::from_static(url)))
        .map(|proxy| proxy.uri().clone())
}

/// The ports of the runner's own proxy, if that is on this machine.
///
/// The sandbox has to close them, or the worker could leave through that proxy.
pub fn local_proxy_ports(variables: &Variables) -> Result<Vec<u16>> {
    let names = local_names(&[]);
    let mut ports = Vec::new();
    for proxy in proxies(&upstream(variables)?) {
        // A URL has an IPv6 address in brackets.
        let host = proxy.host().unwrap_or_default().trim_matches(['[', ']']);
        if host.starts_with("127.") || names.iter().any(|name| name == host) {
            ports.push(proxy.port_u16().unwrap_or(80));
        }
    }
    Ok(ports)
}

/// The names and addresses that lead to loopback, with `services`, the names of the workflow job's
/// service containers.
pub(super) fn local_names(services: &[&str]) -> Vec<String> {
    let hosts_file = fs_err::read_to_string("/etc/hosts").unwrap_or_else(|error| {
        // The usual names are built in, so a run can do without the file.
        tracing::debug!("only the usual names count as local: {error}");
        String::new()
    });
    let mut names = ALWAYS_DIRECT.to_vec();
    for name in loopback_names(&hosts_file)
        .into_iter()
        .chain(services.iter().copied())
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.into_iter().map(String::from).collect()
}

/// The names that a file in the format of hosts(5) gives to loopback addresses.
fn loopback_names(hosts_file: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for line in hosts_file.lines() {
        let entry = line.split_once('#').map_or(line, |(entry, _comment)| entry);
        let mut words = entry.split_whitespace();
        let address = words.next().and_then(|it| it.parse::<IpAddr>().ok());
        if address.is_some_and(|it| it.is_loopback()) {
            names.extend(words);
        }
    }
    names
}

/// Makes the programs of `exec` use `proxy` for all but `local_names`.
pub(super) fn point_at(proxy: SocketAddr, local_names: &[String], exec: &mut ExecEnv) {
    for name in PROXY_VARIABLES {
        exec.set(name, format!("http://{proxy}"));
    }
    for name in ["NO_PROXY", "no_proxy"] {
        exec.set(name, local_names.join(","));
    }
    // These may still name the runner's own proxy, which the programs cannot reach.
    for name in ["ALL_PROXY", "all_proxy"] {
        exec.unset(name);
    }
    // Java ignores the variables, and Maven ignores Java's properties unless it is told not to:
    // https://github.com/apache/maven-resolver/pull/266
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
        assert_eq!(loopback_names(file), ["app.test", "db", "six"]);
    }
}
