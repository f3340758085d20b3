//! Recalls the pull requests of a job (the coding agent's task) that were closed unmerged, so that
//! a rejected change does not come back.
//!
//! A job is known by its key, the name in its branches. Writers are the people with write access,
//! and `Writers::quote` drops what anybody else said.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::writers::Writers;
use crate::{
    action::marker::Marker,
    evidence::RejectedChange,
    github::{GitHubClient, Pull, Pulls},
    text,
};

/// The agent is told of this many rejected pull requests, and of none older than `MAX_AGE`.
const MAX_PULLS: usize = 5;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_DESCRIPTION_BYTES: usize = 600;

/// The recent pull requests of one key that were closed unmerged.
#[derive(Default)]
pub struct Rejections {
    /// The commits of those whose change is known.
    pub changes: Vec<RejectedChange>,
    /// What the agent is told of them, after the job. Empty if there are none.
    pub text: String,
}

/// Finds one key's rejected pull requests. `is_own` says whether a pull request is from one of its
/// branches.
pub async fn recall(
    client: &GitHubClient,
    writers: &Writers<'_>,
    is_own: impl Fn(&Pull) -> bool,
) -> Result<Rejections> {
    let mut pulls = Pulls(client).list_recently_closed().await?;
    pulls.retain(|pull| {
        let is_old = pull
            .closed_at
            .is_some_and(|at| Timestamp::now().duration_since(at) > MAX_AGE);
        is_own(pull) && pull.is_closed() && !pull.is_merged() && !is_old
    });
    let mut rejections = Rejections::default();
    for pull in pulls.iter().take(MAX_PULLS) {
        if rejections.text.is_empty() {
            rejections.text += "\n\nEarlier runs of this job opened the pull requests below, and they were closed unmerged. Do not make the same change again. If nothing else is left to do, change nothing and say so.";
        }
        rejections.text += &format!(
            "\n\n{}\n{}",
            summary(pull),
            reasons(client, writers, pull).await?
        );
        match client
            .merge_base(pull.base.sha.as_str(), &pull.head.sha)
            .await
        {
            Ok(base) => rejections.changes.push(RejectedChange {
                number: pull.number.0,
                base,
                head: pull.head.sha.clone(),
            }),
            // The text above still tells the agent of it.
            Err(error) => tracing::debug!("the change of #{} is not known: {error}", pull.number),
        }
    }
    Ok(rejections)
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
