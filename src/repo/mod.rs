//! The checkout as git trees, read without trusting or touching its `.git`.
//!
//! Foreman keeps a git directory of its own, the store. It borrows the checkout's objects and
//! has the configuration of the run's start, so nothing that a worker plants is ever run.
//! `git` turns the working files into a tree there, because libgit2 is wrong on sparse, partial
//! and LFS checkouts. libgit2 reads the trees.

mod capture;
mod checkout;
mod frozen_config;
mod git;
pub mod ignored;
mod objects;
mod prune;
mod repository;
pub mod secret_scan;
mod store;
pub mod submodules;

pub use self::{
    checkout::Checkout,
    git::{Git, GitError},
    objects::{Change, Entry, Objects},
    repository::{Baseline, Repo},
    store::Store,
};
