//! Chooses the commit that a job (the coding agent's task) works from, and the branch that its pull
//! request goes into.
//!
//! This is for events that are not about a pull request, such as a schedule or a push. The job
//! works from what the workflow checked out, which earlier steps can have made anything: another
//! branch, a tag, a commit of their own, or a fork's. The pull request has to go into a branch that
//! GitHub has, and a fork's code must not run.

use anyhow::{Context, Result, ensure};

use super::trigger::{SkipReason, Trigger};
use crate::{
    action::runner::{
        workflow::RunningWorkflow,
        workspace::{Head, Workspace},
    },
    delivery::RemoteRefs,
    github::{ApiError, GitHubClient, WorkflowRun},
    model::CommitId,
};

/// Where a job starts, and where its result goes.
#[derive(Default)]
pub struct Base {
    /// The commit to work from, which is this repository's and not a fork's.
    pub commit: CommitId,
    /// The branch on GitHub that the pull request goes into.
    pub branch: String,
}

/// Chooses the base for the checkout at `head`. The inner error is a reason to skip the event.
/// `head.fetched` is the last commit that came from GitHub. It differs from `head.commit` if
/// earlier steps have made commits on top.
pub async fn choose(
    trigger: &Trigger,
    head: &Head,
    workflow: &RunningWorkflow,
    workspace: &Workspace,
    client: &GitHubClient,
) -> Result<Result<Base, SkipReason>> {
    // Usually the event's own commit and branch are checked out, and GitHub need not be asked.
    let is_the_events = workflow.commit.as_ref() == Some(&head.commit);
    if !matches!(trigger, Trigger::AfterWorkflow(_))
        && is_the_events
        && let Some(branch) = workflow.branch.clone()
        && head.branch.as_ref().is_none_or(|name| *name == branch)
    {
        let commit = head.commit.clone();
        return Ok(Ok(Base { commit, branch }));
    }
    let refs = workspace.refs().await?;
    let base = match trigger {
        Trigger::AfterWorkflow(run) => match after_workflow(run, head, &refs) {
            Some(base) => base,
            None => return Ok(Err(SkipReason::DeletedBranch)),
        },
        _ => Base {
            commit: head.commit.clone(),
            branch: branch_for(head, workflow, &refs)
                .context("the repository has no default branch")?,
        },
    };
    // A commit that the event names, or that is the tip of a branch or a tag, is no fork's. Nor is
    // that of the workflow run that this one follows, since a fork's run has been skipped already.
    let is_known = workflow.commit.as_ref() == Some(&head.fetched) || refs.has_tip(&head.fetched);
    let is_the_runs =
        matches!(trigger, Trigger::AfterWorkflow(run) if run.head_sha == head.fetched);
    if !is_known && !is_the_runs {
        require_on_branch(&head.fetched, &base.branch, client).await?;
    }
    Ok(Ok(base))
}

/// The base for a job that follows another workflow's `run`. `None` if that run's branch has been
/// deleted.
///
/// By default such a workflow checks out the default branch, whichever branch the other one ran on.
/// The job then works from that run's commit instead.
fn after_workflow(run: &WorkflowRun, head: &Head, refs: &RemoteRefs) -> Option<Base> {
    let name = &run.head_branch;
    let branch = match refs.branch(name) {
        Some(_) => name.clone(),
        // A pull request cannot go into a tag.
        None if refs.has_tag(name) || name.is_empty() => refs.default_branch.clone()?,
        None => return None,
    };
    // If the run's branch or commit is checked out, what earlier steps committed on it is kept.
    let is_checked_out = head.branch.as_ref() == Some(name) || head.fetched == run.head_sha;
    let commit = if is_checked_out {
        &head.commit
    } else {
        &run.head_sha
    };
    Some(Base {
        commit: commit.clone(),
        branch,
    })
}

/// The branch that work on `head` is meant for.
///
/// It is the first of these that GitHub has: the branch that is checked out, the only branch at
/// that commit, the event's branch, and the default branch.
fn branch_for(head: &Head, workflow: &RunningWorkflow, refs: &RemoteRefs) -> Option<String> {
    let at_head: Vec<_> = refs.branches_at(&head.fetched).collect();
    let is_the_events = workflow.commit.as_ref() == Some(&head.fetched);
    let events_branch = workflow.branch.as_deref();
    // On the event's own commit, the event's branch comes before another that points there.
    let only_branch_at_head = match at_head.as_slice() {
        [only] if !is_the_events => Some(*only),
        _ => None,
    };
    let candidates = [head.branch.as_deref(), only_branch_at_head, events_branch];
    let existing = candidates
        .into_iter()
        .flatten()
        .find(|name| refs.branch(name).is_some());
    existing.map(String::from).or(refs.default_branch.clone())
}

/// Fails unless `commit` is in the history of `branch`, or was made by an earlier step.
///
/// GitHub serves a fork's commits as if they were the repository's own
/// (<https://docs.zizmor.sh/audits/#impostor-commit>), so being able to fetch one proves nothing.
async fn require_on_branch(commit: &CommitId, branch: &str, client: &GitHubClient) -> Result<()> {
    let is_on_branch = match client.merge_base(branch, commit).await {
        Ok(merge_base) => merge_base == *commit,
        // GitHub does not have the commit at all, so an earlier step made it.
        Err(ApiError::NotFound(_)) => true,
        Err(error) => return Err(error).context("cannot tell where the checkout's commit is from"),
    };
    ensure!(
        is_on_branch,
        "the checkout's commit {} is not on `{branch}`, nor the tip of a branch or a tag, so it may be a fork's: check out a branch of this repository",
        commit.short()
    );
    Ok(())
}
