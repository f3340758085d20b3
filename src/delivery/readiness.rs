//! What the worker is told about handing in its work: at the start, and when it is not ready.

use anyhow::Result;

use super::{
    history::{History, Tip},
    message::Messages,
};
use crate::{
    model::{Finding, FindingKind},
    secrets::Redactor,
};

const MAX_MESSAGE_BYTES: usize = 1500;
const MAX_EARLIER_COMMITS: usize = 10;

pub(super) fn terms(messages: &Messages) -> Vec<String> {
    let mut terms = vec![match &messages.given {
        Some(message) => {
            format!("You need not commit. What you leave uncommitted gets this message: {message}")
        }
        None => "Commit your work, with a message in the repository's own style.".into(),
    }];
    terms.extend(
        messages
            .patterns
            .iter()
            .map(|pattern| format!("Each commit message {pattern}.")),
    );
    terms.push(
        "Your last message is for a reviewer: say what the whole of your work changes, and why."
            .into(),
    );
    terms
}

/// The messages up to `tip` that the repository would not accept.
pub(super) fn refused_messages(history: &History, tip: &Tip) -> Result<Vec<Finding>> {
    let note = |text: &str| note(history.redactor, FindingKind::CommitMessage, "", text);
    if let Some(refusal) = &tip.refusal {
        return Ok(vec![note(&format!("For what is uncommitted, {refusal}"))]);
    }
    let mut notes = Vec::new();
    for id in history.unpublished_commits(&tip.commit)? {
        let commit = history.objects.commit(&id)?;
        let message = String::from_utf8_lossy(commit.message_raw_bytes());
        if let Some(pattern) = history.messages.broken_pattern(&message) {
            let subject = history.objects.subject(&id)?;
            notes.push(note(&format!(
                "Reword “{subject}”: a commit message {pattern}."
            )));
        }
    }
    Ok(notes)
}

/// Those of an escalation's commits, which were pushed all the same, and are never rewritten.
pub(super) fn refused_earlier_messages(history: &History) -> Result<Vec<Finding>> {
    let mut notes = Vec::new();
    let earlier = history
        .repo
        .own_commits(history.objects, &history.start.head);
    for id in earlier.iter().rev().take(MAX_EARLIER_COMMITS) {
        let commit = history.objects.commit(id)?;
        let message = String::from_utf8_lossy(commit.message_raw_bytes());
        if let Err(why) = history.messages.accepted(&message) {
            let text = format!("“{}” is refused: {why:#}", history.objects.subject(id)?);
            notes.push(note(
                history.redactor,
                FindingKind::CommitMessage,
                "",
                &text,
            ));
        }
    }
    Ok(notes)
}

pub(super) fn conflict(redactor: &Redactor, path: &str, branch: &str) -> Finding {
    let message = format!("This file conflicts with `origin/{branch}`, which is fetched for you.");
    note(redactor, FindingKind::BaseConflict, path, &message)
}

fn note(redactor: &Redactor, kind: FindingKind, path: &str, message: &str) -> Finding {
    let message = redactor.clean(message).one_line(MAX_MESSAGE_BYTES);
    Finding::new(kind, redactor.redact(path), 1, message)
}
