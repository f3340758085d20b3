//! Keeps the worker, the agent that does the job, apart from the tokens and the GitHub runner.
//!
//! Only the two GitHub Actions use this: the container action, and the host action, which runs on
//! the runner itself. In both, Foreman is root and the worker is another account.
//!
//! - [`Isolation`] changes the machine for the length of a run, and undoes that afterwards.
//! - [`WorkerHome`] builds the worker's environment, and [`SetupRunner`] installs things in it.
//! - [`Boundary`] limits the files and the network that the worker can reach.
//! - [`ChecksSandbox`] keeps the worker's home and temporary files from the project's checks.

mod account;
mod boundary;
mod checks;
#[cfg(target_os = "linux")]
mod container;
mod environment;
mod git_config_backup;
mod git_credentials;
mod home;
mod host;
mod isolation;
mod passwd;
mod setup;
#[cfg(target_os = "linux")]
mod tcp_servers;

pub use self::{
    account::worker_account,
    boundary::Boundary,
    checks::ChecksSandbox,
    home::{Sandbox, WorkerHome, git_identity},
    host::HostJob,
    isolation::Isolation,
    setup::{NpmPackage, SetupRunner},
};
