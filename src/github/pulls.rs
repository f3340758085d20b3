//! The calls about pull requests and their reviews.
//!
//! Before a run, the GitHub Action reads what reviewers asked for and what became of earlier work.
//! Afterwards it opens or updates a pull request, and replies in a review's threads.

use jiff::Timestamp;
use octocrab::models::CommentId;
use serde::de::IgnoredAny;

use super::{
    client::{GitHubClient, PER_PAGE, Result, encode},
    error::ApiError,
    models::{Pull, PullNumber, PullReview, ReviewComment},
    requests::{Labels, NewPull, Reviewers, TextBody},
    transport::ApiRequest,
};

/// A repository's pull requests.
#[derive(Clone, Copy)]
pub struct Pulls<'a>(pub &'a GitHubClient);

impl Pulls<'_> {
    /// The API's path for the repository's pull requests, followed by `rest`.
    fn path(self, rest: &str) -> String {
        self.0.path(&format!("pulls{rest}"))
    }

    pub async fn get(self, number: PullNumber) -> Result<Pull> {
        let request = ApiRequest::get(self.path(&format!("/{number}")));
        self.0.rest.send(&request).await
    }

    pub async fn list_open(self) -> Result<Vec<Pull>> {
        let path = self.path(&format!("?state=open&per_page={PER_PAGE}"));
        self.0.rest.list(path).await
    }

    /// Those of the latest hundred open pull requests that are from the repository's own branches, newest
    /// first.
    pub async fn list_latest_from_own_branches(self) -> Result<Vec<Pull>> {
        let request = ApiRequest::get(self.path(&format!("?state=open&per_page={PER_PAGE}")));
        let mut pulls: Vec<Pull> = self.0.rest.send(&request).await?;
        pulls.retain(|pull| pull.head.is_in(&self.0.repository));
        Ok(pulls)
    }

    /// The closed pull requests that were updated after `since`, latest first, and perhaps some
    /// older ones. Merged ones are included. Of a very long list, only the start is read.
    pub async fn list_closed_since(self, since: Timestamp) -> Result<Vec<Pull>> {
        let query = format!("?state=closed&sort=updated&direction=desc&per_page={PER_PAGE}");
        let is_older = |pull: &Pull| pull.updated_at.is_some_and(|at| at < since);
        let pages = self.0.rest.pages_until(self.path(&query), is_older);
        Ok(pages.await?.items)
    }

    /// The pull requests from `branch` of this repository, whose `state` is `open` or `closed`.
    pub async fn list_from(self, state: &str, branch: &str) -> Result<Vec<Pull>> {
        let owner = self.0.repository.split('/').next().unwrap_or_default();
        // The filter takes the form `owner:branch` (REST API, "List pull requests").
        let head = encode(&format!("{owner}:{branch}"));
        let path = self.path(&format!("?state={state}&head={head}&per_page={PER_PAGE}"));
        let mut pulls: Vec<Pull> = self.0.rest.list(path).await?;
        pulls.retain(|pull| pull.head.name == branch);
        Ok(pulls)
    }

    /// Opens a pull request, or returns the one that its branch has open already.
    pub async fn create(self, new: &NewPull) -> Result<Pull> {
        let request = ApiRequest::post(self.path(""), new);
        // After a lost reply, this tells whether the pull request was opened.
        let find = async || Ok(self.list_from("open", &new.head).await?.pop());
        match self.0.send_with_push_token(&request, &find).await {
            Err(error @ ApiError::PullExists(_)) => find().await?.ok_or(error),
            other => other,
        }
    }

    /// Replaces a pull request's description.
    pub async fn set_body(self, pull: PullNumber, body: &str) -> Result<()> {
        let request = ApiRequest::patch(self.path(&format!("/{pull}")), TextBody { body });
        self.0.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// Adds labels to a pull request, which the API does by way of its issue.
    pub async fn add_labels(self, pull: PullNumber, labels: &[String]) -> Result<()> {
        let path = self.0.path(&format!("issues/{pull}/labels"));
        let request = ApiRequest::post(path, Labels { labels });
        self.0.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// Asks `reviewer` for a review. That is a login, or `organisation/team`.
    pub async fn request_review(self, pull: PullNumber, reviewer: &str) -> Result<()> {
        let mut body = Reviewers::default();
        match reviewer.split_once('/') {
            Some((_, team)) => body.team_reviewers.push(team),
            None => body.reviewers.push(reviewer),
        }
        let request = ApiRequest::post(self.path(&format!("/{pull}/requested_reviewers")), body);
        // The workflow's token cannot see teams, so the action's input `push-token` is preferred.
        // Asking twice does no harm, so a lost request's effect is not looked for.
        let sent = self
            .0
            .send_with_push_token::<IgnoredAny>(&request, async || Ok(None));
        sent.await?;
        Ok(())
    }

    /// The reviews of a pull request, without their comments.
    pub async fn list_reviews(self, pull: PullNumber) -> Result<Vec<PullReview>> {
        let path = self.path(&format!("/{pull}/reviews?per_page={PER_PAGE}"));
        self.0.rest.list(path).await
    }

    /// The comments on a pull request's lines and files, oldest first (REST API, "List review
    /// comments on a pull request").
    pub async fn list_review_comments(self, pull: PullNumber) -> Result<Vec<ReviewComment>> {
        let path = self.path(&format!("/{pull}/comments?per_page={PER_PAGE}"));
        self.0.rest.list(path).await
    }

    /// Posts a reply in a thread of review comments.
    ///
    /// `thread` must be the thread's first comment (REST API, "Create a reply for a review
    /// comment"). `tag` becomes the reply's first line. It must be unique, so that the comment can
    /// be found if GitHub's answer is lost.
    pub async fn reply_in_thread(
        self,
        pull: PullNumber,
        thread: CommentId,
        tag: &str,
        text: &str,
    ) -> Result<ReviewComment> {
        let body = &format!("{tag}\n{text}");
        let path = self.path(&format!("/{pull}/comments/{thread}/replies"));
        let find = async || {
            let comments = self.list_review_comments(pull).await?;
            Ok(comments.into_iter().find(|it| it.body.contains(tag)))
        };
        let request = ApiRequest::post(path, TextBody { body });
        self.0.rest.send_at_most_once(&request, find).await
    }
}
