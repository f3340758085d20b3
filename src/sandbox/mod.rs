//! Keeps the worker apart from the tokens and the runner: its account, its environment, and what
//! it may reach.
//!
//! In the action's container Foreman is root and the worker is another account. [`Isolation`]
//! changes the machine for the length of a run, and undoes that afterwards. [`WorkerHome`] builds
//! the environment that the worker runs in.

mod account;
mod env_file;
mod environment;
mod git_config_backup;
mod git_credentials;
mod home;
mod isolation;
mod setup;

pub use self::{
    account::worker_account,
    home::{Sandbox, WorkerHome, git_identity},
    isolation::Isolation,
    setup::{NpmPackage, SetupRunner},
};
