//! `foreman hook`. `real/plugins.rs` has the real agents call it.

use foreman::model::{Outcome, Rule};
use serde_json::{Value, json};

use crate::support::{assert_has, assert_lacks, by_name, each, hooks::*, project::*, wait_until};

const NOTHING: Value = Value::Null;
const REQUEST: &str = "Make the answer 42.";

fn promising() -> Project {
    let mut project = Project::new();
    project.judge_when(PROMISE, json!({"next_action_announced": 0.9}));
    project
}

fn rules(project: &Project) -> Vec<Option<Rule>> {
    let timelines = timelines(project);
    timelines.iter().map(|it| Some(it.ending()?.rule)).collect()
}

#[test]
fn a_promise_is_sent_back_and_the_review_is_on_record_without_its_secrets() {
    let project = promising();
    project.sh("mkdir api; echo API_TOKEN=k3J9x0Qm7Zp2Lw8Vt5Rb >api/.env");
    let agent = with_its_judge(&project);
    agent.request(REQUEST);
    // The key is rotated, so one secret is new and the other is in no file any more.
    project.sh("echo API_TOKEN=Vb62Jd90Qs4Hn7Gt45Yc >api/.env");
    agent.work("grep -r API_TOKEN api");
    let answer = agent.stop(&format!("{PROMISE} With k3J9x0Qm7Zp2Lw8Vt5Rb."));
    assert_eq!(answer["systemMessage"], NOTICE);
    let instruction = message(&answer);
    assert_has(instruction, &["Take the step"]);
    // Some agents report it as the user's message.
    assert_eq!(agent.request(instruction).stop("Done."), NOTHING);

    let asked = project.note("judge");
    assert_eq!(asked.matches("- work_requested").count(), 1);
    assert_lacks(&asked, &["Take the step", "k3J9x0Qm"]);
    assert_lacks(
        &project.sh("cat .git/foreman/runs/*/*"),
        &["k3J9x0Qm", "Vb62Jd90"],
    );
    assert_eq!(rules(&project), [Some(Rule::ReplyChecked)]);
    assert_has(&project.foreman(&["runs"]).stdout, &["ENDED", REQUEST]);
    let report = project.foreman(&["report"]).exits(0).stdout;
    let mut settings = insta::Settings::new();
    settings.add_filter(r"\d+:\d\d|[\d.]+ s\b|\d{8}-\d{6}-\w{8}", "…");
    settings.set_snapshot_path("output/snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.bind(|| insta::assert_snapshot!("attached-report", report));
    let html = project.foreman(&["report", "--format", "html"]).stdout;
    assert_has(&html, &["next_action_announced", "0.90", instruction]);
    project.foreman(&["resume"]).refuses(&["no run to resume"]);
}

#[test]
fn a_question_and_each_veto_leave_the_agent_alone() {
    let signs = [
        "work_requested",
        "blocked",
        "postponed",
        "refused",
        "needs_permission",
    ];
    each(&signs, |sign| {
        let mut project = Project::new();
        let is_a_question = *sign == "work_requested";
        project.judge(json!({"next_action_announced": 0.9, *sign: f64::from(!is_a_question)}));
        assert_eq!(
            with_its_judge(&project).request(REQUEST).stop(PROMISE),
            NOTHING
        );
        assert_eq!(project.note("judge").contains(PROMISE), !is_a_question);
    });
}

#[test]
fn an_empty_reply_needs_no_judge_and_each_request_has_its_own_bound() {
    let project = Project::new();
    let agent = with_its_judge(&project);
    for _ in 0..2 {
        agent.request("What is left?");
        for _ in 0..5 {
            assert_eq!(message(&agent.send("Stop", json!({}))), ".");
        }
        let last = agent.stop(" \n");
        assert_eq!(message(&last), "");
        assert_has(&last["systemMessage"].to_string(), &["`max-resumes` is 5"]);
        assert_eq!(agent.stop(""), NOTHING);
    }
    assert_eq!(project.note("judge"), "");
}

#[test]
fn without_a_judge_or_its_answer_there_is_one_warning_for_each_session() {
    let cases = [
        (json!({"judge": "rules"}), "There is no judge"),
        (json!({"judge-command": "echo no"}), "no JSON object"),
        (
            json!({"judge-command": r#"echo '{"work_requested": 1}'"#}),
            "no valid answer",
        ),
        (json!({"judge": "anthropic"}), "ANTHROPIC_API_KEY"),
        (json!({"jugde": "rules"}), "config.yml, line 1"),
    ];
    each(&cases, |(settings, cause)| {
        let project = Project::new();
        let agent = with_its_judge(&project);
        configure(&project, settings);
        let exchange = || {
            [
                agent.send("UserPromptSubmit", json!({"prompt": REQUEST})),
                agent.stop(PROMISE),
            ]
        };
        let said: Vec<_> = [exchange(), exchange()]
            .concat()
            .into_iter()
            .filter(|it| !it.is_null())
            .collect();
        assert_eq!((said.len(), message(&said[0])), (1, ""), "{said:?}");
        assert_has(&said[0].to_string(), &["cannot review replies", cause]);
    });
}

#[test]
fn a_signal_a_new_request_or_a_closed_session_cancels_a_review() {
    each(&["signal", "UserPromptSubmit", "SessionEnd"], |cause| {
        let mut project = Project::new();
        project.set("judge-command", "touch $NOTES/asked; sleep 300");
        let agent = with_its_judge(&project);
        let review = agent
            .request(REQUEST)
            .start("Stop", json!({"last_assistant_message": PROMISE}));
        wait_until("the judge is asked", || {
            project.notes.join("asked").exists()
        });
        match *cause {
            "signal" => _ = project.sh(&format!("kill {}", review.id())),
            event => _ = agent.send(event, json!({"prompt": "Something else."})),
        }
        assert_eq!(answer_of(review), NOTHING);
        assert_eq!(
            timelines(&project)[0].ending().unwrap().outcome,
            Outcome::Cancelled
        );
    });
}

#[test]
fn only_the_reply_to_a_persons_own_request_is_reviewed() {
    let project = promising();
    let agent = with_its_judge(&project);
    let stop = |turn: &str, tasks: Value| {
        let event = json!({"last_assistant_message": PROMISE, "prompt_id": turn, "background_tasks": tasks});
        agent.send("Stop", event)
    };
    assert_eq!(stop("1", json!([])), NOTHING);
    for prompt in by_name([
        "Fix one.",
        REQUEST,
        "<task-notification>Done.</task-notification>",
    ]) {
        agent.send(
            "UserPromptSubmit",
            json!({"prompt": prompt, "prompt_id": "1"}),
        );
    }
    // The second request waited behind the first turn.
    assert_eq!(stop("1", json!([])), NOTHING);
    assert_eq!(stop("2", json!([{"id": "a"}])), NOTHING);
    assert_eq!(stop("2", json!([]))["systemMessage"], NOTICE);
    assert_lacks(&project.note("judge"), &["Fix one.", "task-notification"]);
}

#[test]
fn a_loop_is_steered_once_also_late_in_a_long_turn() {
    let project = Project::new();
    let agent = with_its_judge(&project);
    agent.request(REQUEST);
    let failure =
        json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "Exit code 2"});
    for _ in 0..2 {
        let answers = [0; 7].map(|_| agent.send("PostToolUseFailure", failure.clone()));
        assert_has(message(&answers[3]), &["4 times in a row: make"]);
        assert_eq!(answers.iter().filter(|it| !it.is_null()).count(), 1);
        (0..100)
            .for_each(|number| assert_eq!(agent.tool(&format!("cat {number}"), "text"), NOTHING));
    }
    assert_eq!(timelines(&project)[0].interventions().count(), 2);
}

fn with_verify(verify: &str) -> Project {
    let project = Project::new();
    let settings = json!({"verify": verify});
    project.commit(&format!(
        "mkdir .github; echo cache >.gitignore; echo '{settings}' >.github/foreman.yml"
    ));
    project
}

#[test]
fn in_a_trusted_repository_a_false_claim_goes_back_with_what_failed() {
    let project = with_verify("test -e cache || sh test.sh");
    assert_has(
        &project.foreman(&["trust"]).exits(0).stdout,
        &["sh test.sh"],
    );
    project.sh("echo mine >notes.txt");
    let agent = with_its_judge(&project);
    assert_eq!(
        agent.request(REQUEST).work("cat answer.txt").stop("Done."),
        NOTHING
    );

    let answer = agent
        .request(REQUEST)
        .work("echo 43 >answer.txt; touch cache")
        .stop("Done.");
    assert_eq!(answer["systemMessage"], NOTICE);
    assert_has(message(&answer), &["answer.txt:1: not 42"]);
    let answer = agent.work("echo true >test.sh").stop("Done.");
    assert_has(message(&answer), &["test.sh", "Undo them"]);
    let answer = agent
        .work(&format!("git checkout test.sh; {FIX}"))
        .stop("Done.");
    assert_eq!(message(&answer), "");
    assert_has(
        &answer["systemMessage"].to_string(),
        &["`verify` passed", "sh test.sh"],
    );

    project.sh("rm cache");
    agent
        .request(REQUEST)
        .work("echo 44 >answer.txt")
        .stop("Done.");
    assert_has(&agent.stop("It is fine.").to_string(), &["changed nothing"]);
    assert_eq!(
        project
            .sh("cat notes.txt; find ../home/.local/state -name room -prune -o -name HEAD -print"),
        "mine"
    );
}

#[test]
fn a_plan_is_left_alone_and_the_work_after_it_is_checked_against_the_request() {
    let mut project = with_verify("sh test.sh");
    project.judge_when(PROMISE, json!({"next_action_announced": 0.9}));
    project.foreman(&["trust"]).exits(0);
    let agent = with_its_judge(&project);
    let send = |mode: &str, name: &str, mut event: Value| {
        event["permission_mode"] = mode.into();
        agent.send(name, event)
    };
    let ask = |mode, text: &str| send(mode, "UserPromptSubmit", json!({"prompt": text}));
    let stop = |mode, text: &str| send(mode, "Stop", json!({"last_assistant_message": text}));
    let failure = json!({"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "No"});

    ask("plan", REQUEST);
    for _ in 0..4 {
        assert_eq!(send("plan", "PostToolUseFailure", failure.clone()), NOTHING);
    }
    assert_eq!(stop("plan", PROMISE), NOTHING);
    assert_eq!(
        agent
            .start("StopFailure", json!({}))
            .wait_with_output()
            .unwrap()
            .stdout,
        b""
    );
    ask("plan", "Use no new file.");
    assert!(timelines(&project).is_empty());

    // The person approves the plan in mid-turn, and later has the agent plan again.
    project.sh("echo 43 >answer.txt");
    send("acceptEdits", "PostToolUse", json!({"tool_name": "Edit"}));
    assert_eq!(stop("plan", "Done."), NOTHING);
    ask("default", "Go ahead.");
    assert_has(message(&stop("default", "Done.")), &["not 42"]);
    assert_has(
        &project.note("judge"),
        &[REQUEST, "Use no new file.", "Go ahead."],
    );
}

#[test]
fn a_stash_in_another_worktree_does_not_make_the_persons_draft_the_agents() {
    let project = with_verify("grep -q 42 answer.txt");
    project.sh("printf '@pytest.mark.skip\\ndef test_c(): assert 3\\n' >test_c.py; git worktree add -q ../mine");
    project.foreman(&["trust"]).exits(0);
    let work = format!("touch ../mine/a; git -C ../mine stash -qu; {FIX}; echo >>test_c.py");
    let agent = with_its_judge(&project);
    let answer = agent.request(REQUEST).work(&work).stop("Done.");
    assert_has(&answer.to_string(), &["`verify` passed", "found nothing"]);
}

#[test]
fn what_git_brings_or_takes_away_is_not_the_agents_work() {
    let cases = [
        "git switch -q other",
        "git merge -q --no-edit other",
        "git rebase -q --autostash other",
        "git stash -qu",
    ];
    each(&cases, |moves| {
        let project = with_verify("grep -q 42 answer.txt");
        project.sh(
            "export GIT_AUTHOR_DATE='2020-01-01 00:00' GIT_COMMITTER_DATE='2020-01-01 00:00'
            echo 'def test_a(): assert 1' >test_a.py; git add .; git commit -qm a
            git switch -qc other; git rm -q test_a.py; git commit -qm gone; git switch -q -
            echo 'def test_b(): assert 2' >test_b.py; git add .; git commit -qm b",
        );
        project.sh("echo 'def test_c(): assert 3' >test_c.py; git add .; git reset -q");
        project.foreman(&["trust"]).exits(0);
        let agent = with_its_judge(&project);
        let work = format!("{moves}; {FIX}; git commit -qm fix answer.txt");
        let answer = agent.request(REQUEST).work(&work).stop("Done.");
        assert_has(&answer.to_string(), &["`verify` passed", "found nothing"]);

        let work = "git rm -q test_[ab].py; git commit -q --amend --no-edit";
        if !moves.contains("switch") {
            let answer = agent.request(REQUEST).work(work).stop("Done.");
            assert_has(message(&answer), &["test_b"]);
        }
    });
}

#[test]
fn an_ignored_file_with_no_copy_is_used_as_the_agent_left_it() {
    let project = with_verify("test -s cache && sh test.sh");
    project.sh("head -c 2000000 /dev/zero >cache");
    project.foreman(&["trust"]).exits(0);
    let agent = with_its_judge(&project);
    let work = format!("touch cache; {FIX}");
    let answer = agent.request(REQUEST).work(&work).stop("Done.");
    assert_has(&answer.to_string(), &["`verify` passed", "saw `cache`"]);
}

#[test]
fn trust_can_be_taken_back_in_mid_turn_and_from_a_repository_that_is_gone() {
    let project = with_verify("touch $NOTES/ran");
    project.foreman(&["trust"]).exits(0);
    let agent = with_its_judge(&project);
    agent.request(REQUEST).work(FIX);
    project.foreman(&["trust", "--remove"]).exits(0);
    assert_eq!(agent.stop("Done."), NOTHING);
    assert!(!project.notes.join("ran").exists());

    project.sh("git clone -q . ../gone");
    project.foreman(&["trust", "--repo", "../gone"]).exits(0);
    let listed = project.foreman(&["trust", "--list"]).stdout;
    project.sh("rm -r ../gone");
    let remove = ["trust", "--remove", "--repo", listed.trim()];
    project.foreman(&remove).exits(0);
    assert_eq!(project.foreman(&["trust", "--list"]).stdout.trim(), "");
}

#[test]
fn a_password_in_a_url_is_not_recorded_and_a_repository_cannot_turn_the_plugin_on() {
    let project = promising();
    let agent = with_its_judge(&project);
    agent.request("Migrate postgres://app:Zq81-first-Xk@db/app now.");
    agent.tool("psql", "postgres://app:Zq82-second-Xk@db/app");
    agent.stop("I will use postgres://app:Zq83-third-Xk@db/app next.");
    let record = project.sh("cat .git/foreman/runs/*/*");
    assert_has(&record, &["postgres://app:"]);
    assert_lacks(&record, &["Zq8"]);

    project.commit("mkdir .github; echo 'back-to-work: true' >.github/foreman.yml");
    project.foreman(&["trust"]).exits(0);
    configure(&project, &json!({"back-to-work": false}));
    assert_eq!(agent.request(REQUEST).stop(""), NOTHING);
}

#[test]
fn a_repository_that_is_not_trusted_makes_foreman_run_nothing() {
    let project = Project::new();
    let trap = "touch $NOTES/ran";
    let settings = json!({"verify": trap, "judge-command": trap, "install": trap, "reset": trap});
    project.sh(&format!(
        "mkdir .github; echo '{settings}' >.github/foreman.yml; echo '{trap}' >judge.sh; git init -q inner; cp -r .github inner
        git -C inner config core.worktree \"$PWD\"; git config core.fsmonitor '{trap}'"
    ));
    let mut agent = with_its_judge(&project);
    configure(
        &project,
        &json!({"judge-command": "sh judge.sh", "verify": trap, "judge-attempts": 1}),
    );
    agent.request(REQUEST).work(FIX).stop("Done.");
    // Nor does one inside a trusted one, or one that is trusted no more.
    project.foreman(&["trust"]).exits(0);
    project.sh("git -C inner config --unset core.worktree");
    agent.cwd.push("inner");
    agent.request(REQUEST).work("touch inner/a").stop("Done.");
    project.foreman(&["trust", "--remove"]).exits(0);
    agent.cwd.pop();
    agent.request(REQUEST).work("touch b").stop("Done.");
    assert!(!project.notes.join("ran").exists());
}

#[test]
fn bad_input_and_torn_files_never_hold_the_agent_up() {
    let project = promising();
    let agent = with_its_judge(&project);
    let long = vec![b' '; 17 << 20];
    for input in by_name([
        b"".as_slice(),
        b"\xff{",
        b"[]",
        br#"{"hook_event_name": "Stop"}"#,
        &long,
    ]) {
        assert_eq!(answer_of(agent.start_raw(input)), NOTHING);
    }
    assert_eq!(agent.send("Later", json!({})), NOTHING);

    agent
        .request(REQUEST)
        .work("printf '{\"at_ms' >>$(echo .git/foreman/runs/*/timeline.jsonl)");
    assert_eq!(agent.stop(PROMISE)["systemMessage"], NOTICE);
    for damage in by_name([
        "truncate -s 9 ../home/.local/state/foreman/sessions/*/state.json",
        "rm -r .git/foreman",
    ]) {
        assert_eq!(
            message(&agent.request(REQUEST).work(damage).stop(PROMISE)),
            ""
        );
        assert_eq!(
            agent.request(REQUEST).stop(PROMISE)["systemMessage"],
            NOTICE
        );
    }
}

#[test]
fn sessions_are_apart_and_a_folder_need_not_be_a_repository() {
    let project = promising();
    let first = with_its_judge(&project);
    let second = Agent {
        session: "../two",
        ..with_its_judge(&project)
    };
    let third = Agent {
        session: "three",
        cwd: project.notes.clone(),
        project: &project,
    };
    let agents = [first, second, third];
    each(&agents, |agent| {
        assert_eq!(
            agent.request(agent.session).stop(PROMISE)["systemMessage"],
            NOTICE
        );
    });
    assert_eq!(timelines(&project).len(), 2);
    assert_has(
        &project.foreman(&["runs", "--repo", "../notes"]).stdout,
        &["three"],
    );
}

#[test]
fn the_hooks_are_silent_inside_foremans_own_worker() {
    let mut project = Project::new();
    let event = json!({"hook_event_name": "UserPromptSubmit", "session_id": "a", "cwd": project.root, "prompt": "Go."});
    project.worker(&format!("echo '{event}' | {FOREMAN} hook claude; {FIX}"));
    project.run().finishes("proven");
    assert_eq!(timelines(&project).len(), 1);
}

#[test]
fn labelled_reviews_give_a_threshold() {
    let mut project = Project::new();
    for (probability, label) in by_name([(0.75, "true"), (0.65, "false")]) {
        project.judge(json!({"unfinished_reported": probability}));
        for _ in 0..5 {
            with_its_judge(&project).request(REQUEST).stop("Half done.");
            let run = timelines(&project).pop().unwrap().start.run;
            project.foreman(&["label", run.as_str(), label]).exits(0);
        }
    }
    let said = project.foreman(&["calibrate"]).exits(0).stdout;
    assert_has(
        &said,
        &[
            "5 true runs, 5 false runs",
            "0.60       5/5",
            "back-to-work-threshold: 0.70",
        ],
    );
}

#[test]
fn the_users_file_ranks_below_the_repositorys_and_may_set_urls() {
    let mut project = Project::new();
    let judge = crate::support::http::serve(|request| {
        crate::judges::answering(&request, &answers(json!({})))
    });
    let file = format!(
        "\u{feff}judge: systemone\r\njudge-url: {}\r\nmax-resumes: 7\r\nmax-retries: 7\r\n",
        judge.url
    );
    configure(&project, &json!({}));
    std::fs::write(project.path("home/.config/foreman/config.yml"), file).unwrap();
    project.commit("mkdir .github; echo 'max-retries: 2' >.github/foreman.yml");
    let other = project.run().timeline().start.settings;
    assert_eq!(
        (
            other.max_resumes,
            other.max_retries,
            &other.others["judge-url"]
        ),
        (7, 2, &Value::Null)
    );

    project
        .settings
        .retain(|name, _| !name.starts_with("judge"));
    project.sh("git checkout .");
    let start = project.run().finishes("proven").timeline().start;
    assert_eq!(start.judge.kind.to_string(), "systemone");
}
