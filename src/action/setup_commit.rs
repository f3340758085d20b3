//! Chooses the commit that `setup` runs on. It runs as root, so no worker may have written that commit.

use anyhow::{Context, Result};

use super::{run_plan::RunPlan, workspace::Workspace};
use crate::{
    delivery::BRANCH_PREFIX, github::Client, model::CommitId, repo::Checkout,
    sandbox::GIT_AUTHOR_EMAIL,
};

/// `start` is the commit that the run starts from, and has been fetched.
pub async fn choose(
    plan: &RunPlan,
    start: &CommitId,
    workspace: &Workspace,
    client: &Client,
) -> Result<CommitId> {
    if plan.kind.pull().is_none() || plan.settings.setup.is_none() {
        // All that a saved branch has beyond the base is a worker's.
        let is_resumed = plan.kind.saved_branch().is_some();
        return Ok(if is_resumed { &plan.base } else { start }.clone());
    }
    // The pull request's head, and where it leaves the branch that people have reviewed.
    let (head, fork) = if plan.kind.has_worker() {
        let fork = client.merge_base(&plan.settings_from, &plan.base).await;
        (
            &plan.base,
            fork.context("cannot find the pull request's merge base")?,
        )
    } else {
        (start, plan.base.clone())
    };
    workspace.fetch_history(&fork, head).await?;
    if plan.target.starts_with(BRANCH_PREFIX) {
        return Ok(fork);
    }
    let head = head.clone();
    workspace
        .run_git(move |checkout, _| before_any_workers_commit(checkout, &fork, &head))
        .await
}

/// Foreman is the committer of all that it pushes, and a rebase keeps the author.
fn before_any_workers_commit(
    checkout: &Checkout,
    fork: &CommitId,
    head: &CommitId,
) -> Result<CommitId> {
    let range = format!("{fork}..{head}");
    let oldest_first = [
        "rev-list",
        "--topo-order",
        "--reverse",
        "--format=%P|%ae %ce",
        &range,
    ];
    let listing = checkout.git.text(&oldest_first)?;
    let commits = listing.lines().filter_map(|line| line.split_once('|'));
    let mut by_a_worker = commits.filter(|(_, emails)| emails.contains(GIT_AUTHOR_EMAIL));
    Ok(match by_a_worker.next() {
        Some((parents, _)) => parents
            .split_whitespace()
            .next()
            .map_or(fork.clone(), CommitId::new),
        None => head.clone(),
    })
}
