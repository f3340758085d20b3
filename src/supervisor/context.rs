//! Puts a run together, and refuses one that cannot work before any worker starts.

use std::sync::Arc;

use anyhow::Result;

use super::deliver::Deliver;
use crate::{
    evidence::{Inspector, Project, PullRequestContext},
    gateway::Ledger,
    judge::Judge,
    logging,
    model::{Continues, Event, FORMAT, Mode, Start, TreeId, TreeState},
    network::Proxy,
    observe::AgentInstructions,
    process::ExecEnv,
    repo::{Care, Repo},
    secrets::Redactor,
    session::Session,
    settings::{Settings, Variables},
    util::blocking,
    worker::{RunAgents, Worker},
};

/// How many bytes of the repository's rules a timeline keeps.
const RULES_KEPT: usize = 16_000;

/// What a run is made from.
pub struct RunOptions {
    pub session: Session,
    pub settings: Settings,
    pub variables: Variables,
    /// For the worker and every configured command.
    pub exec: ExecEnv,
    /// `None` if it is open.
    pub network: Option<RestrictedNetwork>,
    pub mode: Mode,
    pub continues: Option<Continues>,
    /// What `setup` installed the dependencies for, if that is not what is checked out.
    pub set_up_on: Option<TreeId>,
    /// `None` leaves the work in the checkout and the patch.
    pub delivery: Option<Arc<dyn Deliver>>,
    /// `None` unless the work is for a pull request.
    pub proposal: Option<PullRequestContext>,
}

/// The one way out for a run's programs.
pub struct RestrictedNetwork {
    pub proxy: Arc<Proxy>,
    /// Whether no worker wrote any of the base, so that what the baseline reaches stays allowed.
    pub trusts_the_base: bool,
}

/// The parts of a run that never change, which every effect is carried out with.
pub struct RunContext {
    pub(super) session: Arc<Session>,
    pub(super) start: Start,
    /// Not redacted, unlike those in `start`.
    pub(super) settings: Settings,
    pub(super) worker: Worker,
    pub(super) verifier: Worker,
    pub(super) judge: Judge,
    pub(super) ledger: Arc<Ledger>,
    pub(super) network: Option<RestrictedNetwork>,
    pub(super) rules: AgentInstructions,
    pub(super) inspector: Inspector,
    pub(super) redactor: Redactor,
    pub(super) delivery: Option<Arc<dyn Deliver>>,
}

impl RunContext {
    /// An error is one of the settings or the set-up.
    pub fn new(options: RunOptions) -> Result<Self> {
        let (settings, exec, mode) = (options.settings, options.exec, options.mode);
        let mut variables = options.variables;
        let session = Arc::new(options.session);
        let repo = &session.repo;
        let root = &repo.checkout.root;
        let redactor = learn_secrets(&session, &mut variables)?;
        let ledger = Arc::new(Ledger::new(settings.max_tokens));
        let proxy = options.network.as_ref().map(|it| it.proxy.as_ref());
        let agents = RunAgents::start(&settings, &exec, &variables, &ledger, proxy)?;
        let dir = settings.require_working_dir(root)?;
        if mode.allows_worker() {
            agents.worker.check(&dir)?;
            if let Some(proxy) = proxy {
                proxy.allow(agents.worker.model_hosts(&variables)?);
            }
        }
        let agent = mode.allows_worker().then_some(&agents.judge);
        let judge = Judge::new(&settings, &variables, &exec, agent, root)?;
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
            rules: redactor.clean(&rules.general()).truncate_middle(RULES_KEPT),
            judge: judge.info.clone(),
            worker: agents.worker.capabilities(),
            keys: agents.worker.keys(),
            mode,
            continues: options.continues,
            questions,
            settings: settings.to_record(&redactor)?,
        };
        let project = Project {
            repo: repo.clone(),
            settings: settings.clone(),
            rules: rules.clone(),
            exec,
            redactor: redactor.clone(),
            run_dir: session.dir.clone(),
            session: start.mode.allows_worker().then(|| session.clone()),
            earlier_workers: session.earlier_workers(),
            set_up_on: options.set_up_on,
            proposal: options.proposal,
        };
        let inspector = Inspector::new(project);
        if start.mode.allows_worker() {
            session.prepare_for_a_worker(&redactor)?;
        }
        Ok(Self {
            session,
            start,
            settings,
            worker: agents.worker,
            verifier: agents.verifier,
            judge,
            ledger,
            network: options.network,
            rules,
            inspector,
            redactor,
            delivery: options.delivery,
        })
    }

    /// The work as it stands, which also becomes a checkpoint.
    pub(super) async fn capture(&self, care: Care) -> Result<TreeState> {
        let session = self.session.clone();
        Ok(blocking(move || session.keeper.capture(care)).await?.work)
    }

    /// Waits for the proxy to refuse a new host. Safe to cancel.
    pub(super) async fn next_refusal(&self) -> Option<Event> {
        let host = self.network.as_ref()?.proxy.next_refusal().await?;
        let host = self.redactor.clean(&host.to_string());
        Some(Event::HostRefused { host })
    }

    pub(super) fn repo(&self) -> &Arc<Repo> {
        &self.session.repo
    }
}

/// Adds the secrets of the checkout's `.env` files to `variables`, and keeps them out of the log.
fn learn_secrets(session: &Session, variables: &mut Variables) -> Result<Redactor> {
    variables.add_secrets(session.env_secrets()?);
    let redactor = variables.redactor();
    logging::set_redactor(redactor.clone());
    Ok(redactor)
}
