//! Puts a supervised run together, and refuses one that cannot work before any agent starts.
//!
//! The CLI and the GitHub Action each fill in [`RunOptions`]. From those, [`RunContext`] builds the
//! parts that every task uses: the *worker* (the agent that does the job), the *judge* (the model
//! that watches it), the *verifier* (the agent that reviews the work) and the *inspector* (which
//! runs the user's `verify` command in a clean copy). The action also supplies a [`Deliver`], which
//! pushes the work.

use std::{path::Path, sync::Arc};

use anyhow::Result;

use super::secret_watch::SecretWatch;
use crate::{
    evidence::{Inspector, Project, PullRequestContext},
    gateway::Ledger,
    judge::Judge,
    logging,
    model::{
        Actor, Continues, Event, FORMAT, Finding, Mergeability, Mode, Outcome, Question, Start,
        TreeId, TreeState, VerifierInfo,
    },
    network::Proxy,
    observe::AgentInstructions,
    process::ExecEnv,
    repo::{Care, EnvSecrets, Repo, not_fetched},
    sandbox::ChecksSandbox,
    secrets::Redactor,
    session::{Session, kept_probes},
    settings::{Settings, Variables},
    util::blocking,
    worker::{RunAgents, Worker},
};

/// How many bytes of the repository's rules the timeline, the run's record, keeps.
const RULES_KEPT: usize = 16_000;

/// What a run is made from.
pub struct RunOptions {
    /// The run's directory and its git repository.
    pub session: Session,
    pub settings: Settings,
    /// Foreman's environment variables, with the secrets among them.
    pub variables: Variables,
    /// The account and the environment for the worker and for every command in the settings.
    pub exec: ExecEnv,
    /// The same outside any sandbox, if no worker and no fork wrote the code that the run starts
    /// from. `verify` runs there once if it fails on that code.
    pub users_exec: Option<ExecEnv>,
    /// In the GitHub Actions, what the checks have in place of the worker's home and temporary files.
    pub checks_sandbox: Option<Arc<ChecksSandbox>>,
    /// The proxy that the run's programs must go through, or `None` if the network is open.
    pub network: Option<RestrictedNetwork>,
    /// Whether a worker does the job, or existing work is checked.
    pub mode: Mode,
    /// The earlier run that this one goes on from.
    pub continues: Option<Continues>,
    /// Whether the run is to end at once unless `verify` passes on the old code.
    pub needs_a_green_base: bool,
    /// Whether the run is to repair CI, which fails on what is checked out.
    pub is_a_repair: bool,
    /// The tree of files that the `setup` command installed the dependencies for, if that is not
    /// the one that is checked out.
    pub set_up_on: Option<TreeId>,
    /// What pushes the work. With `None`, the work stays in the checkout and in a patch.
    pub delivery: Option<Arc<dyn Deliver>>,
    /// Whether saving may go on for more than a few seconds after a cancel. That is so in the GitHub
    /// Action, whose post step waits for it.
    pub may_outlast_a_cancel: bool,
    /// What the verifier needs to describe the work. It is `None` unless that is for a pull
    /// request.
    pub proposal: Option<PullRequestContext>,
}

/// A network in which a run's programs can reach only the hosts that a proxy allows.
pub struct RestrictedNetwork {
    pub proxy: Arc<Proxy>,
    /// Whether no worker wrote any of the old code. If so, the hosts that `verify` reaches on that
    /// code stay allowed.
    pub trusts_the_base: bool,
}

/// What the supervisor asks of whatever takes the work off the machine, such as a push to GitHub.
///
/// Each method that is given the repository may block, since it is called off the async runtime's thread.
pub trait Deliver: Send + Sync {
    /// Returns sentences for the worker, on how to hand in its work.
    fn terms(&self) -> Vec<String>;

    /// Tells `repo` of new commits on the branch that the work is meant for, if it can.
    fn follow_upstream(&self, repo: &Repo);

    /// Returns reminders of what the worker could still do to make `work` ready.
    fn review(&self, repo: &Repo, redactor: &Redactor, work: &TreeState) -> Result<Vec<Finding>>;

    /// Delivers the work. A run finishes only after this, and after an error it asks a person
    /// instead. A second call adds what the first had no time for.
    fn deliver(&self, order: &DeliveryOrder) -> Result<()>;

    /// Returns what was seen to stand in the way of merging the finished work that was delivered.
    fn last_mergeability(&self) -> Mergeability;
}

/// The work to deliver.
pub struct DeliveryOrder<'a> {
    pub repo: &'a Repo,
    pub redactor: &'a Redactor,
    pub work: &'a TreeState,
    pub outcome: Outcome,
    /// The verifier's line about the change.
    pub title: Option<&'a str>,
    /// If this is set, time is short, and larger files are left out.
    pub max_file_bytes: Option<u64>,
    /// Where to keep what can be neither pushed nor put in a patch.
    pub run_dir: &'a Path,
}

/// The parts of a run that never change, with which every task is carried out.
pub struct RunContext {
    pub(super) session: Arc<Session>,
    /// The first line of the run's timeline.
    pub(super) start: Start,
    /// The settings as they were given. Unlike those in `start`, they are not redacted.
    pub(super) settings: Settings,
    pub(super) worker: Worker,
    pub(super) verifier: Worker,
    pub(super) judge: Judge,
    /// The run's count of tokens.
    pub(super) ledger: Arc<Ledger>,
    pub(super) network: Option<RestrictedNetwork>,
    /// The repository's rules for agents, such as `AGENTS.md`, as they were at the start.
    pub(super) rules: AgentInstructions,
    pub(super) inspector: Inspector,
    pub(super) redactor: Redactor,
    pub(super) secret_watch: Arc<SecretWatch>,
    pub(super) delivery: Option<Arc<dyn Deliver>>,
    pub(super) may_outlast_a_cancel: bool,
}

