//! Confines the worker on the runner itself, where it uses the job's toolchains.
//!
//! The worker has an account of its own and a view of the file system of its own. `layout` plans
//! that view, `mounts` builds it, and `namespaces` starts programs in it. On a restricted network it
//! also has a loopback of its own, to which `loopback` brings the job's services.

mod credentials;
mod job;
mod layout;
mod toolchains;

#[cfg(target_os = "linux")]
mod loopback;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;

pub use self::job::HostJob;
pub(super) use self::{layout::Layout, toolchains::value_for_the_worker};
#[cfg(target_os = "linux")]
pub(super) use self::{loopback::relay_services, namespaces::Namespaces};
