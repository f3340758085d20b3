//! The checkout as git trees, read without trusting or touching its `.git`.
//!
//! Foreman keeps a git directory of its own, the store. It borrows the checkout's objects and
//! has the configuration of the run's start, so nothing that a worker plants is ever run.
//! `git` turns the working files into a tree there, because libgit2 is wrong on sparse, partial
//! and LFS checkouts. libgit2 reads the trees.

pub mod busy;
mod capture;
mod checkout;
pub mod elsewhere;
mod frozen_config;
mod git;
pub mod ignored;
pub mod litter;
mod merged_base;
pub mod merging;
mod objects;
pub mod packing;
pub mod refs;
mod repository;
pub mod secret_scan;
mod staging;
mod store;
pub mod submodules;
mod upstream;
mod work_tree;

pub use self::{
    capture::Care,
    checkout::{Checkout, runs_dir_in},
    git::{Git, GitError},
    objects::{Change, Entry, Objects},
    repository::{Capture, Repo, UnreadRepo},
    staging::{LeftOut, Omission, SMALL_FILE_BYTES},
};
