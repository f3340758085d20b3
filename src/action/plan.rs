//! Decides what a trigger calls for. There is no I/O here: `facts.rs` fetches what is needed first.

use anyhow::{Context, Result, ensure};

use super::{
    marker::Marker,
    run_plan::{Escalation, Origin, RunKind, RunPlan},
    skip::SkipReason,
    trigger::{Command, Reply, Trigger},
};
use crate::{
    github::{LabelEvent, PullEvent},
    model::{CommitId, RunId},
    secrets::Redactor,
    session::continuation::{Answer, job_with_answers},
    settings::Settings,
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
    /// The commit that the workflow checked out.
    pub head: CommitId,
    /// The branch that it checked out.
    pub branch: String,
    /// Whether the step was given any secret besides the workflow's token.
    pub has_secrets: bool,
    /// For a schedule: the page of this key's open pull request.
    pub open_pull_url: Option<String>,
    /// For a schedule: the page of this key's escalation, if that pauses the schedule.
    pub open_question_url: Option<String>,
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
    job: String,
    answers: Vec<Answer>,
}

/// A [`Draft`], or the reason why there is none.
enum Drafted {
    Run(Box<Draft>),
    Skip(SkipReason),
}

/// Each issue, and each pull request with a job, has a key of its own under the step's.
pub fn key_for(trigger: &Trigger, settings: &Settings, step_key: &str) -> String {
    match trigger {
        Trigger::Pull(event) if !settings.job.is_empty() => {
            format!("{step_key}-pr-{}", event.pull_request.number)
        }
        Trigger::Label(event) => format!("{step_key}-issue-{}", event.issue.number),
        Trigger::Reply(reply) => reply.marker.key.clone(),
        Trigger::Branch | Trigger::Schedule | Trigger::Pull(_) => step_key.to_owned(),
    }
}

/// An error means that the settings or the workflow must be corrected.
pub fn plan(
    trigger: Trigger,
    mut settings: Settings,
    facts: PlanFacts,
    redactor: &Redactor,
) -> Result<Planned> {
    let drafted = match trigger {
        Trigger::Branch => job_on_branch(&settings, &facts).into(),
        Trigger::Schedule => scheduled_job(&settings, &facts),
        Trigger::Pull(event) if settings.job.is_empty() => check_of_pull(&event, &facts)?.into(),
        Trigger::Pull(event) => job_on_pull(&event, &settings, &facts),
        Trigger::Label(event) => job_from_issue(&event, &settings, &facts),
        Trigger::Reply(reply) => continued_job(*reply, &settings)?,
    };
    let mut draft = match drafted {
        Drafted::Run(draft) => *draft,
        Drafted::Skip(reason) => return Ok(Planned::Skip(reason)),
    };
    settings.job = job_with_answers(&draft.job, &draft.answers);
    settings.require_job()?;
    for answer in &mut draft.answers {
        answer.text = redactor.redact(&answer.text).into();
    }
    Ok(Planned::Run(Box::new(RunPlan {
        run: facts.run,
        kind: draft.kind,
        key: facts.key,
        step_id: facts.step_id,
        settings,
        base: draft.base,
        settings_from: draft.settings_from,
        target: draft.target,
        job: redactor.redact(&draft.job),
        answers: draft.answers,
    })))
}

impl From<Draft> for Drafted {
    fn from(draft: Draft) -> Self {
        Self::Run(Box::new(draft))
    }
}

fn job_on_branch(settings: &Settings, facts: &PlanFacts) -> Draft {
    Draft {
        kind: RunKind::Job(Origin::Branch),
        base: facts.head.clone(),
        settings_from: facts.head.clone(),
        target: facts.branch.clone(),
        job: settings.job.clone(),
        answers: Vec::new(),
    }
}

fn scheduled_job(settings: &Settings, facts: &PlanFacts) -> Drafted {
    if let Some(url) = facts.open_pull_url.clone() {
        return Drafted::Skip(SkipReason::AwaitsReview { url });
    }
    if let Some(url) = facts.open_question_url.clone() {
        return Drafted::Skip(SkipReason::AwaitsAnswer { url });
    }
    job_on_branch(settings, facts).into()
}

