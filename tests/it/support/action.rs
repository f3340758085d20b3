//! Plays the runner's part: a fresh checkout, the environment and the command files for each step.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use super::{
    github::{FakeGitHub, TOKEN},
    github_workflows::without_its_jobs,
    project::{Project, Run},
    sh, wait_until,
};

/// A project with a workflow that runs Foreman, and the GitHub that it talks to.
pub struct Action {
    pub project: Project,
    pub github: FakeGitHub,
    /// Makes the checkout in the working directory, from the repository `$REMOTE`.
    pub checkout: String,
    runs: usize,
}

/// One run of the action's step: its environment, and afterwards its result.
pub struct Step {
    pub workspace: PathBuf,
    pub temp: PathBuf,
    pub env: BTreeMap<String, String>,
    pub log: String,
    pub status: i32,
}

pub fn saved_header() -> String {
    format!(
        "AUTHORIZATION: basic {}",
        STANDARD.encode(format!("x-access-token:{TOKEN}"))
    )
}

impl Action {
    pub fn new(mut project: Project) -> Self {
        let github = FakeGitHub::new(&project.path("github"), &project.root);
        project.set("github-token", TOKEN).set("pass-env", "NOTES");
        Self {
            project,
            github,
            checkout: "git clone -q --depth 1 $REMOTE .".into(),
            runs: 0,
        }
    }

    pub fn prepare(&mut self, event_name: &str, event: &Value) -> Step {
        self.runs += 1;
        let (workspace, temp) = (
            self.project.path(&format!("work-{}", self.runs)),
            self.project.path(&format!("temp-{}", self.runs)),
        );
        let (url, remote) = (&self.github.url, self.github.remote.display());
        sh(
            &self.project.root,
            &format!("mkdir {} {}", workspace.display(), temp.display()),
        );
        sh(
            &workspace,
            &format!(
                "REMOTE=file://{remote}\n{}\ngit config http.{url}/.extraheader '{}'",
                self.checkout,
                saved_header()
            ),
        );
        fs::write(temp.join("GITHUB_EVENT_PATH"), event.to_string()).unwrap();
        let mut env = self.project.env.clone();
        let claims = URL_SAFE_NO_PAD
            .encode(json!({"scp": "Actions.Example Actions.Results:run:job"}).to_string());
        let context = [
            ("GITHUB_REPOSITORY", "octo/demo"),
            ("GITHUB_SERVER_URL", url),
            ("GITHUB_API_URL", &format!("{url}/api/v3")),
            ("GITHUB_WORKSPACE", workspace.to_str().unwrap()),
            ("GITHUB_EVENT_NAME", event_name),
            ("GITHUB_SHA", &self.github.git("rev-parse main")),
            ("GITHUB_REF", "refs/heads/main"),
            ("GITHUB_JOB", "nightly"),
            ("GITHUB_RUN_ID", &(100 + self.runs).to_string()),
            ("RUNNER_TEMP", temp.to_str().unwrap()),
            ("ACTIONS_RESULTS_URL", url),
            ("ACTIONS_RUNTIME_TOKEN", &format!("head.{claims}.signature")),
        ];
        env.extend(context.map(|(name, value)| (name.into(), value.into())));
        for name in [
            "GITHUB_EVENT_PATH",
            "GITHUB_OUTPUT",
            "GITHUB_STATE",
            "GITHUB_STEP_SUMMARY",
        ] {
            fs::File::options()
                .append(true)
                .create(true)
                .open(temp.join(name))
                .unwrap();
            env.insert(name.into(), temp.join(name).to_string_lossy().into());
        }
        env.extend(
            self.project
                .settings
                .iter()
                .map(|(name, value)| (format!("INPUT_{}", name.to_uppercase()), value.clone())),
        );
        Step {
            workspace,
            temp,
            env,
            log: String::new(),
            status: -1,
        }
    }

    pub fn command(&self, step: &Step) -> Command {
        let mut command = self.project.command(&["action"]);
        command.current_dir(&step.workspace).envs(&step.env);
        command
    }

    pub fn complete(&self, step: Step) -> Step {
        let run = self.command(&step).output().unwrap().into();
        step.ended(run)
    }

    pub fn on(&mut self, event_name: &str, event: &Value) -> Step {
        let step = self.prepare(event_name, event);
        self.complete(step)
    }

