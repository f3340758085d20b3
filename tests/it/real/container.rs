//! The real image: under `act` with the real Claude Code, and with the runner's own mounts.

use std::{
    fs,
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

use super::agents::KEY;
use crate::support::{
    action::*,
    assert_has, assert_lacks,
    github::{PUSH_TOKEN, TOKEN},
    model::Model,
    project::*,
    sh, wait_until,
};

/// `.ci/run` builds it. The second has Claude Code installed, as these tests have no network.
pub const IMAGE: &str = "localhost/foreman:test";
const WITH_CLAUDE: &str = "localhost/foreman:claude";

const WORKFLOW: &str = "
on: [schedule, workflow_dispatch, issue_comment, pull_request_review, pull_request, workflow_run]
jobs:
  nightly:
    runs-on: ubuntu-latest
    steps:
      - id: foreman
        uses: ./.foreman
        with:
          job: ${{ github.event_name != 'pull_request' && 'Make the answer 42.' || '' }}
          verify: sh test.sh
          check-paths: '!answer.txt'
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        env:
          OUTPUTS: ${{ toJSON(steps.foreman.outputs) }}
        run: echo \"$OUTPUTS\" >outputs.json
";

const LINT_WORKFLOW: &str = r#"
on: pull_request
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - name: Lint
        run: grep -q '^#' NEWS || { printf 'NEWS:%s no heading\n' 1:; exit 1; }
"#;

/// Podman's service, which speaks Docker's API.
pub struct Podman(Child);

impl Podman {
    pub fn serve(socket: &Path) -> Self {
        let mut command = Command::new("podman");
        let url = format!("unix://{}", socket.display());
        command.args(["system", "service", "--time=0", &url]);
        let service = Self(command.stderr(Stdio::null()).spawn().unwrap());
        wait_until("Podman listens", || socket.exists());
        service
    }
}

/// `podman run` for `step`, with the project at its own path. Further options and the image follow.
pub fn in_the_image(action: &Action, step: &Step) -> Command {
    let mut podman = Command::new("podman");
    podman.args(["run", "--rm", "--network=host", "--http-proxy=false"]);
    podman.arg(format!(
        "--volume={0}:{0}",
        action.project.path("").display()
    ));
    for (name, value) in &step.env {
        if !["PATH", "TMPDIR", "HOME"].contains(&name.as_str()) {
            podman.arg(format!("--env={name}={value}"));
        }
    }
    podman
}

impl Drop for Podman {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The options that give a workflow under `act` its secrets, the fake GitHub and the scripted model.
pub fn secrets_and_addresses(github: &str, model: &Model) -> [String; 6] {
    [
        format!("--secret=GITHUB_TOKEN={TOKEN}"),
        format!("--secret=ANTHROPIC_API_KEY={KEY}"),
        format!("--env=GITHUB_API_URL={github}/api/v3"),
        format!("--env=GITHUB_SERVER_URL={github}"),
        format!("--env=GITHUB_GRAPHQL_URL={github}/api/graphql"),
        format!("--env=ANTHROPIC_BASE_URL={}", model.url),
    ]
}

/// `act` for `workflow` in the checkout of `step`, and the service that it needs.
fn act_command(step: &Step, event_name: &str, workflow: &str) -> (Podman, Command) {
    fs::write(step.temp.join("nightly.yml"), workflow).unwrap();
    let socket = step.temp.join("podman.sock");
    let service = Podman::serve(&socket);
    let mut act = Command::new("act");
    act.current_dir(&step.workspace)
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .env("HOME", &step.temp)
        .env("DOCKER_HOST", format!("unix://{}", socket.display()));
    act.args([
        event_name,
        "-P",
        &format!("ubuntu-latest={IMAGE}"),
        "--pull=false",
        "--bind",
        "--network",
        "host",
        "--container-daemon-socket",
        "-",
        "--no-cache-server",
        "--action-offline-mode",
        "--rm",
    ]);
    act.arg("-W")
        .arg(step.temp.join("nightly.yml"))
        .arg("-e")
        .arg(step.temp.join("GITHUB_EVENT_PATH"));
    (service, act)
}

/// Returns the step's outputs and `act`'s log.
fn act(action: &mut Action, event_name: &str, event: &Value, script: Value) -> (Value, String) {
    let model = Model::start(&action.project, script);
    let step = action.prepare(event_name, event);
    let metadata = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/action.yml")).unwrap();
    sh(
        &step.workspace,
        "mkdir .foreman; echo .foreman >>.git/info/exclude; git config remote.origin.url https://github.com/octo/demo",
    );
    fs::write(
        step.workspace.join(".foreman/action.yml"),
        metadata.replace(
            "image: Dockerfile",
            &format!("image: docker://{WITH_CLAUDE}"),
        ),
    )
    .unwrap();
    let (_service, mut act) = act_command(&step, event_name, WORKFLOW);
    act.arg("--artifact-server-path")
        .arg(action.project.path("artifacts"))
        .args(["--artifact-server-addr", "127.0.0.1"])
        // The default is in the range from which other tests' connections get their ports.
        .args(["--artifact-server-port", "24567"]);
    act.args(secrets_and_addresses(&action.github.url, &model));
    let run = Run::from(act.output().unwrap());
    let log = run.stdout + &run.stderr;
    (
        serde_json::from_slice(&fs::read(step.workspace.join("outputs.json")).expect(&log))
            .unwrap(),
        log,
    )
}

/// Runs the project's lint job under `act` on the tip of `branch`. Returns what it printed if it failed.
fn lint_under_act(action: &mut Action, branch: &str) -> Option<String> {
    let usual = std::mem::replace(
        &mut action.checkout,
        format!("git clone -q -b {branch} $REMOTE ."),
    );
    let step = action.prepare("pull_request", &json!({}));
    action.checkout = usual;
    let (_service, mut act) = act_command(&step, "pull_request", LINT_WORKFLOW);
    let run = Run::from(act.output().unwrap());
    assert_has(&run.stdout, &["Main Lint"]);
    (run.status != 0).then_some(run.stdout)
}

/// The lint job fails on the pull request from `branch`, and Claude Code repairs that.
fn repair_the_lint_job(action: &mut Action, branch: &str) {
    let failure = lint_under_act(action, branch).unwrap();
    let event = action.ci("CI", branch, &[("lint", &failure)]);
    let mending = json!({"worker": [{"shell": "sed -i '1i # News' NEWS; git commit -qam 'Give the news a heading'"}, {"text": "It lacked a heading."}]});

    let (repaired, log) = act(action, "workflow_run", &event, mending);

    assert_eq!(
        (&repaired["outcome"], &repaired["branch"]),
        (&json!("FINISH"), &json!(branch)),
        "{log}"
    );
    let calls = fs::read_to_string(action.project.path("model.log")).unwrap();
    assert_has(&calls, &["Failed job: CI / lint", "NEWS:1: no heading"]);
    assert_has(
        &action.last_comment(),
        &["to repair CI", "> It lacked a heading."],
    );
    assert_eq!(
        (lint_under_act(action, branch), action.github.pulls().len()),
        (None, 1)
    );
}

/// A person's pull request is checked, with Claude Code as the verifier.
fn check_a_pull_request() {
    let mut action = Action::new(Project::new());
    let event = action.open_pull(FIX);

    let (outputs, log) = act(&mut action, "pull_request", &event, json!({}));

    assert_eq!(
        (&outputs["outcome"], &outputs["evidence"]),
        (&json!("FINISH"), &json!("proven")),
        "{log}"
    );
    let summary = action.github.state().checks[0]["output"]["summary"].to_string();
    assert_has(
        &summary,
        &["The verifier read the change", "**Verifier:** claude"],
    );
    assert_lacks(&log, &["::warning"]);
}

/// One test, because `act` names its containers after the workflow.
#[test]
#[ignore = "needs Podman, act and the image"]
fn under_act_claude_checks_finishes_repairs_ci_escalates_and_resumes() {
    check_a_pull_request();

    let fixing = json!({"worker": [{"shell": "sh test.sh"}, {"shell": format!("{FIX}; git commit -qam \"Fix as $(id -un)\"")}, {"text": "Done."}]});
    let mut action = Action::new(Project::new());
    let (outputs, log) = act(&mut action, "schedule", &json!({}), fixing.clone());
    assert_eq!(
        (&outputs["outcome"], &outputs["evidence"]),
        (&json!("FINISH"), &json!("proven")),
        "{log}"
    );
    assert_eq!(
        action
            .github
            .git(&format!("log --format=%s main..{}", outputs["branch"])),
        "Fix as agent"
    );
    assert_eq!(
        (&outputs["pull-request-url"], action.github.conclusions()),
        (
            &action.github.pulls()[0]["html_url"],
            vec!["success".into(); 2]
        )
    );
    assert_has(
        &action.github.state().checks[0]["output"]["summary"].to_string(),
        &["ready_to_finish", "anthropic", "$0.0"],
    );
    assert_has(&log, &["Success - Post ./.foreman"]);
    assert_lacks(&log, &["::warning"]);

    let review = action
        .review(1, "/foreman", &["Add news of this."])
        .remove(0);
    let news = json!({"worker": [{"shell": "echo news >NEWS; git add -A; git commit -qm 'Add news'"}, {"text": "Added."}]});
    let (updated, log) = act(&mut action, "pull_request_review", &review, news);
    for output in ["outcome", "branch"] {
        assert_eq!(updated[output], outputs[output], "{log}");
    }
    let subjects = action
        .github
        .git(&format!("log --format=%s main..{}", outputs["branch"]));
    assert_eq!(
        (subjects.as_str(), action.github.pulls().len()),
        ("Add news\nFix as agent", 1)
    );
    assert_has(&action.last_comment(), &["Pushed ", "> Added."]);
    assert!(
        updated["cost-usd"]
            .as_str()
            .unwrap()
            .parse::<f64>()
            .unwrap()
            > 0.0
    );
    assert!(updated["tokens"].as_str().unwrap().parse::<u64>().unwrap() > 0);
    assert_has(
        &action.body(1),
        &["**Cost:** $0.0", "The job's 2 runs took at least $0."],
    );

    repair_the_lint_job(&mut action, outputs["branch"].as_str().unwrap());

    let mut action = Action::new(Project::new());
    let stopping = json!({"worker": [{"shell": "echo half >half.txt"}, {"text": "Which number?"}], "judge": [["<diff>", {"needs_human": 0.9}]]});
    let (outputs, log) = act(&mut action, "workflow_dispatch", &json!({}), stopping);
    assert_eq!(
        (&outputs["outcome"], action.github.conclusions()),
        (&json!("ESCALATE"), vec!["action_required".into(); 2]),
        "{log}"
    );
    assert_has(&log, &["exit with `FAILURE`: 3"]);
    assert_eq!(
        (
            action.github.issues().len(),
            action
                .github
                .git(&format!("show {}:half.txt", outputs["branch"]))
                .as_str()
        ),
        (1, "half")
    );

    let answer = action.comment_event(1, "writer", "/foreman It is 42.");
    let (resumed, log) = act(&mut action, "issue_comment", &answer, fixing);
    assert_eq!(
        (&resumed["outcome"], &resumed["branch"]),
        (&json!("FINISH"), &outputs["branch"]),
        "{log}"
    );
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main {}", resumed["branch"])),
        "answer.txt\nhalf.txt"
    );
    assert_eq!(
        (
            action.github.pulls().len(),
            &action.github.issues()[0]["state"]
        ),
        (1, &json!("closed"))
    );
    assert_eq!(
        action
            .project
            .sh("find ../artifacts -name '*.zip' -size +0 | wc -l"),
        "2"
    );
}

/// The image has the binary and none of the source, as after `cargo install`.
#[test]
#[ignore = "needs Podman and the image"]
fn the_demo_runs_where_there_is_only_the_binary() {
    let mut podman = Command::new("podman");
    podman.args(["run", "--rm", "--network=host", IMAGE, "demo"]);
    let demo = Run::from(podman.output().unwrap()).exits(0);
    assert_has(&demo.stderr, &["FINISH: ", "ESCALATE (needs-human)"]);
}

#[test]
#[ignore = "needs Podman and the image"]
fn with_the_runners_mounts_the_worker_and_verify_reach_nothing_of_foremans() {
    // Most of its commands are meant to fail, and `verify` stops at the first failure.
    let probe = "{ set +e; id -un; env; cat /proc/*/environ /proc/*/cmdline .git/config /github/runner_temp/* /github/home/* /tmp/foreman-tmp-run-*/*; git config --list
        for file in /github/file_commands/* /github/file_commands/GITHUB_OUTPUT /var/run/docker.sock /tmp/foreman-tmp-run-* /tmp/foreman-tmp-store-* /github/workflow /usr/local/bin/foreman; do
          test -w $file || test -d $file -a -r $file && echo REACHED: $file
        done; true; } 2>/dev/null | tr '\\0' ' ' >>/notes/seen";
    let judge = crate::support::http::serve(|request| {
        crate::judges::answering(&request, &answers(json!({})))
    });
    let mut action = Action::new(Project::new());
    action
        .project
        .set("judge", "systemone")
        .set("judge-url", &judge.url)
        .set("judge-api-key", "separate-judge-key-1")
        .set("push-token", PUSH_TOKEN);
    action
        .project
        .env("NOTES", "/notes")
        .set("verify", &format!("{probe}; sh test.sh"))
        .worker(&format!("{probe}; {FIX}; ln -s /notes/private link"));
    let mut step = action.prepare("workflow_dispatch", &json!({}));
    let header = saved_header();
    sh(
        &step.temp,
        &format!(
            "mkdir commands home workflow; mv GITHUB_* commands; chmod 666 commands/*; printf '[http]\\nextraheader = {header}\\n' >git-credentials-1.config"
        ),
    );
    sh(
        &step.workspace,
        "git config includeIf.gitdir:/github/workspace/.git.path /github/runner_temp/git-credentials-1.config",
    );
    let _socket = std::os::unix::net::UnixListener::bind(step.temp.join("docker.sock")).unwrap();
    sh(
        &step.temp,
        &format!(
            "chmod 666 docker.sock; chown -R 1001:1001 . {}; cd ../notes; echo private-text >private; chmod 600 private",
            step.workspace.display()
        ),
    );
    let state = "cat .git/config; stat -c '%a %u' . .git answer.txt ../temp-1 ../temp-1/docker.sock ../temp-1/commands ../notes/private; find . ! -uid 1001";
    let before = sh(&step.workspace, state);

    let mut podman = Command::new("podman");
    podman.args([
        "run",
        "--rm",
        "--network=host",
        "--http-proxy=false",
        "--workdir=/github/workspace",
    ]);
    let temp = |name: &str| step.temp.join(name);
    let mounts = [
        (step.workspace.clone(), "/github/workspace"),
        (temp(""), "/github/runner_temp"),
        (temp("home"), "/github/home"),
        (temp("workflow"), "/github/workflow"),
        (temp("commands"), "/github/file_commands"),
        (temp("docker.sock"), "/var/run/docker.sock"),
        (action.project.notes.clone(), "/notes"),
    ];
    podman.args(mounts.map(|(host, inside)| format!("--volume={}:{inside}", host.display())));
    let translated = |value: &str| {
        value.replace(
            &format!("{}/", step.temp.display()),
            "/github/file_commands/",
        )
    };
    podman.args(
        step.env
            .iter()
            .map(|(name, value)| format!("--env={name}={}", translated(value))),
    );
    podman.args([
        "--env=HOME=/github/home",
        "--env=TMPDIR=/tmp",
        "--env=GITHUB_WORKSPACE=/github/workspace",
        "--env=RUNNER_TEMP=/github/runner_temp",
        IMAGE,
    ]);
    let run = podman.output().unwrap().into();
    assert_eq!(sh(&step.workspace, state), before);
    step.temp.push("commands");
    let step = step.ended(run).ends("FINISH", 0);
    let seen = action.project.note("seen");
    assert!(seen.matches("agent\n").count() >= 2);
    assert_lacks(
        &seen,
        &[
            "REACHED: /",
            TOKEN,
            PUSH_TOKEN,
            &header,
            "separate-judge-key-1",
            "ACTIONS_RUNTIME_TOKEN",
            "started_at",
        ],
    );
    assert_lacks(&step.run_file("work.patch"), &["private-text"]);
}
