//! From a checkout to a sandbox: runs `setup`, installs the agent, and confines the worker.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use tokio_util::sync::CancellationToken;

use crate::{
    action::{
        plan::run_plan::RunPlan,
        runner::{
            inputs::{self, SERVICES_INPUT},
            workspace::Workspace,
        },
    },
    model::{CommitId, Role, WorkerKind},
    network,
    process::{ExecEnv, interruptible},
    sandbox::{Boundary, HostJob, Isolation, NpmPackage, Sandbox, SetupRunner, WorkerHome},
    settings::{Host, Settings, Variables},
    worker::{AgentOptions, Worker},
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
            ensure_it_can_run_commands(settings)?;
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
            && let Some(package) = package_to_install(settings, &home.exec, variables, root)?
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

/// The npm package to install. `None` if the agent on `exec`'s `PATH` will do.
pub fn package_to_install(
    settings: &Settings,
    exec: &ExecEnv,
    variables: &Variables,
    root: &Path,
) -> Result<Option<NpmPackage>> {
    let choice = settings.agent(Role::Worker);
    let worker = Worker::new(choice.clone(), AgentOptions::of(settings), exec, variables);
    let package = match choice.version {
        Some(_) => worker.package(),
        None => worker.missing_package(root),
    };
    let Some(package) = package else {
        return Ok(None);
    };
    let version = choice.version.as_deref().unwrap_or(package.version);
    ensure!(
        is_plain_version(version),
        "`worker-version` must be a version, such as {}",
        package.version
    );
    Ok(Some(NpmPackage {
        name: package.name,
        version: version.into(),
        program: package.program,
    }))
}

/// Codex's own sandbox needs user namespaces, which Docker and Ubuntu deny it.
pub fn ensure_it_can_run_commands(settings: &Settings) -> Result<()> {
    ensure!(
        settings.agent(Role::Worker).kind != WorkerKind::Codex || settings.full_access,
        "Codex's sandbox cannot start in the action, so it could run no command: leave `full-access` on"
    );
    Ok(())
}

/// npm would also take a path or a URL, and run what it finds there as root.
fn is_plain_version(version: &str) -> bool {
    !version.starts_with('.')
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
}
