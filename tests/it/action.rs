//! `foreman action` on a schedule or a dispatch, against the fake GitHub.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{
    action::*, assert_has, assert_lacks, by_name, each, github::*, http, project::*, sh,
    simulation::Simulation,
};

pub fn needing_a_person() -> Action {
    let mut project = Project::new();
    project
        .worker("echo half >half.txt")
        .judge(json!({"needs_human": 0.9}));
    Action::new(project)
}

#[test]
fn a_finish_leaves_a_check_a_branch_a_pull_request_an_artifact_and_outputs() {
    let mut action = Action::new(Project::new());
    action
        .project
        .worker(&format!(
            "{FIX}; git commit -qam 'Fix the answer'; echo more >notes.txt"
        ))
        .set("key", "the-answer-1")
        .set("draft", "true");
    let step = action.dispatch().ends("FINISH", 0);
    let (github, pull) = (&action.github, &action.github.pulls()[0]);
    assert_eq!(
        (github.branches(), step.output("branch")),
        (
            vec!["foreman/the-answer-1/101".into()],
            "foreman/the-answer-1/101".into()
        )
    );
    assert_eq!(
        github.git("log --format=%s main..foreman/the-answer-1/101"),
        "Add notes.txt\nFix the answer"
    );
    assert_eq!(
        [
            &pull["title"],
            &pull["base"]["ref"],
            &pull["draft"],
            &pull["labels"]
        ],
        [
            &json!("Update answer.txt and notes.txt"),
            &json!("main"),
            &json!(true),
            &json!(["foreman"])
        ]
    );
    assert_eq!(
        (step.output("pull-request-url"), step.output("evidence")),
        (pull["html_url"].as_str().unwrap().into(), "proven".into())
    );
    assert_eq!(
        (github.conclusions(), github.issues().len()),
        (vec!["success".into(); 2], 0)
    );
    let state = github.state();
    assert_eq!(
        state.checks[1]["head_sha"],
        github.git("rev-parse foreman/the-answer-1/101")
    );
    assert_eq!(state.checks[1]["html_url"], step.output("check-run-url"));
    assert_has(
        state.checks[0]["output"]["summary"].as_str().unwrap(),
        &[
            "FINISH: ",
            "review the pull request",
            "| ready_to_finish | `█`",
            "Fix the answer",
        ],
    );
    assert_has(&step.summary(), &["FINISH: "]);
    assert_has(&step.run_file("work.patch"), &["+42"]);
    assert_eq!(
        zip::ZipArchive::new(std::io::Cursor::new(&state.artifacts[0]))
            .unwrap()
            .len(),
        5
    );
}

#[test]
#[ignore = "slow"]
fn three_nights_of_one_escalation_give_one_issue_and_a_finish_closes_it() {
    let mut action = needing_a_person();
    action.project.set("assignees", "writer");
    for _ in 0..3 {
        let step = action.dispatch().ends("ESCALATE", 3);
        let edited = format!("Header\r\n{} Footer", action.body(1));
        action.github.state().issues[0]["body"] = edited.into();
        assert_eq!(
            action
                .github
                .git(&format!("show {}:half.txt", step.output("branch"))),
            "half"
        );
        assert_eq!(
            action.github.issues()[0]["html_url"],
            step.output("issue-url")
        );
    }
    let issues = action.github.issues();
    assert_eq!(
        (
            issues.len(),
            action.github.state().comments.len(),
            &issues[0]["assignees"]
        ),
        (1, 2, &json!(["writer"]))
    );
    assert_has(
        action.body(1).split("<details>").next().unwrap(),
        &["What should the worker do?", "comment `/foreman`", "/103"],
    );
    let body = action.body(1);
    assert!(body.starts_with(&"Header\r\n".repeat(3)) && body.ends_with(&" Footer".repeat(3)));
    assert_lacks(&body, &["/102"]);
    // Each run has a check on the base and one on its branch. A new question settles the first.
    let mut conclusions = ["action_required"; 6];
    (conclusions[0], conclusions[2]) = ("neutral", "neutral");
    assert_eq!(action.github.conclusions(), conclusions);
    assert_eq!(action.github.pulls().len(), 0);
    action.project.worker(FIX).judge(json!({}));
    action.dispatch().ends("FINISH", 0);
    assert_eq!(action.github.issues()[0]["state"], "closed");
}

