//! The commits that people have made on the branch that a run of the GitHub Action goes on from,
//! and whether the work still has their changes.
//!
//! They are to such a run what uncommitted changes are to a local one, and are compared by the same
//! rules: the worker (the coding agent) may edit their lines, and a person must approve a *loss*.
//! Only files are compared, so it does not matter which git command undid a commit.
//!
//! The commits are listed before the worker starts, from what GitHub sent. Foreman never pushes a
//! rewritten history, so no worker can make a person's commit look like its own to a later run.
//! The *base* is the commit that the work is measured from, and *upstream* the branch that it is
//! meant for.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{
    added_lines::AddedLines,
    loss::Loss,
    lost_lines::{self, LineFate},
    uncommitted,
};
use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{Change, Entry, Objects, Repo, merging},
    sandbox::git_identity,
    text,
};

/// The committer of what is made through GitHub's pages and its API.
const GITHUB: &str = "GitHub";

/// What people have committed, newest first.
#[derive(Default)]
pub struct PeoplesCommits(Vec<CommittedChange>);

/// What one commit of a person's did to one file.
struct CommittedChange {
    commit: CommitId,
    change: Change,
    /// The latest commit whose version of the file a person has written or accepted. What that one
    /// lacks of the change is not the worker's doing.
    accepted_in: CommitId,
    /// Whether the commit is a part of the pull request that the job was given to work on.
    is_in_the_base: bool,
}

/// What the work has done since one accepted commit.
struct WorkSince {
    /// That commit's files, with what the work has merged of upstream.
    tree: TreeId,
    changes: Vec<Change>,
    /// The new sides of `changes`.
    written: HashSet<Entry>,
    added_lines: AddedLines,
}

impl PeoplesCommits {
    /// Lists people's commits in the checkout's history that upstream lacks.
    ///
    /// `accepted` is the newest commit that has no work of a run which did not finish.
    pub fn record(repo: &Repo, accepted: &CommitId) -> Result<Self> {
        let (objects, head) = (repo.objects()?, &repo.opened.head);
        // If the commit could not be fetched, no loss counts as approved.
        let accepted = objects.merge_base(head, accepted).ok();
        let before_the_run = commits_beyond_upstream(repo, &objects, &repo.base);
        let mut since_the_base = repo.own_commits(&objects, head);
        let rebased_at = match since_the_base.first() {
            Some(first) if objects.parent(first, 0).as_ref() != Some(&repo.base) => {
                Some(objects.commit(first)?.time().seconds())
            }
            _ => None,
        };
        since_the_base.reverse();
        let newest_first = since_the_base.iter().map(|id| (id, false));
        let newest_first = newest_first.chain(before_the_run.iter().rev().map(|id| (id, true)));

        let mut all = Vec::new();
        let mut last_to_write = HashMap::<BString, &CommitId>::new();
        for (commit, is_in_the_base) in newest_first {
            if !is_a_persons(&objects.commit(commit)?, rebased_at) {
                continue;
            }
            let mut latest = HashMap::new();
            for change in own_changes(repo, &objects, commit) {
                let writer = *last_to_write.entry(change.path.clone()).or_insert(commit);
                let accepted_in = latest.entry(writer).or_insert_with(|| {
                    let later = [writer].into_iter().chain(&accepted);
                    latest_of(&objects, commit, later).clone()
                });
                all.push(CommittedChange {
                    commit: commit.clone(),
                    change,
                    accepted_in: accepted_in.clone(),
                    is_in_the_base,
                });
            }
        }
        Ok(Self(all))
    }

    /// A loss for each file in which `work` undoes a person's commit.
    pub(super) fn losses(&self, repo: &Repo, work: &TreeState) -> Result<Vec<Loss>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let objects = repo.objects()?;
        // If the work's history cannot be read, every commit counts as dropped from it.
        let dropped = objects.commits_not_in(&[&work.head], &repo.opened.head);
        let dropped = dropped.ok().map(HashSet::<_>::from_iter);
        let written = self.0.iter().filter(|it| it.change.new.is_some());
        let peoples_files: HashSet<_> = written.map(|it| &it.change.path).collect();
        let mut since = HashMap::<&CommitId, WorkSince>::new();
        let mut losses = Vec::new();
        for of_one_commit in self.0.chunk_by(|one, next| one.commit == next.commit) {
            let first = &of_one_commit[0];
            let is_dropped = dropped.as_ref().is_none_or(|it| it.contains(&first.commit));
            // All of a person's own pull request is theirs, and the job may well be to take some of
            // it out. The verifier sees that in the diff. Only a reset is seldom meant.
            if first.is_in_the_base && !is_dropped {
                continue;
            }
            let moved = LazyCell::new(|| moved_lines(&objects, of_one_commit, &peoples_files));
            for it in of_one_commit {
                if !since.contains_key(&it.accepted_in) {
                    let done = WorkSince::read(repo, &objects, &it.accepted_in, work)?;
                    since.insert(&it.accepted_in, done);
                }
                let done = &since[&it.accepted_in];
                let was_moved = |line: &str| it.change.old.is_none() && moved.contains(line);
                let lost = done.lost_lines(&objects, &it.change, work, is_dropped, was_moved);
                losses.extend(lost.map(|lines| it.loss(lines)));
            }
        }
        Ok(losses)
    }
}

