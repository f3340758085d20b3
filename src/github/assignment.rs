//! Turns the event into a job: its text, its settings, its key, and the commit to work from.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{
    GitHub, inputs,
    marker::{Answer, Approvable, Marker, with_answers},
    remote::Remote,
    trigger::Trigger,
};
use crate::model::CommitId;
use crate::{
    model::RunId,
    model::{Mode, Waiver},
    repo::{Checkout, Repo},
    settings::{CREDENTIALS, Settings, credentials::GITHUB_TOKEN},
};

/// The event is nothing to act on. It travels as an error, and ends in `SKIPPED`.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub String);

impl Skip {
    pub(super) fn because<T>(reason: impl Into<String>) -> Result<T> {
        Err(Self(reason.into()).into())
    }
}

pub struct Assignment {
    pub settings: Settings,
    pub checkout: Checkout,
    pub(super) remote: Remote,
    /// What an escalation of this run would record, but for the result.
    pub(super) marker: Marker,
    /// The commit that is checked out, which the delivered commits follow.
    pub(super) head: CommitId,
    /// The issue where the question was asked, or that is the job.
    pub(super) issue: Option<u64>,
    pub(super) has_worker: bool,
    approval: Option<(String, Approvable)>,
}

impl Assignment {
    pub fn base(&self) -> &CommitId {
        &self.marker.base
    }

    pub fn run(&self) -> &RunId {
        &self.marker.run
    }

    pub fn mode(&self, repo: &Repo) -> Result<Mode> {
        Ok(match &self.approval {
            _ if !self.has_worker => Mode::GatesOnly {
                work: repo.capture()?,
            },
            None => Mode::Work,
            Some((by, Approvable { tree, gates })) => {
                let work = repo.capture()?;
                // The checkout may also hold what `setup` left, which is not delivered.
                let tree = if repo.objects()?.tree_of(&self.head)? == *tree {
                    work.tree.clone()
                } else {
                    tree.clone()
                };
                Mode::Approved {
                    work,
                    waiver: Waiver {
                        by: by.clone(),
                        tree,
                        gates: gates.clone(),
                    },
                }
            }
        })
    }
}

impl GitHub {
    /// Leaves the commit to work from checked out. A [`Skip`] is among the errors.
    pub async fn assignment(&self) -> Result<Assignment> {
        let inputs = self.inputs.as_ref().map_err(|error| anyhow!("{error}"))?;
        let trigger = self.trigger().await?;
        let checkout = Checkout::find_with_any_owner(&self.workflow.workspace)
            .context("the workflow needs `actions/checkout` before this step")?;
        let remote = Remote::new(self);
        let here = checkout.resolve("HEAD")?;
        let settings_from = match &trigger {
            Trigger::Pull { base, .. } => Some(base),
            Trigger::Comment { marker, .. } => Some(&marker.settings_from),
            Trigger::Branch | Trigger::Issue { .. } => None,
        };
        settings_from
            .map(|commit| remote.fetch_commit(&checkout, commit))
            .transpose()?;
        let settings = inputs::settings(
            inputs,
            &checkout.root,
            &remote.connect(&checkout.git),
            settings_from,
        )?;
        let on_branch = checkout
            .git
            .text(&["symbolic-ref", "--short", "HEAD"])
            .ok()
            .or(self.workflow.branch.clone());
        let marker = Marker {
            key: self.key(&settings, &trigger),
            step: self.step_id(),
            base: here.clone(),
            settings_from: settings_from.unwrap_or(&here).clone(),
            target: on_branch.unwrap_or(self.workflow.text("/repository/default_branch").into()),
            job: Some(settings.job.clone()),
            ..Marker::default()
        };
        let mut assignment = Assignment {
            settings,
            checkout,
            remote,
            marker,
            head: here,
            issue: None,
            has_worker: true,
            approval: None,
        };
        match trigger {
            Trigger::Branch => self.stand_down_if_waiting(&assignment.marker.key).await?,
            Trigger::Pull {
                number,
                head,
                base,
                branch,
                from_fork,
            } => {
                (
                    assignment.marker.pull,
                    assignment.marker.target,
                    assignment.head,
                ) = (Some(number), branch, head);
                self.assign_pull(&mut assignment, &base, from_fork).await?;
            }
            Trigger::Issue { number, label } => {
                self.assign_issue(&mut assignment, number, &label)?
            }
            Trigger::Comment {
                issue,
                marker,
                by,
                answer,
            } => {
                assignment.issue = Some(issue);
                resume(&mut assignment, *marker, by, answer)?;
            }
        }
        let Assignment {
            settings,
            checkout,
            remote,
            marker,
            head,
            has_worker,
            ..
        } = &mut assignment;
        settings.job = marker.job.clone().unwrap_or_default();
        settings.require_job()?;
        marker.job = Some(self.redactor.redact(&settings.job).into());
        settings.job = with_answers(&settings.job, &marker.answers);
        marker
            .answers
            .iter_mut()
            .for_each(|answer| answer.text = self.redactor.redact(&answer.text).into());
        marker.run = RunId::generate();
        if *has_worker && !settings.dry_run {
            remote.check(checkout, &self.workflow.repository)?;
        }
        remote.check_out(checkout, head)?;
        Ok(assignment)
    }