#[test]
#[ignore = "slow"]
fn a_schedule_is_skipped_for_a_question_or_a_review_but_not_after_a_timeout() {
    let mut action = needing_a_person();
    action.on("schedule", &json!({})).ends("ESCALATE", 3);
    assert_has(
        &action
            .on("schedule", &json!({}))
            .ends("SKIPPED", 0)
            .output("reason"),
        &["awaits its answer"],
    );
    action
        .project
        .worker("sleep 300")
        .set("timeout-minutes", "0.01")
        .set("fail-on-escalate", "false");
    action.dispatch().ends("ESCALATE", 0);
    action
        .project
        .worker(FIX)
        .judge(json!({}))
        .set("timeout-minutes", "");
    action.on("schedule", &json!({})).ends("FINISH", 0);
    assert_has(
        &action
            .on("schedule", &json!({}))
            .ends("SKIPPED", 0)
            .output("reason"),
        &["awaits review"],
    );
}

#[test]
#[ignore = "slow"]
fn the_legs_of_a_matrix_stay_apart_and_twenty_fit_the_hours_requests() {
    let mut action = needing_a_person();
    let mut requests_by_leg = Vec::new();
    for leg in 0..3 {
        let matrix = json!({"package": format!("pkg/{leg}")});
        action.project.set("matrix", &matrix.to_string());
        let mut step = action.prepare("schedule", &json!({}));
        step.env.insert("GITHUB_RUN_ID".into(), "1".into());
        action.complete(step).ends("ESCALATE", 3);
        let mut requests = std::mem::take(&mut action.github.state().requests);
        requests.retain(|request| request.path.starts_with("/api"));
        requests_by_leg.push(requests.len());
    }
    assert_eq!(
        (action.github.branches().len(), action.github.issues().len()),
        (3, 3)
    );
    let checks = &action.github.state().checks;
    let names: BTreeSet<_> = checks.iter().map(|it| it["name"].to_string()).collect();
    assert_eq!(names.len(), 3);

    // A leg costs no more for the legs before it, so the first one's cost holds for twenty.
    assert!(
        requests_by_leg.is_sorted_by(|a, b| a >= b),
        "{requests_by_leg:?}"
    );
    // The check is updated after 1, 3 and 7 minutes, and then every 5.
    let live_updates_in_an_hour = 13;
    assert!(20 * (requests_by_leg[0] + live_updates_in_an_hour) <= 1000);
}

#[test]
#[ignore = "slow"]
fn a_long_run_with_multibyte_text_fits_every_limit() {
    let mut run = Simulation::with(|start| start.settings.timeout_minutes = 1000.0);
    run.edit()
        .assessed((0..1000).map(|n| json!({"worker_stuck": if n == 500 { 1.0 } else { 0.0 }})))
        .reply(&"готово 🎉 ".repeat(2000));
    let page = foreman::report::markdown::Page {
        chart: true,
        limit: Some(6000),
        ..Default::default()
    };
    let markdown = foreman::report::markdown::render(&run.timeline, page);
    assert!(markdown.len() <= 6000);
    assert_has(
        &markdown,
        &[
            &format!("| worker_stuck | `{}█{}`", "▁".repeat(19), "▁".repeat(19)),
            "xychart-beta",
            "готово 🎉",
            "| FINISH |",
        ],
    );

    let mut action = needing_a_person();
    let names = "for n in $(seq 400); do echo x >\"$(printf 'файл-%.0s' $(seq 20))$n\"; done";
    action
        .project
        .set("job", &"Почини всё 🎉 ".repeat(3000))
        .agent(&format!("{names}; yes 'ответ 🎉' | head -9000"), PASS);
    let step = action.dispatch().ends("ESCALATE", 3);
    assert_lacks(&step.log, &["Validation Failed"]);
    assert_eq!(
        (
            action.github.issues().len(),
            action.github.conclusions().len()
        ),
        (1, 2)
    );
}

