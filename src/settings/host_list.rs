//! Parses and matches host names and addresses, as the setting `allowed-hosts` has them.
//!
//! On a restricted network, Foreman's proxy connects the agent only to hosts that match. One host
//! can be spelt in many ways, so both sides of a comparison are first brought to one spelling.

use std::{fmt, net::IpAddr};

use anyhow::{Result, bail};

/// One host, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    /// A name in lower-case ASCII, with no final dot. Other letters are in Punycode.
    Name(String),
    /// An address. An IPv4 address that was written as IPv6 is plain IPv4 here.
    Address(IpAddr),
}

/// An entry of a list of hosts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostPattern {
    Exact(Host),
    /// `*.example.com`, which does not match `example.com` itself.
    Subdomains(String),
}

impl Host {
    /// Parses a name or an address. Returns `None` for anything more, such as a port or a wildcard.
    pub fn parse(text: &str) -> Option<Self> {
        // A URL's parser takes an IPv6 address only in brackets.
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Domain(name) => is_valid_name(&name).then_some(Self::Name(name)),
            url::Host::Ipv4(address) => Some(Self::Address(address.into())),
            url::Host::Ipv6(address) => Some(Self::Address(address.to_canonical())),
        }
    }

    /// The host of `url`, if it is a URL and has one.
    pub fn of_url(url: &str) -> Option<Self> {
        Self::parse(url::Url::parse(url).ok()?.host_str()?)
    }
}

/// Whether `name` keeps to the rules of `hostname(7)`, except that `_` is allowed too.
fn is_valid_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_valid_label)
}

fn is_valid_label(label: &str) -> bool {
    let mut characters = label.chars();
    (1..=63).contains(&label.len())
        && !label.starts_with('-')
        && characters.all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

impl HostPattern {
    /// Parses the items of the setting. One item may hold several entries, divided by spaces.
    pub fn parse_list(items: &[String]) -> Result<Vec<Self>> {
        let entries = items.iter().flat_map(|item| item.split_whitespace());
        entries.map(Self::parse).collect()
    }

    fn parse(entry: &str) -> Result<Self> {
        let pattern = match entry.strip_prefix("*.") {
            Some(parent) => match Host::parse(parent) {
                Some(Host::Name(name)) => Some(Self::Subdomains(name)),
                Some(Host::Address(_)) | None => None,
            },
            None => Host::parse(entry).map(Self::Exact),
        };
        match pattern {
            Some(pattern) => Ok(pattern),
            None => bail!(
                "`allowed-hosts` has `{}`, which is no host: {}",
                crate::text::one_line(entry, 300),
                advice(entry)
            ),
        }
    }

    pub fn matches(&self, host: &Host) -> bool {
        match (self, host) {
            (Self::Exact(own), _) => own == host,
            (Self::Subdomains(parent), Host::Name(name)) => name
                .strip_suffix(parent)
                .is_some_and(|rest| rest.ends_with('.')),
            (Self::Subdomains(_), Host::Address(_)) => false,
        }
    }
}

/// How to correct an `entry` that is no host, by a guess at what was meant.
fn advice(entry: &str) -> String {
    let with_scheme = format!("https://{entry}");
    match Host::of_url(entry).or_else(|| Host::of_url(&with_scheme)) {
        // An action's input is plain text, so a YAML list in it keeps its dashes.
        _ if entry == "-" => "write one host on each line, with no dash before it".into(),
        Some(Host::Address(_)) if entry.contains('/') && !entry.contains("://") => {
            "list each address or name, since a range is not understood".into()
        }
        Some(host) => format!("write `{host}`, with no scheme, port or path"),
        None if entry == "*" => "to allow every host, set `network: open`".into(),
        None => "write a name such as `example.com` or `*.example.com`, or an address".into(),
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exact(host) => host.fmt(f),
            Self::Subdomains(parent) => write!(f, "*.{parent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_matches_in_any_spelling_and_a_lookalike_does_not() {
        for (entry, host, expected) in [
            ("Example.COM.", "example.com", true),
            ("example.com", "EXAMPLE.com.", true),
            ("bücher.example", "xn--bcher-kva.example", true),
            ("example.com", "a.example.com", false),
            ("example.com", "example.com.evil.test", false),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "badexample.com", false),
            ("192.0.2.1", "[::ffff:192.0.2.1]", true),
            ("2001:db8::1", "[2001:DB8:0::1]", true),
        ] {
            let (pattern, parsed) = (HostPattern::parse(entry), Host::parse(host).unwrap());
            assert_eq!(
                pattern.unwrap().matches(&parsed),
                expected,
                "{entry} {host}"
            );
        }
    }

    #[test]
    fn a_malformed_entry_is_refused_with_its_fix() {
        for (entry, fix) in [
            ("https://example.com/simple", "write `example.com`"),
            ("example.com:443", "write `example.com`"),
            ("*", "`network: open`"),
            ("-", "no dash"),
            ("10.0.0.0/8", "a range"),
            ("*example.com", "`*.example.com`"),
            ("a..b", "such as"),
            ("*.192.0.2.1", "such as"),
        ] {
            let error = HostPattern::parse(entry).unwrap_err().to_string();
            assert!(error.contains(fix), "{entry}: {error}");
        }
    }
}
