//! The clean room: a copy of the project, in which `verify` and the verifier run.
//!
//! It holds one git tree at a time, and the ignored files as they were before the worker started.
//! A run has one room, so that a build which keeps track of its inputs stays incremental.

mod clean_room;
mod contents;
mod files;
mod git_dir;
mod ignored;
mod layer;
mod relocate;

pub use self::{clean_room::Room, relocate::Relocation};
