//! Answers the person who asked for a run, where they asked: with reactions, and with replies.
//!
//! Their `/foreman` comment gets 👀 when it is seen, 🚀 when its run starts, and a reply with the
//! result or the reason for a refusal. Every workflow step that listens gets the same event, so the
//! first reaction also decides which step answers.

use anyhow::Result;

use super::issues;
use crate::{
    action::{
        failures::StepWarnings,
        plan::{
            request::{RequestSource, RunRequest},
            trigger::{SkipReason, SkipResponse},
        },
        tags::Purpose,
    },
    github::{GitHubClient, PullNumber, Pulls, Reaction, ReviewId},
};

/// One request, which is a `/foreman` comment, a review or a label, and the means to answer it. A
/// failure to do so is a warning.
pub struct Responder<'a> {
    pub client: &'a GitHubClient,
    pub request: &'a RunRequest,
    pub warnings: &'a StepWarnings,
}

impl Responder<'_> {
    /// Shows that the request was seen. Returns whether this step is the first to have done so.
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
            // A label has nothing to react on, and each step decides by its own `labels`.
            _ => return true,
        };
        let is_first = self
            .warnings
            .warn_on_error("The command got no reaction", result);
        // If that cannot be told, the step goes on, so that the request is not lost.
        is_first.unwrap_or(true)
    }

    /// Shows that the request's run has started. A failure is only logged, since the result follows
    /// anyway.
    pub async fn show_started(&self) {
        if let Some(comment) = self.request.source.reactable()
            && let Err(error) = self.client.react(comment, Reaction::Rocket).await
        {
            tracing::debug!("the start got no reaction: {error}");
        }
    }

    /// Tells the person why no run starts, if `reason` calls for that.
    pub async fn explain_skip(&self, reason: &SkipReason) {
        let text = reason.to_string();
        match (reason.response(), self.request.source) {
            // A review cannot take a reaction.
            (SkipResponse::Nothing, _) | (SkipResponse::Reaction, RequestSource::Review(_)) => {}
            (SkipResponse::Reaction, _) => _ = self.acknowledge().await,
            (_, RequestSource::Review(id)) => {
                let posted = self.comment_once(id, &text).await;
                self.warnings
                    .warn_on_error("The reply was not posted", posted);
            }
            (response, _) => {
                // `Reply` is for this step to give. Any other reply is left to the first step to
                // react.
                if self.acknowledge().await || response == SkipResponse::Reply {
                    self.reply(Purpose::Refused, &text).await;
                }
            }
        }
    }

    /// Whether the request is a comment on a line or a file of a pull request.
    pub fn is_in_a_thread(&self) -> bool {
        matches!(self.request.source, RequestSource::ReviewComment { .. })
    }

    /// Replies in the request's thread. If it has none, or that fails, the reply is a comment on
    /// its issue or pull request. `purpose` goes into a hidden tag, which later runs read.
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

    /// Comments on the request's issue or pull request, outside any thread.
    pub async fn comment(&self, purpose: Purpose, text: &str) {
        let posted = issues::comment(self.client, self.request.issue, purpose, text).await;
        self.warnings
            .warn_on_error("The reply was not posted", posted);
    }

    /// Comments about `review`, unless another step has. Returns whether this step's comment is the
    /// first.
    ///
    /// This stands in for a reaction.
    async fn comment_once(&self, review: ReviewId, text: &str) -> Result<bool> {
        let about = format!("review {review} ");
        let posted = issues::comment_once(self.client, self.request.issue, &about, text).await?;
        Ok(posted.is_some())
    }
}
