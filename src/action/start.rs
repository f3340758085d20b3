//! From the event to a run that is ready to start, or to a skip.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    facts,
    inputs::{self, Inputs},
    key::StepIdentity,
    plan::{self, PlanFacts, Planned},
    run::Run,
    run_plan::RunPlan,
    setup_commit,
    skip::SkipReason,
    trigger::{self, Triggered},
    warnings::Warnings,
    workflow::Workflow,
    workspace::Workspace,
};
use crate::{
    delivery::Remote,
    github::{Client, EventKind},
    model::RunId,
    settings::Variables,
};

/// What the step is to do.
pub enum Start {
    Run(Box<Run>),
    Skip(SkipReason),
}

/// Changes nothing on GitHub. In a dry run it leaves `client` read-only.
pub async fn prepare(
    variables: &Variables,
    workflow: &Workflow,
    client: &Client,
    warnings: &Warnings,
    cancel: &CancellationToken,
) -> Result<Start> {
    inputs::refuse_unknown_inputs(variables)?;
    let inputs = Inputs::read(variables, &workflow.workspace);
    let event = workflow.read_event()?;
    let step = StepIdentity::read(variables);
    // A resumed run has the settings of the commit that it began on, but a `dry-run` that was added
    // since must hold too. On a comment the checkout is the default branch, which can be trusted.
    if matches!(event.kind, EventKind::CommentCreated(_)) && inputs.ask_for_dry_run() {
        client.make_read_only();
    }
    let branch = workflow.branch.as_deref();
    let trigger = match trigger::from_event(event.kind, branch, &step.id, client).await? {
        Triggered::By(trigger) => trigger,
        Triggered::Skip(reason) => return Ok(Start::Skip(reason)),
    };

    let remote = Remote::new(
        &workflow.server,
        &workflow.repository,
        &workflow.tokens,
        cancel,
    );
    let workspace = Workspace::find(&inputs.dir, remote, cancel).await?;
    let mut settings = workspace
        .settings(inputs, trigger.settings_commit().cloned())
        .await?;
    settings.dry_run |= client.is_read_only();
    if settings.dry_run {
        client.make_read_only();
    }

    let head = workspace.head().await?;
    let mut facts = PlanFacts {
        run: RunId::generate(),
        key: plan::key_for(&trigger, &settings, &step.key(&settings)),
        step_id: step.id,
        repository: workflow.repository.clone(),
        head: head.commit,
        branch: head
            .branch
            .or(workflow.branch.clone())
            .unwrap_or(event.default_branch.clone()),
        has_secrets: facts::has_secrets(variables, &settings),
        ..PlanFacts::default()
    };
    facts::add_from_github(&mut facts, &trigger, &settings, client, warnings).await?;
    let plan = match plan::plan(trigger, settings, facts, &variables.redactor())? {
        Planned::Run(plan) => *plan,
        Planned::Skip(reason) => return Ok(Start::Skip(reason)),
    };
    let run = check_out(plan, &event.default_branch, workspace, workflow, client).await?;
    Ok(Start::Run(Box::new(run)))
}

async fn check_out(
    plan: RunPlan,
    default_branch: &str,
    workspace: Workspace,
    workflow: &Workflow,
    client: &Client,
) -> Result<Run> {
    tracing::debug!(key = plan.key, base = %plan.base, "planned {:?}", plan.kind);
    let mut destination = None;
    if plan.kind.has_worker() && !plan.settings.dry_run {
        workspace.require_pushable(&workflow.repository).await?;
        destination = Some(plan.destination(&workflow.attempt_name()));
    }
    let start = workspace.fetch_start(&plan).await?;
    let setup_commit = setup_commit::choose(&plan, default_branch, &workspace, client).await?;
    workspace.check_out(&setup_commit).await?;
    Ok(Run {
        plan,
        workspace,
        start,
        setup_commit,
        destination,
    })
}
