//! What people and other apps do on GitHub, and what GitHub does in turn. None of it starts a run.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{dice::Dice, is_open, number};
use crate::support::{action::Action, github::BOT, sh};

#[derive(Clone, Copy, Debug)]
pub enum Change {
    PushToForemansBranch,
    PushToTheBase,
    EditByABot,
    DamageAMarker,
    Merge,
    MergeTheBase,
    Close,
    Reopen,
    DeleteABranch,
}

pub const CHANGES: &[(usize, Change)] = &[
    (8, Change::PushToForemansBranch),
    (1, Change::PushToTheBase),
    (4, Change::EditByABot),
    (1, Change::DamageAMarker),
    (4, Change::Merge),
    (1, Change::MergeTheBase),
    (3, Change::Close),
    (2, Change::Reopen),
    (2, Change::DeleteABranch),
];

/// A commit that a person pushed to one of Foreman's branches. It adds one file.
#[derive(Clone, Debug)]
pub struct PersonsCommit {
    pub id: String,
    pub file: String,
}

pub struct People {
    clone: PathBuf,
    /// The branch that the nightly job works on.
    pub base: &'static str,
    /// Foreman's branches, oldest first. Their names are random, so git's order is not seeded.
    pub branches: Vec<String>,
    /// Those that are neither merged nor given up.
    pub commits: Vec<PersonsCommit>,
    pushes: usize,
}

impl People {
    pub fn new(action: &Action, base: &'static str) -> Self {
        action
            .github
            .git(&format!("update-ref refs/heads/{base} main"));
        let (clone, remote) = (action.project.path("people"), &action.github.remote);
        action.project.sh(&format!(
            "git clone -q {} {}",
            remote.display(),
            clone.display()
        ));
        let mut people = Self {
            clone,
            base,
            branches: Vec::new(),
            commits: Vec::new(),
            pushes: 0,
        };
        people.push(base, "base");
        people
    }

    /// Makes `change`, and says what happened. `None` if there is nothing to make it on.
    pub fn make(&mut self, change: Change, action: &Action, dice: &mut Dice) -> Option<String> {
        let existing = action.github.branches();
        self.branches.retain(|branch| existing.contains(branch));
        let posts = action.github.state().issues.clone();
        let (open, closed): (Vec<_>, Vec<_>) = posts
            .into_iter()
            .filter(|post| post["user"]["login"] == BOT)
            .partition(is_open);
        let open_pulls: Vec<_> = open.iter().filter(|it| it["head"].is_object()).collect();
        match change {
            Change::PushToForemansBranch => {
                let heads = open_pulls.iter().map(|it| it["head"]["ref"].as_str());
                let in_use: Vec<_> = heads
                    .flatten()
                    .chain(self.branches.last().map(String::as_str))
                    .collect();
                let branch = dice.pick(&in_use)?.to_owned();
                let commit = self.push(&branch, "person");
                self.commits.push(commit.clone());
                Some(format!("{} is pushed to {branch}", commit.file))
            }
            Change::PushToTheBase => Some(format!("{:?}", self.push(self.base, "base"))),
            Change::EditByABot => Some(edit_around_the_marker(action, &dice.pick(&open)?, dice)),
            Change::DamageAMarker => Some(damage_the_marker(action, &dice.pick(&open)?)),
            Change::Merge => self.merge(action, dice.pick(&open_pulls)?, dice),
            Change::MergeTheBase if self.base == "main" => None,
            Change::MergeTheBase => self.merge_the_base(action, dice),
            Change::Close => {
                let (post, by) = (dice.pick(&open)?, dice.pick(&["writer", "stale[bot]"])?);
                close(action, number(&post), by);
                Some(format!("#{} is closed by {by}", number(&post)))
            }
            Change::Reopen => {
                let post = dice.pick(&closed).filter(|it| it["head"].is_null())?;
                action.github.state().issues[number(&post) - 1]["state"] = "open".into();
                Some(format!("#{} is reopened", number(&post)))
            }
            Change::DeleteABranch => {
                let branch = dice.pick(&self.branches)?;
                self.delete(action, &branch, None);
                Some(format!("{branch} is deleted"))
            }
        }
    }

    fn push(&mut self, branch: &str, name: &str) -> PersonsCommit {
        self.pushes += 1;
        let file = format!("{name}-{}.txt", self.pushes);
        let id = sh(
            &self.clone,
            &format!(
                "git fetch -qp; git checkout -q origin/{branch}; echo 'A line for {file}.' >{file}
                git add -A; git commit -qm 'Add {file}'; git push -q origin HEAD:{branch}; git rev-parse HEAD"
            ),
        );
        PersonsCommit { id, file }
    }

