//! Finds the escalations that are open on GitHub.

use anyhow::Result;

use super::marker::Marker;
use crate::github::{ApiError, Client, Issue, User};

/// An open issue in which Foreman asked a question.
pub struct OpenEscalation {
    pub issue: Issue,
    pub marker: Marker,
}

/// The marker in an issue or a comment. Anyone can write one, so it counts only if the `author` is
/// the account that Foreman posts as.
pub async fn own_marker(client: &Client, author: &User, body: &str) -> Result<Option<Marker>> {
    if Marker::is_in(body) && author.login == client.login().await? {
        Marker::read(body)
    } else {
        Ok(None)
    }
}

/// Those of `key`, oldest first. There should be at most one.
pub async fn list_open(client: &Client, key: &str) -> Result<Vec<OpenEscalation>, ApiError> {
    let mut found = Vec::new();
    for issue in client.list_open_issues(client.login().await?).await? {
        match own_marker(client, &issue.user, &issue.body).await {
            Ok(Some(marker)) if marker.key == key => found.push(OpenEscalation { issue, marker }),
            Ok(_) => {}
            // Another job's damaged marker is no reason to hold back this job's question.
            Err(error) => tracing::debug!("issue {} is ignored: {error:#}", issue.number),
        }
    }
    found.sort_by_key(|open| open.issue.number);
    Ok(found)
}

pub async fn oldest_open(client: &Client, key: &str) -> Result<Option<Issue>, ApiError> {
    let oldest = list_open(client, key).await?.into_iter().next();
    Ok(oldest.map(|open| open.issue))
}
