//! Checks a tree by running it: `verify` in a clean room, the old checks on the new code, the new
//! tests on the old code, and mutants. It also finds what a reader should look at, and briefs the
//! verifier. Start at `inspector.rs`.

mod baseline;
mod checkout_install;
mod checks;
mod dependencies;
mod git_tree;
mod inspection;
mod inspector;
mod mutation;
mod old_checks;
mod project;
mod proof;
mod proposal;
mod room;
mod runners;
mod safeguards;
mod self_check;
mod verifier;
mod verify;

pub use self::{
    checks::not_on_path,
    inspector::Inspector,
    project::Project,
    proposal::{PullRequestContext, RejectedChange},
    verifier::schema as verdict_schema,
};
