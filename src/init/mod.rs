//! What `foreman init` proposes: a recipe for the project, and a workflow around it.

mod node;
mod python;
mod recipe;
mod stacks;
mod workflow;

pub use self::{
    stacks::detect,
    workflow::{Agent, Workflow},
};
