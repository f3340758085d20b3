//! Puts a run together, and refuses one that cannot work before any worker starts.

use std::sync::Arc;

use anyhow::Result;

use crate::{
    evidence::{Inspector, Project},
    judge::Judge,
    logging,
    model::{FORMAT, Mode, Outcome, Start, TreeState},
    observe::AgentInstructions,
    process::ExecEnv,
    repo::{Repo, ignored},
    secrets::Redactor,
    session::Session,
    settings::{Settings, Variables},
    worker::Worker,
};

/// How many bytes of the repository's rules a timeline keeps.
const RULES_KEPT: usize = 16_000;

/// Takes the work off the machine. A FINISH waits for it.
pub trait Deliver: Send + Sync {
    /// It may block: it is called off the loop's thread.
    fn deliver(
        &self,
        repo: &Repo,
        redactor: &Redactor,
        work: &TreeState,
        outcome: Outcome,
    ) -> Result<()>;
}

/// What a run is made from.
pub struct RunOptions {
    pub session: Session,
    pub settings: Settings,
    pub variables: Variables,
    /// For the worker and every configured command.
    pub exec: ExecEnv,
    pub mode: Mode,
    /// `None` leaves the work in the checkout and the patch.
    pub delivery: Option<Arc<dyn Deliver>>,
}

/// The parts of a run that never change, which every effect is carried out with.
pub struct RunContext {
    pub(super) session: Session,
    pub(super) start: Start,
    /// Not redacted, unlike those in `start`.
    pub(super) settings: Settings,
    pub(super) worker: Worker,
    pub(super) judge: Judge,
    pub(super) inspector: Inspector,
    pub(super) redactor: Redactor,
    pub(super) delivery: Option<Arc<dyn Deliver>>,
}

impl RunContext {
    /// An error is one of the settings or the set-up.
    pub fn new(options: RunOptions) -> Result<Self> {
        let RunOptions {
            session,
            settings,
            mut variables,
            exec,
            mode,
            delivery,
        } = options;
        let repo = &session.repo;
        let root = &repo.checkout.root;
        variables.add_secrets(ignored::env_secrets(repo)?);
        let redactor = variables.redactor();
        logging::set_redactor(redactor.clone());
        let worker = Worker::new(&settings, &exec, &variables);
        if mode.allows_worker() {
            worker.check(root)?;
        }
        let judge = Judge::new(
            &settings,
            &variables,
            &exec,
            mode.allows_worker().then_some(&worker),
            root,
        )?;
        let rules = AgentInstructions::read(repo)?;
        let questions = settings.all_questions(&redactor)?;
        // A fork's pull request has no key for a model, and is still worth checking.
        if mode.allows_worker() {
            judge.ensure_can_answer(&questions)?;
        }
        let start = Start {
            format: FORMAT,
            foreman_version: env!("CARGO_PKG_VERSION").into(),
            run: session.id.clone(),
            started_at: jiff::Timestamp::now(),
            base: repo.base.clone(),
            start_tree: repo.start_tree.clone(),
            rules: redactor.clean(&rules.text).truncate_middle(RULES_KEPT),
            judge: judge.info.clone(),
            worker: worker.capabilities(),
            mode,
            questions,
            settings: settings.to_record(&redactor)?,
        };
        let project = Project {
            repo: repo.clone(),
            settings: settings.clone(),
            rules,
            exec,
            redactor: redactor.clone(),
            run_dir: session.dir.clone(),
        };
        let inspector = Inspector::new(project, session.is_in_users_checkout())?;
        Ok(Self {
            session,
            start,
            settings,
            worker,
            judge,
            inspector,
            redactor,
            delivery,
        })
    }

    pub(super) fn repo(&self) -> &Arc<Repo> {
        &self.session.repo
    }
}
