//! The check run: opened at the start, kept up to date, and completed on every way out.

use std::{path::Path, sync::atomic::Ordering, time::Duration};

use anyhow::Result;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Assignment, GitHub,
    api::{Refusal, needs, query},
};
use crate::model::CommitId;
use crate::{
    model::Finding,
    report::markdown::{self, Page},
    text,
    timeline::Timeline,
};

pub(super) const SUMMARY_LIMIT: usize = 65_000;
const ANNOTATIONS_AT_ONCE: usize = 50;
/// The wait between updates doubles up to this, so that twenty legs stay within the token's hour.
const FIRST_UPDATE: Duration = Duration::from_secs(60);
const SLOWEST_UPDATE: Duration = Duration::from_secs(300);
/// Requests that are left alone for the reports that matter, of this run and of others.
const RESERVE: u64 = 300;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    name: String,
    pub(super) sha: CommitId,
    /// Finds it again after a reply was lost.
    external_id: String,
    id: Option<u64>,
}

pub(super) struct Conclusion<'a> {
    pub conclusion: &'a str,
    pub title: &'a str,
    pub summary: &'a str,
    pub annotations: &'a [Value],
}

pub(super) fn annotation(finding: &Finding, level: &str) -> Value {
    json!({
        "path": finding.path,
        "start_line": finding.line,
        "end_line": finding.line,
        "annotation_level": level,
        "title": finding.kind,
        "message": crate::text::escape::plain(&finding.message),
    })
}

impl Check {
    pub(super) fn on_pushed(&self, sha: &CommitId) -> Self {
        Self {
            sha: sha.clone(),
            external_id: format!("{}/pushed", self.external_id),
            id: None,
            name: self.name.clone(),
        }
    }
}

impl GitHub {
    /// Also tries the other permissions, so that a missing one is named before money is spent.
    pub async fn open_check(&self, assignment: &Assignment) -> Option<Check> {
        if assignment.settings.dry_run {
            return None;
        }
        let marker = &assignment.marker;
        let is_own_commit = marker.pull.is_some() || marker.branch.is_some();
        let sha = self
            .workflow
            .sha
            .clone()
            .filter(|_| !is_own_commit)
            .unwrap_or(assignment.head.clone());
        let mut check = Check {
            name: name(&marker.key),
            sha,
            external_id: marker.run.to_string(),
            id: None,
        };
        self.remember("check", &check);
        let summary = format!("[Follow the run]({}).", self.workflow.run_url());
        let opened = self
            .create(&check, json!({"status": "in_progress", "output": {"title": "Starting", "summary": summary}}))
            .await;
        check.id = self
            .tolerate("The check run was not opened", opened)
            .and_then(|opened| opened["id"].as_u64());
        if assignment.has_worker {
            self.tolerate(
                "The work cannot be pushed",
                assignment
                    .remote
                    .probe(&assignment.checkout, &self.new_branch(assignment)),
            );
            self.tolerate(
                "Labels cannot be made",
                self.create_labels(&assignment.settings.labels).await,
            );
        }
        Some(check)
    }

    async fn create(&self, check: &Check, mut body: Value) -> Result<Value> {
        body["name"] = check.name.as_str().into();
        body["head_sha"] = check.sha.as_str().into();
        body["external_id"] = check.external_id.as_str().into();
        body["details_url"] = self.workflow.run_url().into();
        needs(
            "checks: write",
            self.api
                .once(Method::POST, "check-runs", Some(&body), || self.find(check))
                .await,
        )
    }

    async fn named(&self, name: &str, sha: &CommitId) -> Result<Vec<Value>> {
        let mut reply = self
            .api
            .get(&format!(
                "commits/{sha}/check-runs?check_name={}&filter=all&per_page=100",
                query(name)
            ))
            .await?;
        Ok(serde_json::from_value(reply["check_runs"].take())?)
    }

    pub(super) async fn find(&self, check: &Check) -> Result<Option<Value>> {
        Ok(self
            .named(&check.name, &check.sha)
            .await?
            .into_iter()
            .find(|run| run["external_id"] == check.external_id.as_str()))
    }

    pub(super) async fn pushed_by_foreman(&self, key: &str, sha: &CommitId) -> bool {
        let runs = self.named(&name(key), sha).await.unwrap_or_default();
        runs.iter().any(|run| {
            run["external_id"]
                .as_str()
                .is_some_and(|id| id.ends_with("/pushed"))
        })
    }

    /// Never returns. A failed update is let go: the next one says the same and more.
    pub async fn keep_up_to_date(
        &self,
        check: Option<&Check>,
        run_dir: &Path,
    ) -> std::convert::Infallible {
        let mut wait = FIRST_UPDATE;
        loop {
            tokio::time::sleep(wait).await;
            wait = (wait * 2).min(SLOWEST_UPDATE);
            let id = check
                .and_then(|check| check.id)
                .filter(|_| self.api.remaining.load(Ordering::Relaxed) > RESERVE);
            if let Some((id, timeline)) =
                id.and_then(|id| Some((id, Timeline::open(run_dir).ok()?)))
            {
                let lead = format!("[Follow the run]({}).", self.workflow.run_url());
                let summary = markdown::render(
                    &timeline,
                    Page {
                        lead: &lead,
                        limit: Some(SUMMARY_LIMIT),
                        ..Page::default()
                    },
                );
                let output = json!({"title": format!("Running for {}", text::duration(timeline.duration_ms())), "summary": summary});
                self.api
                    .send(
                        Method::PATCH,
                        &format!("check-runs/{id}"),
                        Some(&json!({"output": output})),
                    )
                    .await
                    .ok();
            }
        }
    }

    /// Returns the check's page.
    pub(super) async fn complete(&self, check: &Check, end: &Conclusion<'_>) -> Result<String> {
        let output = json!({"title": end.title, "summary": end.summary});
        let body = json!({"status": "completed", "conclusion": end.conclusion, "output": output});
        let id = match check.id {
            None if !check.external_id.ends_with("/pushed") => self
                .find(check)
                .await
                .ok()
                .flatten()
                .and_then(|run| run["id"].as_u64()),
            id => id,
        };
        let updated = match id {
            Some(id) => Some(self.api.patch(&format!("check-runs/{id}"), &body).await),
            None => None,
        };
        let run = match updated {
            Some(Err(error)) if !matches!(Refusal::status_of(&error), Some(403 | 404)) => {
                return Err(error);
            }
            Some(Ok(run)) => run,
            _ => {
                self.create(
                    &Check {
                        external_id: format!(
                            "{}{}",
                            check.external_id,
                            if id.is_some() { "/again" } else { "" }
                        ),
                        ..check.clone()
                    },
                    body,
                )
                .await?
            }
        };
        let path = format!("check-runs/{}", run["id"]);
        let mut sent = 0;
        for batch in end.annotations.chunks(ANNOTATIONS_AT_ONCE) {
            let mut output = output.clone();
            output["annotations"] = batch.into();
            sent += batch.len() as u64;
            // Each update adds its annotations, so a blind retry would show them twice.
            let arrived = async || {
                Ok(Some(self.api.get(&path).await?)
                    .filter(|run| run["output"]["annotations_count"].as_u64() >= Some(sent)))
            };
            self.api
                .once(
                    Method::PATCH,
                    &path,
                    Some(&json!({"output": output})),
                    arrived,
                )
                .await?;
        }
        Ok(run["html_url"].as_str().unwrap_or_default().into())
    }
}

fn name(key: &str) -> String {
    format!("Foreman ({key})")
}
