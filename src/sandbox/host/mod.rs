//! Confines the worker (the agent that does the job) in the host action, which runs on the GitHub
//! runner itself and uses the job's toolchains.
//!
//! Another account is not enough there: hosted runners let anyone write to `/usr/local/bin` and the
//! tool cache. So the worker also has a view of the file system of its own. `layout` plans that
//! view, `mounts` builds it, and `namespaces` starts programs in it. On a restricted network the
//! worker also has a loopback of its own, to which `loopback` brings the job's services.

mod credentials;
mod job;
mod layout;
mod toolchains;

#[cfg(target_os = "linux")]
mod loopback;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod name_server;
#[cfg(target_os = "linux")]
mod namespaces;

pub use self::job::HostJob;
pub(super) use self::{layout::Layout, toolchains::value_for_the_worker};
#[cfg(target_os = "linux")]
pub(super) use self::{
    loopback::relay_services,
    namespaces::{Namespaces, NetworkChoice},
};
