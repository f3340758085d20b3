//! Decides what a trigger calls for. There is no I/O here: `facts.rs` fetches what is needed first.

use anyhow::{Context, Result, ensure};

use super::{
    command::CommentCommand,
    conversation::CommandContext,
    request::RunRequest,
    run_plan::{Escalation, JobOrigin, RunKind, RunPlan},
    trigger::{SkipReason, Trigger},
};
use crate::{
    action::marker::Marker,
    evidence::RejectedChange,
    github::{IssueNumber, LabelEvent, MergeGroup, Pull, PullEvent},
    model::{CommitId, RunId},
    secrets::Redactor,
    session::continuation::{Answer, PERMISSION_GIVEN, job_with_answers},
    settings::Settings,
    text::markdown,
};

/// All that a plan depends on, apart from the trigger and the settings.
#[derive(Default)]
pub struct PlanFacts {
    /// The id that the run is to have.
    pub run: RunId,
    pub step_id: String,
    /// From [`key_for`].
    pub key: String,
    /// `owner/name`.
    pub repository: String,
    pub request: Option<RunRequest>,
    /// The commit that the workflow checked out.
    pub head: CommitId,
    /// For a job on a branch: the commit to work from, and the branch that it is on.
    pub base: CommitId,
    pub branch: String,
    /// Whether the step was given any secret besides the workflow's token.
    pub has_secrets: bool,
    /// For a schedule or a label: the page of this key's open pull request.
    pub open_pull_url: Option<String>,
    /// For a schedule: the page of this key's escalation, if that pauses the schedule.
    pub open_question_url: Option<String>,
    /// For a schedule: an escalation that does not, and has work to go on with.
    pub unfinished: Option<(IssueNumber, Marker)>,
    /// For a label, what writers have said on the issue. For a pull request, its description.
    pub discussion: String,
    /// This key's recent pull requests that were closed unmerged, and what the worker is told of them.
    pub rejected: Vec<RejectedChange>,
    pub rejections: String,
    /// For new commits on a pull request with a job: whether Foreman pushed them.
    pub head_is_foremans: bool,
    /// For a pull request with no job.
    pub merge_base: Option<CommitId>,
}

/// What to do about a trigger.
#[derive(Debug)]
pub enum Planned {
    Run(Box<RunPlan>),
    Skip(SkipReason),
}

/// The part of a plan that depends on the trigger. Its text is not redacted yet.
struct Draft {
    kind: RunKind,
    base: CommitId,
    settings_from: CommitId,
    target: String,
    upstream: Option<String>,
    job: String,
    title: Option<String>,
    description: Option<String>,
    answers: Vec<Answer>,
}

/// A [`Draft`], or the reason why there is none.
type Drafted = Result<Draft, SkipReason>;

/// Each issue, and each pull request with a job, has a key of its own under the step's.
pub fn key_for(trigger: &Trigger, settings: &Settings, step_key: &str) -> String {
    match trigger {
        Trigger::Pull(event) if !settings.job.is_empty() => {
            format!("{step_key}-pr-{}", event.pull_request.number)
        }
        Trigger::Label(event) => format!("{step_key}-issue-{}", event.issue.number),
        Trigger::Reply(reply) => match reply.earlier() {
            Some(marker) => marker.key.clone(),
            None => format!("{step_key}-pr-{}", reply.request.issue),
        },
        _ => step_key.to_owned(),
    }
}

