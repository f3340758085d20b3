//! The handle through which the rest of Foreman checks an agent and runs its turns. A turn is one
//! process of the agent, from a prompt to its reply.
//!
//! A run makes one [`Worker`] for each role: the worker proper, which does the job, the verifier,
//! which reviews it, and the judge, which answers yes/no questions about the run, if an agent is to
//! do that. The handle also arranges the agent's keys. With the gateway, a proxy on loopback, the
//! agent gets only dummy keys and Foreman counts its tokens. Without it, the agent holds the real
//! ones.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail, ensure};
use tokio::sync::mpsc;

use super::{
    access::ModelAccess,
    driver,
    interface::{Activity, Control, TurnRequest, TurnResult},
    prompt_files::PromptFiles,
    registry,
    spec::{AgentSpec, Launch, Package},
};
use crate::{
    gateway::Gateway,
    model::{AgentError, Capabilities, KeyHolders, Role, Seconds},
    process::ExecEnv,
    settings::{
        AgentChoice, ChoiceSettings, Host, Settings, Variables, credentials::is_model_variable,
    },
    temp_dir::TempDir,
};

/// The settings of a run that hold for an agent in any role.
#[derive(Clone, Copy, Debug)]
pub(super) struct AgentOptions {
    /// Whether the worker may run any command, whatever its own permission rules say.
    pub(super) full_access: bool,
    /// How long a silence counts as a hang.
    pub(super) idle_seconds: Seconds,
    /// The least time between two of the judge's assessments of a running worker.
    pub(super) min_interval_seconds: Seconds,
    wants_gateway: bool,
    has_cost_limit: bool,
    has_token_limit: bool,
    has_allowed_hosts: bool,
}

impl AgentOptions {
    pub(super) fn of(settings: &Settings) -> Self {
        Self {
            full_access: settings.full_access,
            idle_seconds: settings.idle_seconds,
            min_interval_seconds: settings.min_interval_seconds,
            wants_gateway: settings.gateway,
            has_cost_limit: settings.max_cost_usd.is_some(),
            has_token_limit: settings.max_tokens.is_some(),
            has_allowed_hosts: !settings.allowed_hosts.is_empty(),
        }
    }
}

/// The agent that was chosen for a role, with the environment that it runs in. It keeps nothing
/// from one turn to the next.
#[derive(Clone)]
pub struct Worker {
    spec: &'static AgentSpec,
    choice: Arc<AgentChoice>,
    options: AgentOptions,
    access: ModelAccess,
    /// The environment with the agent's real keys. Each turn swaps the gateway's dummies into a
    /// copy.
    exec: ExecEnv,
    keys: KeyHolders,
    gateway: Option<Arc<Gateway>>,
    /// Whether the calls to the chosen model are set to go through a gateway, which counts their
    /// tokens.
    is_metered: bool,
}

/// The advice for an agent whose key was rejected although the gateway saw no call from it.
const WENT_AROUND_THE_GATEWAY: &str = "The agent never called Foreman's gateway, so its own configuration names \
    another address, where a dummy key is of no use. Put that address in the provider's variable, such as \
    OPENAI_BASE_URL, or set `gateway` to false.";

impl Worker {
    /// The agent that `settings` choose for `role`, with no gateway.
    ///
    /// It runs in `exec`, with those of Foreman's `variables` added that it needs to reach its
    /// model. In the GitHub Action, that is how it gets its key.
    pub fn new(role: Role, settings: &Settings, exec: &ExecEnv, variables: &Variables) -> Self {
        let (choice, options) = (settings.agent(role), AgentOptions::of(settings));
        let spec = registry::spec(choice.kind);
        let mut access = ModelAccess::new(spec, &choice, variables);
        let other = settings.agent(match role {
            Role::Verifier => Role::Worker,
            Role::Worker | Role::Judge | Role::Writer => Role::Verifier,
        });
        access.leave_keys_to(&ModelAccess::new(
            registry::spec(other.kind),
            &other,
            variables,
        ));
        let mut exec = exec.clone();
        for (name, value) in variables.iter() {
            if access.uses_variable(name) && !value.is_empty() {
                exec.set(name, value);
            }
        }
        Self {
            spec,
            choice: Arc::new(choice),
            options,
            keys: KeyHolders {
                gateway: Vec::new(),
                agent: credentials_in(&exec, &access),
            },
            is_metered: options.wants_gateway && access.is_served_by_gateway(variables),
            access,
            exec,
            gateway: None,
        }
    }

    /// Whether the agent is given the variable `name`, or a dummy in its place.
    pub(super) fn uses_variable(&self, name: &str) -> bool {
        self.access.uses_variable(name)
    }

