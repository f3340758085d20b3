//! From a tree to pushed commits, and the fetches that a run starts with.
//!
//! [`Delivery`] chooses the branch, `History` makes the commits, and [`Remote`] talks to GitHub.

mod branches;
mod error;
mod history;
#[cfg(test)]
mod history_tests;
mod hook;
mod message;
mod origin;
mod push;
mod pusher;
mod readiness;
mod remote;
mod remote_refs;
mod rules;
mod signing;
mod upstream;

pub use self::{
    branches::{Destination, WorkBranch, branch_prefix_for, is_own_branch},
    error::RemoteError,
    history::StartingPoint,
    hook::CommitMsgHook,
    message::Messages,
    origin::require_checkout_of,
    push::{Delivery, Pushed},
    remote::Remote,
    remote_refs::RemoteRefs,
    rules::Rules,
};
