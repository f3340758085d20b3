//! The calls about pull requests and their reviews.

use octocrab::models::CommentId;
use serde::de::IgnoredAny;

use super::{
    client::{GitHubClient, PER_PAGE, Result, encode},
    error::ApiError,
    models::{Pull, PullNumber, PullReview, ReviewComment},
    requests::{Labels, NewPull, Reviewers, TextBody},
    transport::ApiRequest,
};

const PAGES_OF_CLOSED_PULLS: usize = 3;

/// A repository's pull requests.
#[derive(Clone, Copy)]
pub struct Pulls<'a>(pub &'a GitHubClient);

impl Pulls<'_> {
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

    /// The last few hundred, latest first.
    pub async fn list_recently_closed(self) -> Result<Vec<Pull>> {
        let query = format!("?state=closed&sort=updated&direction=desc&per_page={PER_PAGE}");
        let pages = self
            .0
            .rest
            .first_pages(self.path(&query), PAGES_OF_CLOSED_PULLS);
        Ok(pages.await?.0)
    }

    async fn find_open(self, branch: &str) -> Result<Option<Pull>> {
        let owner = self.0.repository.split('/').next().unwrap_or_default();
        let head = encode(&format!("{owner}:{branch}"));
        let path = self.path(&format!("?state=open&head={head}&per_page={PER_PAGE}"));
        let pulls: Vec<Pull> = self.0.rest.list(path).await?;
        Ok(pulls.into_iter().find(|pull| pull.head.name == branch))
    }

    /// Returns the branch's open pull request instead, if it has one.
    pub async fn create(self, new: &NewPull) -> Result<Pull> {
        let request = ApiRequest::post(self.path(""), new);
        let find = async || self.find_open(&new.head).await;
        match self.0.send_with_push_token(&request, &find).await {
            Err(error @ ApiError::PullExists(_)) => find().await?.ok_or(error),
            other => other,
        }
    }

    pub async fn set_body(self, pull: PullNumber, body: &str) -> Result<()> {
        let request = ApiRequest::patch(self.path(&format!("/{pull}")), TextBody { body });
        self.0.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    pub async fn add_labels(self, pull: PullNumber, labels: &[String]) -> Result<()> {
        let path = self.0.path(&format!("issues/{pull}/labels"));
        let request = ApiRequest::post(path, Labels { labels });
        self.0.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// `reviewer` is a login, or `organisation/team`.
    pub async fn request_review(self, pull: PullNumber, reviewer: &str) -> Result<()> {
        let mut body = Reviewers::default();
        match reviewer.split_once('/') {
            Some((_, team)) => body.team_reviewers.push(team),
            None => body.reviewers.push(reviewer),
        }
        let request = ApiRequest::post(self.path(&format!("/{pull}/requested_reviewers")), body);
        // The workflow's token cannot see teams.
        let sent = self
            .0
            .send_with_push_token::<IgnoredAny>(&request, async || Ok(None));
        sent.await?;
        Ok(())
    }

    pub async fn list_reviews(self, pull: PullNumber) -> Result<Vec<PullReview>> {
        let path = self.path(&format!("/{pull}/reviews?per_page={PER_PAGE}"));
        self.0.rest.list(path).await
    }

    /// Oldest first.
    pub async fn list_review_comments(self, pull: PullNumber) -> Result<Vec<ReviewComment>> {
        let path = self.path(&format!("/{pull}/comments?per_page={PER_PAGE}"));
        self.0.rest.list(path).await
    }

    /// `thread` is the thread's first comment. `tag` is as for [`GitHubClient::create_comment`].
    pub async fn reply_in_thread(
        self,
        (pull, thread): (PullNumber, CommentId),
        tag: &str,
        text: &str,
    ) -> Result<ReviewComment> {
        let body = &format!("{tag}\n{text}");
        let path = self.path(&format!("/{pull}/comments/{thread}/replies"));
        let find = async || {
            let comments = self.list_review_comments(pull).await?;
            Ok(comments.into_iter().find(|it| it.body.starts_with(tag)))
        };
        let request = ApiRequest::post(path, TextBody { body });
        self.0.rest.send_at_most_once(&request, find).await
    }
}
