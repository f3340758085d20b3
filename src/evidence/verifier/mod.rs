//! The verifier: a fresh conversation that reads the work, tries it, and returns a verdict.

mod citation;
mod prompt;
mod verdict;

pub use self::{
    prompt::prompt,
    verdict::{read as read_verdict, schema},
};
