//! Decides whether a workflow that has ended on one of Foreman's branches calls for a *repair*: a run that
//! mends the CI of Foreman's own pull request.
//!
//! Nobody has asked for it, so it starts only while the pull request is just as Foreman left it. Each
//! repair is announced in a comment whose tag names the commit. Those comments keep a commit from being
//! repaired twice, and count the rounds. A marker is the hidden line in the pull request's description
//! with all that it takes to go on with the job.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    conversation::marker_of_pull,
    failed_ci::{CiReader, FailedCi, LOOK_EVERY},
    question_comments::{self, CommentedQuestions},
    trigger::SkipReason,
};
use crate::{
    action::{
        marker::Marker,
        tags::{self, RepairTag},
    },
    clock,
    github::{ApiError, Comment, Pull, PullNumber, Pulls, WorkflowRun},
};

/// How long after a push Foreman's pull request may not yet tell of it. The artifact is uploaded between.
const TIME_TO_RECORD_A_PUSH: Duration = Duration::from_secs(4 * 60);

/// Foreman's pull request, whose CI has failed.
pub struct RepairContext {
    pub pull: Pull,
    pub marker: Marker,
    pub failed: FailedCi,
    /// How many other commits have had a repair since a person last asked for anything.
    pub earlier_rounds: u64,
    /// How long this step has waited for other workflows.
    pub waited: Duration,
}

/// One round of repair, or the one that would exceed `max-ci-repairs`.
#[derive(Clone, Debug)]
pub struct RepairRound {
    pub pull: PullNumber,
    pub tag: RepairTag,
    /// Which round this is, from 1.
    pub number: u64,
    /// The setting `max-ci-repairs`.
    pub limit: u64,
    /// The setting `fail-on-escalate`.
    pub fails_the_step: bool,
    pub failed: FailedCi,
}

/// Why no repair starts.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum NoRepair {
    #[strum(to_string = "the workflow did not fail")]
    NotFailed,
    #[strum(to_string = "the workflow is Foreman's own, or no commit started it")]
    NotCi,
    #[strum(to_string = "the branch has no open pull request of Foreman's")]
    NoPull,
    #[strum(to_string = "the pull request has a newer commit")]
    StaleCommit,
    #[strum(to_string = "somebody else has pushed to the pull request since Foreman did")]
    PushedByOthers,
    #[strum(to_string = "a question on the pull request awaits its answer")]
    AwaitsAnswer,
    #[strum(to_string = "another run is at work on the pull request")]
    Busy,
    #[strum(to_string = "another run has dealt with this commit")]
    DealtWith,
    #[strum(
        to_string = "it could not be announced on the pull request, where the rounds are counted"
    )]
    NotAnnounced,
    #[strum(to_string = "no job of the commit fails now")]
    NoFailedJob,
    #[strum(to_string = "each job that fails also fails on the base branch")]
    FailsOnTheBase,
    #[strum(
        to_string = "the jobs could not be read: add `actions: read` to the workflow's `permissions`"
    )]
    NoPermission,
}

/// What it takes to tell whether a repair is called for.
pub struct RepairReader<'a> {
    pub ci: CiReader<'a>,
    /// The id of this workflow step, which repairs only the pull requests that it opened.
    pub step_id: &'a str,
    pub cancel: &'a CancellationToken,
}

/// A [`RepairContext`], or the reason why there is none.
type RepairOrSkip = Result<RepairContext, SkipReason>;

