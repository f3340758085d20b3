//! The checkout as git trees, read without trusting or touching its `.git`.
//!
//! The *checkout* is the working tree in which the worker (the coding agent) edits files. Foreman
//! keeps a git directory of its own, the *store*. It borrows the checkout's objects and has the
//! configuration of the run's start, so nothing that a worker plants is ever run. A *capture* turns
//! the working files, committed or not, into one tree there, and the checks, the patch and the push
//! all name that tree.
//!
//! The `git` program captures, and libgit2 reads the trees. libgit2 takes the files outside a
//! sparse checkout for deleted (libgit2/libgit2#2263), cannot fetch what a partial clone lacks
//! (libgit2/libgit2#5564), and runs no Git LFS filter (seen in git2 0.22).
//!
//! Start with `Repo`, in `repository.rs`.

pub mod attribution;
pub mod busy;
mod capture;
mod checkout;
mod comparisons;
pub mod credentials;
pub mod elsewhere;
pub mod env_files;
mod env_secrets;
pub mod forced;
pub mod fork_point;
mod frozen_config;
mod git;
pub mod git_state;
pub mod git_trace;
pub mod head_log;
pub mod hidden;
pub mod ignored;
pub mod litter;
pub mod merging;
pub mod not_fetched;
mod objects;
pub mod packing;
pub mod refs;
mod repository;
pub mod secret_scan;
mod staging;
mod store;
pub mod submodules;

pub use self::{
    capture::Care,
    checkout::{Checkout, Unfinished, entries_of, runs_dir_in},
    env_secrets::EnvSecrets,
    git::{Git, GitError},
    objects::{Change, Entry, Objects},
    repository::{Capture, Repo, UnreadRepo},
    staging::{LeftOut, Omission, SMALL_FILE_BYTES},
    store::without_backup_in,
};
