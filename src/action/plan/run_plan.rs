//! What one run of the action is to do.

use super::request::RunRequest;
use crate::{
    action::marker::Marker,
    delivery::{Destination, WorkBranch, branch_prefix_for},
    evidence::RejectedChange,
    github::{IssueNumber, PullNumber},
    model::{CommitId, RunId},
    secrets::Redacted,
    session::continuation::{Answer, Approvable},
    settings::Settings,
    text::{self, escape},
};

const MAX_SUBJECT_BYTES: usize = 100;

/// All that is decided about a run before it starts. It does not change afterwards.
#[derive(Clone, Debug)]
pub struct RunPlan {
    pub run: RunId,
    pub kind: RunKind,
    /// Names the run's branches, check and issue.
    pub key: String,
    /// Identifies the workflow step that may resume the run.
    pub step_id: String,
    /// Its `job` is all that the worker is asked, answers included. That is not redacted.
    pub settings: Settings,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The commit that the settings were read from.
    pub settings_from: CommitId,
    /// The branch that the work is meant for.
    pub target: String,
    /// The branch that it is merged into in the end: `target`, or the base of its pull request.
    pub upstream: Option<String>,
    /// Set if a person started the run, and waits for its result.
    pub request: Option<RunRequest>,
    /// `title`, or the title of the issue that is the job.
    pub title: Option<Redacted>,
    /// What earlier runs of this job changed, and why.
    pub description: Option<String>,
    pub rejected: Vec<RejectedChange>,
    /// On Foreman's own pull request: its tip, when the command was read.
    pub delivered: Option<CommitId>,
    /// The job without the answers, for an escalation.
    pub job: Redacted,
    /// Redacted, oldest first.
    pub answers: Vec<Answer>,
}

/// What a run works on, and how it came to start.
#[derive(Clone, Debug, PartialEq)]
pub enum RunKind {
    /// A new job.
    Job(JobOrigin),
    /// Someone's pull request, or a merge group, goes through the gates, with no worker.
    PullCheck {
        pull: Option<PullNumber>,
        head: CommitId,
        is_from_a_fork: bool,
    },
    /// A reviewer asked for a change to the pull request that the run `after` delivered.
    FollowUp { pull: PullNumber, after: RunId },
    /// An escalated job goes on, with an answer.
    Resume(Escalation),
    /// An escalated job goes on, with gates waived. `by` is the approver's login.
    Approve {
        escalation: Escalation,
        by: String,
        approved: Approvable,
    },
}

/// Where a job came from, which is where its result goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobOrigin {
    /// The result is a new pull request.
    Branch,
    /// The result is pushed to this pull request.
    Pull(PullNumber),
    /// This issue is the job. It gets the questions, and the pull request closes it.
    Issue(IssueNumber),
    /// A command on this pull request, which gets the questions and the result.
    Command { pull: PullNumber, is_own: bool },
}

/// The escalation that a run continues.
#[derive(Clone, Debug, PartialEq)]
pub struct Escalation {
    /// Where the question was asked.
    pub issue: IssueNumber,
    /// The run that asked it.
    pub run: RunId,
    pub origin: JobOrigin,
    /// `None` if the earlier run pushed nothing.
    pub saved_branch: Option<String>,
}

impl RunKind {
    pub fn has_worker(&self) -> bool {
        !matches!(self, Self::PullCheck { .. })
    }

    fn origin(&self) -> JobOrigin {
        match self {
            Self::Job(origin) => *origin,
            Self::PullCheck { pull, .. } => pull.map_or(JobOrigin::Branch, JobOrigin::Pull),
            Self::FollowUp { pull, .. } => JobOrigin::Command {
                pull: *pull,
                is_own: true,
            },
            Self::Resume(escalation) | Self::Approve { escalation, .. } => escalation.origin,
        }
    }

    pub fn escalation(&self) -> Option<&Escalation> {
        match self {
            Self::Job(_) | Self::PullCheck { .. } | Self::FollowUp { .. } => None,
            Self::Resume(escalation) | Self::Approve { escalation, .. } => Some(escalation),
        }
    }

    /// The run that this one goes on from.
    pub fn continues(&self) -> Option<&RunId> {
        match self {
            Self::FollowUp { after, .. } => Some(after),
            _ => Some(&self.escalation()?.run),
        }
    }

    /// The pull request that the run is about.
    pub fn pull(&self) -> Option<PullNumber> {
        match self.origin() {
            JobOrigin::Pull(pull) | JobOrigin::Command { pull, .. } => Some(pull),
            JobOrigin::Branch | JobOrigin::Issue(_) => None,
        }
    }

    /// Whether that pull request is Foreman's, so that all of it is the work.
    pub fn is_on_own_pull(&self) -> bool {
        matches!(self.origin(), JobOrigin::Command { is_own: true, .. })
    }

    /// The issue that is the job.
    pub fn job_issue(&self) -> Option<IssueNumber> {
        match self.origin() {
            JobOrigin::Issue(issue) => Some(issue),
            _ => None,
        }
    }

    /// Where a question is a comment. `None` if it is an issue of its own.
    pub fn asks_on(&self) -> Option<IssueNumber> {
        match self.origin() {
            JobOrigin::Command { pull, .. } => Some(pull.into()),
            _ => self.job_issue(),
        }
    }

    /// The branch with the work of the run that this one continues.
    pub fn saved_branch(&self) -> Option<&str> {
        self.escalation()?.saved_branch.as_deref()
    }
}

impl RunPlan {
    /// The title, or else the job's first line.
    pub fn subject(&self) -> String {
        let mut lines = self.title.as_ref().unwrap_or(&self.job).lines();
        let first_line = lines.find(|line| !line.trim_matches(['#', ' ']).is_empty());
        let words = first_line
            .unwrap_or_default()
            .trim_start_matches(['#', ' ', '-', '*']);
        escape::plain(&text::one_line(words, MAX_SUBJECT_BYTES))
    }

    /// The branch that has work of this job already.
    pub fn start_branch(&self) -> Option<&str> {
        let own_pull = self.kind.is_on_own_pull().then_some(self.target.as_str());
        self.kind.saved_branch().or(own_pull)
    }

    /// `attempt_name` names the workflow's run.
    pub fn destination(&self, attempt_name: &str) -> Destination {
        let prefix = branch_prefix_for(&self.settings.branch_prefix, &self.key);
        Destination {
            branch: match self.kind.saved_branch() {
                Some(saved) => WorkBranch::Saved(saved.to_owned()),
                None => WorkBranch::New(format!("{prefix}{attempt_name}")),
            },
            spare_branch: format!("{prefix}{}", self.run),
            target: self.target.clone(),
            pull: self.kind.pull(),
            upstream: self.upstream.clone(),
            is_a_persons_pull: self.kind.pull().is_some() && !self.kind.is_on_own_pull(),
        }
    }

    /// What an escalation of this run would store, except for what depends on its result.
    pub fn to_marker(&self) -> Marker {
        Marker {
            key: self.key.clone(),
            step: self.step_id.clone(),
            run: self.run.clone(),
            base: self.base.clone(),
            settings_from: self.settings_from.clone(),
            target: self.target.clone(),
            pull: self.kind.pull(),
            job_issue: self.kind.asks_on(),
            job: Some(self.job.to_string()),
            answers: self.answers.clone(),
            upstream: self.kind.pull().and(self.upstream.clone()),
            title: self.title.as_ref().map(ToString::to_string),
            description: self.description.clone(),
            ..Marker::default()
        }
    }
}
