//! From a checkout to a sandbox: runs `setup`, installs the agent, and confines the worker.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use tokio_util::sync::CancellationToken;

use super::{
    agent,
    inputs::{self, SERVICES_INPUT},
    run_plan::RunPlan,
    workspace::Workspace,
};
use crate::{
    model::CommitId,
    network,
    process::interruptible,
    sandbox::{Boundary, HostJob, Isolation, Sandbox, SetupRunner, WorkerHome},
    settings::{Host, Variables},
};

/// What it takes to prepare one run. The commit for `setup` is checked out.
pub struct Preparation<'a> {
    pub plan: &'a RunPlan,
    pub workspace: &'a Workspace,
    pub variables: &'a Variables,
    pub host: Option<Arc<HostJob>>,
    pub cancel: &'a CancellationToken,
}

impl Preparation<'_> {
    /// Leaves `start` checked out.
    pub async fn carry_out(&self, isolation: &Isolation, start: &CommitId) -> Result<Sandbox> {
        let (settings, variables) = (&self.plan.settings, self.variables);
        let root = self.workspace.checkout.root.clone();
        if self.plan.kind.has_worker() {
            agent::ensure_it_can_run_commands(settings)?;
        }
        let services = inputs::input(variables, SERVICES_INPUT);
        let boundary = Arc::new(Boundary::new(
            settings,
            variables,
            self.host.clone(),
            services,
        )?);
        isolation.hide_secrets()?;
        let mut home = WorkerHome::create(variables, &settings.pass_env, boundary.clone())?;
        self.install(&mut home).await?;
        boundary.connect_services().await?;
        if let Some(proxy) = &boundary.proxy {
            proxy.allow(self.hosts_of_project(&home).await?);
        }
        // Root starts nothing in the checkout after this.
        self.workspace.check_out_after_setup(start).await?;
        let isolation = isolation.clone();
        interruptible(self.cancel, move || home.hand_over(&isolation, &root)).await
    }

    async fn install(&self, home: &mut WorkerHome) -> Result<()> {
        let (settings, variables) = (&self.plan.settings, self.variables);
        let root = &self.workspace.checkout.root;
        let setup = SetupRunner {
            redactor: &variables.redactor(),
            cancel: self.cancel,
        };
        if let Some(script) = &settings.setup {
            let dir = settings.require_working_dir(root)?;
            setup.run_script(script, &dir, home).await?;
        }
        if self.plan.kind.has_worker()
            && let Some(package) = agent::package_to_install(settings, &home.exec, variables, root)?
        {
            let installed = setup.install_npm_package(&package, variables, home).await;
            installed.context(
                "the agent is missing: check `worker-version` and the network, or install it in `setup`",
            )?;
        }
        Ok(())
    }

    async fn hosts_of_project(&self, home: &WorkerHome) -> Result<Vec<Host>> {
        let exec = home.as_for_setup();
        self.workspace
            .run_git(move |checkout, _| {
                let listed = checkout.git.bytes(&["ls-files", "-z"])?;
                let files = listed
                    .split_str("\0")
                    .map(|it| it.to_path_lossy().into_owned());
                let files: Vec<PathBuf> = files.collect();
                Ok(Vec::from_iter(network::hosts_of_project(
                    &checkout.root,
                    &files,
                    &exec,
                )))
            })
            .await
    }
}
