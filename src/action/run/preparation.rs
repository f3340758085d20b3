//! From a checkout to a sandbox: runs `setup`, installs the agents, and confines the worker.
//!
//! `setup` is the user's script that installs what the project needs. The worker is the coding
//! agent that does the job, and the sandbox is its account, home and network limits. `setup` has
//! more rights than the worker, so it runs on a commit that no worker wrote, and the work so far is
//! checked out only afterwards.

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
    process::interruptible,
    sandbox::{Boundary, HostJob, Isolation, NpmPackage, Sandbox, SetupRunner, WorkerHome},
    settings::{Host, Settings, Variables},
    worker::Worker,
};

/// What it takes to prepare one run. The commit on which `setup` is to run is checked out already.
pub struct Preparation<'a> {
    pub plan: &'a RunPlan,
    pub workspace: &'a Workspace,
    pub variables: &'a Variables,
    /// The workflow job's account and variables, if Foreman runs on the runner itself. `None` if it
    /// runs in the action's container.
    pub host: Option<Arc<HostJob>>,
    pub cancel: &'a CancellationToken,
}

impl Preparation<'_> {
    /// Prepares the sandbox, and leaves the commit `start` checked out and in the worker's hands.
    /// `isolation` has the original owners and modes of what is changed for that.
    pub async fn carry_out(&self, isolation: &Isolation, start: &CommitId) -> Result<Sandbox> {
        let (settings, variables) = (&self.plan.settings, self.variables);
        let root = self.workspace.checkout.root.clone();
        ensure_they_can_run_commands(settings, self.plan.kind.agent_roles())?;
        let services = inputs::input(variables, SERVICES_INPUT);
        // The boundary has the proxy of a restricted network, and the relays to the workflow's
        // service containers.
        let boundary = Arc::new(Boundary::new(
            settings,
            variables,
            self.host.clone(),
            services,
        )?);
        // `setup` is to run without the tokens, such as the one that actions/checkout leaves
        // behind.
        isolation.hide_secrets()?;
        let mut home = WorkerHome::create(variables, &settings.pass_env, boundary.clone())?;
        self.install(&mut home).await?;
        boundary.connect_services().await?;
        // The project's hosts are read before the work is checked out, so that an earlier worker
        // cannot have added one.
        if let Some(proxy) = &boundary.proxy {
            proxy.allow(self.hosts_of_project(&home).await?);
        }
        // Root starts nothing in the checkout after this.
        self.workspace.check_out_after_setup(start).await?;
        let isolation = isolation.clone();
        interruptible(self.cancel, move || home.hand_over(&isolation, &root)).await
    }

    /// Runs `setup`, and then installs each agent that neither `setup` nor the image has provided.
    async fn install(&self, home: &mut WorkerHome) -> Result<()> {
        let (settings, variables) = (&self.plan.settings, self.variables);
        let root = &self.workspace.checkout.root;
        let setup = SetupRunner {
            redactor: &variables.redactor(),
            root,
            cancel: self.cancel,
        };
        if let Some(script) = &settings.setup {
            let dir = settings.require_working_dir(root)?;
            setup.run_script(script, &dir, home).await?;
        }
        let mut roles = self.plan.kind.agent_roles().to_vec();
        roles.dedup_by_key(|role| settings.agent(*role).kind);
        for role in roles {
            let agent = Worker::new(role, settings, &home.exec, variables);
            let Some(package) = package_to_install(&agent, root)? else {
                continue;
            };
            let suspects = match agent.choice().version {
                Some(_) => "`worker-version` and the network",
                None => "the network",
            };
            let installed = setup.install_npm_package(&package, variables, home).await;
            installed.with_context(|| {
                format!("the {role}'s agent is missing: check {suspects}, or install it in `setup`")
            })?;
        }
        Ok(())
    }

    /// The hosts that the project's packages come from, which a restricted network has to allow.
    async fn hosts_of_project(&self, home: &WorkerHome) -> Result<Vec<Host>> {
        let exec = home.as_for_setup();
        self.workspace
            .run_git(move |checkout, _| {
                let listed = checkout.git.bytes(&["ls-files", "-z"])?;
                let files: Vec<PathBuf> = listed
                    .split_str("\0")
                    .map(|it| it.to_path_lossy().into_owned())
                    .collect();
                Ok(Vec::from_iter(network::hosts_of_project(
                    &checkout.root,
                    &files,
                    &exec,
                )))
            })
            .await
    }
}

/// The npm package of `agent`, if it has to be installed. `None` if the one on its `PATH` will do.
fn package_to_install(agent: &Worker, root: &Path) -> Result<Option<NpmPackage>> {
    let choice = agent.choice();
    // A version that the user names is installed whatever is on `PATH`.
    let package = match choice.version {
        Some(_) => agent.package(),
        None => agent.missing_package(root),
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

/// Refuses Codex with its own sandbox on, as it is without `full-access`.
///
/// That sandbox is bubblewrap, which needs user namespaces. Docker's default seccomp profile denies
/// them, and so does AppArmor on Ubuntu 24.04 (openai/codex-action turns that restriction off).
fn ensure_they_can_run_commands(settings: &Settings, roles: &[Role]) -> Result<()> {
    for &role in roles {
        ensure!(
            settings.agent(role).kind != WorkerKind::Codex || settings.full_access,
            "Codex's sandbox cannot start in the action, so the {role} could run no command: leave `full-access` on"
        );
    }
    Ok(())
}

/// Whether `version` can only be a version or a tag. npm would also take a path or a URL, and run
/// what it finds there as root.
fn is_plain_version(version: &str) -> bool {
    !version.starts_with('.')
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
}
