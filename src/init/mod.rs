//! What `foreman init` proposes: a recipe for the project, and a GitHub workflow around it.
//!
//! A recipe is a `setup` script, which installs the project, and a `verify` command, which tests
//! it. Nothing is run here: the proposals come from the project's files alone.

mod files;
mod python;
mod recipes;
mod workflow;

pub use self::{
    files::ProjectFiles,
    recipes::detect,
    workflow::{Agent, ProposedWorkflow, WorkflowPurpose},
};
