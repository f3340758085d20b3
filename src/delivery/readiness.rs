//! What the worker (the coding agent) is told about handing in its work.
//!
//! At the start it gets the terms: whether to commit, and what the messages must look like. After a
//! turn it gets findings, which are remarks on what is not ready: a commit message that the
//! repository would refuse, or a conflict with the branch that the work is to be merged into. The
//! pull request names those that are left.
//!
//! A repository can refuse a message in two ways: by its `commit-msg` hook, or by a pattern in its
//! rulesets on GitHub.

use anyhow::Result;

use super::{
    history::{History, Tip},
    message::Messages,
};
use crate::{
    model::{Finding, FindingKind},
    secrets::Redactor,
};

/// The text of a finding is cut to this length, since it may quote what the hook printed.
const MAX_MESSAGE_BYTES: usize = 1500;
/// Only this many of the earlier runs' commits are checked, since the `commit-msg` hook runs for
/// each. They are the newest ones.
const MAX_EARLIER_COMMITS: usize = 10;

/// The sentences for the worker's first prompt, on how to hand in its work.
pub(super) fn terms(messages: &Messages) -> Vec<String> {
    // `given` is the setting `commit-message`.
    let mut terms = vec![match &messages.given {
        Some(message) => {
            format!("You need not commit. What you leave uncommitted gets this message: {message}")
        }
        None => "Commit your work, with a message in the repository's own style.".into(),
    }];
    // A pattern is displayed as the rest of a sentence, such as "must start with `fix:`".
    terms.extend(
        messages
            .patterns
            .iter()
            .map(|pattern| format!("Each commit message {pattern}.")),
    );
    terms.push(
        "Keep the commits that are there, and add yours on top. You may edit what people wrote in them, \
         but undoing it can need their approval."
            .into(),
    );
    terms.push(
        "Your last message is for a reviewer: say what the whole of your work changes, and why."
            .into(),
    );
    terms
}

/// A finding for each message up to `tip` that the repository would not accept.
///
/// `tip` is the last commit to push. If the worker left changes uncommitted, it is Foreman's own
/// commit of them, and a refusal of its message is the only finding. Otherwise the commits that
/// GitHub does not have yet are checked against the patterns, without running the hook.
pub(super) fn refused_messages(history: &History, tip: &Tip) -> Result<Vec<Finding>> {
    if let Some(refusal) = &tip.refusal {
        return Ok(vec![message_finding(
            history.redactor,
            &format!("For what is uncommitted, {refusal}"),
        )]);
    }
    let mut notes = Vec::new();
    for id in history.unpublished_commits(&tip.commit)? {
        let commit = history.objects.commit(&id)?;
        let message = String::from_utf8_lossy(commit.message_raw_bytes());
        if let Some(pattern) = history.messages.broken_pattern(&message) {
            let subject = history.objects.subject(&id)?;
            notes.push(message_finding(
                history.redactor,
                &format!("Reword “{subject}”: a commit message {pattern}."),
            ));
        }
    }
    Ok(notes)
}

/// A finding for each refused message among the commits of the runs that this one continues.
///
/// A run continues another when it starts from the work that the other pushed. `start.head` is the
/// commit that it starts from. Each message has to pass both the hook and the patterns.
///
/// Those commits were pushed all the same, to save the work, and Foreman never rewrites what it has
/// pushed.
pub(super) fn refused_earlier_messages(history: &History) -> Result<Vec<Finding>> {
    let mut notes = Vec::new();
    // These are the commits up to there that neither the base commit nor the target branch has.
    let earlier = history
        .repo
        .own_commits(history.objects, &history.start.head);
    for id in earlier.iter().rev().take(MAX_EARLIER_COMMITS) {
        let commit = history.objects.commit(id)?;
        let message = String::from_utf8_lossy(commit.message_raw_bytes());
        if let Err(why) = history.messages.accepted(&message) {
            let text = format!("“{}” is refused: {why:#}", history.objects.subject(id)?);
            notes.push(message_finding(history.redactor, &text));
        }
    }
    Ok(notes)
}

/// The finding for a file that conflicts with `branch`.
pub(super) fn conflict(redactor: &Redactor, path: &str, branch: &str) -> Finding {
    let message = format!("This file conflicts with `origin/{branch}`, which is fetched for you.");
    note(redactor, FindingKind::BaseConflict, path, &message)
}

fn message_finding(redactor: &Redactor, text: &str) -> Finding {
    note(redactor, FindingKind::CommitMessage, "", text)
}

/// A finding with its secrets masked. `path` is empty if it is about no file.
fn note(redactor: &Redactor, kind: FindingKind, path: &str, message: &str) -> Finding {
    let message = redactor.clean(message).one_line(MAX_MESSAGE_BYTES);
    // A finding that is about no particular line has the line number 1.
    Finding::new(kind, redactor.redact(path), 1, message)
}
