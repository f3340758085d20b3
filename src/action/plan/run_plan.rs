//! What one run of the action is to do. `decide.rs` makes the plan, and running and publishing read
//! it.
//!
//! The worker is the coding agent that does the job, the task that a person set. A command is a
//! comment with `/foreman`. Gates are the conditions that its work has to meet. An escalation is a
//! run's end in a question for a person, whose answer starts a new run on the same job.

use super::{failed_ci::FailedCi, repair::RepairRound, request::RunRequest};
use crate::{
    action::marker::Marker,
    delivery::{Destination, WorkBranch, branch_prefix_for},
    evidence::RejectedChange,
    github::{IssueNumber, Pull, PullNumber},
    model::{CommitId, Continues, Probe, Role, RunId},
    report::JobCost,
    secrets::Redacted,
    session::continuation::{Answer, Approvable},
    settings::Settings,
    text::{self, escape},
};

const MAX_SUBJECT_BYTES: usize = 100;
const MAX_PULL_TITLES: usize = 50;

/// All that is decided about a run before it starts. It does not change afterwards.
#[derive(Clone, Debug)]
pub struct RunPlan {
    pub run: RunId,
    pub kind: RunKind,
    /// The name that keeps this job's branches, check and issue apart from another's.
    pub key: String,
    /// The id of the workflow step that may resume the run.
    pub step_id: String,
    /// The run's settings. Their `job` is all that the worker is asked, answers included, and is
    /// not redacted.
    pub settings: Settings,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The commit that the settings were read from.
    pub settings_from: CommitId,
    /// The branch that the work is meant for.
    pub target: String,
    /// The branch that the work is merged into in the end: `target`, or the base of its pull
    /// request.
    pub upstream: Option<String>,
    /// The label or the command with which a person started the run. They wait for its result.
    pub request: Option<RunRequest>,
    /// The setting `title`, or the title of the issue that is the job.
    pub title: Option<Redacted>,
    /// What earlier runs of this job changed, and why.
    pub description: Option<String>,
    /// The changes of this job's recent pull requests that people closed unmerged.
    pub rejected: Vec<RejectedChange>,
    /// For a command on Foreman's own pull request: that one's tip, when the command was read.
    pub delivered: Option<CommitId>,
    /// The page of an open question that holds the job back while the tests fail on the base. The
    /// run starts a worker only if they pass now, and otherwise counts as skipped.
    pub red_base_question_url: Option<String>,
    /// The job without the answers, as a post may show or store it.
    pub job: Redacted,
    /// What people have answered or asked for so far, redacted and oldest first.
    pub answers: Vec<Answer>,
    /// The scripts with which the verifiers of earlier runs tested this job's work.
    pub probes: Vec<Probe>,
    /// The commit that keeps `job` and `answers` for later runs, if a marker cannot hold them.
    pub stored_request: Option<CommitId>,
    /// What the earlier runs of this job have cost.
    pub earlier_cost: Option<JobCost>,
    /// If the job will open a pull request, the open ones from the repository's own branches.
    pub open_pulls: Vec<Pull>,
    /// What fails in the CI of the pull request that the run works on.
    pub failed_ci: FailedCi,
    /// Whether the job has been extended to mending that.
    pub mends_ci: bool,
    /// Set if failed CI started the run, and no person.
    pub repair: Option<RepairRound>,
}

/// What a run works on, and how it came to start.
#[derive(Clone, Debug, PartialEq)]
pub enum RunKind {
    /// A new job.
    Job(JobOrigin),
    /// Someone's pull request, or a group in the merge queue, goes through the gates, with no
    /// worker.
    PullCheck {
        /// `None` for a merge group.
        pull: Option<PullNumber>,
        /// The commit to check.
        head: CommitId,
        is_from_a_fork: bool,
        /// Whether an agent reviews the change.
        has_verifier: bool,
    },
    /// A reviewer asked for a change to the pull request that the run `after` delivered, or its CI failed.
    FollowUp { pull: PullNumber, after: RunId },
    /// An escalated job goes on, with an answer.
    Resume(Escalation),
    /// An escalated job goes on, with gates waived. `by` is the approver's login, and `approved`
    /// names the gates and the exact work that the waiver holds for.
    Approve {
        escalation: Escalation,
        by: String,
        approved: Approvable,
    },
}

