//! Gathers the evidence on which a run may finish, mostly by running the user's `verify` command.
//!
//! The *work* is all that the agent has changed, as one git tree, and the *base* is what it started
//! from. `verify` runs in the *room*, a clean copy of the project that can be switched to any tree:
//! the base, the work, the work with the base's tests, the base with the work's tests, and the work
//! with a deliberate fault. This module also finds what a reader should look at, and briefs the
//! verifier, a second agent that reviews the work. It decides nothing. Start at `inspector.rs`.

mod baseline;
mod checkout_install;
mod checks;
mod deciding_run;
mod dependencies;
mod git_tree;
mod inspection;
mod inspector;
mod missing_files;
mod mutation;
mod old_checks;
mod output_places;
mod probes;
mod project;
mod proof;
mod repair_edits;
mod room;
mod runners;
mod safeguards;
mod self_check;
mod test_names;
mod unloaded;
mod verifier;
mod verify;
mod without_code;

pub use self::{
    checks::not_on_path,
    inspector::Inspector,
    project::{Project, PullRequestContext, RejectedChange},
    verifier::schema as verdict_schema,
};
