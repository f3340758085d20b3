//! Finds and removes secrets: the values that Foreman knows, and tokens by their shape.
//!
//! `variable.rs` picks the secrets out of the environment, and out of what `env_file.rs` reads. A
//! [`Redactor`] made from those then masks all outside text before it is stored, shown to a model
//! or posted. It also finds the secrets that an agent's changes would commit.

mod env_file;
mod forms;
mod name;
mod redactor;
mod shapes;
mod value;
mod variable;

pub use self::{
    env_file::{in_env_file, is_env_file, is_example, is_private},
    redactor::{Redacted, Redactor, mask},
    variable::{VariableSource, in_credential, in_prose, in_variable},
};
