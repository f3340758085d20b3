//! Tests of which commits are pushed for a worker's work, on real repositories.
//!
//! Each test plays the user's `setup` script and then the worker (the coding agent) with shell
//! commands, builds the history, and reads it back with `git log`.

use std::{path::Path, process::Command};

use tempfile::TempDir;

use super::{
    history::{HeldBack, History, StartingPoint, Tip},
    message::Messages,
};
use crate::{
    process::ExecEnv,
    repo::{Checkout, Repo},
    secrets::Redactor,
};

const SECRET: &str = "c0rrect-horse-battery";

/// A repository of two commits, at the moment when a worker would start.
struct Fixture {
    dir: TempDir,
    repo: Repo,
    start: StartingPoint,
}

/// Runs `script` in `dir`, out of reach of the developer's git configuration, and returns its
/// output.
fn sh(dir: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(dir)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

impl Fixture {
    /// Makes the repository, and runs the shell script `setup` in it before the start is recorded.
    fn after_setup(setup: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        // The committer is Foreman's own identity, as it is for a worker in the action.
        sh(
            dir.path(),
            "git init -qb main; git config committer.name Foreman; git config user.name Worker; git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
            git commit -q --allow-empty -m First; seq 9 >lines; git add -A; git commit -qm Base",
        );
        sh(dir.path(), setup);
        let checkout = Checkout::find(dir.path()).unwrap();
        let reader = ExecEnv::inheriting(|_| false);
        let repo = Repo::open(checkout, &reader, "HEAD").unwrap();
        let start = StartingPoint::record(&repo, &repo.base).unwrap();
        Self { dir, repo, start }
    }

    fn new() -> Self {
        Self::after_setup("true")
    }

    /// Runs `script` in the checkout, as a worker would.
    fn worker(&self, script: &str) -> String {
        sh(self.dir.path(), script)
    }

    /// Builds the commits for the checkout as it is, and returns the last.
    fn build(&self, held_back: HeldBack) -> Tip {
        let work = self.repo.capture().unwrap();
        let history = History {
            repo: &self.repo,
            objects: &self.repo.objects().unwrap(),
            redactor: &Redactor::new([SECRET.to_owned()]),
            start: &self.start,
            messages: &Messages {
                title: Some("Do the job".into()),
                ..Messages::default()
            },
            held_back,
        };
        history.build(&work).unwrap()
    }

    /// Runs git on the store, Foreman's own git directory, where the new commits are.
    fn git(&self, args: &[&str]) -> String {
        let git = self.repo.store.git_as(&ExecEnv::inheriting(|_| false));
        git.text(args).unwrap().trim().to_owned()
    }

    /// `git log` of what would be pushed, oldest first.
    fn log(&self, tip: &Tip, options: &[&str]) -> String {
        let range = format!("{}..{}", self.repo.base, tip.commit);
        self.git(&[&["log", "--reverse", &range], options].concat())
    }

    fn subjects(&self, tip: &Tip) -> String {
        self.log(tip, &["--format=%s"])
    }

    fn file(&self, tip: &Tip, path: &str) -> String {
        self.git(&["show", &format!("{}:{path}", tip.commit)])
    }
}

#[test]
fn no_work_adds_no_commit() {
    let fixture = Fixture::after_setup("echo built >generated");
    assert_eq!(fixture.build(HeldBack::default()).commit, fixture.repo.base);
}

#[test]
fn commits_that_are_fit_to_publish_keep_their_ids() {
    let fixture = Fixture::new();
    let head = fixture.worker(
        "for n in a b; do echo $n >$n; git add -A; git commit -qm $n; done; git rev-parse HEAD",
    );
    let tip = fixture.build(HeldBack::default());
    assert_eq!(tip.commit.as_str(), head);
    assert!(!tip.is_redacted);
}

#[test]
fn a_message_that_would_close_an_issue_is_escaped_and_keeps_its_author() {
    let fixture = Fixture::new();
    let first = fixture.worker(
        "for message in Plain 'Fixes #4' Later; do echo $message >a; git add -A; git commit -qm \"$message\"; done
        git rev-parse HEAD~2",
    );
    let tip = fixture.build(HeldBack::default());
    assert_eq!(
        fixture.log(&tip, &["--format=%an: %s"]),
        "Worker: Plain\nWorker: Fixes issue #4\nWorker: Later"
    );
    assert!(fixture.log(&tip, &["--format=%H"]).starts_with(&first));
}

#[test]
fn uncommitted_work_becomes_one_more_commit() {
    let fixture = Fixture::new();
    fixture.worker("echo a >a");
    assert_eq!(
        fixture.subjects(&fixture.build(HeldBack::default())),
        "Do the job"
    );

    fixture.worker("git add -A; git commit -qm Own; echo b >b");
    let tip = fixture.build(HeldBack::default());
    assert_eq!(
        fixture.log(&tip, &["--format=%an: %s"]),
        "Worker: Own\nForeman: Add b"
    );
    assert_eq!(fixture.file(&tip, "b"), "b");
}

#[test]
fn rewritten_history_becomes_one_commit_on_the_start() {
    let fixture = Fixture::new();
    fixture.worker("echo a >a; git add -A; git commit -q --amend -m Amended");
    let tip = fixture.build(HeldBack::default());
    assert_eq!(
        fixture.log(&tip, &["--format=%s on %P"]),
        format!("Do the job on {}", fixture.repo.base)
    );
    assert_eq!(fixture.file(&tip, "a"), "a");
}

#[test]
fn what_setup_changed_is_left_out_even_of_a_file_that_the_worker_edited() {
    let fixture = Fixture::after_setup("echo built >generated; { echo setup; seq 2 9; } >lines");
    fixture.worker("echo worker >>lines; git add -A; git commit -qm Own");
    let tip = fixture.build(HeldBack::default());
    assert_eq!(
        fixture.log(&tip, &["--format=%s", "--name-only"]),
        "Own\n\nlines"
    );
    assert_eq!(
        fixture.file(&tip, "lines"),
        "1\n2\n3\n4\n5\n6\n7\n8\n9\nworker"
    );
}

#[test]
fn a_line_that_both_setup_and_the_worker_changed_stays_as_the_worker_left_it() {
    let fixture = Fixture::after_setup("echo setup >lines");
    fixture.worker("echo worker >lines");
    assert_eq!(
        fixture.file(&fixture.build(HeldBack::default()), "lines"),
        "worker"
    );
}

#[test]
fn workflow_files_can_be_held_back_from_every_commit() {
    let fixture = Fixture::new();
    fixture.worker(
        "mkdir -p .github/workflows; echo on >.github/workflows/a.yml; echo a >a; git add -A; git commit -qm Both
        echo on >.github/workflows/b.yml",
    );
    let options = ["--format=%s", "--name-only"];
    let held_back = fixture.build(HeldBack {
        workflow_files: true,
        ..HeldBack::default()
    });
    assert_eq!(fixture.log(&held_back, &options), "Both\n\na");
    let whole = fixture.build(HeldBack::default());
    assert!(
        fixture
            .log(&whole, &options)
            .contains(".github/workflows/b.yml")
    );
}

#[test]
fn a_secret_in_a_file_is_redacted() {
    let fixture = Fixture::new();
    fixture.worker(&format!(
        "echo key={SECRET} >a; git add -A; git commit -qm Own"
    ));
    let tip = fixture.build(HeldBack::default());
    assert!(tip.is_redacted);
    assert_eq!(fixture.subjects(&tip), "Do the job");
    assert_eq!(fixture.file(&tip, "a"), "key=[REDACTED]");
}

#[test]
fn a_secret_in_an_earlier_commit_is_not_pushed() {
    let fixture = Fixture::new();
    fixture.worker(&format!(
        "echo {SECRET} >a; git add -A; git commit -qm Leak; echo clean >a; git commit -qam Tidy"
    ));
    let tip = fixture.build(HeldBack::default());
    assert!(tip.is_redacted);
    assert!(!fixture.log(&tip, &["--patch"]).contains(SECRET));
    assert_eq!(fixture.file(&tip, "a"), "clean");
}

#[test]
fn a_merge_stays_a_merge_and_what_github_has_keeps_its_id() {
    let fixture = Fixture::after_setup(
        "git checkout -qb other HEAD~; echo b >b; git add -A; git commit -qm 'Fixes #3'
        git update-ref refs/remotes/origin/other HEAD; git checkout -q main",
    );
    let published = fixture.worker(
        "echo a >a; git add -A; git commit -qm 'Fixes #4'; git merge -q --no-edit origin/other
        git rev-parse origin/other",
    );
    let tip = fixture.build(HeldBack::default());
    assert_eq!(
        fixture.git(&["rev-parse", &format!("{}^2", tip.commit)]),
        published
    );
    let first_parent = format!("{}^1", tip.commit);
    assert_eq!(
        fixture.git(&["log", "-1", "--format=%s", &first_parent]),
        "Fixes issue #4"
    );
}
