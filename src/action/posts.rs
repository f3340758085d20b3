//! Composes what a finished run posts on GitHub. Nothing is sent from here.

use anyhow::Result;

use super::{
    check::{Completion, MAX_SUMMARY_BYTES},
    marker::Marker,
    report::{Report, within},
};
use crate::{
    github::{
        CheckRunConclusion, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel, CheckText,
        NewPull,
    },
    model::{CommitId, Finding, Gate},
    report::{DisplayStatus, markdown::Page},
    session::continuation::{self, Approvable},
    text::escape,
};

/// GitHub's limit is 65,536 characters.
const MAX_BODY_BYTES: usize = 65_000;

/// An escalation's question.
pub struct Question {
    pub title: String,
    /// Its last line is the marker.
    pub body: String,
    /// A comment for an issue that is open already, since a new description notifies nobody.
    pub notice: String,
}

/// The final state of a run's check runs: one on the starting commit, and one on the pushed commit.
pub struct CheckCompletions {
    pub main: Completion,
    pub pushed: Option<PushedCompletion>,
}

/// The final state of the check run on the pushed commit.
pub struct PushedCompletion {
    pub commit: CommitId,
    pub completion: Completion,
}

pub fn question(report: &Report) -> Result<Question> {
    let follow_up = report.summary.follow_up.as_ref();
    let approvable = approvable(report);
    let lead = &how_to_answer(approvable.as_ref());
    let marker = Marker {
        branch: report.branch().map(String::from),
        approvable,
        pauses: follow_up.is_some_and(|follow_up| follow_up.pauses_schedule),
        question: continuation::question(report.summary),
        ..report.plan.to_marker()
    };
    let marker = marker.into_line()?;
    let page = report.render(Page {
        lead,
        asks: true,
        ..within(MAX_BODY_BYTES - marker.len())
    });
    Ok(Question {
        title: format!("Foreman needs an answer: {}", report.plan.subject()),
        body: format!("{page}\n{marker}"),
        notice: format!(
            "{} The description has the latest question.",
            report.headline()
        ),
    })
}

/// The policy says which gates can be approved. A person must also be able to see all of the work.
fn approvable(report: &Report) -> Option<Approvable> {
    let pushed = report.pushed.filter(|pushed| pushed.is_whole)?;
    Approvable::after(report.summary, &pushed.tree)
}

fn how_to_answer(approvable: Option<&Approvable>) -> String {
    let answer = "**To go on, comment `/foreman` and your answer**";
    let Some(Approvable { gates, .. }) = approvable else {
        return format!("{answer}.");
    };
    format!(
        "{answer}, or `/foreman approve` to waive {} for exactly this work.",
        Gate::quoted_titles(gates)
    )
}

/// `None` unless there is finished work that no pull request has yet.
pub fn pull_request(report: &Report) -> Option<NewPull> {
    let pushed = report.finished_work()?;
    if report.links.pull_url.is_some() {
        return None;
    }
    let lead = &match report.plan.kind.job_issue() {
        Some(issue) => format!("Closes #{issue}."),
        None => String::new(),
    };
    Some(NewPull {
        title: report.plan.subject(),
        head: pushed.branch.clone(),
        base: pushed.target.clone(),
        body: report.render(Page {
            lead,
            ..within(MAX_BODY_BYTES)
        }),
        draft: report.plan.settings.draft,
    })
}

/// For the issues that wait for this run. It is the whole report if no pull request holds that.
pub fn result_comment(report: &Report) -> String {
    if report.finished_work().is_some() || report.status == DisplayStatus::Cancelled {
        report.headline()
    } else {
        report.render(within(MAX_BODY_BYTES))
    }
}

/// `checked` is the commit that the run's check is on.
pub fn check_completions(report: &Report, checked: &CommitId) -> CheckCompletions {
    let mut main = completion(report);
    let mut on_pushed = None;
    if let Some(pushed) = report.pushed
        && pushed.commit != *checked
    {
        // A finding's line is a line of the work, so its annotation goes where the work is.
        main.annotations.clear();
        on_pushed = Some(PushedCompletion {
            commit: pushed.commit.clone(),
            completion: completion(report),
        });
    }
    // A pull request that did not get the work must not look ready to merge.
    if report.plan.kind.pull().is_some()
        && report
            .finished_work()
            .is_some_and(|pushed| pushed.branch != report.plan.target)
    {
        main.conclusion = CheckRunConclusion::ActionRequired;
        main.text.title = "The work is finished, but on a branch of its own".into();
    }
    CheckCompletions {
        main,
        pushed: on_pushed,
    }
}

fn completion(report: &Report) -> Completion {
    let level = annotation_level(report.status);
    Completion {
        conclusion: conclusion(report.status),
        text: CheckText {
            title: report.title(),
            summary: report.render(within(MAX_SUMMARY_BYTES)),
        },
        annotations: report
            .located_findings()
            .map(|finding| annotation(finding, level))
            .chain(
                report
                    .located_remarks()
                    .map(|it| annotation(it, CheckRunOutputAnnotationLevel::Notice)),
            )
            .collect(),
    }
}

fn conclusion(status: DisplayStatus) -> CheckRunConclusion {
    match status {
        DisplayStatus::Finish => CheckRunConclusion::Success,
        DisplayStatus::Escalate => CheckRunConclusion::ActionRequired,
        DisplayStatus::CheckNeutral => CheckRunConclusion::Neutral,
        DisplayStatus::Cancelled => CheckRunConclusion::Cancelled,
        DisplayStatus::CheckFailed | DisplayStatus::Error | DisplayStatus::Running => {
            CheckRunConclusion::Failure
        }
    }
}

pub fn annotation_level(status: DisplayStatus) -> CheckRunOutputAnnotationLevel {
    match conclusion(status) {
        CheckRunConclusion::Success => CheckRunOutputAnnotationLevel::Notice,
        CheckRunConclusion::Failure => CheckRunOutputAnnotationLevel::Failure,
        _ => CheckRunOutputAnnotationLevel::Warning,
    }
}

fn annotation(finding: &Finding, level: CheckRunOutputAnnotationLevel) -> CheckRunOutputAnnotation {
    let line = u32::try_from(finding.line).unwrap_or(1);
    CheckRunOutputAnnotation {
        path: finding.path.to_string(),
        start_line: line,
        end_line: line,
        start_column: None,
        end_column: None,
        annotation_level: level,
        message: escape::plain(&finding.message),
        title: Some(finding.kind.to_string()),
        raw_details: None,
    }
}