    /// Merges `pull`, by a merge commit or a squash, and mostly deletes its branch. `None` if it
    /// conflicts.
    pub fn merge(&mut self, action: &Action, pull: &Value, dice: &mut Dice) -> Option<String> {
        let [head, base] = ["head", "base"].map(|side| pull[side]["ref"].as_str().unwrap());
        let how = dice.pick(&["--no-ff --no-commit", "--squash"])?;
        let merged = sh(
            &self.clone,
            &format!(
                "git fetch -qp; git checkout -q origin/{base}
                git merge -q {how} origin/{head} >/dev/null 2>&1 || {{ git reset -q --hard; exit; }}
                git commit -q --allow-empty -m 'Merge {head}'; git push -q origin HEAD:{base}; git rev-parse HEAD"
            ),
        );
        if merged.is_empty() {
            return None;
        }
        close(action, number(pull), "writer");
        let mut state = action.github.state();
        let stored = &mut state.issues[number(pull) - 1];
        stored["merged_at"] = stored["closed_at"].clone();
        stored["merge_commit_sha"] = merged.into();
        drop(state);
        let files = action
            .github
            .git(&format!("ls-tree --name-only {}", self.base));
        self.commits.retain(|commit| !files.contains(&commit.file));
        let deletes = head == self.base || !dice.one_in(4);
        if deletes {
            self.delete(action, head, Some(base));
        }
        Some(format!(
            "#{} is merged into {base} with {how}; deleted: {deletes}",
            number(pull)
        ))
    }

    /// A person's pull request takes the job's base into `main`, where the job works from then on.
    fn merge_the_base(&mut self, action: &Action, dice: &mut Dice) -> Option<String> {
        let side = |name: &str| {
            let sha = action.github.git(&format!("rev-parse {name}"));
            json!({"ref": name, "sha": sha, "repo": {"full_name": "octo/demo"}})
        };
        let pull = json!({"title": "Release", "head": side(self.base), "base": side("main"), "pull_request": {}});
        let pull = action.github.state().add_issue("writer", pull, "");
        let told = self.merge(action, &pull, dice);
        self.base = "main";
        told
    }

    /// GitHub closes the pull requests of a deleted branch. Those into it are closed as well, unless
    /// it was merged: then they go where it went.
    fn delete(&mut self, action: &Action, branch: &str, merged_into: Option<&str>) {
        for pull in action.github.pulls().iter().filter(|pull| is_open(pull)) {
            match merged_into {
                Some(base) if pull["base"]["ref"] == branch => {
                    let sha = action.github.git(&format!("rev-parse {base}"));
                    let stored = &mut action.github.state().issues[number(pull) - 1]["base"];
                    (stored["ref"], stored["sha"]) = (base.into(), sha.into());
                }
                _ if pull["base"]["ref"] == branch || pull["head"]["ref"] == branch => {
                    close(action, number(pull), "writer");
                }
                _ => {}
            }
        }
        action.github.git(&format!("branch -D {branch}"));
        // Whoever deletes the last branch with their commit has given it up.
        self.commits.retain(|commit| {
            let holders = action
                .github
                .git(&format!("branch --contains {}", commit.id));
            !holders.is_empty()
        });
    }
}

pub fn close(action: &Action, number: usize, by: &str) {
    let head = action.issue(number)["head"]["ref"]
        .as_str()
        .map(|name| action.github.git(&format!("rev-parse refs/heads/{name}")));
    let post = &mut action.github.state().issues[number - 1];
    let kind = if by.ends_with("[bot]") { "Bot" } else { "User" };
    post["state"] = "closed".into();
    post["closed_at"] = jiff::Timestamp::now().to_string().into();
    post["closed_by"] = json!({"login": by, "type": kind});
    post["events"] = json!([{"event": "closed", "actor": post["closed_by"]}]);
    if let Some(sha) = head {
        post["head"]["sha"] = sha.into();
    }
}

/// Edits `post` and Foreman's comments on it, as apps that link tickets or sum up changes do.
fn edit_around_the_marker(action: &Action, post: &Value, dice: &mut Dice) -> String {
    type Edit = (&'static str, fn(&str) -> String);
    let edits: [Edit; 4] = [
        ("a footer", |body| {
            format!("{body}\n\n[OPS-12]: https://tracker.invalid/OPS-12")
        }),
        ("a header", |body| format!("Ticket: OPS-12\n\n{body}")),
        ("words on the last line", |body| {
            format!("{} <!-- synced -->", body.trim_end())
        }),
        ("CRLF", |body| body.replace('\n', "\r\n")),
    ];
    let (name, edit) = dice.pick(&edits).unwrap();
    let state = &mut *action.github.state();
    let comments = state
        .comments
        .iter_mut()
        .filter(|it| it["issue"] == post["number"] && it["user"]["login"] == BOT);
    for text in comments.chain([&mut state.issues[number(post) - 1]]) {
        text["body"] = edit(text["body"].as_str().unwrap()).into();
    }
    format!("#{} gets {name}", number(post))
}

/// Cuts a piece out of the middle of the marker's data.
fn damage_the_marker(action: &Action, post: &Value) -> String {
    let mut body = action.body(number(post));
    let start = body.rfind("<!-- foreman:").unwrap();
    let middle = start + body[start..].find("-->").unwrap() / 2;
    body.replace_range(middle..middle + 9, "");
    action.github.state().issues[number(post) - 1]["body"] = body.into();
    format!("the marker of #{} is damaged", number(post))
}
