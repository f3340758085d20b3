//! Finds and removes secrets: the values that Foreman knows, and tokens by their shape.
//!
//! At the start of a run, `variable.rs` picks the secrets out of the environment and of `.env`
//! files. A [`Redactor`] made from those then masks all outside text before it is stored, shown to
//! a model or posted. It also finds the secrets that an agent's changes would commit.

mod forms;
mod name;
mod redactor;
mod shapes;
mod value;
mod variable;

pub use self::{
    redactor::{Redacted, Redactor, mask},
    variable::{VariableSource, in_env_file, in_prose, in_variable, is_env_file},
};
