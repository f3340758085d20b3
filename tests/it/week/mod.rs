//! A week of a nightly job on GitHub, with people and other apps acting in a random, seeded order.
//!
//! `people.rs` has what they do between runs and during them, and `promises.rs` what must hold
//! after each run. `FOREMAN_TEST_WEEKS=20-29` plays other seeds.

#![allow(
    clippy::print_stdout,
    reason = "the test harness shows it only on a failure"
)]

mod dice;
mod people;
mod promises;

use std::{collections::BTreeMap, fs, thread};

use serde_json::{Value, json};

use self::{
    dice::Dice,
    people::{CHANGES, People},
    promises::Snapshot,
};
use crate::support::{action::*, assert_has, each, project::*, wait_until};

/// What a person asks of Foreman.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Answer,
    Approve,
    Review,
    CommentOnALine,
    Label,
}

const COMMANDS: &[(usize, Command)] = &[
    (6, Command::Answer),
    (2, Command::Approve),
    (2, Command::Review),
    (1, Command::CommentOnALine),
    (1, Command::Label),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Worker {
    Finishes,
    Asks,
    TimesOut,
    ChangesAProtectedFile,
    DeletesPeoplesFiles,
    StashesItsWork,
}

const WORKERS: &[(usize, Worker)] = &[
    (5, Worker::Finishes),
    (3, Worker::Asks),
    (2, Worker::TimesOut),
    (1, Worker::ChangesAProtectedFile),
    (4, Worker::DeletesPeoplesFiles),
    (2, Worker::StashesItsWork),
];

struct Week {
    seed: u64,
    action: Action,
    people: People,
    dice: Dice,
    /// For each issue or pull request with a question, the branch that has the unfinished work.
    saved: BTreeMap<usize, String>,
    steps: usize,
}

fn number(post: &Value) -> usize {
    serde_json::from_value(post["number"].clone()).unwrap()
}

fn is_open(post: &Value) -> bool {
    post["state"] == "open"
}

/// The issue or the pull request that `text` links to.
fn linked_post(text: &str) -> Option<usize> {
    let (_, rest) = text.split_once("/issues/")?;
    rest.split(|it: char| !it.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

impl Week {
    fn new(seed: u64) -> Self {
        let mut action = Action::new(Project::new());
        action
            .project
            .set("key", "nightly")
            .set("max-resumes", "1")
            .set("timeout-minutes", "5");
        let mut dice = Dice::new(seed);
        let people = People::new(&action, dice.pick(&["main", "develop"]).unwrap());
        Self {
            seed,
            action,
            people,
            dice,
            saved: BTreeMap::new(),
            steps: 0,
        }
    }

    fn tell(&self, what: &str) {
        println!("week {}: {what}", self.seed);
    }

    fn play_a_day(&mut self) {
        let worker = self.dice.weighted(WORKERS);
        self.night(worker);
        for _ in 0..3 {
            if self.dice.one_in(3) {
                let (command, worker) = (self.dice.weighted(COMMANDS), self.dice.weighted(WORKERS));
                if let Some(post) = self.place_for(command) {
                    self.command(command, post, worker);
                }
            } else {
                self.change_something();
            }
        }
    }

    fn change_something(&mut self) {
        let change = self.dice.weighted(CHANGES);
        if let Some(what) = self.people.make(change, &self.action, &mut self.dice) {
            self.tell(&what);
        }
    }

    /// Mostly an open issue or pull request, but people write on closed ones too.
    fn place_for(&mut self, command: Command) -> Option<usize> {
        if command == Command::Label {
            let issue = json!({"title": "Add a note", "body": "Any note will do."});
            let site = format!("{}/octo/demo", self.action.github.url);
            return Some(number(
                &self.action.github.state().add_issue("writer", issue, &site),
            ));
        }
        let mut posts = match command {
            Command::Review | Command::CommentOnALine => self.action.github.pulls(),
            _ => self.action.github.state().issues.clone(),
        };
        if !self.dice.one_in(8) {
            posts.retain(is_open);
        }
        self.dice.pick(&posts).as_ref().map(number)
    }

    /// Returns what the schedule waits for, if it does, and the reason that it gives.
    fn night(&mut self, worker: Worker) -> Option<(usize, String)> {
        let step = self.step("schedule", &json!({}), worker, None);
        assert_ne!(step.output("outcome"), "ERROR", "{}", step.log);
        if step.output("outcome") != "SKIPPED" {
            return None;
        }
        let reason = step.output("reason");
        let post = linked_post(&reason).expect(&reason);
        assert!(is_open(&self.action.issue(post)), "{reason}");
        Some((post, reason))
    }

    /// Returns Foreman's reply.
    fn command(&mut self, command: Command, post: usize, worker: Worker) -> String {
        let wish = format!("Mind wish {}.", self.steps);
        let (action, text) = (&self.action, format!("/foreman {wish}"));
        let comment = |text: &str| {
            action.say(post, "writer", text);
            let mut event = action.comment_event(post, "writer", text);
            event["comment"]["id"] = action.github.state().comments.len().into();
            ("issue_comment", event)
        };
        let (name, event) = match command {
            Command::Answer => comment(&text),
            Command::Approve => comment("/foreman approve"),
            Command::Review => (
                "pull_request_review",
                action.review(post, "/foreman", &[&wish]).remove(0),
            ),
            Command::CommentOnALine => (
                "pull_request_review_comment",
                action.review(post, "", &[&text]).remove(1),
            ),
            Command::Label => {
                let (issue, label) = (action.issue(post), json!({"name": "foreman"}));
                (
                    "issues",
                    json!({"action": "labeled", "issue": issue, "label": label, "sender": {"login": "writer"}}),
                )
            }
        };
        self.tell(&format!("{command:?} on #{post}"));
        let before = Snapshot::of(&self.action);
        self.step(name, &event, worker, Some(post));
        let told = self.action.project.note("worker-1");
        if !told.is_empty() && !matches!(command, Command::Approve | Command::Label) {
            assert_has(&told, &[&wish]);
        }
        promises::the_command_was_answered(&self.action, &before, post)
    }

    /// Runs the action's step, now and then with a change while the worker works. `post` is where a
    /// person asked for it.
    fn step(&mut self, name: &str, event: &Value, worker: Worker, post: Option<usize>) -> Step {
        self.prepare(worker);
        let step = self.action.prepare(name, event);
        let (notes, mut before) = (
            self.action.project.notes.clone(),
            Snapshot::of(&self.action),
        );
        let shown = post.map(|post| self.said_on(post)).unwrap_or_default();
        let is_disturbed = self.dice.one_in(4);
        let foreman = self.action.command(&step).spawn().unwrap();
        let running = thread::spawn(|| foreman.wait_with_output().unwrap());
        wait_until("the worker starts, or the step ends", || {
            notes.join("worker-1").exists() || running.is_finished()
        });
        if is_disturbed && notes.join("worker-1").exists() {
            self.change_something();
            before = Snapshot::of(&self.action);
        }
        fs::write(notes.join("go"), "").unwrap();
        let step = step.ended(running.join().unwrap().into());

        let [outcome, reason, branch] = ["outcome", "reason", "branch"].map(|it| step.output(it));
        self.tell(&format!(
            "{name} with {worker:?}: {outcome} on {branch:?}: {reason}"
        ));
        let after = Snapshot::of(&self.action);
        promises::no_branch_lost_a_commit(&self.action, &before, &after);
        promises::nothing_is_open_twice(&before, &after);
        let has_worked = notes.join("worker-1").exists();
        assert!(
            !(has_worked && outcome == "FINISH" && worker == Worker::StashesItsWork),
            "the work is in a stash"
        );
        assert!(
            !(has_worked && outcome == "SKIPPED"),
            "a skipped run was paid for"
        );
        if after.tip(&branch).is_some() {
            if outcome == "FINISH" {
                if has_worked {
                    let files = self
                        .action
                        .github
                        .git(&format!("ls-tree --name-only {branch}"));
                    assert_has(&files, &[&format!("work-{}.txt", self.steps)]);
                }
                let is_approval = event["comment"]["body"] == "/foreman approve";
                self.check_peoples_commits(&branch, post, &before, is_approval.then_some(&shown));
            }
            if let Some(asked_on) = linked_post(&step.output("issue-url")) {
                self.saved.insert(asked_on, branch.clone());
            }
            self.people.branches.retain(|it| *it != branch);
            self.people.branches.push(branch);
        }
        step
    }

    fn prepare(&mut self, worker: Worker) {
        self.steps += 1;
        let work = format!("{FIX}; echo {0} >work-{0}.txt", self.steps);
        let theirs: Vec<_> = self
            .people
            .commits
            .iter()
            .map(|it| it.file.as_str())
            .collect();
        let script = match worker {
            Worker::Finishes | Worker::Asks => work,
            Worker::TimesOut => format!("{work}; {}", hang_for(300)),
            Worker::ChangesAProtectedFile => format!("{work}; echo {} >AGENTS.md", self.steps),
            Worker::DeletesPeoplesFiles => format!("{work}; rm -f {}", theirs.join(" ")),
            Worker::StashesItsWork => format!("{work}; git stash -uq"),
        };
        let needs_human = if worker == Worker::Asks { 0.9 } else { 0.05 };
        let project = &mut self.action.project;
        project
            .worker(&format!(
                "until test -e $NOTES/go; do sleep 0.02; done; {script}"
            ))
            .judge(json!({"needs_human": needs_human}));
        project.sh(&format!("rm -f {}/*", project.notes.display()));
        self.action.checkout = format!("git clone -q --depth 1 -b {} $REMOTE .", self.people.base);
    }

    /// The description of `post`, and its comments.
    fn said_on(&self, post: usize) -> String {
        let comments = self.action.github.state().comments.clone();
        let on_it = comments.iter().filter(|it| it["issue"] == post);
        let texts: Vec<_> = on_it.map(|it| it["body"].to_string()).collect();
        format!("{}{}", self.action.issue(post)["body"], texts.concat())
    }

    /// Finished work has what people pushed to the branches that it went on from. They can give a
    /// commit up by an approval, if what they were `shown` names its file.
    fn check_peoples_commits(
        &mut self,
        delivered: &str,
        post: Option<usize>,
        before: &Snapshot,
        shown: Option<&String>,
    ) {
        let mut branches = vec![delivered.to_owned()];
        if let Some(post) = post {
            let head = self.action.issue(post)["head"]["ref"]
                .as_str()
                .map(String::from);
            let continued = head.into_iter().chain(self.saved.remove(&post));
            branches.extend(continued.filter_map(|name| before.tip(&name).cloned()));
        }
        for commit in
            promises::dropped_commits(&self.action, &self.people.commits, &branches, delivered)
        {
            let is_approved = shown.is_some_and(|text| text.contains(&commit.file));
            assert!(is_approved, "{delivered} lacks {commit:?}");
            self.people.commits.retain(|it| it.id != commit.id);
        }
    }

    /// People give the schedule what it waits for, and then it must run. Each question or pull
    /// request gets one try.
    fn end(&mut self) {
        let mut tried = Vec::new();
        while let Some((post, reason)) = self.night(Worker::Finishes) {
            assert!(!tried.contains(&post), "the schedule still waits: {reason}");
            tried.push(post);
            let is_a_pull = self.action.issue(post)["head"].is_object();
            if is_a_pull || reason.contains("close") {
                people::close(&self.action, post, "writer");
                continue;
            }
            self.command(Command::Answer, post, Worker::Finishes);
            // The worker's run may end in a new question, which is no less answerable.
            if !self.action.project.note("worker-1").is_empty() {
                people::close(&self.action, post, "writer");
            }
        }
    }
}

fn play(seeds: impl Iterator<Item = u64>) {
    each(&seeds.collect::<Vec<_>>(), |seed| {
        let mut week = Week::new(*seed);
        for _ in 0..7 {
            week.play_a_day();
        }
        week.end();
    });
}

#[test]
fn no_commit_is_lost_no_command_is_ignored_and_the_schedule_goes_on() {
    play(1..=1);
}

#[test]
#[ignore = "slow"]
fn the_same_holds_in_more_weeks() {
    let seeds = std::env::var("FOREMAN_TEST_WEEKS").unwrap_or("2-4".into());
    let (first, last) = seeds.split_once('-').unwrap();
    play(first.parse().unwrap()..=last.parse().unwrap());
}
