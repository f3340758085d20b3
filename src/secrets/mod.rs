//! Finds and removes secrets: the values that Foreman knows, and tokens by their shape.

mod env_file;
mod forms;
mod name;
mod redacted;
mod redactor;
mod shapes;
mod value;
mod variable;

pub use self::{
    env_file::{in_env_file, is_env_file},
    redacted::Redacted,
    redactor::{Redactor, mask},
    variable::{VariableSource, in_prose, in_variable},
};
