//! Decides what an event calls for: the plan of a run, or a skip.
//!
//! There is no I/O here. `facts.rs` first fetches all that the decision depends on, so each rule
//! can be tested with plain values. A trigger is an event that asks for a run. In [`plan`], a
//! function for each kind of trigger drafts the run, and then what all runs share is added.
//!
//! A job is the coding agent's task, and its key is the name that keeps its branches, check and
//! issue apart from another's. An escalation is a question that a run asked of a person. A marker
//! is the hidden line in such a question, or in a pull request, that holds what it takes to go on
//! with the job. A command is a comment with `/foreman`.

use anyhow::{Context, Result, ensure};

use super::{
    command::CommentCommand,
    conversation::CommandContext,
    failed_ci::FailedCi,
    repair::{RepairContext, RepairRound},
    request::RunRequest,
    run_plan::{Escalation, JobOrigin, RunKind, RunPlan},
    trigger::{SkipReason, Trigger},
};
use crate::{
    action::{
        marker::Marker,
        tags::{self, RepairTag},
    },
    evidence::RejectedChange,
    github::{LabelEvent, MergeGroup, Pull, PullEvent},
    model::{CommitId, Probe, RunId},
    report::JobCost,
    secrets::Redactor,
    session::continuation::{Answer, PERMISSION_GIVEN, check_size, job_with_answers},
    settings::Settings,
    text::markdown,
};

/// What is added to the job of a run that is to mend CI. The logs are no part of it.
const MEND_CI: &str = "This job's work is in a pull request, and the repository's CI fails on it. Mend the cause of each \
failed job, without turning a check off or weakening it. If a failure is not the work's doing, as with an outage or a flaky \
test, change nothing for it. In your last message, say what failed and what you did about it.";

/// All that a plan depends on, apart from the trigger and the settings.
#[derive(Default)]
pub struct PlanFacts {
    /// The id that the run is to have.
    pub run: RunId,
    /// The id of this workflow step.
    pub step_id: String,
    /// The job's key, from [`key_for`].
    pub key: String,
    /// This repository, as `owner/name`.
    pub repository: String,
    /// The label or the command with which a person asked for the run.
    pub request: Option<RunRequest>,
    /// The commit that the workflow checked out.
    pub head: CommitId,
    /// For a job on a branch: the commit to work from.
    pub base: CommitId,
    /// For a job on a branch: the branch that its pull request goes into.
    pub branch: String,
    /// Whether the step was given any secret besides the workflow's token.
    pub has_secrets: bool,
    /// For a schedule or a label: the page of this key's open pull request. For an answer, only of
    /// one that is newer than the question.
    pub open_pull_url: Option<String>,
    /// For a schedule: the earlier result of this key that pauses it, as the reason for a skip.
    pub waits_for: Option<SkipReason>,
    /// For a schedule: the page of this key's escalation, if that pauses the schedule only until
    /// the tests pass on the base.
    pub red_base_question_url: Option<String>,
    /// For a schedule: the marker of an escalation that does not pause it, such as a timeout, and
    /// has saved work to go on with.
    pub unfinished: Option<Marker>,
    /// For a label, what people with write access have said on the issue. For a merge group or a
    /// command on a person's pull request, that pull request's description. For a check with a verifier,
    /// the issues that the pull request closes.
    pub discussion: String,
    /// For a command: the plain comments above it that the job does not have yet.
    pub comments_above: String,
    /// The changes of this key's recent pull requests that were closed unmerged.
    pub rejected: Vec<RejectedChange>,
    /// What the agent is told of those pull requests, after the job.
    pub rejections: String,
    /// For new commits on a pull request with a job: whether Foreman pushed them.
    pub head_is_foremans: bool,
    /// For a pull request with no job: the commit that its change is measured from.
    pub merge_base: Option<CommitId>,
    /// For a pull request with no job: whether an agent can review it.
    pub has_verifier: bool,
    /// For a command on a pull request: what fails in its CI.
    pub failed_ci: FailedCi,
    /// For a job that will open a pull request: the open ones from the repository's own branches.
    pub open_pulls: Vec<Pull>,
}

/// What to do about a trigger.
#[derive(Debug)]
pub enum Planned {
    Run(Box<RunPlan>),
    Skip(SkipReason),
    /// CI still fails after every repair that is allowed, so a person is asked.
    RepairsSpent(RepairRound),
}