impl RepairReader<'_> {
    /// Reads what there is to repair after `run` has ended.
    pub async fn read(&self, run: &WorkflowRun) -> Result<RepairOrSkip> {
        if !run.has_failed() {
            return Ok(Err(NoRepair::NotFailed.into()));
        }
        if !self.ci.is_ci(run) {
            return Ok(Err(NoRepair::NotCi.into()));
        }
        let began = clock::now();
        let before_the_wait = self.read_pull_once_recorded(run).await?;
        let Ok(RepairContext { pull, .. }) = &before_the_wait else {
            return Ok(before_the_wait);
        };
        let reading = async {
            self.ci.wait_for_the_rest(&run.head_sha).await?;
            self.ci.read(pull, Some(run)).await
        };
        let failed = match self.cancel.run_until_cancelled(reading).await {
            Some(Err(ApiError::Forbidden(_) | ApiError::NotFound(_))) => {
                return Ok(Err(NoRepair::NoPermission.into()));
            }
            Some(failed) => failed?,
            None => anyhow::bail!("the step was cancelled while it read the pull request's CI"),
        };
        Ok(match (failed.jobs.is_empty(), failed.has_old_failures) {
            (true, true) => Err(NoRepair::FailsOnTheBase.into()),
            (true, false) => Err(NoRepair::NoFailedJob.into()),
            // People may have pushed, commented or closed it meanwhile.
            (false, _) => self.read_pull(run).await?.map(|it| RepairContext {
                failed,
                waited: clock::since(began),
                ..it
            }),
        })
    }

    /// As [`Self::read_pull`], but CI that fails at once may be ahead of the run whose push started it.
    /// That run is given the time to open or update the pull request.
    async fn read_pull_once_recorded(&self, run: &WorkflowRun) -> Result<RepairOrSkip> {
        let age = run
            .created_at
            .map(|it| jiff::Timestamp::now().duration_since(it).unsigned_abs());
        let time_left = TIME_TO_RECORD_A_PUSH.saturating_sub(age.unwrap_or(Duration::MAX));
        let deadline = clock::now() + clock::pause(time_left);
        loop {
            let found = self.read_pull(run).await?;
            let may_change = matches!(
                found,
                Err(SkipReason::NoRepair(
                    NoRepair::NoPull | NoRepair::PushedByOthers | NoRepair::Busy
                ))
            );
            if !may_change || clock::now() >= deadline {
                return Ok(found);
            }
            let pause = tokio::time::sleep(clock::pause(LOOK_EVERY));
            if self.cancel.run_until_cancelled(pause).await.is_none() {
                return Ok(found);
            }
        }
    }

    /// Finds the pull request that `run` was for, if it is just as Foreman left it.
    async fn read_pull(&self, run: &WorkflowRun) -> Result<RepairOrSkip> {
        let Some((pull, mut marker)) = self.own_pull_from(&run.head_branch).await? else {
            return Ok(Err(NoRepair::NoPull.into()));
        };
        if marker.step != self.step_id {
            return Ok(Err(SkipReason::OtherStep));
        }
        if pull.head.sha != run.head_sha {
            return Ok(Err(NoRepair::StaleCommit.into()));
        }
        if marker.commit.as_ref() != Some(&pull.head.sha) {
            return Ok(Err(NoRepair::PushedByOthers.into()));
        }
        let comments = question_comments::list_own(self.ci.client, pull.number.into()).await?;
        let questions = CommentedQuestions::read(&comments, pull.number.into());
        if !questions.asked.is_empty() && !questions.is_settled {
            return Ok(Err(NoRepair::AwaitsAnswer.into()));
        }
        question_comments::add_kept_answers(&mut marker, &comments);
        let mut repairs = repairs_among(&comments);
        // A person who runs Foreman's workflow again wants another try.
        if self.ci.own.is_first_attempt() && repairs.iter().any(|it| it.commit == run.head_sha) {
            return Ok(Err(NoRepair::DealtWith.into()));
        }
        if self.is_busy(&pull, &marker).await {
            return Ok(Err(NoRepair::Busy.into()));
        }
        repairs.retain(|it| it.commit != run.head_sha && it.after == marker.asked_for_in());
        Ok(Ok(RepairContext {
            earlier_rounds: repairs.len() as u64,
            failed: FailedCi::default(),
            waited: Duration::ZERO,
            pull,
            marker,
        }))
    }

    /// The open pull request that Foreman made from `branch`, with its marker.
    async fn own_pull_from(&self, branch: &str) -> Result<Option<(Pull, Marker)>> {
        let client = self.ci.client;
        for pull in Pulls(client).list_from("open", branch).await? {
            // Anyone can paste a marker into a pull request of their own.
            if let Some(Ok(marker)) = marker_of_pull(&pull)
                && pull.head.is_in(client.repository())
                && client.is_own_account(&pull.user.login).await?
            {
                return Ok(Some((pull, marker)));
            }
        }
        Ok(None)
    }

    /// Whether a run of the same job has a check open on the pull request, as for a reviewer's request.
    async fn is_busy(&self, pull: &Pull, marker: &Marker) -> bool {
        let name = tags::check_name(&marker.key);
        match self
            .ci
            .client
            .list_check_runs(&pull.head.sha, Some(&name))
            .await
        {
            Ok(checks) => checks
                .iter()
                .max_by_key(|it| it.id)
                .is_some_and(|it| !it.is_completed()),
            // The token may lack the permission for checks.
            Err(error) => {
                tracing::debug!("cannot tell whether a run is under way: {error}");
                false
            }
        }
    }
}

/// The repairs that Foreman's `own` comments announce, each once.
fn repairs_among(own: &[Comment]) -> HashSet<RepairTag> {
    let tags = own.iter().filter_map(|it| tags::comment_tag(&it.body));
    tags.filter_map(RepairTag::parse).collect()
}