#[test]
fn a_dry_run_changes_nothing_on_github_however_it_ends() {
    let cases = [
        ("draft", "true", "FINISH", 0),
        (
            "worker-command",
            "echo x >AGENTS.md; echo Done",
            "ESCALATE",
            3,
        ),
        ("setup", "false", "ERROR", 2),
    ];
    each(&cases, |(name, value, outcome, status)| {
        let mut action = Action::new(Project::new());
        action.push_to_main("mkdir .github; echo 'dry-run: true' >.github/foreman.yml");
        let graphql = format!("{}/api/graphql", action.github.url);
        action
            .project
            .set(name, value)
            .env("GITHUB_GRAPHQL_URL", &graphql);
        let step = action.on("schedule", &json!({})).ends(outcome, *status);
        if *outcome != "ERROR" {
            assert_has(&step.summary(), &["dry run", "as an artifact"]);
            assert_eq!(action.github.state().artifacts.len(), 1);
        }
        assert_lacks(&step.log, &["sends no changes"]);
        assert_eq!(action.github.writes(), [""; 0]);
    });
}

#[test]
fn with_no_artifact_service_the_summary_points_to_the_run_directory() {
    let mut action = Action::new(Project::new());
    let mut step = action.prepare("workflow_dispatch", &json!({}));
    step.env.remove("ACTIONS_RESULTS_URL");
    let step = action.complete(step).ends("FINISH", 0);
    assert_has(&step.summary(), &["no artifact", "`run-dir`"]);
}

#[test]
#[ignore = "slow"]
fn an_escalation_is_found_on_a_later_page_of_the_issues() {
    let mut action = needing_a_person();
    for _ in 0..230 {
        action
            .github
            .state()
            .add_issue(BOT, json!({"body": null}), "");
    }
    action.dispatch().ends("ESCALATE", 3);
    let step = action.on("schedule", &json!({})).ends("SKIPPED", 0);
    assert_has(&step.output("reason"), &["/issues/231"]);
    action.dispatch().ends("ESCALATE", 3);
    assert_eq!(action.github.issues().len(), 231);
}

#[test]
#[ignore = "slow"]
fn a_dummy_key_that_is_an_ordinary_word_masks_no_tag_id_or_link() {
    let mut action = needing_a_person();
    action.project.set("key", "nightly-job").set_keys(&[
        "completed",
        "escalation",
        "action_required",
        "nightly-job",
        "octo/demo",
    ]);
    action.dispatch().ends("ESCALATE", 3);
    action
        .comment(1, "writer", "/foreman Try again.")
        .ends("ESCALATE", 3);
    action.project.worker(FIX).judge(json!({}));
    let step = action
        .comment(1, "writer", "/foreman Go on.")
        .ends("FINISH", 0);
    assert_eq!(step.output("branch"), "foreman/nightly-job/101");
    assert_eq!(action.github.issues()[0]["state_reason"], "completed");
    let sent = action.github.bodies();
    assert_has(
        &sent,
        &["<!-- foreman-escalation ", "/octo/demo/actions/runs/103"],
    );
    assert_lacks(&sent, &["REDACTED"]);
}