/// The part of a [`RunPlan`] that depends on the trigger. Its text is not redacted yet.
struct Draft {
    kind: RunKind,
    /// The commit that the work is measured from.
    base: CommitId,
    /// The commit that the settings are read from.
    settings_from: CommitId,
    /// The branch that the work is meant for.
    target: String,
    /// The branch that it is merged into in the end: `target`, or the base of its pull request.
    upstream: Option<String>,
    job: String,
    title: Option<String>,
    /// What earlier runs of this job changed, and why.
    description: Option<String>,
    /// What people have answered or asked for so far, oldest first.
    answers: Vec<Answer>,
    /// The scripts with which the verifiers of earlier runs tested the work.
    probes: Vec<Probe>,
    earlier_cost: Option<JobCost>,
}

/// A [`Draft`], or the reason why there is none.
type Drafted = Result<Draft, SkipReason>;

/// The key of the job that `trigger` asks for. `step_key` is that of the workflow step's own job.
///
/// Each issue, and each pull request with a job, has a key of its own under the step's.
pub fn key_for(trigger: &Trigger, settings: &Settings, step_key: &str) -> String {
    match trigger {
        Trigger::Pull(event) if !settings.job.is_empty() => {
            format!("{step_key}-pr-{}", event.pull_request.number)
        }
        Trigger::Label(event) => format!("{step_key}-issue-{}", event.issue.number),
        Trigger::Command(context) => match context.earlier() {
            Some(marker) => marker.key.clone(),
            None => format!("{step_key}-pr-{}", context.request.issue),
        },
        Trigger::Repair(context) => context.marker.key.clone(),
        _ => step_key.to_owned(),
    }
}

/// Plans the run that `trigger` asks for. An error means that the settings or the workflow must be
/// corrected.
pub fn plan(
    trigger: Trigger,
    mut settings: Settings,
    facts: PlanFacts,
    redactor: &Redactor,
) -> Result<Planned> {
    let delivered = head_of_own_pull(&trigger);
    let repair = repair_round(&trigger, &settings);
    if let Some(round) = repair.clone().filter(|it| it.number > it.limit) {
        return Ok(Planned::RepairsSpent(round));
    }
    if let Trigger::Repair(context) = &trigger {
        settings.timeout_minutes = minutes_left(settings.timeout_minutes, context.waited);
    }
    let failed_ci = repair
        .as_ref()
        .map_or(&facts.failed_ci, |it| &it.failed)
        .clone();
    let mends_ci = is_to_mend_ci(&trigger) && !failed_ci.jobs.is_empty();
    let drafted = match trigger {
        Trigger::Dispatch | Trigger::Push(_) | Trigger::AfterWorkflow(_) => {
            Ok(job_on_branch(&settings, &facts))
        }
        Trigger::Schedule => scheduled_job(&settings, &facts),
        Trigger::Pull(event) if settings.job.is_empty() => Ok(check_of_pull(&event, &facts)?),
        Trigger::Pull(event) => job_on_pull(&event.pull_request, &settings, &facts),
        Trigger::MergeGroup(group) => Ok(check_of_merge_group(&group, &facts)),
        Trigger::Label(event) => job_from_issue(&event, &settings, &facts),
        Trigger::Command(context) => job_from_command(&context, &facts),
        Trigger::Repair(context) => Ok(follow_up(&context.pull, &context.marker)),
    };
    let mut draft = match drafted {
        Ok(draft) => draft,
        Err(reason) => return Ok(Planned::Skip(reason)),
    };
    // The job is checked before anything is added to it, which would hide that it is empty.
    settings.job.clone_from(&draft.job);
    settings.require_job()?;
    check_size(&draft.job, &draft.answers)?;
    let mut job = format!("{}{}", draft.job, facts.rejections);
    if mends_ci {
        job = paragraphs(&[&job, MEND_CI]);
    }
    settings.job = job_with_answers(&job, &draft.answers);
    // The agent gets the job and the answers as they were written. The copies that go into posts
    // are redacted.
    for answer in &mut draft.answers {
        answer.text = redactor.redact(&answer.text).into();
    }
    let title = settings.title.as_ref().or(draft.title.as_ref());
    Ok(Planned::Run(Box::new(RunPlan {
        run: facts.run,
        kind: draft.kind,
        key: facts.key,
        step_id: facts.step_id,
        title: title.map(|title| redactor.clean(title)),
        settings,
        base: draft.base,
        settings_from: draft.settings_from,
        target: draft.target,
        upstream: draft.upstream,
        request: facts.request,
        description: draft.description,
        rejected: facts.rejected,
        delivered,
        red_base_question_url: facts.red_base_question_url,
        job: redactor.redact(&draft.job),
        answers: draft.answers,
        probes: draft.probes,
        stored_request: None,
        earlier_cost: draft.earlier_cost,
        open_pulls: facts.open_pulls,
        failed_ci,
        mends_ci,
        repair,
    })))
}