impl CommittedChange {
    /// Words the loss of this change. A count of 0 means that no lines could be compared.
    fn loss(&self, lines: usize) -> Loss {
        let what = match (self.change.new, lines) {
            (None, _) => "the deletion of this file".into(),
            (Some(_), 0) => "the change to this file".into(),
            (Some(_), _) => format!("the change to {}", text::count(lines, "line")),
        };
        Loss {
            path: self.change.name().into_owned(),
            message: format!(
                "The work undoes {what} in commit {}, which a person made.",
                self.commit.short()
            ),
            needs_approval: true,
        }
    }
}

impl WorkSince {
    fn read(repo: &Repo, objects: &Objects, commit: &CommitId, work: &TreeState) -> Result<Self> {
        let tree = repo.with_upstream(&objects.tree_of(commit)?, commit)?;
        let changes = objects.changes(&tree, &work.tree)?;
        Ok(Self {
            written: changes.iter().filter_map(|it| it.new).collect(),
            added_lines: AddedLines::of(objects, &changes),
            tree,
            changes,
        })
    }

    /// How many lines of a person's `change` the work has undone since, or `None` if it has undone
    /// nothing. `is_dropped` says that the work's history lacks their commit, and `was_moved` that
    /// they only brought a line there from another file.
    fn lost_lines(
        &self,
        objects: &Objects,
        change: &Change,
        work: &TreeState,
        is_dropped: bool,
        was_moved: impl Fn(&str) -> bool,
    ) -> Option<usize> {
        // The changes are in order of path, and a file that is not among them has lost nothing.
        let by_path = |it: &Change| it.path.cmp(&change.path);
        let Change { old, new, .. } = self.changes[self.changes.binary_search_by(by_path).ok()?];
        // Nor has one that is whole under another name.
        if new == change.new || change.new.is_some_and(|it| self.written.contains(&it)) {
            return None;
        }
        // A line that was gone already is excused in the same way as one that has moved.
        let (theirs, accepted) = (objects.text(change.new), objects.text(old));
        let (theirs, accepted) = (lost_lines::line_set(theirs), lost_lines::line_set(accepted));
        let mut excused: HashSet<_> = theirs.iter().map(String::as_str).collect();
        excused.retain(|line| {
            !accepted.contains(*line) || self.added_lines.contains(line) || was_moved(line)
        });
        let fate_in = |entry| uncommitted::fate(objects, change, entry, &excused, is_dropped);
        let now = self.added_lines.version_of(objects, change, &work.tree);
        match (
            fate_in(objects.entry(&self.tree, &change.path)),
            fate_in(now),
        ) {
            (LineFate::Lost(before), LineFate::Lost(lines)) if lines <= before => None,
            (_, LineFate::Lost(lines)) => Some(lines),
            // A submodule has no lines to compare.
            _ if new == change.old && new.is_some_and(|it| it.is_submodule()) => Some(0),
            _ => None,
        }
    }
}

/// The lines of the files that one `commit` deletes, but for `peoples_files`. Renaming a file does
/// not make its lines a person's, and nor does it take from them what they wrote.
fn moved_lines(
    objects: &Objects,
    commit: &[CommittedChange],
    peoples_files: &HashSet<&BString>,
) -> HashSet<String> {
    let changes = commit.iter().map(|it| &it.change);
    let deleted = changes.filter(|it| it.new.is_none() && !peoples_files.contains(&it.path));
    deleted
        .flat_map(|it| lost_lines::line_set(objects.text(it.old)))
        .collect()
}

/// The commits of `head` that upstream lacks, oldest first. There are none if its tip is unknown.
fn commits_beyond_upstream(repo: &Repo, objects: &Objects, head: &CommitId) -> Vec<CommitId> {
    let tip = repo.upstream.tip();
    tip.map_or_else(Vec::new, |tip| objects.readable_commits(&tip, head))
}

