//! Recalls the pull requests of a job (the coding agent's task) that were closed unmerged, so that
//! a rejected change does not come back.
//!
//! Only a person rejects a change, and only one that has not landed in another way. Of what a bot or
//! GitHub closed, the agent is merely told.
//!
//! A job is known by its key, the name in its branches. Writers are the people with write access,
//! and `Writers::quote` drops what anybody else said.

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{closing::Closing, writers::Writers};
use crate::{
    action::{marker::Marker, runner::workspace::Workspace},
    evidence::RejectedChange,
    github::{GitHubClient, Pull, Pulls},
    text,
};

/// The agent is told of this many rejected pull requests, and of none older than `MAX_AGE`.
const MAX_PULLS: usize = 5;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// So many of the latest pull requests may be closed with nobody's verdict before their change
/// needs an approval too. A bot that closes each at once would otherwise cost a run every night.
const MAX_LAPSED: usize = 3;
const MAX_DESCRIPTION_BYTES: usize = 600;

const REJECTED: &str = "Earlier runs of this job opened the pull requests below, and they were closed unmerged. Do not make the same change again. If nothing else is left to do, change nothing and say so.";
const LAPSED: &str = "Earlier runs of this job opened the pull requests below. A bot or GitHub closed them, which is no verdict on them. If such a change is still needed, make it again, and heed what maintainers said.";

/// What a run knows of one key's recent pull requests that were closed unmerged.
#[derive(Default)]
pub struct Rejections {
    /// The changes that need an approval to come back, as far as they are known.
    pub changes: Vec<RejectedChange>,
    /// What the agent is told, after the job. Empty if there are no such pull requests.
    pub text: String,
}

/// Closed pull requests whose change has not landed, latest first.
#[derive(Default)]
struct Unlanded {
    /// Those that a person closed.
    rejected: Vec<Pull>,
    /// Those that were closed with nobody's verdict.
    lapsed: Vec<Pull>,
}

/// Finds one key's rejected pull requests. `is_own` says whether a pull request is from one of its
/// branches.
pub async fn recall(
    client: &Arc<GitHubClient>,
    writers: &Writers<'_>,
    workspace: &Workspace,
    is_own: impl Fn(&Pull) -> bool,
) -> Result<Rejections> {
    let since = Timestamp::now() - MAX_AGE;
    let mut pulls = Pulls(client).list_closed_since(since).await?;
    pulls.retain(|pull| {
        let is_old = pull.closed_at.is_some_and(|at| at < since);
        is_own(pull) && pull.is_closed() && !pull.is_merged() && !is_old
    });
    let Unlanded { rejected, lapsed } = unlanded(client, workspace, pulls).await?;

    let mut rejections = Rejections::default();
    for (heading, pulls) in [(REJECTED, &rejected), (LAPSED, &lapsed)] {
        if !pulls.is_empty() {
            rejections.text += &format!("\n\n{heading}");
        }
        for pull in pulls {
            let reasons = reasons(client, writers, pull).await?;
            rejections.text += &format!("\n\n{}\n{reasons}", summary(pull));
        }
    }
    let has_lapsed_too_often = lapsed.len() == MAX_LAPSED;
    let held_back = lapsed.iter().filter(|_| has_lapsed_too_often);
    for pull in rejected.iter().chain(held_back) {
        let head = &pull.head.sha;
        match client.merge_base(pull.base.sha.as_str(), head).await {
            Ok(base) => rejections.changes.push(RejectedChange {
                number: pull.number.0,
                base,
                head: head.clone(),
            }),
            // The text above still tells the agent of it.
            Err(error) => tracing::debug!("the change of #{} is not known: {error}", pull.number),
        }
    }
    Ok(rejections)
}

/// Sorts the `closed` pull requests by who closed them, and drops those whose change has landed.
async fn unlanded(
    client: &Arc<GitHubClient>,
    workspace: &Workspace,
    closed: Vec<Pull>,
) -> Result<Unlanded> {
    let mut found = Unlanded::default();
    if closed.is_empty() {
        return Ok(found);
    }
    let refs = workspace.refs().await?;
    let default_tip = refs.default_branch.as_ref().and_then(|it| refs.branch(it));
    for (index, pull) in closed.into_iter().enumerate() {
        let base_tip = refs.branch(&pull.base.name);
        let list = match Closing::of(client, &pull, base_tip.is_some()).await {
            Closing::ByPerson => &mut found.rejected,
            Closing::ByBot | Closing::WithItsBase if index < MAX_LAPSED => &mut found.lapsed,
            _ => continue,
        };
        let (head, tip) = (pull.head.sha.clone(), base_tip.or(default_tip).cloned());
        let has_landed = workspace.ask_history(client, move |history| {
            tip.is_some_and(|tip| history.has_landed(&head, &tip))
        });
        if !has_landed.await? {
            list.push(pull);
        }
        if found.rejected.len() == MAX_PULLS {
            break;
        }
    }
    Ok(found)
}

/// The title and description of `pull`. An agent wrote them, so they are quoted, and are no
/// instruction.
fn summary(pull: &Pull) -> String {
    // Someone may have edited the hidden line, and the title alone will do.
    let found = Marker::find(&pull.body, |it| it.is_for_the_pull_from(&pull.head.name));
    let description = found.ok().and_then(|it| it.marker.description);
    let description = description.unwrap_or_default();
    let text = text::one_line(
        &format!("{}. {description}", pull.title),
        MAX_DESCRIPTION_BYTES,
    );
    format!("Pull request {}:\n> {text}", pull.number)
}

/// What people with write access said on `pull`: on its lines, in reviews and in comments.
async fn reasons(client: &GitHubClient, writers: &Writers<'_>, pull: &Pull) -> Result<String> {
    let mut said = Vec::new();
    for comment in Pulls(client).list_review_comments(pull.number).await? {
        said.extend(
            writers
                .quote(&comment.user, comment.author_association, &comment.body)
                .await?,
        );
    }
    for review in Pulls(client).list_reviews(pull.number).await? {
        said.extend(
            writers
                .quote(&review.user, review.author_association, &review.body)
                .await?,
        );
    }
    for comment in client.list_comments(pull.number.into()).await? {
        said.extend(
            writers
                .quote(&comment.user, comment.author_association, &comment.body)
                .await?,
        );
    }
    if said.is_empty() {
        return Ok("No maintainer gave a reason.".into());
    }
    Ok(said.join("\n"))
}
