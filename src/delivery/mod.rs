//! From a run's work (what the coding agent has changed) to pushed commits, and the fetches that a
//! run starts with.
//!
//! Only the GitHub Action delivers work. Begin with `push.rs`, where [`Delivery`] chooses the
//! branch. `history.rs` makes the commits and `message.rs` their messages. `pusher.rs` gets them
//! onto a branch, signed if need be, and [`Remote`] runs git with a token. `route.rs` says where
//! work goes once the branch that it was meant for is gone.

mod branches;
mod error;
mod hidden_refs;
mod history;
#[cfg(test)]
mod history_tests;

mod mergeability;
mod message;
mod overlaps;
mod push;
mod pusher;
mod readiness;
mod refs;
mod remote;
mod remote_history;
mod route;
mod upstream;

pub use self::{
    branches::{Destination, Rules, WorkBranch, branch_prefix_for, is_own_branch},
    error::RemoteError,
    hidden_refs::HiddenRefs,
    history::StartingPoint,
    message::{CommitMsgHook, Messages},
    push::{Delivery, PushListener, Pushed},
    refs::{RemoteRefs, require_checkout_of},
    remote::Remote,
    remote_history::RemoteHistory,
    route::{PlannedRoute, WorkRoute},
};
