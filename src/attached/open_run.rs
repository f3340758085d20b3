//! The run of one request to a person's own agent, from the first line of its timeline (its record
//! of events) to the last.
//!
//! Each event of the agent is a new process, so an [`OpenRun`] is stored as JSON between them. Each
//! process restores the policy, which takes the decisions, from the timeline, gives it one event,
//! and appends the result. A repository is *trusted* if the person has run `foreman trust` in it.
//! Only then are its settings read and its checks run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    hook_event::{AgentMode, HookCall, UserRequest},
    place::AgentFolder,
    session::ROOM_DIR,
    trust,
};
use crate::{
    judge::Judge,
    model::{Capabilities, Event, FORMAT, Mode, Record, RunId, Start, TurnId, WorkerKind},
    policy::{Effect, Policy},
    process::ExecEnv,
    repo::EnvSecrets,
    secrets,
    session::StartingState,
    settings::{
        Given, JOB_LIMIT, Settings, SettingsLayer, Sources, Variables,
        credentials::is_foremans_alone,
    },
    temp_dir, text,
    timeline::{Timeline, TimelineWriter},
};

/// This stands in a job between a request that was only planned for, and the message after it.
const AFTER_A_PLAN: &str =
    "The agent was only to plan that. The next message, which may take up the plan or drop it, is:";
/// What the person has said in effect, when they end the planning with no message.
const GO_AHEAD: &str = "Carry out the plan.";
/// The turn that every line of an attached run names. The hook for a tool call reads only the
/// latest lines of the timeline, so it could not count the turns.
pub const TURN: TurnId = TurnId(1);

/// What a later process needs to go on with a run.
///
/// A run may be open while Foreman is upgraded, so the stored names of the fields must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenRun {
    /// The run's directory, which has its timeline.
    pub dir: PathBuf,
    /// The folder that the agent works in, and whether it is trusted.
    pub place: AgentFolder,
    /// The files as they were at the request. They are recorded only in a trusted repository.
    pub starting_state: Option<StartingState>,
    /// Whether the agent has called a tool since the request. If not, it has changed no file.
    pub has_used_a_tool: bool,
    /// Whether the request waits in the agent's queue, behind a turn that is still under way.
    pub is_queued: bool,
    #[serde(default)]
    id: RunId,
    started_at: jiff::Timestamp,
    agent: WorkerKind,
    /// The settings as they were at the request, so that the agent cannot change them.
    sources: Sources,
    /// The model that Pi's menu has chosen as the judge, if the agent is Pi.
    pi_classifier: Option<String>,
    /// The git directory of Foreman's own that holds `starting_state`.
    store: PathBuf,
    /// No line of the timeline before this offset matters for a tool call.
    forgotten_bytes: u64,
    /// The secrets since the request. The agent may change or delete a file, and then quote it.
    #[serde(default)]
    env_secrets: EnvSecrets,
    /// Whether the agent has been planning ever since the request. Such a run has no timeline yet.
    #[serde(default)]
    has_only_planned: bool,
}

impl OpenRun {
    /// Begins the run of `request`, and unless the agent is to plan, writes its first line. The
    /// run's git directory goes into `session_dir`. `planned` is the run before, if that ended in
    /// planning. This one takes over its request and its unchecked work.
    ///
    /// It returns `None` if the setting `back-to-work` is off, which turns the plugin off.
    pub fn begin(
        hook: &HookCall,
        request: &UserRequest,
        session_dir: &Path,
        mode: AgentMode,
        planned: Option<&mut Self>,
    ) -> Result<Option<Self>> {
        let (id, place) = (RunId::generate(), AgentFolder::of(&hook.cwd)?);
        let trusted_root = place.is_trusted.then_some(place.root.as_path());
        let mut run = Self {
            sources: Sources::read(trusted_root, flags(request))?,
            dir: place.runs_dir.join(id.as_str()),
            store: session_dir.join(id.as_str()),
            env_secrets: EnvSecrets::of_folder(&place.root),
            place,
            starting_state: None,
            has_used_a_tool: false,
            is_queued: false,
            started_at: jiff::Timestamp::now(),
            agent: hook.agent,
            pi_classifier: request.classifier.clone(),
            forgotten_bytes: 0,
            id,
            has_only_planned: mode == AgentMode::Planning,
        };
        let settings = run.settings()?;
        // A repository cannot turn on what the person has turned off, so the settings are also
        // merged without its file.
        let own = Sources {
            file: None,
            ..run.sources.clone()
        };
        if !settings.back_to_work || !own.settings(&run.place.root)?.back_to_work {
            return Ok(None);
        }
        // The secrets are only to be masked, so they are read in an untrusted folder too.
        run.learn_secrets(&request.text, run.place.entries_to_search());
        if let Some(planned) = planned {
            run.take_over(planned);
        }
        if run.place.is_trusted && run.starting_state.is_none() {
            // This fails in a repository with no commit, which has nothing to compare with. The
            // replies can still be reviewed, so the run goes on without checks.
            match StartingState::record(&run.place.root, &run.store, &exec_env()) {
                Ok(state) => run.starting_state = Some(state),
                Err(error) => tracing::debug!("the work will not be checked: {error:#}"),
            }
        }
        if !run.has_only_planned {
            run.write_start().inspect_err(|_| run.close())?;
        }
        Ok(Some(run))
    }