    pub fn dispatch(&mut self) -> Step {
        self.on("workflow_dispatch", &json!({}))
    }

    pub fn comment_event(&self, issue: usize, by: &str, body: &str) -> Value {
        let user = json!({"login": by, "type": if by.ends_with("[bot]") { "Bot" } else { "User" }});
        json!({"action": "created", "issue": self.issue(issue), "comment": {"id": 9000 + self.runs, "body": body, "user": user}})
    }

    pub fn issue(&self, number: usize) -> Value {
        let state = self.github.state();
        state
            .issues
            .get(number - 1)
            .unwrap_or(&state.pull_7)
            .clone()
    }

    /// A comment that starts no run.
    pub fn say(&self, issue: usize, by: &str, body: &str) {
        let comments = &mut self.github.state().comments;
        comments.push(
            json!({"id": comments.len() + 1, "issue": issue, "user": {"login": by}, "body": body}),
        );
    }

    /// Adds a review with a comment on `answer.txt` for each of `comments`. Returns the review's
    /// event, and then those of the comments.
    pub fn review(&self, pull: usize, body: &str, comments: &[&str]) -> Vec<Value> {
        let (user, pull_request) = (json!({"login": "writer"}), self.issue(pull));
        let mut state = self.github.state();
        let id = state.reviews.len() + 1;
        let review = json!({"id": id, "pull": pull, "body": body, "user": user, "state": "changes_requested"});
        let mut events =
            vec![json!({"action": "submitted", "pull_request": pull_request, "review": review})];
        state.reviews.push(review);
        for body in comments {
            let comment = json!({
                "id": state.review_comments.len() + 1, "pull": pull, "pull_request_review_id": id, "body": body,
                "user": user, "path": "answer.txt", "line": 1, "diff_hunk": "@@ -1 +1 @@\n-41\n+42",
            });
            events.push(
                json!({"action": "created", "pull_request": pull_request, "comment": comment}),
            );
            state.review_comments.push(comment);
        }
        events
    }

