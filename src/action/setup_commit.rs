//! Chooses the commit that `setup` runs on. It runs as root, so no worker may have written that
//! commit, unless people have merged it since.

use anyhow::{Context, Result};

use super::{
    run_plan::{RunKind, RunPlan},
    workspace::Workspace,
};
use crate::{
    delivery::BRANCH_PREFIX, github::Client, model::CommitId, repo::Checkout, sandbox::git_identity,
};

/// The commit that `plan` starts from must have been fetched.
pub async fn choose(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    client: &Client,
) -> Result<CommitId> {
    // All that a saved branch has beyond the base is a worker's.
    let head = match &plan.kind {
        RunKind::PullCheck { head, .. } => head.clone(),
        _ => plan.base.clone(),
    };
    if plan.settings.setup.is_none() {
        return Ok(head);
    }
    let Some(reviewed) = reviewed_branch(plan, default_branch, workspace).await? else {
        return Ok(head);
    };
    let fork = match plan.kind {
        RunKind::PullCheck { .. } => plan.base.clone(),
        _ => {
            let fork = client.merge_base(&reviewed, &head).await;
            fork.context("cannot find the merge base, for `setup` to run on")?
        }
    };
    workspace.fetch_history(&fork, &head).await?;
    if plan.target.starts_with(BRANCH_PREFIX) {
        return Ok(fork);
    }
    workspace
        .run_git(move |checkout, _| before_any_workers_commit(checkout, &fork, &head))
        .await
}

/// The branch or commit that the run's own is to be merged into. `None` if the run's own is merged.
async fn reviewed_branch(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
) -> Result<Option<String>> {
    if plan.kind.pull().is_some() {
        return Ok(Some(plan.settings_from.to_string()));
    }
    if plan.target == default_branch || default_branch.is_empty() {
        return Ok(None);
    }
    let base = plan.base.clone();
    let committer = workspace.run_git(move |checkout, _| {
        let show = [
            "rev-list",
            "--max-count=1",
            "--format=%cn <%ce>",
            base.as_str(),
        ];
        Ok(checkout.git.text(&show)?)
    });
    let is_a_workers =
        plan.target.starts_with(BRANCH_PREFIX) || committer.await?.ends_with(&git_identity());
    Ok(is_a_workers.then(|| default_branch.into()))
}

/// Foreman is the committer of all that it pushes, and a rebase keeps the author.
fn before_any_workers_commit(
    checkout: &Checkout,
    fork: &CommitId,
    head: &CommitId,
) -> Result<CommitId> {
    let (format, range) = ("--format=%P|%an <%ae> %cn <%ce>", format!("{fork}..{head}"));
    let oldest_first = ["rev-list", "--topo-order", "--reverse", format, &range];
    let listing = checkout.git.text(&oldest_first)?;
    let mut commits = listing.lines().filter_map(|line| line.split_once('|'));
    let Some((parents, _)) = commits.find(|(_, people)| people.contains(&git_identity())) else {
        return Ok(head.clone());
    };
    let first_parent = parents.split_whitespace().next();
    Ok(first_parent.map_or(fork.clone(), CommitId::new))
}
