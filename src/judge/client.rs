//! The calls that a run makes to its judge, the model that answers yes/no questions as
//! probabilities.
//!
//! A run asks about the job before it starts, about the work as it goes on, and about each final
//! reply of the worker, the coding agent that does the job. The text that the questions are about
//! is called the state. Around one back end's call, this file adds three ways to recover: retries
//! while the provider is unavailable, a smaller state if it is too large, and a fallback judge if
//! the first is rejected for its key, model or URL. The `rules` judge is the one back end that has
//! no model.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::Instant,
};

use anyhow::{Result, anyhow, bail};

use super::{
    backends::{Backend, offline::CheckResults},
    choice,
    error::{JudgeError, with_retries},
    prompt::{self, StatePart},
    questions::{ABOUT_A_REPLY, QuestionPrompt},
    reply::ModelReply,
    writer::InstructionWriter,
};
use crate::{
    error::SetupError,
    model::{Answers, JudgeInfo, JudgeKind, Judgement, Question, QuestionId, Role},
    observe::SNAPSHOT_BUDGET,
    process::ExecEnv,
    secrets::Redactor,
    settings::{Settings, Variables, WriterKind},
    worker::Worker,
};

/// A state is not made smaller than this for a model that finds it too large.
const MIN_STATE_BYTES: usize = 3000;

/// What the questions are about, as text of at most the given number of bytes.
type StateText<'a> = &'a (dyn Fn(usize) -> String + Sync);

/// The judge of a run. No call fails: without a reply, every answer is unknown.
pub struct Judge {
    pub info: JudgeInfo,
    /// Words the instruction that sends an agent back to work. It uses the judge's provider where
    /// it can.
    pub writer: InstructionWriter,
    backend: Backend,
    /// The judge that takes over for the rest of the run, if `backend` is rejected and this one
    /// answers.
    fallback: Option<Backend>,
    has_fallen_back: AtomicBool,
    /// How often one call is made while the provider is unavailable, the first time included.
    attempts: usize,
    /// The most bytes that a state may take. It halves, for the rest of the run, each time that a
    /// state is too large.
    state_budget: AtomicUsize,
    redactor: Redactor,
}

impl Judge {
    /// The judge that the settings and the keys in `variables` call for.
    ///
    /// `exec` and `dir` are where a `command` judge runs. `agent` is the coding agent that could
    /// act as the judge, if one can run here.
    pub fn new(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        agent: Option<&Worker>,
        dir: &Path,
    ) -> Result<Self> {
        let kind = choice::kind(settings, variables, agent)?;
        let backend = choice::backend(kind, settings, variables, exec, agent, dir)?;
        Ok(Self {
            fallback: choice::fallback(kind, settings, agent),
            ..Self::with_backend(kind, backend, settings, variables)?
        })
    }

    /// The judge for when Foreman starts no worker itself. The agent that is chosen for the judge's
    /// role can act as it only if it is installed.
    pub fn standalone(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        dir: &Path,
    ) -> Result<Self> {
        let agent = Worker::new(Role::Judge, settings, exec, variables);
        let installed = match agent.missing_package(dir) {
            Some(_) => None,
            None => Some(&agent),
        };
        Self::new(settings, variables, exec, installed, dir)
    }

    /// The judge of a person's own agent, which calls Foreman through a plugin. It has no fallback.
    ///
    /// If that agent is Pi, `pi_classifier` names the model that its menu has chosen as the judge.
    /// Pi's own models then judge and write, unless the settings name others.
    pub fn attached(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        dir: &Path,
        pi_classifier: Option<&str>,
    ) -> Result<Self> {
        let is_named = settings.judge != JudgeKind::Auto
            || settings.judge_command.is_some()
            || settings.judge_url.is_some();
        let mut judge = match pi_classifier {
            Some(name) if !is_named => Self::with_backend(
                JudgeKind::SystemOne,
                Backend::Pi(name.into()),
                settings,
                variables,
            )?,
            _ => Self::standalone(settings, variables, exec, dir)?,
        };
        judge.fallback = None;
        if pi_classifier.is_some() && settings.writer == WriterKind::Auto {
            judge.writer.use_pi();
        }
        Ok(judge)
    }

    fn with_backend(
        kind: JudgeKind,
        backend: Backend,
        settings: &Settings,
        variables: &Variables,
    ) -> Result<Self> {
        let redactor = variables.redactor();
        Ok(Self {
            info: JudgeInfo {
                kind,
                model: backend.model().map(|model| redactor.redact(model)),
            },
            writer: InstructionWriter::new(settings, variables, &backend, redactor.clone())?,
            backend,
            fallback: None,
            has_fallen_back: false.into(),
            attempts: usize::try_from(settings.judge_attempts)?,
            state_budget: SNAPSHOT_BUDGET.into(),
            redactor,
        })
    }

