//! The one list of the kinds of judge.

use super::{
    backends::{
        anthropic,
        command::CommandJudge,
        offline::{self, CheckResults},
        openai, openai_decisions, pi, systemone,
        worker::AgentJudge,
    },
    error::JudgeError,
    http::Endpoint,
    prompt::{self, prompt},
    questions::QuestionPrompt,
    reply::Reply,
};
use crate::model::Answers;

/// A kind of judge, with what it needs to be called.
pub(super) enum Backend {
    SystemOne(Endpoint),
    OpenAiDecisions(Endpoint),
    OpenAi(Endpoint),
    Anthropic(Endpoint),
    Worker(AgentJudge),
    Command(CommandJudge),
    /// With the name of its classifier.
    Pi(String),
    Offline,
}

impl Backend {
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

    /// One attempt.
    pub async fn ask(
        &self,
        state: &str,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<Reply<Answers>, JudgeError> {
        let text = prompt(state, questions);
        let schema = prompt::schema(questions);
        let written = match self {
            Self::SystemOne(endpoint) => return systemone::ask(endpoint, state, questions).await,
            Self::OpenAiDecisions(endpoint) => {
                return openai_decisions::ask(endpoint, state, questions).await;
            }
            Self::Pi(_) => return pi::classify(state, questions).await,
            Self::Offline => return Ok(Reply::bare(offline::ask(results, questions))),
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
