//! The clean room: a copy of the project, in which `verify` (the user's check command) and the
//! verifier (a second agent, which reviews the work) run.
//!
//! It stands in for a fresh clone that has been set up as the project's CI would. So it holds one
//! git tree at a time, with the dependencies and the other ignored files as they were before the
//! worker (the coding agent) started, and without the output of earlier builds. It shares no file
//! with the user's checkout.
//!
//! `clean_room` is the entry. `survey` lists the untracked files, by the rules in `ignored`, and
//! `layer` knows where to get each. `contents` puts a directory's files back between runs,
//! `surroundings` keeps the paths that lead out of it, and `relocate` rewrites those that lead in.

mod builds;
mod clean_room;
mod contents;
mod copied_dir;
mod files;
mod git_dir;
mod ignored;
mod layer;
mod listing;
mod relocate;
mod room_dir;
mod stale_programs;
mod surroundings;
mod survey;
mod tracked;
mod unchanged_dirs;
mod watcher;

pub use self::{
    clean_room::{Room, RoomOptions},
    listing::{Leftovers, RoomListing},
    relocate::Relocation,
    survey::{Withheld, WithheldKind},
};
