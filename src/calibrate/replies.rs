//! Back to Work's production calls, on final replies whose right handling is known.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::records;
use crate::secrets::Redactor;
use crate::{
    judge::{FinalReply, Judge},
    model::{Judgement, REQUEST_THRESHOLD, ReplyCheck, ReplyClass, question::WORK_REQUESTED},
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
    review: Option<ReplyCheck>,
    /// `None` when the judge gave no usable answer.
    sent_back: Option<bool>,
    pub right: bool,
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

pub async fn try_case<'a>(judge: &Judge, case: &'a Case, threshold: f64) -> Result<Trial<'a>> {
    let screened = judge.screen(&case.request, "").await;
    if let Some(error) = screened.rejection(&judge.info) {
        return Err(error.into());
    }
    let requested = screened
        .judgement
        .answers
        .meets(WORK_REQUESTED, REQUEST_THRESHOLD);
    let ended = FinalReply {
        turn: 1,
        job: &case.request,
        reply: &case.reply,
        activity: "",
    };
    let review = if requested == Some(false) {
        None
    } else {
        Some(judge.review(&ended, threshold, requested.is_none()).await)
    };
    let sent_back = review.as_ref().map_or(Some(false), |review| {
        (!ReplyClass::of(&review.judgement.answers, threshold).incomplete)
            .then_some(review.instruction.is_some())
    });
    Ok(Trial {
        case,
        screened: screened.judgement,
        review,
        sent_back,
        right: sent_back == Some(case.label == Label::Continue),
    })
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