    /// Puts the request of `planned` before this run's own. If the agent had done some work before
    /// it turned to planning, this run is measured from the start of that work.
    fn take_over(&mut self, planned: &mut Self) {
        let job = job_after_a_plan(planned.sources.job(), self.sources.job());
        self.sources.flags.insert("job".into(), job);
        if planned.has_used_a_tool && self.place.is_trusted && self.place.root == planned.place.root
        {
            self.has_used_a_tool = true;
            self.starting_state = planned.starting_state.take();
            std::mem::swap(&mut self.store, &mut planned.store);
        }
    }

    /// Writes the first line of a run that has only planned so far.
    pub fn end_planning(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_only_planned) {
            let job = job_after_a_plan(self.sources.job(), GO_AHEAD);
            self.sources.flags.insert("job".into(), job);
            self.write_start()?;
        }
        Ok(())
    }

    /// Creates the run's directory, and the first line of its timeline.
    fn write_start(&self) -> Result<()> {
        let settings = &self.settings()?;
        let variables = self.variables(&[]);
        let state = self.starting_state.as_ref();
        let start = Start {
            format: FORMAT,
            foreman_version: env!("CARGO_PKG_VERSION").into(),
            run: self.id.clone(),
            started_at: self.started_at,
            base: state.map(|it| it.base.clone()).unwrap_or_default(),
            start_tree: state.map(|it| it.tree.clone()).unwrap_or_default(),
            rules: Default::default(),
            judge: self.judge(settings, &variables)?.info,
            // Through its hooks the agent takes a message in mid-turn, and can be sent back.
            worker: Capabilities {
                steers: true,
                resumable: true,
                reports_cost: false,
                reports_tokens: false,
            },
            keys: Default::default(),
            verifier: None,
            mode: Mode::Attached {
                has_checks: state.is_some(),
            },
            continues: None,
            needs_a_green_base: false,
            ci_fails_on: None,
            questions: Vec::new(),
            settings: settings.to_record(&variables.redactor())?,
        };
        fs_err::create_dir_all(&self.dir)?;
        let event = Event::Started(Box::new(start));
        TimelineWriter::create(&self.dir)?.append(&Record { at_ms: 0, event })
    }

    /// Learns the secrets of the `.env` files that `text` names, and of those among `max_entries`
    /// directory entries.
    pub fn learn_secrets(&mut self, text: &str, max_entries: usize) {
        let named = self.place.env_files_named_in(text);
        self.env_secrets.include(named);
        self.env_secrets.learn(max_entries);
    }

    /// Foreman's environment variables, and all the secrets that it knows of. Those include any
    /// that the request and `texts` show by their form, such as the password in a URL.
    pub fn variables(&self, texts: &[&str]) -> Variables {
        let mut variables = Variables::of_process();
        variables.add_secrets(self.env_secrets.known());
        for text in [self.sources.job()].iter().chain(texts) {
            variables.add_secrets(secrets::in_prose(text));
        }
        variables
    }

    /// Whether the person has taken back the repository's trust since the request.
    pub fn has_lost_its_trust(&self) -> bool {
        self.place.is_trusted && !trust::is_trusted(&self.place.root)
    }

    /// The run's settings, as they apply to the person's own agent.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.sources.settings(&self.place.root)?;
        // The files' own values are for the agent that `foreman run` starts.
        settings.worker = self.agent;
        settings.worker_args.0.clear();
        if !self.sources.flags.contains_key("model") {
            settings.model = None;
        }
        // Foreman starts no agent here, so there is no verifier, an agent that reviews the work.
        settings.require_verifier = false;
        Ok(settings)
    }

    /// Makes the judge, the model that is asked about the request and the reply.
    pub fn judge(&self, settings: &Settings, variables: &Variables) -> Result<Judge> {
        // In a folder that is not trusted, the program in `judge-command` could load that folder's
        // code, so it runs in the session's directory.
        let own_dir = self
            .store
            .parent()
            .context("the session has no directory")?;
        let dir = if self.place.is_trusted {
            &self.place.root
        } else {
            own_dir
        };
        Judge::attached(
            settings,
            variables,
            &exec_env(),
            dir,
            self.pi_classifier.as_deref(),
        )
    }

    /// Restores the policy from the timeline, as far as `event` needs it. A tool call needs only
    /// the latest lines.
    pub fn policy_for(&self, event: &Event) -> Result<Policy> {
        let offset = match event {
            Event::ToolFinished { .. } => self.forgotten_bytes,
            _ => 0,
        };
        Ok(Policy::restore(&Timeline::open_from(&self.dir, offset)?))
    }

    /// Records `event` and what `policy` decides about it, and returns the effects.
    pub fn feed(&mut self, policy: &mut Policy, event: Event) -> Result<Vec<Effect>> {
        let elapsed = jiff::Timestamp::now().duration_since(self.started_at);
        // Processes share only the wall clock. If that was set back, the time counts as 0.
        let at_ms = u64::try_from(elapsed.as_millis()).unwrap_or_default();
        let effects = policy.step(at_ms, &event);
        let outputs = effects.iter().filter_map(|effect| match effect {
            Effect::Record(decision) => Some(Event::Decided(decision.clone())),
            Effect::End(summary) => Some(Event::Ended(summary.clone())),
            _ => None,
        });
        let mut writer = TimelineWriter::reopen(&self.dir)?;
        for event in [event].into_iter().chain(outputs) {
            writer.append(&Record { at_ms, event })?;
        }
        // The lines so far no longer matter for the next tool calls.
        if policy.has_forgotten_the_past() {
            self.forgotten_bytes = writer.length()?;
        }
        Ok(effects)
    }

    /// Where the session keeps its clean copy of the project, from one check to the next.
    pub fn room_dir(&self) -> PathBuf {
        self.store.with_file_name(ROOM_DIR)
    }

    /// Restores the policy, and feeds it one event.
    pub fn restore_and_feed(&mut self, event: Event) -> Result<Vec<Effect>> {
        let mut policy = self.policy_for(&event)?;
        self.feed(&mut policy, event)
    }

    /// Ends a run that has no ending yet.
    pub fn cancel(mut self) {
        // A run whose timeline is damaged stays without an ending, and must not block the next.
        if !self.has_only_planned
            && let Err(error) = self.restore_and_feed(Event::Cancelled)
        {
            tracing::debug!("the run was not ended: {error:#}");
        }
        self.close();
    }

    /// Removes the run's git directory, if it has one.
    pub fn close(&self) {
        // What cannot be removed now goes with the session's directory.
        if self.store.exists()
            && let Err(error) = temp_dir::remove(&self.store)
        {
            tracing::debug!("the run's git directory was not removed: {error}");
        }
    }
}

/// The environment for the programs that check a reply: the user's own, less the tokens and the
/// judge's key.
pub fn exec_env() -> ExecEnv {
    ExecEnv::inheriting(is_foremans_alone)
}

/// The job for `message`, which follows the plan for `request`.
fn job_after_a_plan(request: &str, message: &str) -> Given {
    let job = format!("{request}\n\n{AFTER_A_PLAN}\n\n{message}");
    Given::Text(text::truncate_middle(&job, JOB_LIMIT).into_owned())
}

/// What the agent says of a request, as settings that outrank both settings files.
fn flags(request: &UserRequest) -> SettingsLayer {
    let job = match request.text.trim() {
        "" => "(a message with no text)".into(),
        // The agent has the whole message in any case, so a longer one is no reason to refuse.
        text => text::truncate_between_words(text, JOB_LIMIT).into_owned(),
    };
    let mut flags = SettingsLayer::default();
    flags.insert("job".into(), Given::Text(job));
    if let Some(model) = &request.model {
        flags.insert("model".into(), Given::Text(model.clone()));
    }
    if let Some(is_on) = request.back_to_work {
        flags.insert("back-to-work".into(), Given::Text(is_on.to_string()));
    }
    flags
}
