//! What one run of the action is to do.

use super::marker::Marker;
use crate::{
    delivery::{Destination, WorkBranch, branch_prefix_for},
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
    /// The job without the answers, for titles and for an escalation.
    pub job: Redacted,
    /// Redacted, oldest first.
    pub answers: Vec<Answer>,
}

/// What a run works on, and how it came to start.
#[derive(Clone, Debug, PartialEq)]
pub enum RunKind {
    /// A new job.
    Job(Origin),
    /// Someone's pull request goes through the gates, with no worker.
    PullCheck { pull: PullNumber, head: CommitId },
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
pub enum Origin {
    /// The result is a new pull request.
    Branch,
    /// The result is pushed to this pull request.
    Pull(PullNumber),
    /// This issue is the job. It gets the questions, and the pull request closes it.
    Issue(IssueNumber),
}

/// The escalation that a run continues.
#[derive(Clone, Debug, PartialEq)]
pub struct Escalation {
    /// Where the question was asked.
    pub issue: IssueNumber,
    /// The run that asked it.
    pub run: RunId,
    pub origin: Origin,
    /// `None` if the earlier run pushed nothing.
    pub saved_branch: Option<String>,
}

impl RunKind {
    pub fn has_worker(&self) -> bool {
        !matches!(self, Self::PullCheck { .. })
    }

    fn origin(&self) -> Origin {
        match self {
            Self::Job(origin) => *origin,
            Self::PullCheck { pull, .. } => Origin::Pull(*pull),
            Self::Resume(escalation) | Self::Approve { escalation, .. } => escalation.origin,
        }
    }

    pub fn escalation(&self) -> Option<&Escalation> {
        match self {
            Self::Job(_) | Self::PullCheck { .. } => None,
            Self::Resume(escalation) | Self::Approve { escalation, .. } => Some(escalation),
        }
    }

    /// The pull request that the run is about.
    pub fn pull(&self) -> Option<PullNumber> {
        match self.origin() {
            Origin::Pull(pull) => Some(pull),
            Origin::Branch | Origin::Issue(_) => None,
        }
    }

    /// The issue that is the job.
    pub fn job_issue(&self) -> Option<IssueNumber> {
        match self.origin() {
            Origin::Issue(issue) => Some(issue),
            Origin::Branch | Origin::Pull(_) => None,
        }
    }

    /// The issue on which a person started this run, and waits for its result.
    pub fn started_on(&self) -> Option<IssueNumber> {
        match self.escalation() {
            Some(escalation) => Some(escalation.issue),
            None => self.job_issue(),
        }
    }

    /// The branch with the work of the run that this one continues.
    pub fn saved_branch(&self) -> Option<&str> {
        self.escalation()?.saved_branch.as_deref()
    }
}

impl RunPlan {
    /// The job's first line, for a title or a commit message.
    pub fn subject(&self) -> String {
        let first_line = self
            .job
            .lines()
            .map(|line| line.trim_start_matches(['#', ' ', '-', '*']))
            .find(|line| !line.is_empty());
        escape::plain(&text::one_line(
            first_line.unwrap_or_default(),
            MAX_SUBJECT_BYTES,
        ))
    }

    /// `attempt_name` names the workflow's run.
    pub fn destination(&self, attempt_name: &str) -> Destination {
        let prefix = branch_prefix_for(&self.key);
        Destination {
            branch: match self.kind.saved_branch() {
                Some(saved) => WorkBranch::Saved(saved.to_owned()),
                None => WorkBranch::New(format!("{prefix}{attempt_name}")),
            },
            spare_branch: format!("{prefix}{}", self.run),
            target: self.target.clone(),
            pull: self.kind.pull(),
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
            job_issue: self.kind.job_issue(),
            branch: None,
            approvable: None,
            pauses: false,
            job: Some(self.job.to_string()),
            answers: self.answers.clone(),
            question: None,
        }
    }
}