/// Where a job came from, which is where its result goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobOrigin {
    /// An event on a branch, such as a schedule. The result is a new pull request.
    Branch,
    /// An event of this pull request. The result is pushed to it.
    Pull(PullNumber),
    /// This issue is the job. It gets the questions, and the pull request closes it.
    Issue(IssueNumber),
    /// A command on this pull request, which gets the questions and the result. `is_own` says
    /// whether Foreman opened it.
    Command { pull: PullNumber, is_own: bool },
}

/// The escalation that a run continues.
#[derive(Clone, Debug, PartialEq)]
pub struct Escalation {
    /// The run that asked the question.
    pub run: RunId,
    /// Where the job first came from.
    pub origin: JobOrigin,
    /// The branch with the work so far. `None` if the earlier run pushed nothing.
    pub saved_branch: Option<String>,
}

impl RunKind {
    /// Whether the run can change files. A pull request's check cannot.
    pub fn has_worker(&self) -> bool {
        !matches!(self, Self::PullCheck { .. })
    }

    /// The roles in which the run starts an agent.
    pub fn agent_roles(&self) -> &'static [Role] {
        match self {
            Self::PullCheck {
                has_verifier: false,
                ..
            } => &[],
            Self::PullCheck { .. } => &[Role::Verifier],
            _ => &[Role::Worker, Role::Verifier],
        }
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

    /// The escalation that this run continues, if it does.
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

    /// Whether the run is about a pull request that Foreman opened, so that its whole change counts
    /// as the work, and not only this run's.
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

    /// The issue or pull request on which a question is posted as a comment. `None` if a question
    /// is an issue of its own.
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
    /// One plain line that names the job: its title, or else its first line without Markdown's
    /// marks.
    pub fn subject(&self) -> String {
        let mut lines = self.title.as_ref().unwrap_or(&self.job).lines();
        let first_line = lines.find(|line| !line.trim_matches(['#', ' ']).is_empty());
        let words = first_line
            .unwrap_or_default()
            .trim_start_matches(['#', ' ', '-', '*']);
        escape::plain(&text::one_line(words, MAX_SUBJECT_BYTES))
    }

    /// What the run takes over from the one that it goes on from, if there is one.
    pub fn continues(&self) -> Option<Continues> {
        Some(Continues {
            probes: self.probes.clone(),
            ..Continues::run(self.kind.continues()?)
        })
    }

    /// The branch that has work of this job already, and that the run starts from.
    pub fn start_branch(&self) -> Option<&str> {
        match self.kind.saved_branch() {
            Some(saved) => Some(saved),
            None if self.kind.is_on_own_pull() => Some(&self.target),
            None => None,
        }
    }

    /// A line with the number and the title of each of the latest open pull requests.
    pub fn titles_of_open_pulls(&self) -> String {
        let pulls = self.open_pulls.iter().take(MAX_PULL_TITLES);
        // A cut could leave half of a secret, and GitHub allows a title only 256 characters.
        let lines = pulls.map(|it| format!("#{}: {}", it.number, it.title.replace('\n', " ")));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Where the work is to be pushed. `attempt_name` names the workflow's run, and ends the name
    /// of a new branch.
    pub fn destination(&self, attempt_name: &str) -> Destination {
        let prefix = branch_prefix_for(&self.settings.branch_prefix, &self.key);
        Destination {
            branch: match self.kind.saved_branch() {
                Some(saved) => WorkBranch::Saved(saved.to_owned()),
                None => WorkBranch::New(format!("{prefix}{attempt_name}")),
            },
            // This takes the work if someone has pushed to `branch` meanwhile.
            spare_branch: format!("{prefix}{}", self.run),
            branch_prefix: self.settings.branch_prefix.clone(),
            target: self.target.clone(),
            pull: self.kind.pull(),
            upstream: self.upstream.clone(),
            closes: self.kind.job_issue(),
            is_a_persons_pull: self.kind.pull().is_some() && !self.kind.is_on_own_pull(),
        }
    }

    /// What a later run needs to go on with this job, as it is hidden in a question or a pull
    /// request. The fields that depend on the run's result are left empty.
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
            stored_request: self.stored_request.clone(),
            upstream: self.kind.pull().and(self.upstream.clone()),
            title: self.title.as_ref().map(ToString::to_string),
            description: self.description.clone(),
            repairs_after: self.repair.as_ref().map(|it| it.tag.after.clone()),
            ..Marker::default()
        }
    }
}