#[test]
fn a_dummy_key_that_is_part_of_the_bots_login_does_not_hide_its_issue() {
    let mut action = needing_a_person();
    action
        .project
        .worker("true")
        .set("openai-api-key", "github-actions");
    action.dispatch().ends("ESCALATE", 3);
    action
        .comment(1, "writer", "/foreman Try again.")
        .ends("ESCALATE", 3);
    assert_eq!(action.github.issues().len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_secret_in_the_job_an_answer_or_githubs_error_is_not_posted() {
    const KEY: &str = "c0rrect-horse-battery";
    let mut action = needing_a_person();
    action
        .project
        .set("openai-api-key", KEY)
        .set("job", &format!("Use {KEY}."));
    action
        .github
        .state()
        .refusals
        .push(("demo/labels", 400, KEY));
    action.dispatch().ends("ESCALATE", 3);
    let step = action
        .comment(1, "writer", &format!("/foreman It is {KEY}."))
        .ends("ESCALATE", 3);
    let sent = action.github.bodies();
    assert_has(
        &sent,
        &[
            "`Use [REDACTED]`",
            "It is [REDACTED].",
            "HTTP 400: [REDACTED]",
        ],
    );
    assert_lacks(&(sent + &step.log + &step.run_file("debug.log")), &[KEY]);
}

#[test]
fn the_log_at_run_dir_has_each_request_to_the_last_and_no_secret() {
    let mut action = Action::new(Project::new());
    action.github.state().outage = Some(("/pulls", Fault::RateLimit));
    let log = action.dispatch().ends("ERROR", 1).run_file("debug.log");
    assert_has(
        &log,
        &[
            "git push --porcelain",
            "PUT artifact block list",
            "will retry POST /repos/octo/demo/pulls",
            "PATCH /repos/octo/demo/check-runs/1 status=200",
        ],
    );
    assert_lacks(&log, &[TOKEN, "sig="]);
}

#[test]
fn nothing_to_do_publishes_the_reply_with_no_branch() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("verify", "true")
        .agent("echo 'All is up to date.'", PASS);
    assert_has(
        &action.dispatch().ends("FINISH", 0).summary(),
        &["All is up to date."],
    );
    assert_eq!(
        (action.github.branches().len(), action.github.pulls().len()),
        (0, 0)
    );
}

#[test]
#[ignore = "slow"]
fn a_workflow_edit_stays_in_the_patch_unless_a_push_token_may_push_it() {
    let mut action = Action::new(Project::new());
    action.project.set("protected-paths", "none").worker(&format!(
        "{FIX}; mkdir -p .github/workflows; echo on >.github/workflows/a.yml; git add -A; git commit -qm Both"
    ));
    let step = action.dispatch().ends("ESCALATE", 3);
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main {}", step.output("branch"))),
        "answer.txt"
    );
    assert_has(&step.run_file("work.patch"), &[".github/workflows/a.yml"]);
    assert_has(&step.summary(), &["not-delivered", "push-token"]);
    action.project.set("push-token", PUSH_TOKEN);
    assert_eq!(
        action.dispatch().ends("FINISH", 0).output("branch"),
        action.github.pulls()[0]["head"]["ref"]
    );
    assert!(
        action
            .github
            .state()
            .requests
            .iter()
            .any(|request| request.path.ends_with("/pulls")
                && request.header("authorization").ends_with(PUSH_TOKEN))
    );
}

#[test]
fn setup_runs_without_the_tokens_extends_the_environment_and_is_not_work() {
    let mut action = Action::new(Project::new());
    let setup = "env >$NOTES/setup; cat .git/config >>$NOTES/setup; echo built >generated.txt; mkdir ~/bin; echo 'echo $ANSWER' >~/bin/oracle; chmod +x ~/bin/oracle
        echo ~/bin >>$GITHUB_PATH; printf 'ANSWER<<END\\n42\\nEND\\n' >>$GITHUB_ENV; sleep 300 & echo $! >$NOTES/service";
    action
        .project
        .set("setup", setup)
        .worker("oracle >answer.txt; git add -A; git commit -qm Fix")
        .set(
            "verify",
            "sh test.sh && test -e /proc/$(cat $NOTES/service)",
        );
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main {}", step.output("branch"))),
        "answer.txt"
    );
    assert_lacks(
        &action.project.note("setup"),
        &[TOKEN, "extraheader", "ACTIONS_RUNTIME_TOKEN"],
    );
    assert!(!crate::support::is_alive(
        action.project.note("service").trim()
    ));
    assert_eq!(
        sh(
            &step.workspace,
            "git config --get-regexp extraheader | cut -d' ' -f2-"
        ),
        saved_header()
    );
}