/// An error means that the settings or the workflow must be corrected.
pub fn plan(
    trigger: Trigger,
    mut settings: Settings,
    facts: PlanFacts,
    redactor: &Redactor,
) -> Result<Planned> {
    let delivered = match &trigger {
        Trigger::Reply(reply) if reply.delivered.is_some() => {
            reply.pull.as_ref().map(|it| it.head.sha.clone())
        }
        _ => None,
    };
    let drafted = match trigger {
        Trigger::Dispatch | Trigger::Push(_) | Trigger::AfterWorkflow(_) => {
            Ok(job_on_branch(&settings, &facts))
        }
        Trigger::Schedule => scheduled_job(&settings, &facts),
        Trigger::Pull(event) if settings.job.is_empty() => Ok(check_of_pull(&event, &facts)?),
        Trigger::Pull(event) => job_on_pull(&event.pull_request, &settings, &facts),
        Trigger::MergeGroup(group) => Ok(check_of_merge_group(&group, &facts)),
        Trigger::Label(event) => job_from_issue(&event, &settings, &facts),
        Trigger::Reply(reply) => job_from_command(&reply, &settings, &facts),
    };
    let mut draft = match drafted {
        Ok(draft) => draft,
        Err(reason) => return Ok(Planned::Skip(reason)),
    };
    ensure!(
        !draft.job.is_empty() || draft.kind.continues().is_none(),
        "the job was too long to keep on GitHub: put it in a `job-file`"
    );
    settings.job.clone_from(&draft.job);
    settings.require_job()?;
    settings.job = job_with_answers(
        &format!("{}{}", draft.job, facts.rejections),
        &draft.answers,
    );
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
        job: redactor.redact(&draft.job),
        answers: draft.answers,
    })))
}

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
    }
}

fn scheduled_job(settings: &Settings, facts: &PlanFacts) -> Drafted {
    if let Some(url) = facts.open_pull_url.clone() {
        return Err(SkipReason::AwaitsReview { url });
    }
    if let Some(url) = facts.open_question_url.clone() {
        return Err(SkipReason::AwaitsAnswer { url });
    }
    let Some((issue, marker)) = &facts.unfinished else {
        return Ok(job_on_branch(settings, facts));
    };
    // The settings are today's, since a person may have raised the limit that ended that run.
    Ok(Draft {
        settings_from: facts.head.clone(),
        job: settings.job.clone(),
        ..continued(
            RunKind::Resume(escalation(*issue, marker, false)),
            marker,
            settings,
        )
    })
}

fn job_on_pull(pull: &Pull, settings: &Settings, facts: &PlanFacts) -> Drafted {
    if !pull.head.is_in(&facts.repository) {
        return Err(SkipReason::Fork);
    }
    if facts.head_is_foremans {
        return Err(SkipReason::OwnCommits);
    }
    Ok(on_pull(
        pull,
        RunKind::Job(JobOrigin::Pull(pull.number)),
        settings.job.clone(),
    ))
}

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
    }
}

fn check_of_pull(event: &PullEvent, facts: &PlanFacts) -> Result<Draft> {
    let pull = &event.pull_request;
    let is_from_a_fork = !pull.head.is_in(&facts.repository);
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
            job_of_a_check(&described(&pull.title, &pull.body)),
        )
    })
}

/// People have approved what is in the queue, so it is checked even if it came from a fork.
fn check_of_merge_group(group: &MergeGroup, facts: &PlanFacts) -> Draft {
    Draft {
        kind: RunKind::PullCheck {
            pull: None,
            head: group.head_sha.clone(),
            is_from_a_fork: false,
        },
        base: group.base_sha.clone(),
        settings_from: group.base_sha.clone(),
        target: group.base_branch().into(),
        upstream: None,
        job: job_of_a_check(&facts.discussion),
        title: None,
        description: None,
        answers: Vec::new(),
    }
}

fn job_of_a_check(description: &str) -> String {
    paragraphs(&["Do what this pull request describes.", description])
}

pub fn is_a_job_label(event: &LabelEvent, settings: &Settings) -> bool {
    let added = event.label.name.to_lowercase();
    let mut labels = settings.labels.iter();
    settings.labels.is_empty() || labels.any(|label| label.to_lowercase() == added)
}

