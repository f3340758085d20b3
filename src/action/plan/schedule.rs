//! Finds out what a scheduled run is to do about the result of an earlier run: wait for a person,
//! post a question or a pull request that GitHub has refused, or go on from the saved work.
//!
//! A key is the name of one job, and a marker is the hidden line in which a run left its state.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{decide::PlanFacts, question_comments, trigger::SkipReason};
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission},
        marker::Marker,
        questions::{self, OpenQuestion},
        runner::workspace::Workspace,
        stored_request,
        tags::{self, check_name},
        unposted::Unposted,
    },
    delivery::{PlannedRoute, WorkRoute, branch_prefix_for},
    github::{GitHubClient, Issue, NewPull, Pulls},
    settings::Settings,
};

/// What it takes to read the questions that a schedule may wait for.
pub struct ScheduleReader<'a> {
    pub client: &'a Arc<GitHubClient>,
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub warnings: &'a StepWarnings,
}

impl ScheduleReader<'_> {
    /// Adds to `facts` what follows from the questions of its key.
    pub async fn add_to(&self, facts: &mut PlanFacts) -> Result<()> {
        // What was not posted is the key's latest result. It has no page to close, so a person drops
        // it by deleting its branch.
        match Unposted::read(self.workspace, &facts.key).await? {
            Some(Unposted::Pull(post)) => {
                if self.awaits_a_person(&post.pull).await? {
                    facts.waits_for = Some(SkipReason::Unposted(Unposted::Pull(post)));
                }
                return Ok(());
            }
            Some(Unposted::Question(question))
                if self.deleted_branch(&question.marker).await?.is_none() =>
            {
                let (marker, url) = (question.marker.clone(), question.run_url.clone());
                if self.add_question(facts, marker, &url).await? {
                    facts.waits_for = Some(SkipReason::Unposted(Unposted::Question(question)));
                }
                return Ok(());
            }
            _ => {}
        }
        for open in self.list_open(facts).await? {
            let url = open.issue.html_url;
            facts.waits_for = match open.marker {
                Ok(mut marker) => {
                    if !marker.pauses {
                        let own = question_comments::list_own(self.client, open.issue.number);
                        question_comments::add_kept_answers(&mut marker, &own.await?);
                    }
                    let waits = self.add_question(facts, marker, &url).await?;
                    waits.then_some(SkipReason::AwaitsAnswer { url })
                }
                Err(fault) => Some(SkipReason::UnusableMarker { fault, url }),
            };
            if facts.waits_for.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Whether nobody has yet merged, rejected or deleted the work for which `pull` was not opened.
    async fn awaits_a_person(&self, pull: &NewPull) -> Result<bool> {
        let refs = self.workspace.refs().await?;
        let (Some(head), Some(base)) = (refs.branch(&pull.head), refs.branch(&pull.base)) else {
            return Ok(false);
        };
        let closed = self.warnings.warn_unless_outage(
            "Cannot tell whether earlier work was reviewed",
            WorkflowPermission::PullRequests,
            Pulls(self.client).list_from("closed", &pull.head).await,
        )?;
        if !closed.is_empty() {
            return Ok(false);
        }
        let (head, base) = (head.clone(), base.clone());
        self.workspace
            .ask_history(self.client, move |it| !it.has_landed(&head, &base))
            .await
    }

    /// Adds what follows from the question on the page `url`. Returns whether to wait for its answer.
    async fn add_question(
        &self,
        facts: &mut PlanFacts,
        mut marker: Marker,
        url: &str,
    ) -> Result<bool> {
        let route = self.route_of(&marker).await?;
        if let WorkRoute::Deleted(branch) = &route {
            self.warnings.add(&format!(
                "The branch `{branch}` was deleted, so no answer can resume {url}, and the job starts afresh."
            ));
            return Ok(false);
        }
        // Turning `allow-failing-baseline` on answers a question about the base's failures.
        let is_answered = marker.awaits_a_green_base
            && self.settings.allow_failing_baseline
            && !marker.allowed_old_failures;
        // The saved work rests on the base that failed, so the job starts afresh on today's.
        if marker.awaits_a_green_base && !is_answered {
            facts.red_base_question_url = Some(url.into());
            return Ok(false);
        }
        // The run that asked has recorded whether schedules are to wait for the answer.
        if marker.pauses && !is_answered {
            return Ok(true);
        }
        // The saved work is of use only if it is meant for the same branch.
        if marker.branch.is_some() && route.upstream().unwrap_or(&marker.target) == facts.branch {
            // A schedule has its job from the settings, so it needs none that an earlier version
            // dropped from the marker.
            if marker.stored_request.is_some() {
                let restored = stored_request::restore(self.workspace, &mut marker).await;
                restored.with_context(|| format!("cannot go on from {url}"))?;
            }
            facts.unfinished = Some(marker);
        }
        Ok(false)
    }

    /// Where the work of the run that wrote `marker` goes now.
    async fn route_of(&self, marker: &Marker) -> Result<WorkRoute> {
        if let Some(saved) = self.deleted_branch(marker).await? {
            return Ok(WorkRoute::Deleted(saved));
        }
        let planned = PlannedRoute {
            target: marker.target.clone(),
            pull: marker.pull,
            commit: marker.base.clone(),
            branch_prefix: self.settings.branch_prefix.clone(),
        };
        self.workspace.route(self.client, planned).await
    }

    /// The branch on which the run that wrote `marker` saved its work, if somebody has deleted it.
    async fn deleted_branch(&self, marker: &Marker) -> Result<Option<String>> {
        let Some(saved) = &marker.branch else {
            return Ok(None);
        };
        let refs = self.workspace.refs().await?;
        Ok(refs.branch(saved).is_none().then(|| saved.clone()))
    }

    /// The open questions of the key.
    async fn list_open(&self, facts: &PlanFacts) -> Result<Vec<OpenQuestion>> {
        let all = self.warnings.warn_unless_outage(
            "Cannot tell whether a question awaits its answer",
            WorkflowPermission::Issues,
            questions::list_all_open(self.client).await,
        )?;
        let mut own = Vec::new();
        for open in all {
            match &open.key {
                Some(key) if *key == facts.key => own.push(open),
                Some(_) => {}
                None if self.is_linked_by_a_check(&open.issue, facts).await? => own.push(open),
                None => self.warnings.add(&format!(
                    "The question {} was edited, and no longer says whose it is. No job waits for it, so close it.",
                    open.issue.html_url
                )),
            }
        }
        Ok(own)
    }

    /// Whether a check run of the key, on the base or on one of its branches, links to `issue`.
    async fn is_linked_by_a_check(&self, issue: &Issue, facts: &PlanFacts) -> Result<bool> {
        let refs = self.workspace.refs().await?;
        let prefix = branch_prefix_for(&self.settings.branch_prefix, &facts.key);
        let name = check_name(&facts.key);
        for commit in refs.tips_under(&prefix).chain([&facts.base]) {
            let checks = self.client.list_check_runs(commit, Some(&name)).await;
            // The token may lack the permission for checks.
            let checks = checks.inspect_err(|error| tracing::debug!("no check was read: {error}"));
            let mut checks = checks.iter().flatten();
            if checks.any(|it| it.name == name && tags::linked_question(it) == Some(issue.number)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
