//! Composes the final state of a run's check runs. Nothing is sent from here.

use super::{
    check::{Completion, MAX_SUMMARY_BYTES},
    report::{Report, within},
};
use crate::{
    github::{
        CheckRunConclusion, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel, CheckText,
    },
    model::{CommitId, Finding},
    report::DisplayStatus,
    text::escape,
};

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
        conclusion: if report.has_failed {
            CheckRunConclusion::Failure
        } else {
            conclusion(report.status)
        },
        text: CheckText {
            title: report.title(),
            summary: report.render(within(MAX_SUMMARY_BYTES)),
        },
        annotations: report
            .located_findings()
            .filter_map(|finding| annotation(finding, level))
            .chain(
                report
                    .located_remarks()
                    .filter_map(|it| annotation(it, CheckRunOutputAnnotationLevel::Notice)),
            )
            .collect(),
    }
}

fn conclusion(status: DisplayStatus) -> CheckRunConclusion {
    match status {
        DisplayStatus::Finish => CheckRunConclusion::Success,
        DisplayStatus::Escalate => CheckRunConclusion::ActionRequired,
        DisplayStatus::CheckNeutral | DisplayStatus::Ended => CheckRunConclusion::Neutral,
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

fn annotation(
    finding: &Finding,
    level: CheckRunOutputAnnotationLevel,
) -> Option<CheckRunOutputAnnotation> {
    let location = finding.location()?;
    let line = u32::try_from(location.line).unwrap_or(1);
    Some(CheckRunOutputAnnotation {
        path: location.path.to_string(),
        start_line: line,
        end_line: line,
        start_column: None,
        end_column: None,
        annotation_level: level,
        message: escape::plain(&finding.message),
        title: Some(finding.kind.to_string()),
        raw_details: None,
    })
}
