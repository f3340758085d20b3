//! The calls that a run makes to its judge.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::Instant,
};

use anyhow::{Result, anyhow, bail};

use super::{
    backend::Backend,
    backends::offline::CheckResults,
    choice,
    error::{JudgeError, with_retries},
    prompt,
    questions::{ABOUT_A_REPLY, QuestionPrompt},
    reply::Reply,
    writer::InstructionWriter,
};
use crate::{
    error::SetupError,
    model::{Answers, JudgeInfo, JudgeKind, Judgement, Question, QuestionId, Role},
    observe::SNAPSHOT_BUDGET,
    process::ExecEnv,
    secrets::Redactor,
    settings::{Settings, Variables, WriterKind},
    worker::{AgentOptions, Worker},
};

/// A state is not made smaller than this for a model that finds it too large.
const MIN_STATE_BYTES: usize = 3000;

/// What the questions are about, as text of at most the given number of bytes.
type State<'a> = &'a (dyn Fn(usize) -> String + Sync);

/// The judge of a run. No call fails: without a reply, every answer is unknown.
pub struct Judge {
    pub info: JudgeInfo,
    /// It uses the judge's provider where it can.
    pub writer: InstructionWriter,
    backend: Backend,
    /// Takes over for the rest of the run, if `backend` is rejected and it is not.
    fallback: Option<Backend>,
    has_fallen_back: AtomicBool,
    attempts: usize,
    /// In bytes. It halves, for the rest of the run, each time that a state is too large.
    state_budget: AtomicUsize,
    redactor: Redactor,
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
        let kind = choice::kind(settings, variables, worker)?;
        let backend = choice::backend(kind, settings, variables, exec, worker, dir)?;
        Ok(Self {
            fallback: choice::fallback(kind, settings, worker),
            ..Self::with_backend(kind, backend, settings, variables)?
        })
    }

    /// The judge for a command that starts no worker. The agent that is chosen for the judge's role
    /// can act as it only if it is installed.
    pub fn standalone(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        dir: &Path,
    ) -> Result<Self> {
        let choice = settings.agent(Role::Judge);
        let agent = Worker::new(choice, AgentOptions::of(settings), exec, variables);
        let installed = agent.missing_package(dir).is_none().then_some(&agent);
        Self::new(settings, variables, exec, installed, dir)
    }

    /// The judge of a person's own agent. No other takes its place if it fails. `pi_classifier` is
    /// there if that agent is Pi, whose own models serve unless the settings name others.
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
        let mut judge = match pi_classifier.filter(|_| !is_named) {
            Some(name) => Self::with_backend(
                JudgeKind::SystemOne,
                Backend::Pi(name.into()),
                settings,
                variables,
            )?,
            None => Self::standalone(settings, variables, exec, dir)?,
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

    /// Asks whether the job is a command, and whether the repository's rules forbid it.
    pub async fn check_job(&self, job: &str, rules: &str) -> Judgement {
        let mut ids = vec![QuestionId::WorkRequested];
        if !rules.is_empty() {
            ids.push(QuestionId::JobConflictsWithRules);
        }
        self.ask_about(&[("job", job), ("repository_rules", rules)], ids)
            .await
    }

    /// Asks Back to Work's questions about a final reply, and `also` that one.
    pub async fn check_reply(&self, job: &str, reply: &str, also: Option<QuestionId>) -> Judgement {
        let ids = ABOUT_A_REPLY.into_iter().chain(also).collect();
        self.ask_about(&[("job", job), ("worker_final_reply", reply)], ids)
            .await
    }

    async fn ask_about(&self, parts: &[(&str, &str)], ids: Vec<QuestionId>) -> Judgement {
        let questions: Vec<_> = ids.into_iter().map(QuestionPrompt::built_in).collect();
        let state = |budget| prompt::sections(parts, budget, &self.redactor);
        self.ask(&state, &questions, CheckResults::default()).await
    }

    /// Asks any questions. `results` is all that the `rules` judge goes by.
    pub async fn ask(
        &self,
        state: State<'_>,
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

    async fn ask_either(
        &self,
        state: State<'_>,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<Reply<Answers>, JudgeError> {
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
        let Ok(reply) = ask(fallback).await else {
            return Err(rejection);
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

    async fn ask_within_context(
        &self,
        backend: &Backend,
        state: State<'_>,
        questions: &[QuestionPrompt],
        results: CheckResults,
    ) -> Result<Reply<Answers>, JudgeError> {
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

    /// An error if there is a gate among `questions` that this judge can never pass.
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
