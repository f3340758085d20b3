//! The proxy variables, such as `HTTPS_PROXY`, on a restricted network: one whose only way out is
//! Foreman's proxy to the allowed hosts.
//!
//! Those that the GitHub runner gave Foreman name the upstream proxy, through which allowed traffic
//! goes on. Those that Foreman gives the worker (the coding agent) and the checks name Foreman's
//! own proxy, and the local names that need none. An HTTP library that obeys them connects to the
//! proxy and not to the host that a test has mocked, so the checks can also do without them.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use hyper_util::client::proxy::matcher::Matcher;

use crate::{package_managers, process::ExecEnv, settings::Variables};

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

/// The names and addresses that lead to this machine, with `services`, the names of the workflow job's
/// service containers.
pub(super) fn local_names(services: &[&str]) -> Vec<String> {
    let hosts_file = fs_err::read_to_string("/etc/hosts").unwrap_or_else(|error| {
        // The usual names are built in, so a run can do without the file.
        tracing::debug!("only the usual names count as local: {error}");
        String::new()
    });
    let own_name = own_name();
    let mut names = ALWAYS_DIRECT.to_vec();
    for name in names_of_this_machine(&hosts_file, &own_name)
        .into_iter()
        .chain(services.iter().copied())
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.into_iter().map(String::from).collect()
}

fn own_name() -> String {
    sysinfo::System::host_name().unwrap_or("localhost".into())
}

/// The address and then the names in a line of `/etc/hosts` (`hosts(5)`).
fn words_of(line: &str) -> Vec<&str> {
    let entry = line.split_once('#').map_or(line, |(entry, _comment)| entry);
    entry.split_whitespace().collect()
}

/// What a `hosts_file` has for this machine: the names of loopback, and the other names and the
/// addresses that go with `own_name`.
fn names_of_this_machine<'a>(hosts_file: &'a str, own_name: &'a str) -> Vec<&'a str> {
    let mut names = vec![own_name];
    for words in hosts_file.lines().map(words_of) {
        let address = words.first().and_then(|it| it.parse::<IpAddr>().ok());
        if address.is_some_and(|it| it.is_loopback()) {
            names.extend(&words[1..]);
        } else if words.contains(&own_name) {
            names.extend(words);
        }
    }
    names
}

/// A `hosts_file` in which the machine's own name leads to loopback, for a network namespace that
/// has none of the machine's other addresses.
pub fn with_own_name_on_loopback(hosts_file: &str) -> String {
    move_to_loopback(hosts_file, &own_name())
}

fn move_to_loopback(hosts_file: &str, own_name: &str) -> String {
    // Debian and Ubuntu use this address for a machine that has no fixed one.
    const LOOPBACK: &str = "127.0.1.1";
    let mut entries: Vec<_> = hosts_file.lines().map(words_of).collect();
    if !entries.iter().any(|words| words.contains(&own_name)) {
        entries.push(vec![LOOPBACK, own_name]);
    }
    for words in entries.iter_mut().filter(|words| words.contains(&own_name)) {
        if !words[0].parse().is_ok_and(|it: IpAddr| it.is_loopback()) {
            words[0] = LOOPBACK;
        }
    }
    entries.iter().map(|words| words.join(" ") + "\n").collect()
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
    for name in package_managers::JAVA_OPTIONS_VARIABLES {
        exec.prepend(name, java_options(proxy), " ");
    }
}

/// Makes every Java program of `exec` use `proxy`, and not only the build tools. Each then says so
/// in its first line of output.
pub(super) fn point_all_java_at(proxy: SocketAddr, local_names: &[String], exec: &mut ExecEnv) {
    let given = exec.get("JAVA_TOOL_OPTIONS").unwrap_or_default().display();
    let (own, direct) = (java_options(proxy), local_names.join("|"));
    let options = format!("{given} {own} -Dhttp.nonProxyHosts={direct}|127.*|*.localhost|[::1]");
    exec.set("JAVA_TOOL_OPTIONS", options.trim_start());
}

/// Java ignores the variables, and Maven ignores Java's properties unless it is told not to:
/// <https://github.com/apache/maven-resolver/pull/266>
///
/// The local names are left to Java's default, since a launcher may pass their `|` to `eval`.
fn java_options(proxy: SocketAddr) -> String {
    let (host, port) = (proxy.ip(), proxy.port());
    format!(
        "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} \
         -Daether.connector.http.useSystemProperties=true"
    )
}

/// Takes from `exec` the variables that any HTTP library obeys. The package managers that the shell
/// `script` names get `proxy` through variables of their own.
pub(super) fn leave_to_package_managers(proxy: SocketAddr, script: &str, exec: &mut ExecEnv) {
    for name in PROXY_VARIABLES {
        exec.unset(name);
    }
    let words: Vec<_> = script.split(|it: char| !it.is_alphabetic()).collect();
    let named = package_managers::all().filter(|it| words.contains(&it.program));
    for name in named.flat_map(|it| it.proxy_variables) {
        exec.set(name, format!("http://{proxy}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTS: &str = "127.0.0.1\tapp.test # old\r\n10.0.0.1 mirror\n# 127.0.0.1 gone\n::1 six\n10.0.0.2 me.test me\n";

    #[test]
    fn only_loopback_and_the_machine_itself_are_local() {
        let names = names_of_this_machine(HOSTS, "me").join(" ");
        assert_eq!(names, "me app.test six 10.0.0.2 me.test me");
    }

    #[test]
    fn the_machines_own_name_is_moved_or_added_to_loopback() {
        assert!(move_to_loopback(HOSTS, "me").ends_with("::1 six\n127.0.1.1 me.test me\n"));
        assert!(move_to_loopback(HOSTS, "new").ends_with("10.0.0.2 me.test me\n127.0.1.1 new\n"));
    }
}