fn job_from_issue(event: &LabelEvent, settings: &Settings, facts: &PlanFacts) -> Drafted {
    if !is_a_job_label(event, settings) {
        return Err(SkipReason::OtherLabel);
    }
    if let Some(url) = facts.open_pull_url.clone() {
        return Err(SkipReason::AwaitsReview { url });
    }
    // The text is the event's, so an edit after the labelling changes nothing.
    let issue = &event.issue;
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

fn job_from_command(reply: &CommandContext, settings: &Settings, facts: &PlanFacts) -> Drafted {
    if let Some(question) = &reply.question {
        return after_a_question(reply, question, settings);
    }
    let (Some(pull), CommentCommand::Answer(text)) = (&reply.pull, &reply.command) else {
        return Err(SkipReason::NoQuestion);
    };
    let number = pull.number;
    let Some(delivered) = &reply.delivered else {
        let about = "That was asked on the pull request whose branch is checked out.";
        let kind = RunKind::Job(JobOrigin::Command {
            pull: number,
            is_own: false,
        });
        return Ok(on_pull(
            pull,
            kind,
            paragraphs(&[text, about, &facts.discussion]),
        ));
    };
    let kind = RunKind::FollowUp {
        pull: number,
        after: delivered.run.clone(),
    };
    let mut draft = Draft {
        target: pull.head.name.clone(),
        upstream: Some(pull.base.name.clone()),
        ..continued(kind, delivered, settings)
    };
    draft.answers.push(Answer {
        by: reply.request.by.clone(),
        text: text.clone(),
        question: None,
    });
    Ok(draft)
}

fn after_a_question(reply: &CommandContext, marker: &Marker, settings: &Settings) -> Drafted {
    let escalation = escalation(reply.request.issue, marker, reply.delivered.is_some());
    let by = reply.request.by.clone();
    // An approval holds only for what its sender was shown.
    let shown = reply.question_then.as_ref();
    let text = match (&reply.command, marker.approvable.clone()) {
        (CommentCommand::Answer(text), _) => text.clone(),
        (_, Some(approved)) if shown.is_some_and(|it| it.approvable == marker.approvable) => {
            let kind = RunKind::Approve {
                escalation,
                by,
                approved,
            };
            return Ok(continued(kind, marker, settings));
        }
        (_, None) if marker.asks_permission && shown.is_some_and(|it| it.run == marker.run) => {
            PERMISSION_GIVEN.into()
        }
        _ => return Err(SkipReason::NothingToApprove),
    };
    let mut draft = continued(RunKind::Resume(escalation), marker, settings);
    let question = marker.question.clone();
    draft.answers.push(Answer { by, text, question });
    Ok(draft)
}

/// The job of the run that wrote `marker`.
fn continued(kind: RunKind, marker: &Marker, settings: &Settings) -> Draft {
    Draft {
        kind,
        base: marker.base.clone(),
        settings_from: marker.settings_from.clone(),
        target: marker.target.clone(),
        upstream: match marker.pull {
            Some(_) => marker.upstream.clone(),
            None => Some(marker.target.clone()),
        },
        job: marker.job.clone().unwrap_or(settings.job.clone()),
        title: marker.title.clone(),
        description: marker.description.clone(),
        answers: marker.answers.clone(),
    }
}

/// `is_own` says whether it is on a pull request that Foreman opened.
fn escalation(issue: IssueNumber, marker: &Marker, is_own: bool) -> Escalation {
    Escalation {
        issue,
        run: marker.run.clone(),
        origin: match (marker.pull, marker.job_issue) {
            (Some(pull), Some(_)) => JobOrigin::Command { pull, is_own },
            (Some(pull), None) => JobOrigin::Pull(pull),
            (None, Some(issue)) => JobOrigin::Issue(issue),
            (None, None) => JobOrigin::Branch,
        },
        saved_branch: marker.branch.clone(),
    }
}

/// An issue or a pull request, as GitHub shows it.
pub fn described(title: &str, body: &str) -> String {
    paragraphs(&[title, &markdown::without_comments(body)])
}

fn paragraphs(parts: &[&str]) -> String {
    let parts = parts.iter().map(|part| part.trim());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}
