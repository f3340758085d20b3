//! The message of the commit that Foreman makes for what the worker left uncommitted.

use anyhow::{Result, bail};

use super::{hook::CommitMsgHook, rules::RulePattern};
use crate::{repo::Change, text};

const MAX_NAMED_FILES: usize = 2;
const MAX_SUBJECT_BYTES: usize = 100;

/// What the settings and the repository say about that message.
#[derive(Clone, Default)]
pub struct Messages {
    /// `commit-message`.
    pub given: Option<String>,
    /// For a commit that holds all of the work.
    pub title: Option<String>,
    pub patterns: Vec<RulePattern>,
    pub hook: Option<CommitMsgHook>,
    /// Whether to try other messages after one is refused. Before that, the worker gets to write one.
    pub has_fallbacks: bool,
}

/// A message to commit with.
pub(super) struct CommitMessage {
    pub text: String,
    /// Why the repository does not accept it, if so.
    pub refusal: Option<String>,
}

impl Messages {
    pub(super) fn for_commit(&self, changes: &[Change], is_all_of_the_work: bool) -> CommitMessage {
        let title = self.title.clone().filter(|_| is_all_of_the_work);
        let of_files = subject_of(changes);
        let first = self.given.clone().or(title).unwrap_or(of_files.clone());
        let refusal = match self.accepted(&first) {
            Ok(text) => {
                return CommitMessage {
                    text,
                    refusal: None,
                };
            }
            Err(refusal) => format!("{refusal:#}"),
        };
        if self.has_fallbacks && self.given.is_none() {
            let conventional = format!("chore: {}{}", of_files[..1].to_lowercase(), &of_files[1..]);
            for fallback in [of_files, conventional] {
                if let Ok(text) = self.accepted(&fallback) {
                    return CommitMessage {
                        text,
                        refusal: None,
                    };
                }
            }
        }
        CommitMessage {
            refusal: Some(format!(
                "“{}” is refused: {refusal}",
                text::one_line(&first, 200)
            )),
            text: format!("{first}\n"),
        }
    }

    /// The rule that `message` breaks, if any.
    pub(super) fn broken_pattern(&self, message: &str) -> Option<&RulePattern> {
        self.patterns
            .iter()
            .find(|pattern| !pattern.allows(message))
    }

    /// `message` as the hook leaves it, or why it is refused.
    pub(super) fn accepted(&self, message: &str) -> Result<String> {
        let mut message = format!("{}\n", message.trim_end());
        if let Some(hook) = &self.hook {
            message = hook.apply(&message)?;
        }
        if let Some(pattern) = self.broken_pattern(&message) {
            bail!("a commit message {pattern}");
        }
        Ok(message)
    }
}

/// A line such as "Update a.py, b.py and 3 more files".
pub(super) fn subject_of(changes: &[Change]) -> String {
    let verb = if changes.is_empty() {
        return "Merge the base".into();
    } else if changes.iter().all(|change| change.old.is_none()) {
        "Add"
    } else if changes.iter().all(|change| change.new.is_none()) {
        "Remove"
    } else {
        "Update"
    };
    let mut names: Vec<_> = changes
        .iter()
        .take(MAX_NAMED_FILES)
        .map(file_name)
        .collect();
    let last = match changes.len() - names.len() {
        0 => names.pop().unwrap_or_default(),
        more => text::count(more, "more file"),
    };
    let subject = match names.as_slice() {
        [] => format!("{verb} {last}"),
        first => format!("{verb} {} and {last}", first.join(", ")),
    };
    text::one_line(&subject, MAX_SUBJECT_BYTES)
}

fn file_name(change: &Change) -> String {
    let name = change.relative_path().file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
