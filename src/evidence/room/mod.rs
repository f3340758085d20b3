//! The clean room: a copy of the project, in which `verify` (the user's check command) and the
//! verifier run.
//!
//! Checks run there so that they leave the user's checkout alone, and so that nothing which the
//! worker (the coding agent) did to ignored files can make them pass. The room holds one git tree
//! at a time, and the ignored files as they were before the worker started. A run has one room, so
//! that a build which keeps track of its inputs stays incremental.
//!
//! `clean_room` is the entry. `contents` puts the files back between runs, `layer` keeps the
//! untracked ones, `ignored` decides which of those to keep, and `relocate` rewrites paths to the
//! checkout. The verifier is a second conversation with the agent, which reviews the work.

mod clean_room;
mod contents;
mod files;
mod git_dir;
mod ignored;
mod layer;
mod relocate;

pub use self::{clean_room::Room, relocate::Relocation};