impl RunContext {
    /// Builds the run's parts, and checks that they can work. An error is one of the settings or
    /// the set-up.
    pub fn new(options: RunOptions) -> Result<Self> {
        let (settings, mode) = (options.settings.for_mode(&options.mode), options.mode);
        let (session, mut variables) = (Arc::new(options.session), options.variables);
        let (repo, root) = (&session.repo, &session.repo.checkout.root);
        let (redactor, secret_watch) = learn_secrets(&session, &mut variables)?;
        let ledger = Arc::new(Ledger::new(settings.max_tokens));
        let proxy = options.network.as_ref().map(|it| it.proxy.as_ref());
        let agents_exec = session.exec_for_agents(&options.exec);
        let agents = RunAgents::start(&settings, &agents_exec, &variables, &ledger, proxy)?;
        let dir = settings.require_working_dir(root)?;
        agents.prepare(&mode, &dir, &variables, proxy)?;
        let agent = agents.to_judge_in(&mode);
        let judge = Judge::new(&settings, &variables, &options.exec, agent, root)?;
        let rules = AgentInstructions::read(repo)?;
        let questions = questions_for(&judge, &settings, &mode, &redactor)?;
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
            verifier: own_verifier(&mode, &settings, &agents.verifier, &redactor),
            mode,
            continues: kept_probes::admit(options.continues, &redactor),
            needs_a_green_base: options.needs_a_green_base,
            ci_fails_on: options.is_a_repair.then(|| repo.opened.tree.clone()),
            questions,
            settings: settings.to_record(&redactor)?,
        };
        let project = Project {
            repo: repo.clone(),
            settings: settings.clone(),
            rules: rules.clone(),
            exec: options.exec,
            users_exec: options.users_exec,
            kept_room: None,
            sandbox: options.checks_sandbox,
            redactor: redactor.clone(),
            run_dir: session.dir.clone(),
            session: start.mode.allows_worker().then(|| session.clone()),
            mode: start.mode.clone(),
            earlier_workers: session.earlier_workers(),
            set_up_on: options.set_up_on,
            not_fetched: not_fetched::describe(&repo.checkout, options.proposal.is_some()),
            proposal: options.proposal,
        };
        if start.mode.allows_worker() {
            session.repo.set_job(&settings.job);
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
            inspector: Inspector::new(project),
            redactor,
            secret_watch: Arc::new(secret_watch),
            delivery: options.delivery,
            may_outlast_a_cancel: options.may_outlast_a_cancel,
        })
    }

    /// Records all the files of the checkout as a git tree, which is also kept as a checkpoint.
    pub(super) async fn capture(&self, care: Care) -> Result<TreeState> {
        let session = self.session.clone();
        let work = blocking(move || session.keeper.capture(care)).await?.work;
        // This comes second, so that it knows each secret that the tree can hold.
        self.search_for_secrets(EnvSecrets::QUICK).await?;
        Ok(work)
    }

    /// Learns the secrets of `.env` files that are new or changed, among `max_entries` directory
    /// entries.
    pub(super) async fn search_for_secrets(&self, max_entries: usize) -> Result<()> {
        let watch = self.secret_watch.clone();
        blocking(move || {
            watch.search(max_entries);
            Ok(())
        })
        .await
    }

    /// Waits for the proxy to refuse a new host. It returns `None` at once if the network is open,
    /// and is safe to cancel.
    pub(super) async fn next_refusal(&self) -> Option<Event> {
        let host = self.network.as_ref()?.proxy.next_refusal().await?;
        let host = self.redactor.clean(&host.to_string());
        Some(Event::HostRefused { host })
    }

    /// The agent that plays the role of `actor`.
    pub(super) fn agent_of(&self, actor: Actor) -> &Worker {
        if actor.is_worker() {
            &self.worker
        } else {
            &self.verifier
        }
    }

    pub(super) fn repo(&self) -> &Arc<Repo> {
        &self.session.repo
    }
}

/// Describes the verifier, unless there is none or the description of the worker covers it.
fn own_verifier(
    mode: &Mode,
    settings: &Settings,
    verifier: &Worker,
    redactor: &Redactor,
) -> Option<VerifierInfo> {
    let choice = verifier.choice();
    let is_its_own = settings.has_its_own_verifier() || !mode.allows_worker();
    (mode.allows_verifier() && is_its_own).then(|| VerifierInfo {
        agent: choice.kind,
        model: choice.model.as_deref().map(|model| redactor.clean(model)),
        capabilities: verifier.capabilities(),
        keys: verifier.keys(),
    })
}

/// Adds the secrets of the checkout's `.env` files to `variables`, and keeps them out of the log.
fn learn_secrets(session: &Session, variables: &mut Variables) -> Result<(Redactor, SecretWatch)> {
    let mut secrets = session.env_secrets()?;
    variables.add_secrets(secrets.learn(EnvSecrets::WHOLE));
    let redactor = variables.redactor();
    logging::set_redactor(redactor.clone());
    Ok((redactor.clone(), SecretWatch::new(secrets, redactor)))
}

/// The run's questions, which `judge` must be able to answer if a worker is to run.
fn questions_for(
    judge: &Judge,
    settings: &Settings,
    mode: &Mode,
    redactor: &Redactor,
) -> Result<Vec<Question>> {
    let questions = settings.all_questions(redactor)?;
    // A fork's pull request has no key for a model, and is still worth checking.
    if mode.allows_worker() {
        judge.ensure_can_answer(&questions)?;
    }
    Ok(questions)
}
