//! What became of a job's earlier pull requests, so that a rejected change does not come back.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{marker::Marker, writers::Writers};
use crate::{
    evidence::RejectedChange,
    github::{Client, Pull, Pulls},
    text,
};

const MAX_PULLS: usize = 5;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_DESCRIPTION_BYTES: usize = 600;
const MAX_REASONS_BYTES: usize = 3000;

/// The recent pull requests of one key that were closed unmerged.
#[derive(Default)]
pub struct Rejections {
    pub changes: Vec<RejectedChange>,
    /// To go after the job. Empty if there are none.
    pub text: String,
}

/// `is_own` says whether a pull request is from one of the key's branches.
pub async fn recall(
    client: &Client,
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
            Err(error) => tracing::debug!("the change of #{} is not known: {error}", pull.number),
        }
    }
    Ok(rejections)
}

/// A worker wrote this, so it is quoted.
fn summary(pull: &Pull) -> String {
    let marker = Marker::first_line_in(&pull.body).and_then(|line| Marker::read(line).ok()?);
    let description = marker
        .and_then(|marker| marker.description)
        .unwrap_or_default();
    let text = text::one_line(
        &format!("{}. {description}", pull.title),
        MAX_DESCRIPTION_BYTES,
    );
    format!("Pull request {}:\n> {text}", pull.number)
}

async fn reasons(client: &Client, writers: &Writers<'_>, pull: &Pull) -> Result<String> {
    let mut said = Vec::new();
    for comment in Pulls(client).list_review_comments(pull.number).await? {
        said.extend(writers.quote(&comment.user, &comment.body).await?);
    }
    for review in Pulls(client).list_reviews(pull.number).await? {
        said.extend(writers.quote(&review.user, &review.body).await?);
    }
    for comment in client.list_comments(pull.number.into()).await? {
        said.extend(writers.quote(&comment.user, &comment.body).await?);
    }
    if said.is_empty() {
        return Ok("No maintainer gave a reason.".into());
    }
    // The reason for closing comes last.
    Ok(text::tail(&said.join("\n"), MAX_REASONS_BYTES).into_owned())
}
