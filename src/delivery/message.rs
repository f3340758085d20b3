//! The message of the commit that Foreman makes for what the worker (the coding agent) left
//! uncommitted.
//!
//! The message comes from the settings, or is written from the names of the changed files. It has
//! to pass what a person's would: the repository's `commit-msg` hook, and the patterns of its
//! rulesets on GitHub.

use std::{
    io::{Read, Seek},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::branches::RulePattern;
use crate::{
    process::{ExecEnv, reaper},
    repo::Change,
    text,
};

/// A subject names this many files, and counts the rest.
const MAX_NAMED_FILES: usize = 2;
const MAX_SUBJECT_BYTES: usize = 100;

/// What the settings and the repository say about the message of Foreman's own commit.
#[derive(Clone, Default)]
pub struct Messages {
    /// The setting `commit-message`. If it is set, no other message is tried.
    pub given: Option<String>,
    /// The title of the work, which is the message of a commit that holds all of it.
    pub title: Option<String>,
    /// The rulesets' patterns, which each message has to meet.
    pub patterns: Vec<RulePattern>,
    /// `None` if the hook is not to be run.
    pub hook: Option<CommitMsgHook>,
    /// Whether to try other messages after one is refused. It is set only for the push at the end
    /// of the run: until then, a refusal sends the worker back to write one.
    pub has_fallbacks: bool,
}

/// A message to commit with.
pub(super) struct CommitMessage {
    pub text: String,
    /// Why the repository does not accept it, if so.
    pub refusal: Option<String>,
}

impl Messages {
    /// Chooses the message for a commit of `changes`.
    ///
    /// If the repository accepts none, the first choice is returned with its refusal, so that the
    /// work can still be saved.
    pub(super) fn for_commit(&self, changes: &[Change], is_all_of_the_work: bool) -> CommitMessage {
        let of_files = subject_of(changes);
        let first = match (&self.given, &self.title) {
            (Some(given), _) => given.clone(),
            (None, Some(title)) if is_all_of_the_work => title.clone(),
            (None, _) => of_files.clone(),
        };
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
            // This is the form of Conventional Commits. The subject starts with an ASCII verb.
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
            // At most 200 bytes of the message are quoted.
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
    // Foreman makes a commit with no changes only to record a merge.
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

/// How long the hook may take for one message.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The most that is read of the hook's output.
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
/// Runs the `commit-msg` hook on the message from stdin.
///
/// As `githooks(5)` describes, the hook gets the name of a file that it may edit, and refuses the
/// message by its exit status. The script prints the message as the hook left it, or else what the
/// hook said. Some hooks read git's usual file whatever their argument, so that file is used.
const SCRIPT: &str = r#"exec 2>/dev/null
hook=$(git rev-parse --git-path hooks/commit-msg)
[ -x "$hook" ] || exec cat
file=$(git rev-parse --git-path COMMIT_EDITMSG)
cat >"$file"
"$hook" "$file" >"$file.said" 2>&1 </dev/null
status=$?
if [ $status = 0 ]; then cat "$file"; else cat "$file.said"; fi
rm -f "$file.said"
exit $status"#;

/// The means to run the checkout's `commit-msg` hook, if it has one.
#[derive(Clone)]
pub struct CommitMsgHook {
    /// The worker's account and environment. The worker can edit the hook, so it must run with no
    /// more rights than that.
    pub exec: ExecEnv,
    /// The root of the checkout.
    pub root: PathBuf,
}

impl CommitMsgHook {
    /// Returns `message` as the hook leaves it. An error has what the hook said against it.
    fn apply(&self, message: &str) -> Result<String> {
        let stop = CancellationToken::new();
        // This thread blocks on the hook, so the timeout has to run on the runtime's.
        let timer = tokio::runtime::Handle::current().spawn({
            let stop = stop.clone();
            async move {
                tokio::time::sleep(TIMEOUT).await;
                stop.cancel();
            }
        });
        // The output goes to a file, because a process that the hook leaves behind would keep a
        // pipe open.
        let mut printed = tempfile::tempfile()?;
        let mut shell = self.exec.shell(SCRIPT, &self.root);
        let stdout = printed.try_clone()?.into();
        let output = reaper::output_to(&mut shell, message.as_bytes(), stdout, Some(&stop));
        timer.abort();
        let output = output.context("the `commit-msg` hook could not be run")?;
        ensure!(!stop.is_cancelled(), "the `commit-msg` hook did not end");
        let mut bytes = Vec::new();
        printed.rewind()?;
        printed.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        let printed = text::lossy(&bytes);
        ensure!(
            output.status.success() && !printed.trim().is_empty(),
            "the `commit-msg` hook says: {}",
            printed.trim()
        );
        Ok(printed)
    }
}