    /// The text of the last comment on any issue or pull request.
    pub fn last_comment(&self) -> String {
        self.github.state().comments.last().unwrap()["body"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn body(&self, number: usize) -> String {
        self.issue(number)["body"].as_str().unwrap().into()
    }

    pub fn comment(&mut self, issue: usize, by: &str, body: &str) -> Step {
        self.on("issue_comment", &self.comment_event(issue, by, body))
    }

    /// A writer comments on `issue`, which is then closed while the worker is about to run `script`.
    pub fn comment_and_close_meanwhile(&mut self, issue: usize, body: &str, script: &str) -> Step {
        let event = self.comment_event(issue, "writer", body);
        self.on_and_meanwhile("issue_comment", &event, script, |action| {
            action.github.state().issues[issue - 1]["state"] = "closed".into();
        })
    }

    /// Runs the step for `event`, and calls `meanwhile` when the worker is about to run `script`.
    pub fn on_and_meanwhile(
        &mut self,
        name: &str,
        event: &Value,
        script: &str,
        meanwhile: impl FnOnce(&Self),
    ) -> Step {
        self.project.worker(&format!(
            "until test -e $NOTES/go; do touch $NOTES/at; sleep 0.02; done; {script}"
        ));
        let step = self.prepare(name, event);
        let foreman = self.command(&step).spawn().unwrap();
        let notes = &self.project.notes;
        wait_until("the worker starts", || notes.join("at").exists());
        meanwhile(self);
        fs::write(notes.join("go"), "").unwrap();
        step.ended(foreman.wait_with_output().unwrap().into())
    }

    /// Adds a run of `workflow` on the tip of `branch`, in which each of `jobs` fails with its log. With
    /// no jobs it passes. Returns its event.
    pub fn ci(&self, workflow: &str, branch: &str, jobs: &[(&str, &str)]) -> Value {
        let commit = self.github.git(&format!("rev-parse {branch}"));
        let runs = &mut self.github.state().workflow_runs;
        let id = runs.len() + 1;
        let job = |(&(name, log), number): (&(&str, &str), usize)| {
            let steps = json!([{"name": "Set up job", "conclusion": "success"}, {"name": format!("Run {name}"), "conclusion": "failure"}]);
            let (id, url) = (
                1000 * id + number,
                format!("{}/job/{name}", self.github.url),
            );
            json!({"id": id, "name": name, "conclusion": "failure", "html_url": url, "steps": steps, "log": log})
        };
        let first_of_the_workflow = runs.iter().position(|run| run["name"] == workflow);
        let run = json!({
            "id": id, "workflow_id": first_of_the_workflow.map_or(id, |index| index + 1),
            "name": workflow, "path": format!(".github/workflows/{workflow}.yml"), "event": "pull_request",
            "status": "completed", "conclusion": if jobs.is_empty() { "success" } else { "failure" },
            "head_branch": branch, "head_sha": commit, "head_repository": {"full_name": "octo/demo"},
            "jobs": jobs.iter().zip(1..).map(job).collect::<Vec<_>>(),
        });
        let event = json!({"action": "completed", "workflow_run": without_its_jobs(&run), "repository": {"default_branch": "main"}});
        runs.push(run);
        event
    }

    /// Pushes a person's commit to `branch`, which `script` makes.
    pub fn push_to(&self, branch: &str, script: &str) {
        let remote = self.github.remote.display();
        self.project.sh(&format!(
            "git fetch -q {remote} {branch} 2>/dev/null || git fetch -q {remote} main; git checkout -q FETCH_HEAD
            {script}
            git add -A; git commit -qm Mine; git push -q {remote} HEAD:refs/heads/{branch}; git checkout -q main"
        ));
    }

    /// Commits what `script` does to `main`, here and on GitHub.
    pub fn push_to_main(&mut self, script: &str) {
        self.project.commit(script);
        self.project.sh(&format!(
            "git push -q {} main",
            self.github.remote.display()
        ));
    }

    /// Pushes the branch `feature`, made by `script`, and checks out its merge commit as the runner does.
    pub fn open_pull(&mut self, script: &str) -> Value {
        let remote = self.github.remote.display();
        self.project.sh(&format!(
            "git checkout -qb feature\n{script}\ngit add -A; git commit -qm Feature; git checkout -q main
            echo moved >main.txt; git add -A; git commit -qm 'Main moves on'; git checkout -q --detach; git merge -q --no-edit feature
            git push -q {remote} main feature HEAD:refs/pull/7/merge; git checkout -q main"
        ));
        self.checkout =
            "git init -q; git fetch -q --depth 1 $REMOTE refs/pull/7/merge; git checkout -q FETCH_HEAD".into();
        let head = json!({"sha": self.github.git("rev-parse feature"), "ref": "feature", "repo": {"full_name": "octo/demo"}});
        let base = json!({"sha": self.github.git("rev-parse main"), "ref": "main"});
        let pull = json!({
            "number": 7, "state": "open", "title": "Make the answer 42", "body": "As asked.",
            "user": {"login": "writer"}, "head": head, "base": base, "pull_request": {},
        });
        self.github.state().pull_7 = pull.clone();
        json!({"action": "opened", "pull_request": pull})
    }
}

impl Step {
    pub fn ended(self, run: Run) -> Self {
        Self {
            log: run.stdout + &run.stderr,
            status: run.status,
            ..self
        }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.temp.join(name)).unwrap()
    }

    pub fn summary(&self) -> String {
        self.file("GITHUB_STEP_SUMMARY")
    }

    pub fn output(&self, name: &str) -> String {
        let (file, mut found) = (self.file("GITHUB_OUTPUT"), "not set".to_owned());
        let mut lines = file.lines();
        while let Some(line) = lines.next() {
            let (key, value) = match line.split_once('=') {
                Some((key, value)) => (key, value.to_owned()),
                None => {
                    let (key, end) = line.split_once("<<").unwrap();
                    let value: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
                    (key, value.join("\n"))
                }
            };
            if key == name {
                found = value;
            }
        }
        found
    }

    pub fn run_file(&self, name: &str) -> String {
        fs::read_to_string(self.workspace.join(self.output("run-dir")).join(name)).unwrap()
    }

    /// Gives the post step what the main step left for it.
    pub fn carry_state(&mut self) {
        let state = self.file("GITHUB_STATE");
        self.env.extend(
            state
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (format!("STATE_{name}"), value.into())),
        );
    }

    #[track_caller]
    pub fn ends(self, outcome: &str, status: i32) -> Self {
        assert_eq!(
            (self.output("outcome").as_str(), self.status),
            (outcome, status),
            "{}",
            self.log
        );
        self
    }
}