#[test]
fn bad_set_up_exits_2_and_completes_the_check() {
    for (name, value, words, checks) in by_name([
        ("verfy", "true", "did you mean `verify`", 0),
        ("setup", "echo oops; false", "oops", 1),
        ("pass-env", "ACTIONS_RUNTIME_TOKEN", "must not have", 1),
    ]) {
        let mut action = Action::new(Project::new());
        action.project.set(name, value);
        assert_has(&action.dispatch().ends("ERROR", 2).summary(), &[words]);
        assert_eq!(
            (action.github.conclusions(), action.project.note("worker-1")),
            (vec!["failure".into(); checks], String::new())
        );
    }
}

#[test]
#[ignore = "slow"]
fn the_api_and_git_go_through_the_runners_proxy() {
    let mut action = Action::new(Project::new());
    let mut step = action.prepare("workflow_dispatch", &json!({}));
    // This server drops every request, so the fake is reached only as the proxy.
    let gone = http::serve(|_| http::Reply::default());
    step.env.extend(
        [
            ("http_proxy", action.github.url.clone()),
            ("GITHUB_SERVER_URL", gone.url.clone()),
            ("GITHUB_API_URL", format!("{}/api/v3", gone.url)),
        ]
        .map(|(name, value)| (name.into(), value)),
    );
    action.complete(step).ends("FINISH", 0);
    assert_eq!(action.github.pulls().len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_missing_agent_is_installed_at_its_version_and_gets_only_a_dummy_of_its_own_key() {
    let mut action = Action::new(Project::new());
    let result = json!({"type": "result", "is_error": false, "result": r#"{"pass": true}"#});
    let agent = format!("#!/bin/sh\nenv >$NOTES/env; {FIX}; echo '{result}'");
    std::fs::write(action.project.notes.join("agent"), agent).unwrap();
    let npm = "#!/bin/sh\necho \"$*\" >>$NOTES/npm; mkdir bin; cp $NOTES/agent bin/claude; chmod 755 bin/claude";
    std::fs::write(action.project.notes.join("npm.sh"), npm).unwrap();
    // Only these programs, so that no agent of this machine's is found.
    action.project.sh("mkdir ../bin; cd ../bin; for program in git sh cat cp chmod env grep mkdir tee; do ln -s $(command -v $program); done; install ../notes/npm.sh npm");
    let path = action.project.path("bin");
    action
        .project
        .env("PATH", &path.to_string_lossy())
        .set("worker", "claude")
        .set("worker-command", "");
    action
        .project
        .set("anthropic-api-key", "dummy-key-1")
        .set("openai-api-key", "dummy-key-2")
        .env("ANTHROPIC_ADMIN_KEY", "dummy-key-7Hq2Zx9Lm4Vb8Nc1");
    action.dispatch().ends("FINISH", 0);
    action.project.set("worker-version", "2.0.1");
    action.dispatch().ends("FINISH", 0);
    assert_has(
        &action.project.note("npm"),
        &["claude-code@2.1.", "claude-code@2.0.1"],
    );
    assert_has(&action.project.note("env"), &["ANTHROPIC_API_KEY=foreman-"]);
    assert_lacks(&action.project.note("env"), &["dummy-key", "OPENAI"]);
}

#[test]
#[ignore = "slow"]
fn the_check_shows_the_timeline_while_the_run_goes_on() {
    let mut action = Action::new(Project::new());
    // Once the judge is asked a second time, its first answer is in the timeline. A minute passes.
    action.project.watchful().worker(&format!(
        "for word in first-look second-look; do
          echo $word >word.txt; until grep -q $word $NOTES/judge; do sleep 0.05; done
        done
        echo 60 >>$NOTES/clock; {FIX}; until [ -e $NOTES/go ]; do sleep 0.05; done"
    ));
    let step = action.prepare("workflow_dispatch", &json!({}));
    let child = action.command(&step).spawn().unwrap();
    let summary = || {
        action
            .github
            .state()
            .checks
            .first()
            .map(|check| check["output"]["summary"].to_string())
            .unwrap_or_default()
    };
    crate::support::wait_until("the update", || summary().contains("Running for"));
    assert_has(&summary(), &["ready_to_finish", "START_WORKER"]);
    assert_eq!(action.github.conclusions(), ["open"]);
    action.project.sh("touch ../notes/go");
    step.ended(child.wait_with_output().unwrap().into())
        .ends("FINISH", 0);
}
