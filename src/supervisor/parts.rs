//! Puts a run together, and refuses one that cannot work before any worker starts.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;

use super::Deliver;
use crate::{
    evidence::Inspector,
    judge::Judge,
    model::{FORMAT, Mode, RunId, Start},
    observe::AgentInstructions,
    process::ExecEnv,
    repo::Repo,
    secrets::Redactor,
    settings::{Settings, Variables},
    worker::Worker,
};

/// What the caller brings.
pub struct Plan {
    pub run: RunId,
    pub run_dir: PathBuf,
    pub settings: Settings,
    pub variables: Variables,
    pub repo: Arc<Repo>,
    /// For the worker and every configured command.
    pub exec: ExecEnv,
    pub mode: Mode,
    pub delivery: Option<Arc<dyn Deliver>>,
    /// What is uncommitted in the checkout is a person's work, and not what a set-up left.
    pub is_users_own: bool,
}

pub struct Parts {
    pub(super) start: Start,
    pub(super) settings: Settings,
    pub(super) run_dir: PathBuf,
    pub(super) repo: Arc<Repo>,
    pub(super) worker: Worker,
    pub(super) judge: Judge,
    pub(super) inspector: Arc<Inspector>,
    pub(super) redactor: Redactor,
    pub(super) delivery: Option<Arc<dyn Deliver>>,
}

impl Parts {
    pub fn new(plan: Plan) -> Result<Self> {
        let Plan {
            run,
            run_dir,
            settings,
            variables,
            repo,
            exec,
            mode,
            delivery,
            is_users_own,
        } = plan;
        let root = &repo.checkout.root;
        settings.require_job()?;
        let worker = Worker::new(&settings, &exec, &variables);
        let has_worker = !matches!(mode, Mode::GatesOnly { .. });
        if has_worker {
            worker.check(root)?;
        }
        // The job may be to create it, so this is no reason to refuse.
        if let Some(program) = settings
            .verify
            .as_ref()
            .and_then(|verify| exec.missing_program(verify, root))
        {
            tracing::warn!(
                "`verify` starts with `{program}`, which does not exist yet: stop the run if that is a mistake"
            );
        }
        let judge = Judge::new(
            &settings,
            &variables,
            &exec,
            has_worker.then_some(&worker),
            root,
        )?;
        let (rules, redactor) = (AgentInstructions::read(&repo)?, variables.redactor());
        let start = Start {
            format: FORMAT,
            foreman_version: env!("CARGO_PKG_VERSION").into(),
            run,
            started_at: jiff::Timestamp::now(),
            base: repo.base.clone(),
            start_tree: repo.start_tree.clone(),
            rules: redactor.clean(&rules.text).truncate_middle(16_000),
            judge: judge.info.clone(),
            worker: worker.capabilities(),
            mode,
            questions: settings.all_questions(&redactor)?,
            settings: settings.to_record(&redactor)?,
        };

        let mut inspector = Inspector::new(
            repo.clone(),
            &settings,
            &rules,
            &exec,
            &redactor,
            run_dir.clone(),
        );
        if is_users_own {
            inspector.back_up_uncommitted()?;
        }
        Ok(Self {
            start,
            settings,
            run_dir,
            repo,
            worker,
            judge,
            inspector: Arc::new(inspector),
            redactor,
            delivery,
        })
    }
}
