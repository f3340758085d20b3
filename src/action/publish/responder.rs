//! Answers the person who asked for a run, where they asked.

use anyhow::Result;

use super::issues;
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        plan::{
            request::{RequestSource, RunRequest},
            trigger::{SkipReason, SkipResponse},
        },
        tags::{OWN_TAG, Purpose},
    },
    github::{GitHubClient, PullNumber, Pulls, Reaction, ReviewId},
};

/// One request, and the means to answer it. A failure to do so is a warning.
pub struct Responder<'a> {
    pub client: &'a GitHubClient,
    pub request: &'a RunRequest,
    pub warnings: &'a StepWarnings,
}

impl Responder<'_> {
    /// Shows that the request was seen. Returns whether this step is the first to have done so, as
    /// every step of every workflow gets the same event.
    pub async fn acknowledge(&self) -> bool {
        let result = match (self.request.source, self.request.source.reactable()) {
            (_, Some(comment)) => self
                .client
                .react(comment, Reaction::Eyes)
                .await
                .map_err(Into::into),
            (RequestSource::Review(id), None) => {
                self.comment_once(id, "👀 Foreman is working on this review.")
                    .await
            }
            _ => return true,
        };
        let is_first = self
            .warnings
            .warn_on_error("The command got no reaction", result);
        is_first.unwrap_or(true)
    }

    pub async fn show_started(&self) {
        if let Some(comment) = self.request.source.reactable()
            && let Err(error) = self.client.react(comment, Reaction::Rocket).await
        {
            tracing::debug!("the start got no reaction: {error}");
        }
    }

    pub async fn explain_skip(&self, reason: &SkipReason) {
        let text = reason.to_string();
        match (reason.response(), self.request.source) {
            (SkipResponse::Nothing, _) | (SkipResponse::Reaction, RequestSource::Review(_)) => {}
            (SkipResponse::Reaction, _) => _ = self.acknowledge().await,
            (_, RequestSource::Review(id)) => {
                let posted = self.comment_once(id, &text).await;
                self.warnings
                    .warn_on_error("The reply was not posted", posted);
            }
            (response, _) => {
                if self.acknowledge().await || response == SkipResponse::Reply {
                    self.reply(Purpose::Refused, &text).await;
                }
            }
        }
    }

    pub fn is_in_a_thread(&self) -> bool {
        matches!(self.request.source, RequestSource::ReviewComment { .. })
    }

    /// In the request's thread if it has one, and else on its issue or pull request.
    pub async fn reply(&self, purpose: Purpose, text: &str) {
        if let RequestSource::ReviewComment { thread, .. } = self.request.source {
            let pull = PullNumber(self.request.issue.0);
            match Pulls(self.client)
                .reply_in_thread(pull, thread, &purpose.new_tag(), text)
                .await
            {
                Ok(_) => return,
                Err(error) => tracing::debug!("the thread took no reply: {error}"),
            }
        }
        self.comment(purpose, text).await;
    }

    pub async fn comment(&self, purpose: Purpose, text: &str) {
        let posted = issues::comment(self.client, self.request.issue, purpose, text).await;
        self.warnings
            .warn_on_error("The reply was not posted", posted);
    }

    /// A review takes no reaction. Returns whether this step's comment is the first about it.
    async fn comment_once(&self, review: ReviewId, text: &str) -> Result<bool> {
        let (client, issue) = (self.client, self.request.issue);
        let about = format!("{OWN_TAG}review {review} ");
        let first = async || {
            let login = client.login().await?;
            let mut comments = client.list_comments(issue).await?.into_iter();
            anyhow::Ok(comments.find(|it| it.body.starts_with(&about) && it.user.login == login))
        };
        if first().await?.is_some() {
            return Ok(false);
        }
        let tag = format!("{about}{} -->", uuid::Uuid::new_v4());
        let own = client.create_comment(issue, &tag, text).await;
        let own = with_permission_hint(WorkflowPermission::PullRequests, own)?;
        Ok(first().await?.is_none_or(|first| first.id == own.id))
    }
}
