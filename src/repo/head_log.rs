//! Reads git's log of a worktree's `HEAD`, which has each commit that was checked out or made there.
//!
//! Unlike the branches and the stash, this log belongs to one worktree. A repository need not keep
//! it as a file (`core.logAllRefUpdates` in git-config(1)), and it then counts as empty.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use bstr::ByteSlice;

use super::{refs::read_git_file, repository::Repo};
use crate::model::CommitId;

/// How far the log had come when a run started.
#[derive(Clone, Copy)]
pub struct LogPosition {
    pub bytes: usize,
    pub at: SystemTime,
}

/// One line of the log.
pub struct HeadMove {
    pub old: CommitId,
    pub new: CommitId,
    /// The start of the second in which it happened.
    pub at: SystemTime,
    /// git's words for it, such as `commit: Add a test`. Those used here are git 2.47's.
    pub message: String,
}

/// All moves in the worktree that has `git_dir`, oldest first.
pub(super) fn all(git_dir: &Path) -> Vec<HeadMove> {
    parse(&read_git_file(&git_dir.join("logs/HEAD")))
}

/// The moves in the checkout since the run began, oldest first.
pub fn since_start(repo: &Repo) -> Vec<HeadMove> {
    let log = read_git_file(&repo.checkout.git_dir.join("logs/HEAD"));
    let start = repo.opened.head_log;
    if let Some((before, after)) = log.split_at_checked(start.bytes)
        && before.last().is_none_or(|byte| *byte == b'\n')
    {
        return parse(after);
    }
    // A `git gc` in any worktree removes old lines, and then only the times tell what is new.
    let mut moves = parse(&log);
    moves.retain(|it| it.at + Duration::from_secs(1) > start.at);
    moves
}

fn parse(log: &[u8]) -> Vec<HeadMove> {
    let log = log.to_str_lossy();
    log.lines().filter_map(HeadMove::parse).collect()
}

impl HeadMove {
    /// Reads `OLD NEW WHO SECONDS ZONE\tMESSAGE` ("Logging Updates" in git-update-ref(1)).
    fn parse(line: &str) -> Option<Self> {
        let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
        let mut fields = fields.split(' ');
        Some(Self {
            old: CommitId::new(fields.next()?),
            new: CommitId::new(fields.next()?),
            at: SystemTime::UNIX_EPOCH
                .checked_add(Duration::from_secs(fields.nth_back(1)?.parse().ok()?))?,
            message: message.into(),
        })
    }

    /// Whether the commit `new` was made by this move, and not just checked out.
    pub(super) fn made_its_commit(&self) -> bool {
        let action = self.message.split(':').next().unwrap_or_default();
        let is_a_visit = ["", "checkout", "reset", "clone", "Branch"].contains(&action)
            || ["(start)", "(finish)", "(abort)"]
                .iter()
                .any(|step| action.ends_with(step))
            || self.message.ends_with(": Fast-forward");
        !is_a_visit
    }
}
