//! From a tree to pushed commits, and the fetches that a run starts with.
//!
//! [`Delivery`] chooses the branch, `History` makes the commits, and [`Remote`] talks to GitHub.

mod branches;
mod error;
mod history;
#[cfg(test)]
mod history_tests;
mod origin;
mod push;
mod remote;

pub use self::{
    branches::{BRANCH_PREFIX, Destination, WorkBranch, branch_prefix_for},
    error::RemoteError,
    history::StartingPoint,
    origin::require_checkout_of,
    push::{Delivery, Pushed},
    remote::Remote,
};
