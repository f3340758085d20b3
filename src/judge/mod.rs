//! Asks a model yes/no questions about a run, and returns probabilities. It decides nothing.
//!
//! [`Judge`] is the way in. `choice` picks its back end at the start of a run, `questions` and
//! `prompt` word what it is sent, and `backends` has the call for each kind. `writer` uses the same
//! APIs to word the instruction that sends back an agent which stopped too early.

mod backends;
mod choice;
mod client;
mod error;
mod http;
mod prompt;
mod questions;
mod reply;
mod writer;

pub use self::{
    backends::offline::CheckResults, client::Judge, prompt::prompt, questions::QuestionPrompt,
};