/// Goes from `commit` to each of `others` in turn that descends from the last, and returns where
/// that ends.
fn latest_of<'a>(
    objects: &Objects,
    commit: &'a CommitId,
    others: impl Iterator<Item = &'a CommitId>,
) -> &'a CommitId {
    let mut latest = commit;
    for other in others {
        if objects.has_in_history(other, latest) {
            latest = other;
        }
    }
    latest
}

/// What `commit` itself changes. For a merge, that is how its conflicts were resolved.
fn own_changes(repo: &Repo, objects: &Objects, commit: &CommitId) -> Vec<Change> {
    let Some(parent) = objects.parent(commit, 0) else {
        return Vec::new();
    };
    let changes = objects.tree_of(&parent).and_then(|mut before| {
        if let Some(merged) = objects.parent(commit, 1) {
            before = merging::with_changes_of(&repo.store, &before, &parent, &merged)?;
        }
        objects.changes(&before, &objects.tree_of(commit)?)
    });
    // A shallow or partial clone may lack what the oldest commits are compared with.
    changes.unwrap_or_else(|error| {
        tracing::debug!("the changes of {commit} cannot be read: {error:#}");
        Vec::new()
    })
}

/// Whether a person wrote any of `commit`.
///
/// Foreman is the committer of all that it pushes, whichever author the worker names. A commit that
/// GitHub has signed for it has the token's account as its author, and only an app's token gets a
/// signature. A person is the committer of Foreman's work either because they amended it, or
/// because they rebased the whole branch, which adds nothing of theirs. `rebased_at` is the time of
/// that, in seconds, and it explains no commit that was written later.
fn is_a_persons(commit: &git2::Commit, rebased_at: Option<i64>) -> bool {
    let (author, committer) = (commit.author(), commit.committer());
    if is_foreman(&committer) {
        return false;
    }
    if !is_foreman(&author) && !is_an_app(&author) {
        return true;
    }
    let was_rebased = rebased_at.is_some_and(|time| author.when().seconds() <= time);
    !was_rebased && !is_an_app(&committer) && committer.name_bytes() != GITHUB.as_bytes()
}

fn is_foreman(who: &git2::Signature) -> bool {
    let (name, email) = (who.name_bytes().as_bstr(), who.email_bytes().as_bstr());
    format!("{name} <{email}>") == git_identity()
}