    /// Whether the gateway is to hold the key in the variable `name` for this agent's sake.
    pub(super) fn needs_from_gateway(&self, name: &str) -> bool {
        self.options.wants_gateway && self.access.can_use_gateway() && self.uses_variable(name)
    }

    /// Sends the agent's calls through `gateway`, if that has a key for it, and records who then
    /// holds which key. `shared` is the environment that every command of the run gets, without the
    /// agent's own variables.
    pub(super) fn use_gateway(&mut self, gateway: &Arc<Gateway>, shared: &ExecEnv) {
        let mut hidden = gateway.keys(self.choice.role);
        if hidden.is_empty() {
            return;
        }
        // The gateway holds all that the agent needs, so any other secret under a provider's
        // prefix, such as an admin key, is taken away.
        for name in &self.keys.agent {
            let is_spare = is_model_variable(name) && !hidden.contains(&name.as_str());
            if is_spare && self.is_metered && shared.get(name).is_none() {
                self.exec.unset(name);
            }
        }
        // The run's report names who held each key. That is worked out from the environment that a
        // turn will see.
        let mut seen = self.exec.clone();
        gateway.point_at(&mut seen, self.choice.role);
        // A key that the user passes to `verify`, their command that checks the work, is not
        // hidden, since that runs the worker's code.
        hidden.retain(|name| shared.get(name).is_none());
        for name in &hidden {
            seen.unset(name);
        }
        self.keys = KeyHolders {
            gateway: hidden.into_iter().map(String::from).collect(),
            agent: credentials_in(&seen, &self.access),
        };
        self.gateway = Some(gateway.clone());
    }

    /// A place for the texts that do not fit in one prompt of this agent's.
    pub fn prompt_files(&self) -> PromptFiles {
        PromptFiles::new(&self.exec)
    }

    pub fn choice(&self) -> &AgentChoice {
        &self.choice
    }

    /// The same agent, within the limits of `exec`, whose variables are laid over its own.
    #[must_use]
    pub fn with_variables_of(&self, exec: &ExecEnv) -> Self {
        let mut agent = self.clone();
        agent.exec.env.extend(exec.env.clone());
        agent.exec.confinement = exec.confinement.clone();
        agent
    }

