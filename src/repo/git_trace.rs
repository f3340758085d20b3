//! The git commands that the agents of a local run have given, as git itself records them.
//!
//! All worktrees of a repository share its branches and its stash, and git does not say who deleted
//! one. So the agents get a variable that makes each git below them append to a file, the *trace*
//! (`Documentation/technical/api-trace2` in git's source). It changes nothing else that git does.
//! The file is in the *store*, Foreman's own git directory, which only the user can read.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;
use serde::Deserialize;

use super::store::Store;
use crate::{process::ExecEnv, util::open_plain_file};

/// The subcommands that can make, move or delete a branch, a stash or a worktree that they name.
const WRITERS: &str =
    "branch checkout fetch pull push rebase reflog stash switch update-ref worktree";

/// The commands in the trace that may have changed a ref.
pub(super) struct GitTrace {
    commands: Vec<GitCommand>,
    /// The ids of the commands that have started another git.
    parents: HashSet<String>,
}

/// One call of git.
struct GitCommand {
    id: String,
    subcommand: String,
    args: Vec<String>,
}

/// The line that git writes when it starts.
#[derive(Deserialize)]
struct StartEvent {
    /// The id of the process, after those of the gits above it, with a `/` between them.
    sid: String,
    argv: Vec<String>,
}

/// Makes the trace, or keeps that of an earlier run.
pub fn create(store: &Store) -> Result<()> {
    fs::create_dir_all(store.without_backup())?;
    let mut options = fs::OpenOptions::new();
    options.create(true).append(true).open(file_in(store))?;
    Ok(())
}

/// Has each git that runs in `exec` write to the trace, and as little as it can.
pub fn follow(store: &Store, exec: &mut ExecEnv) {
    exec.set("GIT_TRACE2_EVENT", file_in(store));
    exec.set("GIT_TRACE2_EVENT_BRIEF", "1");
    exec.set("GIT_TRACE2_EVENT_NESTING", "1");
}

fn file_in(store: &Store) -> PathBuf {
    store.without_backup().join("git-trace.jsonl")
}

