//! Asks a model yes/no questions about a run, and returns probabilities. It decides nothing.

mod backend;
mod backends;
mod choice;
mod client;
mod error;
mod http;
mod prompt;
mod providers;
mod questions;
mod reply;
mod writer;

pub use self::{
    backends::offline::CheckResults, client::Judge, prompt::prompt, questions::QuestionPrompt,
};
