//! What must hold after each of Foreman's steps. All of it is read from GitHub, as a person would.

use std::collections::BTreeMap;

use super::{is_open, people::PersonsCommit};
use crate::support::{action::Action, github::BOT};

/// GitHub at one moment.
pub struct Snapshot {
    /// Each branch's commit.
    tips: BTreeMap<String, String>,
    /// How many questions, and how many pull requests of each key, are open.
    open: BTreeMap<String, usize>,
    comments: usize,
    review_comments: usize,
}

impl Snapshot {
    pub fn of(action: &Action) -> Self {
        let refs = action
            .github
            .git("for-each-ref --format='%(refname:short) %(objectname)' refs/heads");
        let tips = refs.lines().filter_map(|line| line.split_once(' '));
        let state = action.github.state();
        let mut open = BTreeMap::new();
        let posts = state.issues.iter();
        for post in posts.filter(|post| is_open(post) && post["user"]["login"] == BOT) {
            let what = match ["head", "base"].map(|side| post[side]["ref"].as_str()) {
                // This offers a follow-up to a pull request that moved during the run.
                [_, Some(base)] if base.starts_with("foreman/") => continue,
                [Some(head), _] => format!("pull requests of {}", head.split('/').nth(1).unwrap()),
                // Only the nightly job asks in issues of its own.
                [None, _] => "questions".into(),
            };
            *open.entry(what).or_default() += 1;
        }
        Self {
            tips: tips.map(|(name, id)| (name.into(), id.into())).collect(),
            open,
            comments: state.comments.len(),
            review_comments: state.review_comments.len(),
        }
    }

    pub fn tip(&self, branch: &str) -> Option<&String> {
        self.tips.get(branch)
    }
}

pub fn contains(action: &Action, tip: &str, commit: &str) -> bool {
    action
        .github
        .git(&format!("rev-list -1 {commit} --not {tip}"))
        .is_empty()
}

pub fn no_branch_lost_a_commit(action: &Action, before: &Snapshot, after: &Snapshot) {
    for (branch, old) in &before.tips {
        let new = after.tip(branch);
        assert!(
            new.is_some_and(|new| new == old || contains(action, new, old)),
            "{branch} was at {old}, and is at {new:?}"
        );
    }
}

/// People may reopen what they like, but Foreman never adds a second.
pub fn nothing_is_open_twice(before: &Snapshot, after: &Snapshot) {
    for (what, count) in &after.open {
        let allowed = before.open.get(what).copied().unwrap_or(0).max(1);
        assert!(*count <= allowed, "{count} {what} are open");
    }
}

/// Returns what Foreman has said on the issue or the pull request `post` since `before`.
pub fn the_command_was_answered(action: &Action, before: &Snapshot, post: usize) -> String {
    let state = action.github.state();
    let comments = state.comments[before.comments..].iter();
    let replies: Vec<_> = comments
        .chain(&state.review_comments[before.review_comments..])
        .filter(|it| it["user"]["login"] == BOT && (it["issue"] == post || it["pull"] == post))
        .map(|it| it["body"].as_str().unwrap())
        .filter(|text| !text.contains('👀'))
        .collect();
    assert!(!replies.is_empty(), "the command on #{post} has no reply");
    replies.join("\n")
}

/// Those of `commits` that `branches` had, and whose file the finished work at `delivered` lacks.
pub fn dropped_commits(
    action: &Action,
    commits: &[PersonsCommit],
    branches: &[String],
    delivered: &str,
) -> Vec<PersonsCommit> {
    // A pull request into one of Foreman's branches adds to what that has.
    let pulls = action.github.pulls();
    let pull = pulls.iter().find(|it| it["head"]["ref"] == delivered);
    let into = pull.and_then(|it| it["base"]["ref"].as_str());
    let files = action
        .github
        .git(&format!("ls-tree --name-only {delivered}"));
    let is_dropped = |commit: &&PersonsCommit| {
        let is_kept_below = into.is_some_and(|base| contains(action, base, &commit.id))
            && !contains(action, delivered, &commit.id);
        branches.iter().any(|tip| contains(action, tip, &commit.id))
            && !files.contains(&commit.file)
            && !is_kept_below
    };
    commits.iter().filter(is_dropped).cloned().collect()
}
