//! The escalation: one open issue for each key, or a comment on the issue that is the job.

use anyhow::{Context, Result};
use http::Method;
use serde_json::{Value, json};

use super::{
    Assignment, GitHub,
    api::{Refusal, needs, query},
    delivery::subject,
    marker::Marker,
};

const PERMISSION: &str = "issues: write";

impl GitHub {
    /// Oldest first. By listing, since search lags by minutes.
    pub(super) async fn open_escalations(&self, key: &str) -> Result<Vec<(Value, Marker)>> {
        let own = format!(
            "issues?state=open&creator={}",
            query(self.api.login().await?)
        );
        let mut found = Vec::new();
        for issue in needs(PERMISSION, self.api.list(&own).await)?
            .into_iter()
            .filter(|issue| issue["pull_request"].is_null())
        {
            // Another job's damaged marker is no reason to keep this job's question back.
            found.extend(
                self.own_marker(&issue)
                    .await
                    .ok()
                    .flatten()
                    .filter(|marker| marker.key == key)
                    .map(|marker| (issue, marker)),
            );
        }
        found.sort_by_key(|(issue, _)| issue["number"].as_u64());
        Ok(found)
    }

    /// `body` ends in the marker. `news` is for a comment when the issue is there already.
    pub(super) async fn escalate(
        &self,
        assignment: &Assignment,
        body: &str,
        news: &str,
    ) -> Result<String> {
        let (marker, settings) = (&assignment.marker, &assignment.settings);
        if let Some(number) = marker.job_issue {
            return self.comment_on(number, body, "escalation").await;
        }
        let oldest = async || {
            Ok(self
                .open_escalations(&marker.key)
                .await?
                .into_iter()
                .next()
                .map(|(issue, _)| issue))
        };
        let issue = match oldest().await? {
            Some(issue) => issue,
            None => {
                let title = format!(
                    "Foreman needs an answer: {}",
                    subject(marker.job.as_deref().unwrap_or_default())
                );
                let mut new = json!({"title": title, "body": body, "labels": settings.labels, "assignees": settings.assignees});
                let mut created = self
                    .api
                    .once(Method::POST, "issues", Some(&new), oldest)
                    .await;
                if created
                    .as_ref()
                    .is_err_and(|error| Refusal::status_of(error) == Some(422))
                {
                    self.tolerate(
                        "The issue has no labels or assignees, so check `labels` and `assignees`",
                        created,
                    );
                    new = json!({"title": title, "body": body});
                    created = self
                        .api
                        .once(Method::POST, "issues", Some(&new), oldest)
                        .await;
                }
                let created = needs(PERMISSION, created)?;
                // A list can lag behind a request that seemed to fail, and another run may be as quick.
                match oldest()
                    .await
                    .ok()
                    .flatten()
                    .filter(|other| other["number"].as_u64() < created["number"].as_u64())
                {
                    Some(other) => self.close(&created, "duplicate").await.map(|()| other)?,
                    None => created,
                }
            }
        };
        let number = issue["number"]
            .as_u64()
            .context("GitHub gave the issue no number")?;
        if Marker::read(issue["body"].as_str().unwrap_or_default())?
            .is_some_and(|earlier| earlier.run != marker.run)
        {
            needs(
                PERMISSION,
                self.api
                    .patch(&format!("issues/{number}"), &json!({"body": body}))
                    .await,
            )?;
            self.comment_on(number, news, "escalation").await?;
        }
        Ok(issue["html_url"].as_str().unwrap_or_default().into())
    }

    /// Tells whoever asked how it ended, and closes the escalation if it is `settled`.
    pub(super) async fn follow_up(
        &self,
        assignment: &Assignment,
        news: &str,
        settled: bool,
    ) -> Result<()> {
        if let Some(number) = assignment.issue {
            self.comment_on(number, news, "result").await?;
        }
        if settled && assignment.marker.job_issue.is_none() {
            for (issue, _) in self.open_escalations(&assignment.marker.key).await? {
                if let Some(number) = issue["number"]
                    .as_u64()
                    .filter(|number| Some(*number) != assignment.issue)
                {
                    self.comment_on(number, news, "result").await?;
                }
                self.close(&issue, "completed").await?;
            }
        }
        Ok(())
    }

    async fn close(&self, issue: &Value, reason: &str) -> Result<()> {
        let closed = json!({"state": "closed", "state_reason": reason});
        needs(
            PERMISSION,
            self.api
                .patch(&format!("issues/{}", issue["number"]), &closed)
                .await,
        )
        .map(drop)
    }

    /// Returns the comment's page.
    pub(super) async fn comment_on(
        &self,
        number: u64,
        text: &str,
        purpose: &str,
    ) -> Result<String> {
        let tag = format!("<!-- foreman-{purpose} {} -->", uuid::Uuid::new_v4());
        let path = format!("issues/{number}/comments");
        let find = async || {
            let comments = self.api.list(&format!("{path}?")).await?;
            Ok(comments.into_iter().find(|comment| {
                comment["body"]
                    .as_str()
                    .is_some_and(|body| body.starts_with(&tag))
            }))
        };
        let comment = self
            .api
            .once(
                Method::POST,
                &path,
                Some(&json!({"body": format!("{tag}\n{text}")})),
                find,
            )
            .await;
        Ok(needs(PERMISSION, comment)?["html_url"]
            .as_str()
            .unwrap_or_default()
            .into())
    }

    pub(super) async fn create_labels(&self, labels: &[String]) -> Result<()> {
        for label in labels {
            match self
                .api
                .repeatable(
                    Method::POST,
                    "labels",
                    Some(&json!({"name": label, "color": "d4a72c"})),
                )
                .await
            {
                // It is there already.
                Err(error) if Refusal::status_of(&error) == Some(422) => {}
                created => needs(PERMISSION, created).map(drop)?,
            }
        }
        Ok(())
    }
}
