//! Which hosts and addresses the proxy of a restricted network may reach. No I/O.
//!
//! The list starts with the setting `allowed-hosts`. It grows by the hosts that the project is seen
//! to need, and is fixed before the worker (the coding agent) starts. A request is checked twice:
//! by its host's name, and then by each address that the name leads to.

use std::{collections::BTreeSet, net::IpAddr};

use crate::{
    model::MAX_REFUSED_HOSTS,
    settings::{Host, HostPattern},
};

/// A list of this length learns no further host.
const MAX_HOSTS: usize = 1000;

/// The allowed hosts, and those that have been refused.
#[derive(Default)]
pub(super) struct AllowList {
    patterns: BTreeSet<HostPattern>,
    refused: BTreeSet<Host>,
    /// While this is set, any host may be reached, and stays allowed afterwards. It must be set
    /// only while no code of a worker's runs.
    pub is_learning: bool,
}

impl AllowList {
    pub fn new(listed: Vec<HostPattern>) -> Self {
        Self {
            patterns: listed.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Allows a host that Foreman found by itself, unless it is this machine, which only the user
    /// can allow.
    pub fn learn(&mut self, host: Host) {
        let is_local = match &host {
            Host::Address(address) => is_this_machines(*address),
            Host::Name(name) => name == "localhost",
        };
        if !is_local && self.patterns.len() < MAX_HOSTS {
            self.patterns.insert(HostPattern::Exact(host));
        }
    }

    /// Whether `host` may be reached. Ask before the name is looked up, since the lookup itself
    /// could carry data out.
    pub fn allows(&self, host: &Host) -> bool {
        self.is_learning || self.patterns.iter().any(|it| it.matches(host))
    }

    /// Whether the allowed `host` may be reached at `address`. If not, returns the entry that
    /// `allowed-hosts` would need.
    pub fn check_address(&self, host: &Host, address: IpAddr) -> Result<(), Host> {
        // `::ffff:127.0.0.1` is loopback too.
        let address = address.to_canonical();
        if self.has(&Host::Address(address)) {
            Ok(())
        } else if is_this_machines(address) {
            Err(Host::Address(address))
        } else if is_private(address) && !self.is_learning && !self.has(host) {
            // A stranger may own a name that a wildcard matches, and point it anywhere.
            Err(host.clone())
        } else {
            Ok(())
        }
    }

    /// Notes that `host` was refused. Returns whether to report it, which is so only the first
    /// time.
    pub fn record_refusal(&mut self, host: &Host) -> bool {
        self.refused.len() < MAX_REFUSED_HOSTS && self.refused.insert(host.clone())
    }

    /// The allowed hosts, as `allowed-hosts` would spell them.
    pub fn entries(&self) -> Vec<String> {
        self.patterns.iter().map(ToString::to_string).collect()
    }

    /// Whether `host` itself is listed, and not only a wildcard that matches it.
    fn has(&self, host: &Host) -> bool {
        self.patterns.contains(&HostPattern::Exact(host.clone()))
    }
}

/// Whether `address` leads to this machine.
///
/// Link-local addresses count, since a cloud serves the machine's credentials there.
fn is_this_machines(address: IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    is_link_local || address.is_loopback() || address.is_unspecified()
}

fn is_private(address: IpAddr) -> bool {
    match address {
        // VPNs and clouds use 100.64.0.0/10 (RFC 6598) as they do the private ranges.
        IpAddr::V4(address) => {
            address.is_private() || matches!(address.octets(), [100, 64..128, ..])
        }
        IpAddr::V6(address) => address.is_unique_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> Host {
        Host::parse(text).unwrap()
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_listed_and_never_to_this_machine() {
        let entries = "mirror.corp *.example.com 127.0.0.9".to_owned();
        let list = AllowList::new(HostPattern::parse_list(&[entries]).unwrap());
        for (name, address, to_list) in [
            ("mirror.corp", "10.0.0.1", None),
            ("a.example.com", "192.0.2.1", None),
            ("a.example.com", "127.0.0.9", None),
            ("a.example.com", "10.0.0.1", Some("a.example.com")),
            ("a.example.com", "fd00::1", Some("a.example.com")),
            ("mirror.corp", "169.254.0.1", Some("169.254.0.1")),
            ("mirror.corp", "::ffff:127.0.0.1", Some("127.0.0.1")),
            ("mirror.corp", "0.0.0.0", Some("0.0.0.0")),
        ] {
            let result = list.check_address(&host(name), address.parse().unwrap());
            assert_eq!(result.err(), to_list.map(host), "{name} at {address}");
        }
    }

    #[test]
    fn this_machine_is_never_learned_and_refusals_are_bounded() {
        let mut list = AllowList::default();
        for name in ["localhost", "127.0.0.1", "169.254.0.1", "example.com"] {
            list.learn(host(name));
        }
        assert_eq!(list.entries(), ["example.com"]);
        let names = (0..500).map(|number| host(&format!("h{}.test", number / 2)));
        let news = names.filter(|name| list.record_refusal(name));
        assert_eq!(news.count(), MAX_REFUSED_HOSTS);
    }
}
