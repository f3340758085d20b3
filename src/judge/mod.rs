//! Asks a model yes/no questions about a state, and returns probabilities.

mod anthropic;
mod back_to_work;
mod choice;
mod command;
mod http;
mod openai;
mod openai_decisions;
mod prompt;
mod questions;
mod rules;
mod systemone;
mod worker;
mod writer;

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use anyhow::Result;
use backon::{ExponentialBuilder, Retryable};

pub use self::{back_to_work::FinalReply, prompt::prompt, questions::QuestionPrompt, rules::Facts};
use self::{http::Endpoint, writer::Writer};
use crate::{
    error::SetupError,
    model::{Answers, JudgeInfo, Judgement},
    observe::SNAPSHOT_BUDGET,
    process::ExecEnv,
    secrets::Redactor,
    settings::{Settings, Variables},
    worker::Worker,
};

const REPLY_LIMIT: usize = 1024 * 1024;
const MAX_OUTPUT_TOKENS: u32 = 2048;
const SMALLEST_STATE: usize = 3000;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

pub struct Judge {
    pub info: JudgeInfo,
    backend: Backend,
    writer: Writer,
    attempts: usize,
    /// Halves, for the rest of the run, each time that the back end finds a state too large.
    budget: AtomicUsize,
    redactor: Redactor,
}

enum Backend {
    SystemOne(Endpoint),
    Decisions(Endpoint),
    OpenAi(Endpoint),
    Anthropic(Endpoint),
    Worker(Worker, Option<String>),
    Command(command::Shell),
    Offline,
}

/// A state as text, in at most the given number of bytes.
pub type State<'a> = &'a (dyn Fn(usize) -> String + Sync);

pub struct Answered {
    pub judgement: Judgement,
    /// The failure lies in the key, the model's name or the URL, and waiting will not mend it.
    rejected: bool,
}

impl Answered {
    pub fn rejection(&self, judge: &JudgeInfo) -> Option<SetupError> {
        let error = self.judgement.error.as_ref().filter(|_| self.rejected)?;
        Some(SetupError(format!(
            "the judge {judge} rejected the request: check its key, `judge-model` and `judge-url`. It said: {error}"
        )))
    }
}

#[derive(Debug, thiserror::Error)]
enum JudgeError {
    #[error("{0}")]
    Rejected(String),
    /// With how long the server asked us to wait.
    #[error("{0}")]
    Away(String, Option<Duration>),
    #[error("the state is too large for this model")]
    TooLarge,
    #[error("{0}")]
    Unusable(String),
}

struct Reply<T> {
    content: T,
    model: Option<String>,
    tokens: Option<u64>,
}

impl<T> Reply<T> {
    fn map<U>(self, read: impl FnOnce(&T) -> U) -> Reply<U> {
        Reply {
            content: read(&self.content),
            model: self.model,
            tokens: self.tokens,
        }
    }
}

impl Judge {
    /// `exec` and `dir` are for the `command` judge. `worker` is there if it is installed.
    pub fn new(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        worker: Option<&Worker>,
        dir: &Path,
    ) -> Result<Self> {
        let (backend, info) = choice::pick(settings, variables, exec, worker, dir)?;
        Ok(Self {
            info,
            writer: Writer::new(settings, variables, &backend)?,
            backend,
            attempts: usize::try_from(settings.judge_attempts)?,
            budget: SNAPSHOT_BUDGET.into(),
            redactor: variables.redactor(),
        })
    }

    /// Never fails: without a reply, every answer is unknown.
    pub async fn ask(
        &self,
        state: State<'_>,
        questions: &[QuestionPrompt],
        facts: Facts,
    ) -> Answered {
        let began = Instant::now();
        let result = loop {
            let budget = self.budget.load(Ordering::Relaxed);
            let state = state(budget);
            match self
                .retrying(|| self.ask_once(&state, questions, facts))
                .await
            {
                Err(JudgeError::TooLarge) if budget > SMALLEST_STATE => {
                    self.budget.store(budget / 2, Ordering::Relaxed)
                }
                result => break result,
            }
        };
        let latency_ms = began.elapsed().as_millis() as u64;
        let rejected = matches!(result, Err(JudgeError::Rejected(_)));
        let judgement = match result {
            Ok(Reply {
                content,
                model,
                tokens,
            }) => Judgement {
                answers: content,
                model: model.map(|model| self.redactor.clean(&model).one_line(200)),
                tokens,
                latency_ms,
                error: None,
            },
            Err(fault) => Judgement {
                answers: prompt::answers(questions, |_| None),
                latency_ms,
                error: Some(self.redactor.clean(&fault.to_string()).one_line(500)),
                ..Judgement::default()
            },
        };
        Answered {
            judgement,
            rejected,
        }
    }

    async fn ask_once(
        &self,
        state: &str,
        questions: &[QuestionPrompt],
        facts: Facts,
    ) -> Result<Reply<Answers>, JudgeError> {
        let (asked, schema) = (prompt(state, questions), prompt::schema(questions));
        let stated = match &self.backend {
            Backend::SystemOne(endpoint) => {
                return systemone::ask(endpoint, state, questions).await;
            }
            Backend::Decisions(endpoint) => {
                return openai_decisions::ask(endpoint, state, questions).await;
            }
            Backend::Offline => {
                return Ok(Reply {
                    content: rules::answer(facts, questions),
                    model: None,
                    tokens: None,
                });
            }
            Backend::OpenAi(endpoint) => openai::complete(endpoint, &asked, schema, None).await,
            Backend::Anthropic(endpoint) => {
                anthropic::complete(endpoint, &asked, schema, None).await
            }
            Backend::Worker(agent, model) => {
                worker::complete(agent, model.as_deref(), &asked).await
            }
            Backend::Command(shell) => shell.complete(&asked).await,
        };
        prompt::read(stated?, questions)
    }

    async fn retrying<T, F: Future<Output = Result<T, JudgeError>>>(
        &self,
        call: impl FnMut() -> F,
    ) -> Result<T, JudgeError> {
        let back_off = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_max_delay(Duration::from_secs(8))
            .with_max_times(self.attempts - 1);
        call.retry(back_off)
            .when(|fault| matches!(fault, JudgeError::Away(..)))
            .adjust(|fault, planned| match fault {
                // Asking sooner than the server allows is pointless, so a long wait ends the call.
                JudgeError::Away(_, Some(wanted)) => planned
                    .and(Some(*wanted))
                    .filter(|wanted| *wanted <= MAX_RETRY_AFTER),
                _ => planned,
            })
            .await
    }
}