fn is_an_app(who: &git2::Signature) -> bool {
    who.name_bytes().ends_with(b"[bot]")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{process::ExecEnv, repo::Checkout};

    /// `by AUTHOR COMMITTER` commits all, and `foreman` and `ann` do so in their own names.
    const COMMANDS: &str = r#"
        by() {
            git add -A; email=a@example.invalid
            [ $2 != Foreman ] || email=$FOREMANS
            git -c user.name=$2 -c user.email=$email commit -qm Change --author="$1 <$FOREMANS>" "${@:3}"
        }
        foreman() { by Foreman Foreman; }
        ann() { by Ann Ann; }
        git() { command git -c user.name=Ann -c user.email=a@example.invalid "$@"; }
        on_main() { git switch -q main; eval "$1"; ann; git switch -q work; }
    "#;
    const FIRST_RUN: &str = "git init -qb main
        printf 'alpha\nbeta\nlimit = 10\ngamma\n' >old.py; echo gone >dead.py; ann
        git tag base; git tag accepted; git switch -qc work; printf 'one\ntwo\n' >fix.py; foreman";

    /// The files that lose something if `branch` is done before a run, and `worker` in it.
    fn lost(branch: &str, worker: &str) -> String {
        let dir = tempfile::tempdir().unwrap();
        let mut exec = ExecEnv::inheriting(|name| name.starts_with("GIT_"));
        exec.set("GIT_CONFIG_GLOBAL", "/dev/null");
        exec.set("FOREMANS", git_identity().split(['<', '>']).nth(1).unwrap());
        let run = |script: &str| {
            let mut shell = exec.strict_shell(&format!("{COMMANDS}\n{script}"), dir.path());
            let output = shell.output().unwrap();
            assert!(output.status.success(), "{script}: {output:?}");
        };
        run(&format!("{FIRST_RUN}\n{branch}"));
        let repo = Repo::open(Checkout::find(dir.path()).unwrap(), &exec, "base").unwrap();
        let commit = |name| repo.checkout.resolve(name).unwrap();
        repo.upstream.set_tip(commit("main"));
        repo.capture().unwrap();
        let commits = PeoplesCommits::record(&repo, &commit("accepted")).unwrap();
        run(worker);
        let losses = commits.losses(&repo, &repo.capture().unwrap()).unwrap();
        Vec::from_iter(losses.into_iter().map(|it| it.path)).join(" ")
    }

    const ADDS: &str = "printf 'mine = 1\nalso this\n' >mine.py; ann";
    const RENAMES: &str = "git mv fix.py new.py; echo three >>new.py; ann";
    const EDITS: &str = "sed -i s/10/30/ old.py; by Ann GitHub";

    #[test]
    fn a_persons_commit_is_lost_however_it_is_undone() {
        let all = format!("{ADDS}; {EDITS}; rm dead.py; sed -i /one/d fix.py; ann");
        for (branch, worker, files) in [
            (
                &*all,
                "git reset -q --hard HEAD~3",
                "dead.py fix.py old.py mine.py",
            ),
            (
                &all,
                "git revert --no-edit HEAD~1; rm mine.py",
                "old.py mine.py",
            ),
            (&all, "git rebase -q --onto HEAD~3 HEAD~2", "mine.py"),
            (
                &all,
                "git checkout base -- dead.py; echo other >mine.py",
                "dead.py mine.py",
            ),
            (
                EDITS,
                "git reset -q --hard HEAD~; sed -i s/10/60/ old.py",
                "old.py",
            ),
            (RENAMES, "sed -i /three/d new.py", "new.py"),
            (
                ADDS,
                "rm mine.py; printf 'other()\nalso this\n' >news.py",
                "mine.py",
            ),
            (RENAMES, "git reset -q --hard HEAD~", "fix.py new.py"),
            (
                &format!("{ADDS}; git mv mine.py moved.py; ann"),
                "rm moved.py",
                "moved.py",
            ),
            // A later run's commit is amended, on a branch that was rebased before that.
            (
                "on_main 'echo new >main.py'; git rebase -q main; echo more >more.py
                by Foreman Foreman --date=2090-01-01; echo mine >>more.py
                git commit -qa --amend --no-edit",
                "sed -i /mine/d more.py",
                "more.py",
            ),
            // An earlier run undid it, and nobody has approved that.
            (&format!("{ADDS}; rm mine.py; foreman"), "true", "mine.py"),
            (
                &format!("{ADDS}; sed -i /also/d mine.py; foreman; git tag -f accepted"),
                "rm mine.py",
                "mine.py",
            ),
            (
                "echo mine >>fix.py; by Foreman Ann --amend",
                "sed -i /mine/d fix.py",
                "fix.py",
            ),
            (
                &format!("{ADDS}; git tag -f base; git tag -f accepted"),
                "git reset -q --hard HEAD~",
                "mine.py",
            ),
        ] {
            assert_eq!(lost(branch, worker), files, "{branch}; {worker}");
        }
    }

    #[test]
    fn edits_approved_losses_and_what_no_person_wrote_on_the_branch_are_not() {
        let main_moves = "on_main 'echo new >main.py'";
        for (branch, worker) in [
            (
                &*format!("{ADDS}; {EDITS}"),
                "sed -i s/30/60/ old.py; git mv mine.py moved.py; rm fix.py",
            ),
            (ADDS, "sed -i s/1/2/ mine.py"),
            (RENAMES, "sed -i /one/d new.py"),
            (ADDS, "git mv mine.py moved.py; sed -i s/1/2/ moved.py"),
            (
                "echo TIMEOUT = 30 >mine.py; ann",
                "echo TIMEOUT_SECONDS = 60 >mine.py",
            ),
            (
                &format!(
                    "{ADDS}; rm dead.py; ann; git checkout base -- dead.py; sed -i /also/d mine.py; foreman; git tag -f accepted"
                ),
                "echo more | tee -a mine.py dead.py",
            ),
            (
                &format!("{ADDS}; sed -i /also/d mine.py; ann"),
                "echo more >>mine.py",
            ),
            (
                "echo a >a.py; by Ann Foreman; echo b >b.py; by app[bot] GitHub",
                "rm a.py b.py",
            ),
            (
                &format!("{main_moves}; git merge -q --no-edit main"),
                "rm main.py fix.py",
            ),
            (
                &format!("{main_moves}; git rebase -q main"),
                "rm main.py fix.py",
            ),
            (
                &format!("{ADDS}; git tag -f base; git tag -f accepted"),
                "rm mine.py",
            ),
        ] {
            assert_eq!(lost(branch, worker), "", "{branch}; {worker}");
        }
    }
}
