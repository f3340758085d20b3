//! Finds and removes secrets: the values that Foreman knows, and tokens by their shape.

mod redacted;
mod redactor;
mod variable;

pub use self::{
    redacted::Redacted,
    redactor::{Redactor, mask},
    variable::in_variable,
};
