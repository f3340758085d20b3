//! Chooses the commit on which `setup`, the user's script that installs the project, is to run.
//!
//! It runs as root, so no worker (coding agent) may have written that commit, unless people have
//! merged it since. Otherwise a worker could edit an install script in one run, and have root run
//! it in the next. A worker's commits are known by their author or committer, and by the name of
//! their branch.
//!
//! The plan's `base` is the commit that the run's work is measured from, and its `target` the
//! branch that the work is meant for. The target is a branch of Foreman's own if the workflow was
//! started on one that an earlier run pushed. A run on a pull request either has a worker change
//! it, or is a `PullCheck`, which only checks it.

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

/// A commit's author and committer, as a format for `git-rev-list(1)`: the author in full, the
/// author's name alone, and the committer in full.
const PEOPLE: &str = "%an <%ae>|%an|%cn <%ce>";

/// The latest commit of the run's history that comes before any unmerged commit of a worker's.
///
/// The commit that `plan` starts from must have been fetched.
pub async fn choose(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    client: &GitHubClient,
) -> Result<CommitId> {
    // A run that goes on from an earlier one's branch has commits beyond its base, but all of them
    // are a worker's. So the search starts at the base, except in a check, which has no worker.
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
    // `fork` is the commit at which `head` left the reviewed branch. The base of a pull request's
    // check is that merge base already.
    let fork = match plan.kind {
        RunKind::PullCheck { .. } => plan.base.clone(),
        _ => {
            let fork = client.merge_base(&reviewed, &head).await;
            fork.context("cannot find the merge base, for `setup` to run on")?
        }
    };
    workspace.fetch_history(&fork, &head).await?;
    // On a branch of Foreman's own, no commit is trusted, whatever names it has.
    if is_own_branch(&plan.target, &plan.settings.branch_prefix) {
        return Ok(fork);
    }
    workspace
        .run_git(move |checkout, _| before_any_workers_commit(checkout, &fork, &head, &marks))
        .await
}

/// Whether the base of `plan` may run with more rights than a worker has, by the rule for `setup`.
///
/// Only a new job on a branch can have such a base, and that is never a fork's commit.
pub async fn is_base_trusted(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    client: &GitHubClient,
) -> Result<bool> {
    let is_a_new_job = matches!(plan.kind, RunKind::Job(_)) && plan.kind.pull().is_none();
    if !is_a_new_job || default_branch.is_empty() {
        return Ok(false);
    }
    if plan.target == default_branch {
        return Ok(true);
    }
    let marks = marks(client).await?;
    let reviewed = reviewed_branch(plan, default_branch, workspace, &marks).await?;
    Ok(reviewed.is_none())
}

/// The two ways in which a worker's commit shows in [`PEOPLE`].
///
/// Foreman is the committer of all that it pushes, under the name and address that
/// [`git_identity`] gives, and a rebase keeps the author. A commit that GitHub signed has the
/// token's account as its author, and GitHub as its committer.
async fn marks(client: &GitHubClient) -> Result<[String; 2]> {
    Ok([
        git_identity(),
        format!("|{}|GitHub <", client.login().await?),
    ])
}

/// The branch or commit, reviewed by people, that the run's target is to be merged into.
///
/// `None` if the run's base can be trusted as it is: it is on the default branch, or on one whose
/// last commit is a person's. It is also `None` if `default_branch` is empty, because the event
/// named none.
async fn reviewed_branch(
    plan: &RunPlan,
    default_branch: &str,
    workspace: &Workspace,
    marks: &[String],
) -> Result<Option<String>> {
    if plan.kind.pull().is_some() {
        // `settings_from` is a commit of the branch that the pull request goes into, so people have
        // reviewed it.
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
    if is_own_branch(&plan.target, &plan.settings.branch_prefix)
        || has_a_mark(&people.await?, marks)
    {
        return Ok(Some(default_branch.into()));
    }
    Ok(None)
}

fn has_a_mark(people: &str, marks: &[String]) -> bool {
    marks.iter().any(|mark| people.contains(mark))
}

/// The parent of the oldest commit after `fork` that is a worker's, or `head` if there is none.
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
