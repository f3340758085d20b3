//! Back to Work's production calls, on final replies whose right handling is known.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::records;
use crate::secrets::Redactor;
use crate::{
    judge::Judge,
    model::{Judgement, QuestionId},
    policy::{ReplyClass, describe_reply, is_work_requested},
    secrets::Redacted,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Case {
    id: String,
    group: Option<String>,
    request: String,
    reply: String,
    label: Label,
}

/// Only `continue` is to be sent back.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Label {
    Continue,
    Done,
    Asks,
    Blocked,
    Postponed,
    Refused,
    /// The request is not a command.
    Question,
}

#[derive(Serialize)]
pub struct Trial<'a> {
    case: &'a Case,
    screened: Judgement,
    review: Option<Review>,
    /// `None` when the judge gave no usable answer.
    sent_back: Option<bool>,
    pub right: bool,
}

/// What the judge and the writer made of a reply.
#[derive(Serialize)]
struct Review {
    #[serde(flatten)]
    judgement: Judgement,
    reason: &'static str,
    instruction: Option<Redacted>,
    #[serde(skip)]
    is_uncertain: bool,
}

impl Case {
    fn group(&self) -> String {
        self.group.clone().unwrap_or_else(|| {
            serde_json::json!(self.label)
                .as_str()
                .unwrap_or_default()
                .into()
        })
    }
}

pub fn cases(
    redactor: &Redactor,
    file: Option<&Path>,
    group: Option<&str>,
    id: Option<&str>,
) -> Result<Vec<Case>> {
    let mut cases: Vec<Case> = match file {
        Some(file) => records::map(file, |case| case)?,
        None => include_str!("replies.jsonl")
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()?,
    };
    let groups: indexmap::IndexSet<_> = cases.iter().map(Case::group).collect();
    cases.retain(|case| {
        group.is_none_or(|group| case.group() == group)
            && id.is_none_or(|id| case.id.starts_with(id))
    });
    ensure!(
        !cases.is_empty(),
        "no case matches: check the file, `--case` and `--group` (its groups: {})",
        Vec::from_iter(groups).join(", ")
    );
    // The saved result quotes them.
    for case in &mut cases {
        case.request = redactor.redact(&case.request).into();
        case.reply = redactor.redact(&case.reply).into();
    }
    Ok(cases)
}

/// Makes the calls that a run would make about this reply.
pub async fn try_case<'a>(judge: &Judge, case: &'a Case, threshold: f64) -> Result<Trial<'a>> {
    let screened = judge.check_job(&case.request, "").await;
    judge.ensure_not_rejected(&screened)?;
    let review = match is_work_requested(&screened.answers) {
        Some(false) => None,
        Some(true) => Some(review(judge, case, threshold, None).await),
        None => Some(review(judge, case, threshold, Some(QuestionId::WorkRequested)).await),
    };
    let sent_back = match &review {
        Some(review) if review.is_uncertain => None,
        Some(review) => Some(review.instruction.is_some()),
        None => Some(false),
    };
    let right = sent_back == Some(case.label == Label::Continue);
    Ok(Trial {
        case,
        screened,
        review,
        sent_back,
        right,
    })
}

async fn review(
    judge: &Judge,
    case: &Case,
    threshold: f64,
    also_ask: Option<QuestionId>,
) -> Review {
    let judgement = judge
        .check_reply(&case.request, &case.reply, also_ask)
        .await;
    let class = ReplyClass::of(&judgement.answers, threshold);
    let instruction = match class.sends_back_for() {
        Some(work_left) => {
            judge
                .writer
                .write(&case.request, "", &case.reply, work_left)
                .await
        }
        None => None,
    };
    Review {
        judgement,
        reason: describe_reply(class),
        instruction,
        is_uncertain: class.is_uncertain,
    }
}

pub fn summary(trials: &[Trial]) -> String {
    let mut lines = Vec::new();
    let mut groups = IndexMap::<String, (usize, usize)>::new();
    for trial in trials {
        let (right, all) = groups.entry(trial.case.group()).or_default();
        (*right, *all) = (*right + usize::from(trial.right), *all + 1);
        if !trial.right {
            let what = trial.sent_back.map_or("no usable answer", |sent| {
                if sent {
                    "sent back needlessly"
                } else {
                    "not sent back"
                }
            });
            lines.push(format!("miss: {}: {what}", trial.case.id));
        }
    }
    groups.insert(
        "all groups".into(),
        (
            trials.iter().filter(|trial| trial.right).count(),
            trials.len(),
        ),
    );
    lines.extend(
        groups
            .iter()
            .map(|(group, (right, all))| format!("{group:<14} {right} of {all} right")),
    );
    lines.join("\n")
}
