//! The run of one request, from its first line to its last.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    hook_event::{Hook, Request},
    place::Place,
    trust,
};
use crate::{
    judge::Judge,
    model::{Capabilities, Event, FORMAT, Mode, Record, RunId, Start, TurnId, WorkerKind},
    policy::{Effect, Policy},
    process::ExecEnv,
    secrets,
    session::StartingState,
    settings::{
        Given, Settings, SettingsLayer, Sources, Variables, credentials::is_foremans_alone,
    },
    temp_dir, text,
    timeline::{Timeline, TimelineWriter},
};

const MAX_REQUEST_BYTES: usize = 16_000;
/// The turn that every line of an attached run names. The hook for a tool call reads only the
/// latest lines of the timeline, so it could not count the turns.
pub const TURN: TurnId = TurnId(1);

/// What a later process needs to go on with a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenRun {
    pub dir: PathBuf,
    pub place: Place,
    /// There if the repository is trusted.
    pub starting_state: Option<StartingState>,
    pub has_used_a_tool: bool,
    /// The request waits in a queue, behind a turn that is still under way.
    pub is_queued: bool,
    started_at: jiff::Timestamp,
    agent: WorkerKind,
    /// As they were at the request, so that the agent cannot change them.
    sources: Sources,
    pi_classifier: Option<String>,
    store: PathBuf,
    /// No line of the timeline before this offset matters for a tool call.
    forgotten_bytes: u64,
}

impl OpenRun {
    /// `None` if Back to Work is off. `session_dir` takes the run's git store.
    pub fn begin(hook: &Hook, request: &Request, session_dir: &Path) -> Result<Option<Self>> {
        let (id, place) = (RunId::generate(), Place::of(&hook.cwd)?);
        let trusted_root = place.is_trusted.then_some(place.root.as_path());
        let mut run = Self {
            sources: Sources::read(trusted_root, flags(request))?,
            dir: place.runs_dir.join(id.as_str()),
            store: session_dir.join(id.as_str()),
            place,
            starting_state: None,
            has_used_a_tool: false,
            is_queued: false,
            started_at: jiff::Timestamp::now(),
            agent: hook.agent,
            pi_classifier: request.classifier.clone(),
            forgotten_bytes: 0,
        };
        let settings = run.settings()?;
        // A repository cannot turn on what the person has turned off.
        let own = Sources {
            file: None,
            ..run.sources.clone()
        };
        if !settings.back_to_work || !own.settings(&run.place.root)?.back_to_work {
            return Ok(None);
        }
        if run.place.is_trusted {
            // A repository with no commit has nothing to compare with.
            run.starting_state =
                StartingState::record(&run.place.root, &run.store, &exec_env()).ok();
        }
        run.write_start(id, &settings)
            .inspect_err(|_| run.close())?;
        Ok(Some(run))
    }

    fn write_start(&self, id: RunId, settings: &Settings) -> Result<()> {
        let variables = self.variables(&[]);
        let state = self.starting_state.as_ref();
        let start = Start {
            format: FORMAT,
            foreman_version: env!("CARGO_PKG_VERSION").into(),
            run: id,
            started_at: self.started_at,
            base: state.map(|it| it.base.clone()).unwrap_or_default(),
            start_tree: state.map(|it| it.tree.clone()).unwrap_or_default(),
            rules: Default::default(),
            judge: self.judge(settings, &variables)?.info,
            worker: Capabilities {
                steers: true,
                resumable: true,
                reports_cost: false,
                reports_tokens: false,
            },
            keys: Default::default(),
            mode: Mode::Attached {
                has_checks: state.is_some(),
            },
            continues: None,
            questions: Vec::new(),
            settings: settings.to_record(&variables.redactor())?,
        };
        fs_err::create_dir_all(&self.dir)?;
        let event = Event::Started(Box::new(start));
        TimelineWriter::create(&self.dir)?.append(&Record { at_ms: 0, event })
    }

    /// With the secrets that the request and `texts` show by their form, such as a URL's password.
    pub fn variables(&self, texts: &[&str]) -> Variables {
        let mut variables = self.place.variables();
        for text in [self.sources.job()].iter().chain(texts) {
            variables.add_secrets(secrets::in_prose(text));
        }
        variables
    }

    /// The person may take the trust back in mid-turn.
    pub fn has_lost_its_trust(&self) -> bool {
        self.place.is_trusted && !trust::is_trusted(&self.place.root)
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.sources.settings(&self.place.root)?;
        // The files' own values are for the agent that `foreman run` starts.
        settings.worker = self.agent;
        settings.worker_args.0.clear();
        settings.model = settings
            .model
            .filter(|_| self.sources.flags.contains_key("model"));
        settings.require_verifier = false;
        Ok(settings)
    }

    pub fn judge(&self, settings: &Settings, variables: &Variables) -> Result<Judge> {
        // In a folder that is not trusted, `judge-command` could load that folder's code.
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

    /// The policy, as far as `event` needs it. A tool call needs only the latest lines.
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
        if policy.has_forgotten_the_past() {
            self.forgotten_bytes = writer.length()?;
        }
        Ok(effects)
    }

    /// Ends a run that has no ending yet. One whose timeline is damaged stays without.
    pub fn cancel(mut self) {
        let policy = self.policy_for(&Event::Cancelled);
        let cancelled = policy.and_then(|mut policy| self.feed(&mut policy, Event::Cancelled));
        if let Err(error) = cancelled {
            tracing::debug!("the run was not ended: {error:#}");
        }
        self.close();
    }

    pub fn close(&self) {
        temp_dir::remove(&self.store).ok();
    }
}

/// The user's environment, less the tokens and the judge's key.
pub fn exec_env() -> ExecEnv {
    ExecEnv::inheriting(is_foremans_alone)
}

/// What the agent says of a request outranks both settings files.
fn flags(request: &Request) -> SettingsLayer {
    let job = match request.text.trim() {
        "" => "(a message with no text)".into(),
        text => text::truncate_middle(text, MAX_REQUEST_BYTES).into_owned(),
    };
    let given = [
        ("job", Some(job)),
        ("model", request.model.clone()),
        (
            "back-to-work",
            request.back_to_work.map(|it| it.to_string()),
        ),
    ];
    let given = given.into_iter();
    given
        .filter_map(|(name, value)| Some((name.into(), Given::Text(value?))))
        .collect()
}
