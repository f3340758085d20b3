//! Whether this event calls for a run, and who may ask for one.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    GitHub,
    api::{Refusal, query},
    assignment::Skip,
    delivery::BRANCH_PREFIX,
    inputs::input,
    marker::Marker,
};
use crate::model::CommitId;

const ANSWER_LIMIT: usize = 16 * 1024;

pub enum Trigger {
    /// A schedule, a dispatch or a push.
    Branch,
    Pull {
        number: u64,
        head: CommitId,
        base: CommitId,
        branch: String,
        from_fork: bool,
    },
    Issue {
        number: u64,
        label: String,
    },
    /// `answer` is `None` for an approval.
    Comment {
        issue: u64,
        marker: Box<Marker>,
        by: String,
        answer: Option<String>,
    },
}

impl GitHub {
    pub(super) async fn trigger(&self) -> Result<Trigger> {
        let workflow = &self.workflow;
        let text = |pointer| workflow.text(pointer).to_owned();
        let number = |object: &str| {
            workflow.event[object]["number"]
                .as_u64()
                .with_context(|| format!("the event has no `{object}`"))
        };
        Ok(
            match (workflow.event_name.as_str(), workflow.text("/action")) {
                ("push", _)
                    if workflow
                        .branch
                        .as_ref()
                        .is_some_and(|branch| branch.starts_with(BRANCH_PREFIX)) =>
                {
                    return Skip::because("The push is to one of Foreman's own branches.");
                }
                (
                    "schedule"
                    | "workflow_dispatch"
                    | "repository_dispatch"
                    | "workflow_run"
                    | "push",
                    _,
                ) => Trigger::Branch,
                ("pull_request" | "pull_request_target", action) if action != "closed" => {
                    Trigger::Pull {
                        number: number("pull_request")?,
                        head: CommitId::new(text("/pull_request/head/sha")),
                        base: CommitId::new(text("/pull_request/base/sha")),
                        branch: text("/pull_request/head/ref"),
                        from_fork: !workflow
                            .text("/pull_request/head/repo/full_name")
                            .eq_ignore_ascii_case(&workflow.repository),
                    }
                }
                ("issues", "labeled") if Marker::is_in(workflow.text("/issue/body")) => {
                    return Skip::because("The issue is an escalation: answer it with `/foreman`.");
                }
                ("issues", "labeled") => {
                    self.require_writer(&workflow.event["sender"]).await?;
                    Trigger::Issue {
                        number: number("issue")?,
                        label: text("/label/name"),
                    }
                }
                ("issue_comment", "created") => self.comment(number("issue")?).await?,
                (event, action) => {
                    return Skip::because(format!(
                        "Foreman does not act on the event `{}`.",
                        format!("{event} {action}").trim()
                    ));
                }
            },
        )
    }

    async fn comment(&self, issue: u64) -> Result<Trigger> {
        let comment = &self.workflow.event["comment"];
        let body = self.workflow.text("/comment/body").replace("\r\n", "\n");
        let (command, answer) = body
            .trim()
            .split_once(char::is_whitespace)
            .unwrap_or((body.trim(), ""));
        let answer = answer.trim();
        if !command.eq_ignore_ascii_case("/foreman") || answer.is_empty() {
            return Skip::because("The comment is not `/foreman ANSWER` or `/foreman approve`.");
        }
        let Some((seen, marker)) = self
            .markers_of(issue, comment["id"].as_u64().unwrap_or(u64::MAX))
            .await?
        else {
            return Skip::because("The comment is not on an open escalation of Foreman's.");
        };
        if marker.step != self.step_id() {
            return Skip::because("The escalation belongs to another step's key.");
        }
        let by = self.require_writer(&comment["user"]).await?;
        ensure!(
            answer.len() <= ANSWER_LIMIT,
            "the answer is over the limit of {} KiB: shorten it",
            ANSWER_LIMIT / 1024
        );
        let approves = answer
            .trim_end_matches(['.', '!'])
            .eq_ignore_ascii_case("approve");
        // An approval is of the work that its writer was shown.
        if approves && (marker.approvable.is_none() || seen.approvable != marker.approvable) {
            let why = "Nothing was approved: the escalation lists no gate to waive, or its work has changed since. Read it again, and answer with `/foreman` and what to do.";
            if input(&self.variables, "dry-run").is_none_or(|dry| dry != "true") {
                self.tolerate(
                    "The reply was not posted",
                    self.comment_on(issue, why, "refused").await,
                );
            }
            return Skip::because(why);
        }
        Ok(Trigger::Comment {
            issue,
            marker: Box::new(marker),
            by,
            answer: (!approves).then(|| answer.into()),
        })
    }

    /// The marker as it was when the comment was written, and as it is now.
    async fn markers_of(&self, number: u64, comment: u64) -> Result<Option<(Marker, Marker)>> {
        let issue = self.api.get(&format!("issues/{number}")).await?;
        if issue["state"] != "open" {
            return Ok(None);
        }
        if let Some(now) = self.own_marker(&issue).await? {
            return Ok(Some((
                Marker::read(self.workflow.text("/issue/body"))?.unwrap_or_default(),
                now,
            )));
        }
        let (mut seen, mut now) = (Marker::default(), None);
        for posted in self.api.list(&format!("issues/{number}/comments?")).await? {
            if let Some(marker) = self.own_marker(&posted).await? {
                if posted["id"].as_u64() < Some(comment) {
                    seen = marker.clone();
                }
                now = Some(marker);
            }
        }
        Ok(now.map(|now| (seen, now)))
    }

    /// Anyone can write a marker, so it counts only in what this token's account wrote.
    pub(super) async fn own_marker(&self, posted: &Value) -> Result<Option<Marker>> {
        let body = posted["body"].as_str().unwrap_or_default();
        if Marker::is_in(body) && posted["user"]["login"] == self.api.login().await? {
            Marker::read(body)
        } else {
            Ok(None)
        }
    }

    /// Returns the login.
    async fn require_writer(&self, user: &Value) -> Result<String> {
        let login = user["login"].as_str().unwrap_or_default();
        if user["type"] == "Bot" || login.ends_with("[bot]") {
            return Skip::because("A bot cannot start a run.");
        }
        match self
            .api
            .get(&format!("collaborators/{}/permission", query(login)))
            .await
        {
            Ok(reply) if reply["permission"] == "admin" || reply["permission"] == "write" => {
                Ok(login.into())
            }
            Err(error) if Refusal::status_of(&error) != Some(404) => {
                Err(error.context("cannot tell whether the sender may write"))
            }
            _ => Skip::because("Only someone with write access can start a run."),
        }
    }
}