/// The head commit of the pull request that `trigger` is about, if Foreman opened that.
fn head_of_own_pull(trigger: &Trigger) -> Option<CommitId> {
    let pull = match trigger {
        Trigger::Command(context) if context.delivered.is_some() => context.pull.as_ref()?,
        Trigger::Repair(context) => &context.pull,
        _ => return None,
    };
    Some(pull.head.sha.clone())
}

/// What is left of a deadline of `minutes` once the step has `waited`. The runner's own timeout counts the
/// wait too, and must not come first.
fn minutes_left(minutes: f64, waited: std::time::Duration) -> f64 {
    (minutes - (waited.as_secs() / 60) as f64).max(minutes / 2.0)
}

/// The round of repair that `trigger` would begin, if it is failed CI.
fn repair_round(trigger: &Trigger, settings: &Settings) -> Option<RepairRound> {
    let Trigger::Repair(context) = trigger else {
        return None;
    };
    let RepairContext { pull, marker, .. } = context.as_ref();
    Some(RepairRound {
        pull: pull.number,
        tag: RepairTag {
            commit: pull.head.sha.clone(),
            after: marker.asked_for_in(),
        },
        number: context.earlier_rounds + 1,
        limit: settings.max_ci_repairs,
        fails_the_step: settings.fail_on_escalate,
        failed: context.failed.clone(),
    })
}

/// Whether `trigger` is failed CI, or the answer to the question of a run that was to mend it.
fn is_to_mend_ci(trigger: &Trigger) -> bool {
    match trigger {
        Trigger::Repair(_) => true,
        Trigger::Command(context) => context.question.as_ref().is_some_and(|it| it.mends_ci),
        _ => false,
    }
}

/// The step's own job, on what the workflow checked out. It ends in a new pull request.
fn job_on_branch(settings: &Settings, facts: &PlanFacts) -> Draft {
    Draft {
        kind: RunKind::Job(JobOrigin::Branch),
        base: facts.base.clone(),
        settings_from: facts.head.clone(),
        target: facts.branch.clone(),
        upstream: Some(facts.branch.clone()),
        job: settings.job.clone(),
        title: None,
        description: None,
        answers: Vec::new(),
        probes: Vec::new(),
        earlier_cost: None,
    }
}

/// The step's own job, unless its last result still waits for a person. It goes on from unfinished
/// work if there is any.
fn scheduled_job(settings: &Settings, facts: &PlanFacts) -> Drafted {
    if let Some(url) = facts.open_pull_url.clone() {
        return Err(SkipReason::AwaitsReview { url });
    }
    if let Some(reason) = facts.waits_for.clone() {
        return Err(reason);
    }
    let Some(marker) = &facts.unfinished else {
        return Ok(job_on_branch(settings, facts));
    };
    let kind = RunKind::Resume(escalation(marker, false));
    let mut draft = continued(kind, marker);
    // The settings are today's, since a person may have raised the limit that ended that run.
    draft.settings_from = facts.head.clone();
    if draft.job != settings.job {
        draft.job.clone_from(&settings.job);
        // They test what the earlier job asked for.
        draft.probes.clear();
    }
    Ok(draft)
}

/// The step's own job, on the branch of `pull`.
fn job_on_pull(pull: &Pull, settings: &Settings, facts: &PlanFacts) -> Drafted {
    if !pull.head.is_in(&facts.repository) {
        return Err(SkipReason::Fork);
    }
    // Foreman's own push would otherwise start the job again and again.
    if facts.head_is_foremans {
        return Err(SkipReason::OwnCommits);
    }
    Ok(on_pull(
        pull,
        RunKind::Job(JobOrigin::Pull(pull.number)),
        settings.job.clone(),
    ))
}

