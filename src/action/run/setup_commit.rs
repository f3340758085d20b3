//! Chooses the commit that `setup` runs on. It runs as root, so no worker may have written that
//! commit, unless people have merged it since.

use anyhow::{Context, Result};

use crate::{
    action::{
        plan::run_plan::{RunKind, RunPlan},
        runner::workspace::Workspace,
    },
    delivery::is_own_branch,
    github::GitHubClient,
    model::CommitId,
    repo::Checkout,
    sandbox::git_identity,
};

/// A commit's author and committer, in the format of `git rev-list`.
const PEOPLE: &str = "%an <%ae>|%an|%cn <%ce>";

/// The commit that `plan` starts from must have been fetched.
pub async fn choose(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    client: &GitHubClient,
) -> Result<CommitId> {
    // All that a saved branch has beyond the base is a worker's.
    let head = match &plan.kind {
        RunKind::PullCheck { head, .. } => head.clone(),
        _ => plan.base.clone(),
    };
    if plan.settings.setup.is_none() {
        return Ok(head);
    }
    let marks = marks(client).await?;
    let Some(reviewed) = reviewed_branch(plan, default_branch, workspace, &marks).await? else {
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
    if is_own_branch(&plan.target, &plan.settings.branch_prefix) {
        return Ok(fork);
    }
    workspace
        .run_git(move |checkout, _| before_any_workers_commit(checkout, &fork, &head, &marks))
        .await
}

/// How a worker's commit shows in [`PEOPLE`]. Foreman is the committer of all that it pushes, and a
/// rebase keeps the author. A commit that GitHub signed has the token's account as its author.
async fn marks(client: &GitHubClient) -> Result<[String; 2]> {
    Ok([
        git_identity(),
        format!("|{}|GitHub <", client.login().await?),
    ])
}

/// The branch or commit that the run's own is to be merged into. `None` if the run's own is merged.
async fn reviewed_branch(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    marks: &[String],
) -> Result<Option<String>> {
    if plan.kind.pull().is_some() {
        return Ok(Some(plan.settings_from.to_string()));
    }
    if plan.target == default_branch || default_branch.is_empty() {
        return Ok(None);
    }
    let base = plan.base.clone();
    let people = workspace.run_git(move |checkout, _| {
        let format = format!("--format={PEOPLE}");
        Ok(checkout
            .git
            .text(&["rev-list", "--max-count=1", &format, base.as_str()])?)
    });
    let is_a_workers = is_own_branch(&plan.target, &plan.settings.branch_prefix)
        || has_a_mark(&people.await?, marks);
    Ok(is_a_workers.then(|| default_branch.into()))
}

fn has_a_mark(people: &str, marks: &[String]) -> bool {
    marks.iter().any(|mark| people.contains(mark))
}

fn before_any_workers_commit(
    checkout: &Checkout,
    fork: &CommitId,
    head: &CommitId,
    marks: &[String],
) -> Result<CommitId> {
    let (format, range) = (&format!("--format=%P|{PEOPLE}"), format!("{fork}..{head}"));
    let oldest_first = ["rev-list", "--topo-order", "--reverse", format, &range];
    let listing = checkout.git.text(&oldest_first)?;
    let mut commits = listing.lines().filter_map(|line| line.split_once('|'));
    let Some((parents, _)) = commits.find(|(_, people)| has_a_mark(people, marks)) else {
        return Ok(head.clone());
    };
    let first_parent = parents.split_whitespace().next();
    Ok(first_parent.map_or(fork.clone(), CommitId::new))
}
