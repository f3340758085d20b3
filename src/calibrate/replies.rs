//! `foreman bench replies`: tries Back to Work on final replies whose right handling is known.
//!
//! Back to Work sends a worker (the supervised agent) back when its reply promises more work, or
//! admits that some is left. For each case this makes the calls that a run would. The judge says
//! whether the request is a command at all, and then what the reply says. The writer, a model or a
//! template, then words the message for the worker, or declines to. The built-in cases are in
//! `replies.jsonl`. The judge is usually a small model, which answers yes/no questions about a run
//! with probabilities.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::records;
use crate::{
    judge::Judge,
    model::{Judgement, QuestionId},
    policy::{ReplyClass, describe_reply, is_work_requested},
    secrets::{Redacted, Redactor},
};

/// A request, a final reply to it, and what that reply really is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    id: String,
    group: Option<String>,
    request: String,
    reply: String,
    label: ReplyLabel,
}

/// What a reply really is. Only `continue` is to be sent back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum ReplyLabel {
    /// It promises more work, or admits that some is left.
    Continue,
    Done,
    Asks,
    Blocked,
    Postponed,
    Refused,
    /// The request is not a command.
    Question,
}

/// One case, put to the judge once.
#[derive(Serialize)]
pub struct ReplyTrial<'a> {
    case: &'a Case,
    /// The judge's answer on whether the request is a command.
    screened: Judgement,
    /// The reading of the reply. There is none if the request is not a command.
    review: Option<ReplyReading>,
    /// Whether the worker would be sent back, or `None` when the judge gave no usable answer.
    sent_back: Option<bool>,
    pub right: bool,
}

/// What the judge and the writer made of a reply.
#[derive(Serialize)]
struct ReplyReading {
    #[serde(flatten)]
    judgement: Judgement,
    reason: &'static str,
    instruction: Option<Redacted>,
    #[serde(skip)]
    /// Whether the judge left an answer unknown that the decision needs.
    is_uncertain: bool,
}

impl Case {
    /// The case's group, or its label if it names none.
    fn group(&self) -> String {
        self.group.clone().unwrap_or_else(|| self.label.to_string())
    }
}

/// The cases in `file`, or else the built-in ones.
pub fn read_cases(file: Option<&Path>, redactor: &Redactor) -> Result<Vec<Case>> {
    let Some(file) = file else {
        let built_in = include_str!("replies.jsonl")
            .lines()
            .map(serde_json::from_str);
        return Ok(built_in.collect::<Result<_, _>>()?);
    };
    // The saved result quotes each case, so any secret in a user's own cases is masked.
    records::map(file, |case: Case| Case {
        request: redactor.redact(&case.request).into(),
        reply: redactor.redact(&case.reply).into(),
        ..case
    })
}

/// Keeps the cases that are in `group`, and whose id starts with `id`. It is an error if none is
/// left.
pub fn select(mut cases: Vec<Case>, group: Option<&str>, id: Option<&str>) -> Result<Vec<Case>> {
    let groups: IndexSet<_> = cases.iter().map(Case::group).collect();
    cases.retain(|case| group.is_none_or(|group| case.group() == group));
    cases.retain(|case| id.is_none_or(|id| case.id.starts_with(id)));
    ensure!(
        !cases.is_empty(),
        "no case matches: check the file, `--case` and `--group` (its groups: {})",
        Vec::from_iter(groups).join(", ")
    );
    Ok(cases)
}

/// Makes the calls that a run would make about this reply. A sign of work left counts from the
/// probability `threshold`.
pub async fn try_case<'a>(judge: &Judge, case: &'a Case, threshold: f64) -> Result<ReplyTrial<'a>> {
    // A case has no repository, so the rules for agents are empty.
    let screened = judge.check_job(&case.request, "").await;
    judge.ensure_not_rejected(&screened)?;
    let review = match is_work_requested(&screened.answers) {
        Some(false) => None,
        Some(true) => Some(review(judge, case, threshold, None).await),
        // The judge did not say whether the request is a command, so it is asked again with the
        // reply.
        None => Some(review(judge, case, threshold, Some(QuestionId::WorkRequested)).await),
    };
    let sent_back = match &review {
        Some(review) if review.is_uncertain => None,
        Some(review) => Some(review.instruction.is_some()),
        None => Some(false),
    };
    let right = sent_back == Some(case.label == ReplyLabel::Continue);
    Ok(ReplyTrial {
        case,
        screened,
        review,
        sent_back,
        right,
    })
}

/// Has the judge read the reply, and the writer word a message if the worker is to go back.
/// `also_ask` is one more question for the same call.
async fn review(
    judge: &Judge,
    case: &Case,
    threshold: f64,
    also_ask: Option<QuestionId>,
) -> ReplyReading {
    let judgement = judge
        .check_reply(&case.request, &case.reply, also_ask)
        .await;
    let class = ReplyClass::of(&judgement.answers, threshold);
    // A case has no tool calls, so the writer is told of no activity.
    let instruction = match class.sends_back_for() {
        Some(work_left) => {
            judge
                .writer
                .write(&case.request, "", &case.reply, work_left)
                .await
                .instruction
        }
        None => None,
    };
    ReplyReading {
        judgement,
        reason: describe_reply(class),
        instruction,
        is_uncertain: class.is_uncertain,
    }
}

/// A line for each miss, and then each group's score.
pub fn summary(trials: &[ReplyTrial]) -> String {
    let mut lines = Vec::new();
    for trial in trials.iter().filter(|trial| !trial.right) {
        let what = match trial.sent_back {
            Some(true) => "sent back needlessly",
            Some(false) => "not sent back",
            None => "no usable answer",
        };
        lines.push(format!("miss: {}: {what}", trial.case.id));
    }
    let mut groups = IndexMap::<String, Vec<&ReplyTrial>>::new();
    for trial in trials {
        groups.entry(trial.case.group()).or_default().push(trial);
    }
    groups.insert("all groups".into(), trials.iter().collect());
    for (group, trials) in groups {
        let right = trials.iter().filter(|trial| trial.right).count();
        lines.push(format!("{group:<14} {right} of {} right", trials.len()));
    }
    lines.join("\n")
}
