//! The one way out of a restricted network: a proxy that connects only to allowed hosts.
//!
//! In the GitHub Actions, the worker (the coding agent) and the project's checks have such a
//! network, so that they cannot send the source just anywhere. `sandbox/` makes sure that there is
//! no other way. Here `allow_list` decides, `forward` carries the traffic, `dependencies` finds the
//! hosts that a project needs, and `relay` brings the job's service containers within reach.

mod allow_list;
mod dependencies;
mod forward;
mod proxy;
mod relay;
mod variables;

pub use self::{
    dependencies::hosts_of_project,
    proxy::Proxy,
    relay::{Service, relay},
    variables::{local_proxy_ports, with_own_name_on_loopback},
};