    /// Runs one turn, and passes each thing that the agent does to `report`. Through `controls` the
    /// caller can send the agent a message, or stop it.
    ///
    /// When it returns, no process of a worker's or a verifier's turn is alive. A judge's
    /// descendants are not sought out, since that would also end those of the worker beside it.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        request: &TurnRequest,
        controls: mpsc::UnboundedReceiver<Control>,
        report: impl Fn(Activity) -> F,
    ) -> TurnResult {
        let mut exec = self.exec.clone();
        if let Some(gateway) = &self.gateway {
            gateway.point_at(&mut exec, self.choice.role);
        }
        let files = match self.write_files() {
            Ok(files) => files,
            Err(error) => {
                let message = format!("The agent could not be started: {error:#}");
                return TurnResult::Failed(AgentError::Setup, message);
            }
        };
        let launch = Launch {
            choice: &self.choice,
            options: self.options,
            exec: &exec,
            request,
            files_dir: files.as_ref().map_or(Path::new(""), TempDir::path),
        };
        match driver::run(self.spec, &launch, controls, report).await {
            TurnResult::Failed(fault @ AgentError::Credentials, message)
                if self.is_metered && !self.has_called_gateway() =>
            {
                TurnResult::Failed(fault, format!("{message}\n\n{WENT_AROUND_THE_GATEWAY}"))
            }
            result => result,
        }
    }

    /// Writes the files that Foreman brings along for this agent, such as an extension, into a
    /// temporary directory.
    ///
    /// They are written afresh for each turn, so that a worker cannot change what a verifier loads.
    fn write_files(&self) -> Result<Option<TempDir>> {
        if self.spec.files.is_empty() {
            return Ok(None);
        }
        let dir = TempDir::new("agent")?;
        for file in self.spec.files {
            fs_err::write(dir.path().join(file.name), file.content)?;
        }
        self.exec.own(dir.path())?;
        Ok(Some(dir))
    }

    /// What the agent can do. Behind a gateway its tokens are known even if it reports none.
    pub fn capabilities(&self) -> Capabilities {
        let own = self.spec.capabilities;
        Capabilities {
            reports_tokens: own.reports_tokens || self.is_metered,
            ..own
        }
    }

    /// Which credentials the gateway holds, and which the agent holds itself.
    pub fn keys(&self) -> KeyHolders {
        self.keys.clone()
    }

    /// Whether the agent has a key, or is set up for a cloud, which may know the machine without one.
    pub fn has_a_way_to_its_model(&self) -> bool {
        !self.keys.agent.is_empty() || self.access.has_another_provider(&self.keys)
    }

    /// The hosts at which the agent calls its model without the gateway, for a restricted network
    /// to allow.
    ///
    /// It is an error if the agent needs such a host, Foreman cannot tell which, and the user has
    /// named none in `allowed-hosts`.
    pub fn model_hosts(&self, variables: &Variables) -> Result<Vec<Host>> {
        let urls = self.access.direct_urls(&self.keys, variables);
        let is_unknown =
            urls.is_empty() && !self.is_metered && self.access.has_another_provider(&self.keys);
        ensure!(
            !is_unknown || self.options.has_allowed_hosts,
            "the network is restricted, and Foreman does not know where the {}'s model is: name its provider's hosts in `allowed-hosts`",
            self.choice.role
        );
        Ok(urls.into_iter().filter_map(Host::of_url).collect())
    }

    /// Whether this agent has called the gateway.
    ///
    /// If so, the gateway counts the tokens and reports the provider's errors, and the agent's own
    /// account of them would be a duplicate.
    pub fn has_called_gateway(&self) -> bool {
        let gateway = self.gateway.as_ref();
        gateway.is_some_and(|it| it.was_called_by(self.choice.role))
    }

    /// Whether the agent can be run with no tools, which only the built-in ones, those with a
    /// package, can.
    pub fn can_judge(&self) -> bool {
        self.spec.package.is_some()
    }

    /// The model for the agent to judge with: a cheap one if it has one, or else its chosen one.
    pub fn small_model(&self, variables: &Variables) -> Option<String> {
        let small = (self.spec.small_model)(variables);
        small.or(self.choice.model.as_deref()).map(String::from)
    }

    /// An empty directory that the agent's account owns.
    pub fn scratch_dir(&self) -> Result<TempDir> {
        let dir = TempDir::new("empty")?;
        self.exec.own(dir.path())?;
        Ok(dir)
    }

    /// The agent's npm package. `None` for an agent that the user's own command starts.
    pub fn package(&self) -> Option<Package> {
        self.spec.package
    }

    /// The agent's npm package, if the agent is not installed.
    pub fn missing_package(&self, dir: &Path) -> Option<Package> {
        self.package()
            .filter(|package| self.exec.find(package.program, dir).is_none())
    }

    /// Refuses an agent that cannot start, or a budget that it cannot keep to.
    pub fn check(&self, dir: &Path) -> Result<()> {
        self.check_program(dir)?;
        self.check_budgets()
    }

    /// Checks that exactly one of a package and a command says what to run, and that it is
    /// installed.
    fn check_program(&self, dir: &Path) -> Result<()> {
        let AgentChoice { role, kind, .. } = *self.choice;
        let ChoiceSettings {
            agent: agent_setting,
            command: command_setting,
            ..
        } = self.choice.settings();
        match (self.package(), &self.choice.command) {
            (Some(_), Some(_)) => {
                bail!(
                    "`{command_setting}` is set, but the {role} is `{kind}`: set `{agent_setting}` to `command`"
                )
            }
            (None, None) => bail!("the `{kind}` {role} has no command: set `{command_setting}`"),
            (None, Some(command)) => {
                if let Some(program) = self.exec.missing_program(command, dir) {
                    bail!(
                        "the {role}'s program `{program}` was not found: install it, or correct `{command_setting}`"
                    );
                }
            }
            (Some(_), None) => {
                if let Some(Package {
                    program,
                    name,
                    version,
                }) = self.missing_package(dir)
                {
                    bail!(
                        "the {role}'s agent `{program}` is not on PATH: install it with `npm install -g {name}@{version}`, or choose another `{agent_setting}`"
                    );
                }
            }
        }
        Ok(())
    }

    /// Checks that the agent reports what each limit on spending counts.
    fn check_budgets(&self) -> Result<()> {
        let AgentChoice { role, kind, .. } = *self.choice;
        let capabilities = self.capabilities();
        ensure!(
            capabilities.reports_cost || !self.options.has_cost_limit,
            "the `{kind}` {role} reports no cost, so `max-cost-usd` cannot be enforced: use {}",
            if capabilities.reports_tokens {
                "`max-tokens`"
            } else {
                "`timeout-minutes`"
            }
        );
        ensure!(
            capabilities.reports_tokens || !self.options.has_token_limit,
            "the `{kind}` {role} reports no tokens, so `max-tokens` cannot be enforced: use `timeout-minutes`, or the `gateway` with a provider that it serves"
        );
        Ok(())
    }
}

/// The names of the variables in `exec` that are credentials for the agent's model.
fn credentials_in(exec: &ExecEnv, access: &ModelAccess) -> Vec<String> {
    exec.env
        .iter()
        .filter_map(|(name, value)| name.to_str().zip(value.to_str()))
        .filter(|(name, value)| access.is_credential(name, value))
        .map(|(name, _)| name.to_owned())
        .collect()
}