/// A run on the head of `pull`. The settings are those of its base, so that a pull request cannot
/// choose how it is checked.
fn on_pull(pull: &Pull, kind: RunKind, job: String) -> Draft {
    Draft {
        kind,
        base: pull.head.sha.clone(),
        settings_from: pull.base.sha.clone(),
        target: pull.head.name.clone(),
        upstream: Some(pull.base.name.clone()).filter(|name| !name.is_empty()),
        job,
        title: None,
        description: None,
        answers: Vec::new(),
        probes: Vec::new(),
        earlier_cost: None,
    }
}

/// A run with no worker, which only checks the pull request's change.
fn check_of_pull(event: &PullEvent, facts: &PlanFacts) -> Result<Draft> {
    let pull = &event.pull_request;
    let is_from_a_fork = !pull.head.is_in(&facts.repository);
    // The checks run the pull request's code. `pull_request` gives a fork's run a read-only token
    // and no secrets (GitHub docs, "Events that trigger workflows").
    if is_from_a_fork {
        ensure!(
            !facts.has_secrets && !event.is_privileged,
            "a fork's code would run beside secrets: check forks on `pull_request`, with no secret given to this step"
        );
    }
    let kind = RunKind::PullCheck {
        pull: Some(pull.number),
        head: pull.head.sha.clone(),
        is_from_a_fork,
        has_verifier: facts.has_verifier,
    };
    Ok(Draft {
        base: facts
            .merge_base
            .clone()
            .context("GitHub named no merge base")?,
        upstream: None,
        ..on_pull(
            pull,
            kind,
            job_of_a_check(&paragraphs(&[
                &described(&pull.title, &pull.body),
                &facts.discussion,
            ])),
        )
    })
}

/// The same check, on a commit of the merge queue.
///
/// People have approved what is in the queue, so it is checked even if it came from a fork. For that
/// reason too, no agent reviews it again.
fn check_of_merge_group(group: &MergeGroup, facts: &PlanFacts) -> Draft {
    Draft {
        kind: RunKind::PullCheck {
            pull: None,
            head: group.head_sha.clone(),
            is_from_a_fork: false,
            has_verifier: false,
        },
        base: group.base_sha.clone(),
        settings_from: group.base_sha.clone(),
        target: group.base_branch().into(),
        upstream: None,
        job: job_of_a_check(&facts.discussion),
        title: None,
        description: None,
        answers: Vec::new(),
        probes: Vec::new(),
        earlier_cost: None,
    }
}

/// The job that a checked pull request is measured against, which is its own description.
fn job_of_a_check(description: &str) -> String {
    paragraphs(&["Do what this pull request describes.", description])
}

/// Whether the label that was added makes the issue a job. If `labels` is empty, any label does.
pub fn is_a_job_label(event: &LabelEvent, settings: &Settings) -> bool {
    let added = event.label.name.to_lowercase();
    let mut labels = settings.labels.iter();
    settings.labels.is_empty() || labels.any(|label| label.to_lowercase() == added)
}

/// The job of resolving a labelled issue. The step's own job, if it has one, comes last.
fn job_from_issue(event: &LabelEvent, settings: &Settings, facts: &PlanFacts) -> Drafted {
    if !is_a_job_label(event, settings) {
        return Err(SkipReason::OtherLabel);
    }
    if let Some(url) = facts.open_pull_url.clone() {
        return Err(SkipReason::AwaitsReview { url });
    }
    // The text is the event's, so an edit after the labelling changes nothing.
    let issue = &event.issue;
    if tags::markers_in(&issue.body).any(|it| !tags::is_quoted(&issue.body, it.range.start)) {
        return Err(SkipReason::LabelOnACopy);
    }
    let text = format!(
        "Resolve this issue: {}",
        described(&issue.title, &issue.body)
    );
    Ok(Draft {
        kind: RunKind::Job(JobOrigin::Issue(issue.number)),
        job: paragraphs(&[&text, &facts.discussion, &settings.job]),
        title: Some(issue.title.clone()).filter(|title| !title.trim().is_empty()),
        ..job_on_branch(settings, facts)
    })
}