impl GitTrace {
    /// Reads the trace. There is none in the GitHub Action, or if the worker has deleted the store.
    pub fn read(store: &Store) -> Option<Self> {
        let lines = BufReader::new(open_plain_file(&file_in(store))?).split(b'\n');
        let starts = lines
            .map_while(Result::ok)
            .filter(|line| line.starts_with(br#"{"event":"start""#))
            .filter_map(|line| serde_json::from_str(&line.to_str_lossy()).ok());
        Some(Self::of(starts))
    }

    fn of(starts: impl Iterator<Item = StartEvent>) -> Self {
        let (mut commands, mut parents) = (Vec::new(), HashSet::new());
        for start in starts {
            parents.extend(start.sid.rsplit_once('/').map(|(id, _)| id.to_owned()));
            commands.extend(GitCommand::if_it_writes(start));
        }
        Self { commands, parents }
    }

    /// Whether a command named this branch, or acted on branches that it did not name.
    pub fn may_have_changed_branch(&self, name: &str) -> bool {
        let mut commands = self.commands.iter();
        commands.any(|it| it.names(name) || it.changes_unnamed_branches())
    }

    /// Whether a command added or moved a worktree whose directory has this `name`.
    pub fn has_added_worktree(&self, name: &str) -> bool {
        self.calls("worktree", &["add", "move"])
            .any(|it| it.names(name))
    }

    /// Whether a command may have removed the worktree with this `id`, which is the name of its
    /// directory and perhaps a number ("Details" in git-worktree(1)).
    pub fn may_have_removed_worktree(&self, id: &str) -> bool {
        let name = id.trim_end_matches(|c: char| c.is_ascii_digit());
        let names_it = |it: &GitCommand| it.names(id) || it.names(name) || it.names(".");
        // `git gc` prunes with `--expire`, and so takes only what has been gone for months.
        self.calls("worktree", &["remove"]).any(names_it)
            || self
                .calls("worktree", &["prune"])
                .any(|it| !it.has("--expire"))
    }

    /// Whether `git stash` was called at all.
    pub fn has_used_the_stash(&self) -> bool {
        self.commands.iter().any(|it| it.subcommand == "stash")
    }

    /// Whether the commands took more entries from the stash than their own. `left` is how many of
    /// their own are still there.
    pub fn has_dropped_anothers_stash(&self, left: usize) -> bool {
        let taken = self.calls("stash", &["drop", "pop", "branch"]).count();
        let made = self.commands.iter().filter(|it| self.has_stashed(it));
        taken > made.count().saturating_sub(left)
            || self.commands.iter().any(GitCommand::empties_the_stash)
    }

    /// Whether `command` made an entry in the stash.
    fn has_stashed(&self, command: &GitCommand) -> bool {
        let action = command.action();
        let is_a_push = action.starts_with('-') || ["", "push", "save"].contains(&action);
        // With nothing to save, a push succeeds too, but starts no other git (seen in git 2.47).
        command.subcommand == "stash"
            && (action == "store" || (is_a_push && self.parents.contains(&command.id)))
    }

    fn calls(&self, subcommand: &str, actions: &[&str]) -> impl Iterator<Item = &GitCommand> {
        let all = self.commands.iter();
        all.filter(move |it| it.subcommand == subcommand && actions.contains(&it.action()))
    }
}

impl GitCommand {
    /// The command of `start`, if it is one of the [`WRITERS`]. An alias needs no care, since git
    /// starts itself again with what it stands for.
    fn if_it_writes(start: StartEvent) -> Option<Self> {
        let mut words = start.argv.into_iter().skip(1);
        let subcommand = loop {
            let word = words.next()?;
            if ["-C", "-c", "--git-dir", "--work-tree"].contains(&word.as_str()) {
                words.next();
            } else if !word.starts_with('-') {
                break word;
            }
        };
        WRITERS.split(' ').any(|it| it == subcommand).then(|| Self {
            id: start.sid,
            subcommand,
            args: words.collect(),
        })
    }

    /// The first argument, as `pop` is in `git stash pop`.
    fn action(&self) -> &str {
        self.args.first().map_or("", String::as_str)
    }

    /// Whether an argument has this `part`.
    fn has(&self, part: &str) -> bool {
        self.args.iter().any(|arg| arg.contains(part))
    }

    /// Whether an argument is `name`, or ends in it as a path, a refspec or an option's value does.
    fn names(&self, name: &str) -> bool {
        let args = self.args.iter().map(|arg| arg.trim_end_matches('/'));
        args.filter_map(|arg| arg.strip_suffix(name)).any(|before| {
            before.is_empty() || before.ends_with(['/', ':']) || before.starts_with('-')
        })
    }

    fn changes_unnamed_branches(&self) -> bool {
        match self.subcommand.as_str() {
            "update-ref" => self.has("--stdin"),
            "rebase" => self.has("--update-refs"),
            "branch" => self.has("@{-") || self.args.iter().any(|arg| arg == "-"),
            _ => self.has(":refs/heads/*"),
        }
    }

    fn empties_the_stash(&self) -> bool {
        match (self.subcommand.as_str(), self.action()) {
            ("stash", action) => action == "clear",
            ("update-ref", _) => self.has("stash") || self.has("--stdin"),
            ("reflog", "expire" | "delete" | "drop") => self.has("stash") || self.has("--expire"),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trace of `commands`, with `; ` between them. One that begins with `>` is started by the
    /// one before it.
    fn trace(commands: &str) -> GitTrace {
        GitTrace::of(commands.split("; ").enumerate().map(|(index, command)| {
            let (sid, command) = match command.strip_prefix('>') {
                Some(command) => (format!("{}/{index}", index - 1), command),
                None => (index.to_string(), command),
            };
            let words = ["git"].into_iter().chain(command.split(' '));
            let argv = words.map(String::from).collect();
            StartEvent { sid, argv }
        }))
    }

    #[test]
    fn a_branch_is_changed_only_by_a_command_that_can_write_it() {
        let changing = "branch -D a feat; -C .. -c a=b switch -cfeat; push . :feat; \
            update-ref -d refs/heads/feat; worktree add ../feat/; update-ref --stdin; branch -D @{-1}";
        for command in changing.split("; ") {
            assert!(trace(command).may_have_changed_branch("feat"), "{command}");
        }
        let others = trace("log feat; commit -m feat; branch -D my-feat feat2; fetch; branch");
        assert!(!others.may_have_changed_branch("feat"));
    }

    #[test]
    fn only_what_is_taken_beyond_the_own_stashes_is_anothers() {
        for (commands, left, is_anothers) in [
            ("stash -u; >reset --hard; stash pop; stash list", 0, false),
            ("gc; >reflog expire --all", 0, false),
            ("stash; stash pop", 0, true),
            ("stash push; >reset --hard; stash drop 1", 1, true),
            ("stash clear", 0, true),
            ("reflog expire --expire=now --all", 0, true),
        ] {
            let found = trace(commands).has_dropped_anothers_stash(left);
            assert_eq!(found, is_anothers, "{commands}");
        }
    }
}
