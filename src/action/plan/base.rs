//! Chooses the commit that a job works from, and the branch that its pull request goes into.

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

/// A commit of this repository, and a branch that GitHub has.
#[derive(Default)]
pub struct Base {
    pub commit: CommitId,
    pub branch: String,
}

pub async fn choose(
    trigger: &Trigger,
    head: &Head,
    (workflow, workspace): (&RunningWorkflow, &Workspace),
    client: &GitHubClient,
) -> Result<Result<Base, SkipReason>> {
    let is_the_events = workflow.commit.as_ref() == Some(&head.commit);
    if !matches!(trigger, Trigger::AfterWorkflow(_))
        && let Some(branch) = workflow.branch.clone().filter(|_| is_the_events)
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
    let is_known = workflow.commit.as_ref() == Some(&head.fetched) || refs.has_tip(&head.fetched);
    let is_the_runs =
        matches!(trigger, Trigger::AfterWorkflow(run) if run.head_sha == head.fetched);
    if !is_known && !is_the_runs {
        require_on_branch(&head.fetched, &base.branch, client).await?;
    }
    Ok(Ok(base))
}

/// By default such a workflow checks out the default branch, whichever branch failed.
fn after_workflow(run: &WorkflowRun, head: &Head, refs: &RemoteRefs) -> Option<Base> {
    let name = &run.head_branch;
    let branch = match refs.branch(name) {
        Some(_) => name.clone(),
        None if refs.has_tag(name) || name.is_empty() => refs.default_branch.clone()?,
        None => return None,
    };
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

fn branch_for(head: &Head, workflow: &RunningWorkflow, refs: &RemoteRefs) -> Option<String> {
    let at_head: Vec<_> = refs.branches_at(&head.fetched).collect();
    let is_the_events = workflow.commit.as_ref() == Some(&head.fetched);
    let events_branch = workflow.branch.as_deref();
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

/// GitHub serves a fork's commits as if they were the repository's own.
async fn require_on_branch(commit: &CommitId, branch: &str, client: &GitHubClient) -> Result<()> {
    let is_on_branch = match client.merge_base(branch, commit).await {
        Ok(merge_base) => merge_base == *commit,
        // An earlier step made it.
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
