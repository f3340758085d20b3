//! The pull request for finished work.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::{
    Assignment, GitHub,
    api::{Refusal, needs, query},
    delivery::{BRANCH_PREFIX, Pushed, subject},
};

const PERMISSION: &str = "pull-requests: write";

impl GitHub {
    pub(super) async fn open_pull_of(&self, key: &str) -> Result<Option<Value>> {
        let is_own = |head: &Value| {
            head["ref"]
                .as_str()
                .is_some_and(|branch| branch.starts_with(&format!("{BRANCH_PREFIX}{key}/")))
                && head["repo"]["full_name"]
                    .as_str()
                    .is_some_and(|name| name.eq_ignore_ascii_case(&self.workflow.repository))
        };
        Ok(needs(PERMISSION, self.api.list("pulls?state=open").await)?
            .into_iter()
            .find(|pull| is_own(&pull["head"])))
    }

    /// Returns its page.
    pub(super) async fn open_pull(
        &self,
        assignment: &Assignment,
        pushed: &Pushed,
        body: &str,
    ) -> Result<String> {
        let (marker, settings) = (&assignment.marker, &assignment.settings);
        let branch = pushed.branch.as_str();
        let owner = self
            .workflow
            .repository
            .split('/')
            .next()
            .unwrap_or_default();
        let of_branch = format!(
            "pulls?state=open&head={}",
            query(&format!("{owner}:{branch}"))
        );
        let find = async || {
            Ok(self
                .api
                .list(&of_branch)
                .await?
                .into_iter()
                .find(|pull| pull["head"]["ref"] == branch))
        };
        let title = subject(marker.job.as_deref().unwrap_or_default());
        let new = json!({"title": title, "head": branch, "base": pushed.target, "body": body, "draft": settings.draft});
        let mut opened = self
            .pull_api
            .once(Method::POST, "pulls", Some(&new), find)
            .await;
        // An app's `push-token` lasts an hour, and a run may last longer.
        if opened
            .as_ref()
            .is_err_and(|error| Refusal::status_of(error) == Some(401))
        {
            opened = self.api.once(Method::POST, "pulls", Some(&new), find).await;
        }
        let pull = match opened {
            Err(error) if error.to_string().contains("already exists") => {
                find().await?.ok_or(error)?
            }
            Err(error)
                if Refusal::status_of(&error) == Some(403)
                    && error.to_string().contains("not permitted to create") =>
            {
                return Err(error.context("turn on \"Allow GitHub Actions to create and approve pull requests\" in the repository's settings, or set `push-token`"));
            }
            pull => needs(PERMISSION, pull)?,
        };
        if !settings.labels.is_empty() {
            let labelled = self
                .api
                .repeatable(
                    Method::POST,
                    &format!("issues/{}/labels", pull["number"]),
                    Some(&json!({"labels": settings.labels})),
                )
                .await;
            self.tolerate(
                "The pull request has no labels",
                needs(PERMISSION, labelled),
            );
        }
        Ok(pull["html_url"].as_str().unwrap_or_default().into())
    }
}
