//! Keeps the worker apart from the tokens and the runner: its account, its environment, and what
//! it may reach.
//!
//! In both actions Foreman is root and the worker is another account. [`Isolation`] changes the
//! machine for the length of a run, and undoes that afterwards. [`WorkerHome`] builds the
//! environment that the worker runs in, and [`Boundary`] the limits around it.

mod account;
mod boundary;
#[cfg(target_os = "linux")]
mod container;
mod env_file;
mod environment;
mod git_config_backup;
mod git_credentials;
mod home;
mod host;
mod isolation;
mod setup;
#[cfg(target_os = "linux")]
mod tcp_servers;

pub use self::{
    account::worker_account,
    boundary::Boundary,
    home::{Sandbox, WorkerHome, git_identity},
    host::HostJob,
    isolation::Isolation,
    setup::{NpmPackage, SetupRunner},
};