fn job_on_pull(event: &PullEvent, settings: &Settings, facts: &PlanFacts) -> Drafted {
    let pull = &event.pull_request;
    if !pull.head.is_in(&facts.repository) {
        return Drafted::Skip(SkipReason::Fork);
    }
    if facts.head_is_foremans {
        return Drafted::Skip(SkipReason::OwnCommits);
    }
    Drafted::from(Draft {
        kind: RunKind::Job(Origin::Pull(pull.number)),
        base: pull.head.sha.clone(),
        settings_from: pull.base.sha.clone(),
        target: pull.head.name.clone(),
        job: settings.job.clone(),
        answers: Vec::new(),
    })
}

fn check_of_pull(event: &PullEvent, facts: &PlanFacts) -> Result<Draft> {
    let pull = &event.pull_request;
    if !pull.head.is_in(&facts.repository) {
        ensure!(
            !facts.has_secrets && !event.is_privileged,
            "a fork's code would run beside secrets: check forks on `pull_request`, with no secret given to this step"
        );
    }
    Ok(Draft {
        kind: RunKind::PullCheck {
            pull: pull.number,
            head: pull.head.sha.clone(),
        },
        base: facts
            .merge_base
            .clone()
            .context("GitHub named no merge base")?,
        settings_from: pull.base.sha.clone(),
        target: pull.head.name.clone(),
        job: tidy(&format!(
            "Do what this pull request describes.\n\n{}\n\n{}",
            pull.title, pull.body
        )),
        answers: Vec::new(),
    })
}

fn job_from_issue(event: &LabelEvent, settings: &Settings, facts: &PlanFacts) -> Drafted {
    let added = event.label.name.to_lowercase();
    let is_wanted = settings
        .labels
        .iter()
        .any(|label| label.to_lowercase() == added);
    if !settings.labels.is_empty() && !is_wanted {
        return Drafted::Skip(SkipReason::OtherLabel);
    }
    // The text is the event's, so an edit after the labelling changes nothing.
    let issue = &event.issue;
    Drafted::from(Draft {
        kind: RunKind::Job(Origin::Issue(issue.number)),
        job: tidy(&format!(
            "Resolve this issue: {}\n\n{}\n\n{}",
            issue.title, issue.body, settings.job
        )),
        ..job_on_branch(settings, facts)
    })
}

fn continued_job(reply: Reply, settings: &Settings) -> Result<Drafted> {
    let Reply {
        issue,
        by,
        command,
        marker,
        offered,
    } = reply;
    let escalation = Escalation {
        issue,
        run: marker.run.clone(),
        origin: origin_of(&marker),
        saved_branch: marker.branch,
    };
    let mut answers = marker.answers;
    let kind = match command {
        Command::Answer(text) => {
            let question = marker.question;
            answers.push(Answer { by, text, question });
            RunKind::Resume(escalation)
        }
        // An approval holds only for the work that its sender was shown.
        Command::Approve => match offered {
            Some(approved) if marker.approvable.as_ref() == Some(&approved) => RunKind::Approve {
                escalation,
                by,
                approved,
            },
            _ => return Ok(Drafted::Skip(SkipReason::NothingToApprove(issue))),
        },
    };
    let job = marker.job.unwrap_or_else(|| settings.job.clone());
    ensure!(
        !job.is_empty(),
        "the job was too long to keep in the escalation: put it in a `job-file`"
    );
    Ok(Drafted::from(Draft {
        kind,
        base: marker.base,
        settings_from: marker.settings_from,
        target: marker.target,
        job,
        answers,
    }))
}

fn origin_of(marker: &Marker) -> Origin {
    match (marker.pull, marker.job_issue) {
        (Some(pull), _) => Origin::Pull(pull),
        (None, Some(issue)) => Origin::Issue(issue),
        (None, None) => Origin::Branch,
    }
}

/// GitHub's editor ends lines with `\r\n`.
fn tidy(text: &str) -> String {
    text.replace("\r\n", "\n").trim().to_owned()
}