    /// Asks whether the job orders work, unlike a mere question, and whether `rules` forbid it.
    /// Those are the repository's instructions for agents, such as `AGENTS.md`.
    pub async fn check_job(&self, job: &str, rules: &str) -> Judgement {
        let mut ids = vec![QuestionId::WorkRequested];
        if !rules.is_empty() {
            ids.push(QuestionId::JobConflictsWithRules);
        }
        self.ask_about(
            &[
                StatePart {
                    name: "job",
                    text: job,
                },
                StatePart {
                    name: "repository_rules",
                    text: rules,
                },
            ],
            ids,
        )
        .await
    }

    /// Asks whether a final reply promises more work, admits that some is left, or gives a reason
    /// to stop. `also` is one further question about it.
    pub async fn check_reply(&self, job: &str, reply: &str, also: Option<QuestionId>) -> Judgement {
        let ids = ABOUT_A_REPLY.into_iter().chain(also).collect();
        self.ask_about(
            &[
                StatePart {
                    name: "job",
                    text: job,
                },
                StatePart {
                    name: "worker_final_reply",
                    text: reply,
                },
            ],
            ids,
        )
        .await
    }

    /// Asks built-in questions about a state that is made of `parts`.
    async fn ask_about(&self, parts: &[StatePart<'_>], ids: Vec<QuestionId>) -> Judgement {
        let questions: Vec<_> = ids.into_iter().map(QuestionPrompt::built_in).collect();
        let state = |budget| prompt::sections(parts, budget, &self.redactor);
        self.ask(&state, &questions, CheckResults::default()).await
    }

    /// Asks any questions about `state`. The `rules` judge goes only by `results`, the outcome of
    /// Foreman's own checks.
    pub async fn ask(
        &self,
        state: StateText<'_>,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Judgement {
        let began = Instant::now();
        let reply = self.ask_either(state, questions, results).await;
        let latency_ms = began.elapsed().as_millis() as u64;
        match reply {
            Ok(reply) => Judgement {
                answers: reply.content,
                model: reply
                    .model
                    .map(|model| self.redactor.clean(&model).one_line(200)),
                tokens: reply.tokens,
                latency_ms,
                fell_back: self.has_fallen_back(),
                ..Judgement::default()
            },
            Err(error) => Judgement {
                answers: prompt::answers(questions, |_| None),
                latency_ms,
                error: Some(self.redactor.clean(&error.to_string()).one_line(500)),
                rejected: matches!(error, JudgeError::Rejected(_)),
                ..Judgement::default()
            },
        }
    }

    /// Asks the back end, or its fallback once the back end has been rejected.
    async fn ask_either(
        &self,
        state: StateText<'_>,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<ModelReply<Answers>, JudgeError> {
        let ask = |backend| self.ask_within_context(backend, state, questions, results);
        let Some(fallback) = &self.fallback else {
            return ask(&self.backend).await;
        };
        if self.has_fallen_back() {
            return ask(fallback).await;
        }
        let rejection = match ask(&self.backend).await {
            Err(rejection @ JudgeError::Rejected(_)) => rejection,
            result => return result,
        };
        let reply = match ask(fallback).await {
            Ok(reply) => reply,
            // The first judge's rejection is what the user has to correct.
            Err(error) => {
                tracing::debug!("the worker's own agent could not judge either: {error}");
                return Err(rejection);
            }
        };
        self.has_fallen_back.store(true, Ordering::Relaxed);
        tracing::warn!(
            "the judge {} was rejected, so the worker's own agent judges: {rejection}",
            self.info
        );
        Ok(reply)
    }

    fn has_fallen_back(&self) -> bool {
        self.has_fallen_back.load(Ordering::Relaxed)
    }

    /// Asks `backend`, with retries, and with ever smaller states while the model finds them too
    /// large.
    async fn ask_within_context(
        &self,
        backend: &Backend,
        state: StateText<'_>,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<ModelReply<Answers>, JudgeError> {
        loop {
            let budget = self.state_budget.load(Ordering::Relaxed);
            let state = state(budget);
            match with_retries(self.attempts, || backend.ask(&state, questions, results)).await {
                Err(JudgeError::TooLarge) if budget > MIN_STATE_BYTES => {
                    tracing::debug!(
                        "retrying with half of the {budget} bytes, which were too many for the model"
                    );
                    self.state_budget.store(budget / 2, Ordering::Relaxed);
                }
                result => return result,
            }
        }
    }

    /// An error if `questions` hold a gate of the user's own, a question that must pass for the run
    /// to finish, and this judge has no model to answer it.
    pub fn ensure_can_answer(&self, questions: &[Question]) -> Result<()> {
        match questions.iter().find(|question| question.is_custom_gate()) {
            Some(question) if !self.info.reads_the_job() => bail!(
                "the `rules` judge reads no text, so it cannot answer your gate question `{}`: set `judge` to a model, or take the question out of the settings file",
                question.id
            ),
            _ => Ok(()),
        }
    }

    /// An error if `judgement` shows that this judge can never answer as it is set up.
    pub fn ensure_not_rejected(&self, judgement: &Judgement) -> Result<(), SetupError> {
        match &judgement.error {
            Some(error) if judgement.rejected => Err(SetupError::from(anyhow!(
                "the judge {} rejected the request: check its key, `judge-model` and `judge-url`. It said: {error}",
                self.info
            ))),
            _ => Ok(()),
        }
    }
}