/// The run that a `/foreman` command asks for.
fn job_from_command(context: &CommandContext, facts: &PlanFacts) -> Drafted {
    if let Some(url) = facts.open_pull_url.clone() {
        return Err(SkipReason::Overtaken { url });
    }
    if let Some(question) = &context.question {
        return after_a_question(context, question, facts);
    }
    // With no question open, an approval has nothing to approve.
    let (Some(pull), CommentCommand::Answer(text)) = (&context.pull, &context.command) else {
        return Err(SkipReason::NoQuestion);
    };
    let number = pull.number;
    // On a person's pull request, the command is a new job.
    let Some(delivered) = &context.delivered else {
        let about = "That was asked on the pull request whose branch is checked out.";
        let kind = RunKind::Job(JobOrigin::Command {
            pull: number,
            is_own: false,
        });
        return Ok(on_pull(
            pull,
            kind,
            paragraphs(&[text, about, &facts.discussion, &facts.comments_above]),
        ));
    };
    // On Foreman's own, it is one more requirement of the job that made the pull request.
    let mut draft = follow_up(pull, delivered);
    draft.answers.push(Answer {
        by: context.request.by.clone(),
        text: paragraphs(&[text, &facts.comments_above]),
        question: None,
    });
    Ok(draft)
}

/// A run that goes on with the job of Foreman's own `pull`, whose description has `marker`.
fn follow_up(pull: &Pull, marker: &Marker) -> Draft {
    let kind = RunKind::FollowUp {
        pull: pull.number,
        after: marker.run.clone(),
    };
    Draft {
        target: pull.head.name.clone(),
        upstream: Some(pull.base.name.clone()),
        ..continued(kind, marker)
    }
}

/// The run that goes on after a person's answer or approval. `marker` is the open question's.
fn after_a_question(context: &CommandContext, marker: &Marker, facts: &PlanFacts) -> Drafted {
    let escalation = escalation(marker, context.delivered.is_some());
    let by = context.request.by.clone();
    // An approval holds only for what its sender was shown: the question as it was when they wrote.
    // `approvable` is the failed checks that it would waive, with the exact work that they failed
    // on.
    let shown = context.question_then.as_ref();
    let text = match (&context.command, marker.approvable.clone()) {
        (CommentCommand::Answer(text), _) => paragraphs(&[text, &facts.comments_above]),
        (_, Some(approved)) if shown.is_some_and(|it| it.approvable == marker.approvable) => {
            let kind = RunKind::Approve {
                escalation,
                by,
                approved,
            };
            return Ok(continued(kind, marker));
        }
        // With no failed check to waive, an approval is a yes to what the agent asked.
        (_, None) if marker.asks_permission && shown.is_some_and(|it| it.run == marker.run) => {
            PERMISSION_GIVEN.into()
        }
        _ => return Err(SkipReason::NothingToApprove),
    };
    let mut draft = continued(RunKind::Resume(escalation), marker);
    let question = marker.question.clone();
    draft.answers.push(Answer { by, text, question });
    Ok(draft)
}

/// A run that goes on with the job of the run that wrote `marker`, from the same base.
fn continued(kind: RunKind, marker: &Marker) -> Draft {
    Draft {
        kind,
        base: marker.base.clone(),
        settings_from: marker.settings_from.clone(),
        target: marker.target.clone(),
        upstream: match marker.pull {
            Some(_) => marker.upstream.clone(),
            None => Some(marker.target.clone()),
        },
        job: marker.job.clone().unwrap_or_default(),
        title: marker.title.clone(),
        description: marker.description.clone(),
        answers: marker.answers.clone(),
        probes: marker.probes.clone(),
        earlier_cost: marker.cost,
    }
}

/// The question that `marker` stands for.
///
/// `is_own` says whether it was asked on a pull request that Foreman opened.
fn escalation(marker: &Marker, is_own: bool) -> Escalation {
    Escalation {
        run: marker.run.clone(),
        // `job_issue` is where the job was asked for: a labelled issue, or the pull request on
        // which a command was given.
        origin: match (marker.pull, marker.job_issue) {
            (Some(pull), Some(_)) => JobOrigin::Command { pull, is_own },
            (Some(pull), None) => JobOrigin::Pull(pull),
            (None, Some(issue)) => JobOrigin::Issue(issue),
            (None, None) => JobOrigin::Branch,
        },
        saved_branch: marker.branch.clone(),
    }
}

/// The text of an issue or a pull request as GitHub shows it, without hidden comments that no
/// reader has seen.
pub fn described(title: &str, body: &str) -> String {
    paragraphs(&[title, &markdown::without_comments(body)])
}

/// Joins those of `parts` that are not blank.
fn paragraphs(parts: &[&str]) -> String {
    let parts = parts.iter().map(|part| part.trim());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}