    async fn stand_down_if_waiting(&self, key: &str) -> Result<()> {
        if self.workflow.event_name != "schedule" {
            return Ok(());
        }
        if let Some(Some(pull)) = self.tolerate(
            "Cannot tell whether earlier work awaits review",
            self.open_pull_of(key).await,
        ) {
            return Skip::because(format!(
                "Earlier work awaits review: {}",
                pull["html_url"].as_str().unwrap_or_default()
            ));
        }
        let escalations = self.tolerate(
            "Cannot tell whether a question awaits its answer",
            self.open_escalations(key).await,
        );
        match escalations
            .iter()
            .flatten()
            .find(|(_, marker)| marker.pauses)
        {
            Some((issue, _)) => Skip::because(format!(
                "A question awaits its answer: {}",
                issue["html_url"].as_str().unwrap_or_default()
            )),
            None => Ok(()),
        }
    }

    async fn assign_pull(
        &self,
        assignment: &mut Assignment,
        base: &CommitId,
        from_fork: bool,
    ) -> Result<()> {
        let Assignment {
            settings,
            checkout,
            remote,
            marker,
            head,
            has_worker,
            ..
        } = assignment;
        *has_worker = !settings.job.is_empty();
        if from_fork {
            if *has_worker {
                return Skip::because(
                    "The pull request is from a fork, where Foreman does no job.",
                );
            }
            let mut secrets = CREDENTIALS
                .iter()
                .map(|credential| credential.variable)
                .filter(|name| *name != GITHUB_TOKEN);
            let has_secret = secrets.any(|name| self.variables.get(name).is_some())
                || settings.pass_env.iter().any(|name| {
                    self.variables
                        .get(name)
                        .and_then(|value| crate::secrets::in_variable(name, value))
                        .is_some()
                });
            ensure!(
                !has_secret && self.workflow.event_name == "pull_request",
                "a fork's code would run beside secrets: check forks on `pull_request`, with no secret given to this step"
            );
        }
        if *has_worker {
            if self.workflow.text("/action") == "synchronize"
                && self.pushed_by_foreman(&marker.key, head).await
            {
                return Skip::because("The new commits are Foreman's own.");
            }
            marker.base.clone_from(head);
            return remote.fetch_commit(checkout, head);
        }
        let comparison = self
            .api
            .get(&format!("compare/{base}...{head}?per_page=1"))
            .await
            .context("cannot find the pull request's merge base")?;
        marker.base = CommitId::new(
            comparison["merge_base_commit"]["sha"]
                .as_str()
                .context("GitHub named no merge base")?,
        );
        remote.fetch_history(checkout, &marker.base, head.as_str())?;
        let (title, body) = (
            self.workflow.text("/pull_request/title"),
            self.workflow.text("/pull_request/body"),
        );
        marker.job = Some(
            format!("Do what this pull request describes.\n\n{title}\n\n{body}")
                .replace("\r\n", "\n")
                .trim()
                .into(),
        );
        Ok(())
    }

    fn assign_issue(&self, assignment: &mut Assignment, number: u64, label: &str) -> Result<()> {
        let Assignment {
            settings,
            marker,
            issue,
            ..
        } = assignment;
        if !settings.labels.is_empty()
            && !settings
                .labels
                .iter()
                .any(|own| own.to_lowercase() == label.to_lowercase())
        {
            return Skip::because("The label is not one of `labels`.");
        }
        (*issue, marker.job_issue) = (Some(number), Some(number));
        // The text is the event's, so an edit after the labelling changes nothing.
        let (title, body) = (
            self.workflow.text("/issue/title"),
            self.workflow.text("/issue/body"),
        );
        marker.job = Some(
            format!("Resolve this issue: {title}\n\n{body}\n\n{}", settings.job)
                .replace("\r\n", "\n")
                .trim()
                .into(),
        );
        Ok(())
    }
}

fn resume(
    assignment: &mut Assignment,
    mut marker: Marker,
    by: String,
    answer: Option<String>,
) -> Result<()> {
    let Assignment {
        checkout, remote, ..
    } = &assignment;
    let saved = marker.branch.as_ref().map(|branch| {
        remote.fetch_history(checkout, &marker.base, &format!("refs/heads/{branch}"))
    });
    assignment.head = match saved.transpose().context(
        "cannot fetch the saved branch: if it was deleted, close the issue and run the job again",
    )? {
        Some(tip) => tip,
        None => remote
            .fetch_commit(checkout, &marker.base)
            .map(|()| marker.base.clone())?,
    };
    if marker.job.is_none() && assignment.settings.job.is_empty() {
        bail!("the job was too long to keep in the escalation: put it in a `job-file`");
    }
    marker
        .job
        .get_or_insert_with(|| assignment.settings.job.clone());
    match answer {
        Some(text) => marker.answers.push(Answer { by, text }),
        None => assignment.approval = marker.approvable.clone().map(|approvable| (by, approvable)),
    }
    assignment.marker = marker;
    Ok(())
}
