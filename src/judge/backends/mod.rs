//! The kinds of judge, with a file for each, and the one `match` that calls them.
//!
//! A judge answers yes/no questions about a state, which is the text that describes the run. Some
//! models give probabilities themselves, and their files have `ask` or `classify`. The others write
//! text: their files have `complete`, and [`Backend::ask`] reads the numbers that the text states.

pub mod anthropic;
pub mod command;
pub mod offline;
pub mod openai;
pub mod openai_decisions;
pub mod pi;
pub mod systemone;
pub mod worker;

use self::{command::CommandJudge, offline::CheckResults, worker::AgentJudge};
use super::{
    error::JudgeError,
    http::Endpoint,
    prompt::{self, prompt},
    questions::QuestionPrompt,
    reply::ModelReply,
};
use crate::model::Answers;

/// A kind of judge, with what it needs to be called.
pub(super) enum Backend {
    /// TypeSafe's System One API.
    SystemOne(Endpoint),
    OpenAiDecisions(Endpoint),
    OpenAi(Endpoint),
    Anthropic(Endpoint),
    /// A coding agent, run with no tools.
    Worker(AgentJudge),
    Command(CommandJudge),
    /// The name of a model that gives probabilities, which Foreman's extension calls from a
    /// person's own session of the agent Pi.
    Pi(String),
    /// The `rules` judge, which calls no model.
    Offline,
}

impl Backend {
    /// The model that is asked for, where Foreman knows it.
    pub fn model(&self) -> Option<&str> {
        match self {
            Self::SystemOne(endpoint)
            | Self::OpenAiDecisions(endpoint)
            | Self::OpenAi(endpoint)
            | Self::Anthropic(endpoint) => Some(&endpoint.model),
            Self::Worker(judge) => judge.model.as_deref(),
            Self::Pi(classifier) => Some(classifier),
            Self::Command(_) | Self::Offline => None,
        }
    }

    /// Makes one attempt to get the answers. Only [`Self::Offline`] reads `results`, the outcome of
    /// Foreman's own checks, in place of `state`.
    pub async fn ask(
        &self,
        state: &str,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<ModelReply<Answers>, JudgeError> {
        let text = prompt(state, questions);
        let schema = prompt::schema(questions);
        let written = match self {
            Self::SystemOne(endpoint) => return systemone::ask(endpoint, state, questions).await,
            Self::OpenAiDecisions(endpoint) => {
                return openai_decisions::ask(endpoint, state, questions).await;
            }
            Self::Pi(_) => return pi::classify(state, questions).await,
            Self::Offline => return Ok(ModelReply::bare(offline::ask(results, questions))),
            Self::OpenAi(endpoint) => openai::complete(endpoint, &text, &schema, None).await?,
            Self::Anthropic(endpoint) => {
                anthropic::complete(endpoint, &text, &schema, None).await?
            }
            Self::Worker(judge) => judge.complete(&text).await?,
            Self::Command(judge) => judge.complete(&text).await?,
        };
        prompt::read_stated_answers(&written, questions)
    }
}
