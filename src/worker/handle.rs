//! The handle through which the rest of Foreman uses an agent.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail, ensure};
use tokio::sync::mpsc;

use super::{
    activity::{Activity, TurnResult},
    driver,
    launch::Launch,
    package::Package,
    registry,
    request::{Control, Request},
    spec::AgentSpec,
};
use crate::{
    model::Capabilities,
    process::ExecEnv,
    settings::{Settings, Variables},
    temp_dir::TempDir,
};

/// The agent that the settings chose, with the environment that it runs in. It keeps nothing
/// from one turn to the next.
#[derive(Clone)]
pub struct Worker {
    spec: &'static AgentSpec,
    settings: Arc<Settings>,
    exec: ExecEnv,
}

impl Worker {
    /// Adds this agent's own variables to `exec`. In the action, that is how it gets its key.
    pub fn new(settings: &Settings, exec: &ExecEnv, variables: &Variables) -> Self {
        let spec = registry::spec(settings.worker);
        let mut exec = exec.clone();
        for (name, value) in variables.iter() {
            if (spec.uses_variable)(name) && !value.is_empty() {
                exec.set(name, value);
            }
        }
        Self {
            spec,
            settings: Arc::new(settings.clone()),
            exec,
        }
    }

    /// The same agent, with the values that `exec` gives to its variables.
    #[must_use]
    pub fn with_variables_of(&self, exec: &ExecEnv) -> Self {
        let mut agent = self.clone();
        agent.exec.env.extend(exec.env.clone());
        agent
    }

    /// Runs one turn. When it returns, no process of the turn is alive.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        request: &Request,
        controls: mpsc::UnboundedReceiver<Control>,
        report: impl Fn(Activity) -> F,
    ) -> TurnResult {
        let launch = Launch {
            settings: &self.settings,
            exec: &self.exec,
            request,
        };
        driver::run(self.spec, &launch, controls, report).await
    }

    pub fn capabilities(&self) -> Capabilities {
        self.spec.capabilities
    }

    /// Whether the agent can be run with no tools.
    pub fn can_judge(&self) -> bool {
        self.spec.package.is_some()
    }

    /// The model for the agent to judge with: a cheap one if it has one, or else the worker's.
    pub fn small_model(&self, variables: &Variables) -> Option<String> {
        let small = (self.spec.small_model)(variables);
        small.or(self.settings.model.as_deref()).map(String::from)
    }

    /// An empty directory that the agent's account owns.
    pub fn scratch_dir(&self) -> Result<TempDir> {
        let dir = TempDir::new("empty")?;
        self.exec.own(dir.path())?;
        Ok(dir)
    }

    pub fn package(&self) -> Option<Package> {
        self.spec.package
    }

    /// The agent's npm package, if the agent is not installed.
    pub fn missing_package(&self, dir: &Path) -> Option<Package> {
        self.package()
            .filter(|package| self.exec.find(package.program, dir).is_none())
    }

    /// Refuses a worker that cannot start, or a budget that it cannot keep to.
    pub fn check(&self, dir: &Path) -> Result<()> {
        self.check_program(dir)?;
        self.check_budgets()
    }

    fn check_program(&self, dir: &Path) -> Result<()> {
        let worker = self.settings.worker;
        match (self.package(), &self.settings.worker_command) {
            (Some(_), Some(_)) => {
                bail!(
                    "`worker-command` is set, but the worker is `{worker}`: set `worker` to `command`"
                )
            }
            (None, None) => bail!("the `{worker}` worker has no command: set `worker-command`"),
            (None, Some(command)) => {
                if let Some(program) = self.exec.missing_program(command, dir) {
                    bail!(
                        "the worker's program `{program}` was not found: install it, or correct `worker-command`"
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
                        "the agent `{program}` is not on PATH: install it with `npm install -g {name}@{version}`, or choose another `worker`"
                    );
                }
            }
        }
        Ok(())
    }

    fn check_budgets(&self) -> Result<()> {
        let settings = &self.settings;
        let worker = settings.worker;
        let capabilities = self.capabilities();
        ensure!(
            capabilities.reports_cost || settings.max_cost_usd.is_none(),
            "the `{worker}` worker reports no cost, so `max-cost-usd` cannot be enforced: use {}",
            if capabilities.reports_tokens {
                "`max-tokens`"
            } else {
                "`timeout-minutes`"
            }
        );
        ensure!(
            capabilities.reports_tokens || settings.max_tokens.is_none(),
            "the `{worker}` worker reports no tokens, so `max-tokens` cannot be enforced: use `timeout-minutes`"
        );
        Ok(())
    }
}
