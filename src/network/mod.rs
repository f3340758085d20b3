//! The one way out of a restricted network: a proxy that connects only to allowed hosts.
//!
//! `sandbox/` makes sure that there is no other way. `allow_list` decides, `forward` carries the
//! traffic, and `dependencies` finds the hosts that a project needs.

mod allow_list;
mod dependencies;
mod forward;
mod proxy;
mod relay;
mod services;
mod variables;

pub use self::{
    dependencies::hosts_of_project, proxy::Proxy, relay::relay, services::Service,
    variables::local_proxy_ports,
};
