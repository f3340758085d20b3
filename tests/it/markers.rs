//! What one run leaves on GitHub for the next, when it is long, edited, copied or refused.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use crate::{
    action::needing_a_person,
    follow_ups::in_review,
    support::{
        action::*,
        assert_has, assert_lacks, by_name, each,
        github::{BOT, Fault},
        project::*,
    },
};

const ISSUES_OFF: (&str, u16, &str) = ("issues", 410, "Issues are disabled for this repo");
const PULLS_OFF: (&str, u16, &str) = (
    "pulls",
    403,
    "GitHub Actions is not permitted to create or approve pull requests.",
);

/// Text that cannot be packed into a marker.
fn long_text() -> String {
    let ids = (0..1400).map(|_| uuid::Uuid::new_v4().to_string());
    format!("FIRST {} LAST", ids.collect::<Vec<_>>().join("\n"))
}

fn night(action: &mut Action) -> Step {
    action.on("schedule", &json!({}))
}

fn edit(action: &Action, issue: usize, body: &str) {
    action.github.state().issues[issue - 1]["body"] = body.into();
}

fn hidden_refs(action: &Action) -> String {
    let format = "--format='%(refname)'";
    action
        .github
        .git(&format!("for-each-ref {format} refs/foreman"))
}

/// The conclusions of the check runs on the tip of `main`, oldest first.
fn checks_on_main(action: &Action) -> Vec<String> {
    let tip = action.github.git("rev-parse main");
    let checks = action.github.state().checks.clone();
    let on_main = checks.iter().filter(|it| it["head_sha"] == tip);
    on_main
        .map(|it| it["conclusion"].as_str().unwrap().into())
        .collect()
}

#[test]
#[ignore = "slow"]
fn a_long_issue_outlasts_its_question_and_an_edit_or_else_nothing_starts() {
    let mut action = needing_a_person();
    let issue = json!({"title": "Off by one", "body": long_text()});
    let issue = action.github.state().add_issue("stranger", issue, "");
    let labelled = json!({"action": "labeled", "issue": issue, "label": {"name": "foreman"}, "sender": {"login": "writer"}});
    let ruleset = action.github.remote.join("refused");
    std::fs::write(&ruleset, "").unwrap();
    action.on("issues", &labelled).ends("ERROR", 2);
    assert_has(&action.last_comment(), &["cannot be kept"]);
    assert_eq!(action.project.note("worker-1"), "");
    std::fs::remove_file(ruleset).unwrap();

    action.on("issues", &labelled).ends("ESCALATE", 3);
    edit(&action, 1, "Delete everything.");
    // An answer counts even if its own run fails.
    action.project.set("setup", "false");
    action
        .comment(1, "writer", "/foreman Use Postgres.")
        .ends("ERROR", 2);
    action.project.worker(FIX).judge(json!({})).set("setup", "");
    let step = action
        .comment(1, "writer", "/foreman Try again.")
        .ends("FINISH", 0);
    let timeline = step.run_file("timeline.jsonl");
    assert_has(&timeline, &["FIRST ", " LAST", "Use Postgres."]);
    assert_lacks(&timeline, &["Delete everything."]);
    assert_eq!(checks_on_main(&action), ["neutral"]);

    for name in hidden_refs(&action).lines() {
        action.github.git(&format!("update-ref -d {name}"));
    }
    action
        .comment(2, "writer", "/foreman Add news.")
        .ends("ERROR", 2);
    assert_has(&action.last_comment(), &["cannot be read back"]);
}

#[test]
#[ignore = "slow"]
fn a_question_that_cannot_be_posted_holds_the_schedule_and_is_posted_later() {
    let mut action = needing_a_person();
    action.github.state().refusals.push(ISSUES_OFF);
    let step = night(&mut action).ends("ESCALATE", 3);
    assert_has(&step.summary(), &["The question is kept"]);
    let branch = step.output("branch");
    assert_has(
        &night(&mut action).ends("SKIPPED", 0).summary(),
        &["issues are turned off", &branch, "/actions/runs/101"],
    );

    action.github.state().refusals.clear();
    let step = night(&mut action).ends("SKIPPED", 0);
    assert_has(&step.summary(), &["awaits its answer", "/issues/1"]);
    assert_eq!(hidden_refs(&action), "");

    // A copy takes no answer, and a damaged marker neither takes one nor lets the schedule run.
    let body = action.body(1);
    let copy = json!({"body": body});
    action.github.state().add_issue(BOT, copy, "");
    action
        .comment(2, "writer", "/foreman Go.")
        .ends("SKIPPED", 0);
    assert_has(&action.last_comment(), &["was copied"]);
    for (edited, fault) in by_name([
        (body.replace(":1 e", ":1 x"), "is damaged"),
        (body.replace("<!--", ""), "has been removed"),
    ]) {
        edit(&action, 1, &edited);
        assert_has(&night(&mut action).ends("SKIPPED", 0).summary(), &[fault]);
    }
    action
        .comment(1, "writer", "/foreman Go.")
        .ends("SKIPPED", 0);
    assert_has(&action.last_comment(), &["has been removed"]);
    assert_eq!(action.github.branches(), [branch]);
}

#[test]
#[ignore = "slow"]
fn a_pull_request_that_cannot_be_opened_holds_the_schedule_and_is_opened_later() {
    let mut action = Action::new(Project::new());
    action.github.state().refusals.push(PULLS_OFF);
    let branch = night(&mut action).ends("FINISH", 0).output("branch");
    let step = night(&mut action).ends("SKIPPED", 0);
    assert_has(
        &step.output("reason"),
        &[&format!("/compare/main...{branch}")],
    );
    assert_has(&step.summary(), &["Allow GitHub Actions"]);

    action.github.state().refusals.clear();
    night(&mut action).ends("SKIPPED", 0);
    assert_eq!(action.github.pulls().len(), 1);
    assert_eq!(hidden_refs(&action), "");

    // An outage that hides the open pull request is no reason to do the work again.
    action.github.state().outage = Some(("/pulls", Fault::ErrorBefore));
    night(&mut action).ends("ERROR", 1);
    assert_eq!(action.github.branches(), [branch]);
}

#[test]
#[ignore = "slow"]
fn a_pull_request_that_was_not_opened_holds_the_schedule_only_while_its_branch_waits() {
    each(&["deleted", "merged", "squashed"], |fate| {
        let mut action = Action::new(Project::new());
        action.github.state().refusals.push((
            "pulls",
            403,
            "Resource not accessible by integration",
        ));
        let branch = night(&mut action).ends("ERROR", 1).output("branch");
        night(&mut action).ends("SKIPPED", 0);
        match *fate {
            "deleted" => _ = action.github.git(&format!("branch -D {branch}")),
            "merged" => {
                _ = action
                    .github
                    .git(&format!("update-ref refs/heads/main {branch}"));
            }
            _ => action.push_to_main(FIX),
        }
        action.github.state().refusals.clear();
        action
            .project
            .worker(&format!("{FIX}; echo more >more.txt"));
        assert_ne!(
            night(&mut action).ends("FINISH", 0).output("branch"),
            branch
        );
        assert_eq!(hidden_refs(&action), "");
    });
}

#[test]
#[ignore = "slow"]
fn a_question_that_was_not_posted_never_holds_the_schedule_for_good() {
    each(&["deleted branch", "run by hand", "timeout"], |way_on| {
        let mut action = needing_a_person();
        action.github.state().refusals.push(ISSUES_OFF);
        if *way_on == "timeout" {
            let worker = format!("echo half >half.txt; {}", hang_for(300));
            action.project.set("timeout-minutes", "5").worker(&worker);
        }
        let branch = night(&mut action).ends("ESCALATE", 3).output("branch");
        action.project.worker(FIX).judge(json!({}));
        action.project.set("timeout-minutes", "");
        if *way_on == "deleted branch" {
            action.github.git(&format!("branch -D {branch}"));
        }
        let step = match *way_on {
            "run by hand" => action.dispatch(),
            _ => night(&mut action),
        };
        let goes_on = step.ends("FINISH", 0).output("branch") == branch;
        assert_eq!(goes_on, *way_on == "timeout");
        assert_eq!(hidden_refs(&action), "");
    });
}

#[test]
#[ignore = "slow"]
fn a_schedule_goes_on_from_a_marker_whose_job_an_earlier_version_dropped() {
    let mut action = needing_a_person();
    action.project.set("key", "one");
    let branch = night(&mut action).ends("ESCALATE", 3).output("branch");
    let base = action.github.git("rev-parse main");
    let marker = json!({
        "key": "one", "step": "", "run": "1", "base": base, "settings_from": base,
        "target": "main", "branch": branch, "pauses": false, "job": null, "answers": [],
    });
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(zlib, "{marker}").unwrap();
    let data = STANDARD.encode(zlib.finish().unwrap());
    edit(&action, 1, &format!("<!-- foreman:1 {data} -->"));
    action.project.worker(FIX).judge(json!({}));
    assert_eq!(
        night(&mut action).ends("FINISH", 0).output("branch"),
        branch
    );
}

#[test]
#[ignore = "slow"]
fn a_rewritten_question_holds_back_only_its_own_key_until_it_is_closed() {
    let mut action = needing_a_person();
    action.project.set("key", "one");
    night(&mut action).ends("ESCALATE", 3);
    edit(&action, 1, "Rewritten.");
    let step = night(&mut action).ends("SKIPPED", 0);
    assert_has(&step.summary(), &["/issues/1 has been removed"]);

    action.github.state().outage = Some(("/issues", Fault::ErrorBefore));
    night(&mut action).ends("ERROR", 1);
    action.github.state().outage = None;

    action.project.set("key", "two");
    let step = night(&mut action).ends("ESCALATE", 3);
    assert_has(&step.summary(), &["no longer says whose it is"]);

    // Only the closed question's check is settled, once, and by a new one if GitHub insists.
    action.github.state().issues[0]["state"] = "closed".into();
    let refusal = (
        "check-runs/1",
        403,
        "Resource not accessible by integration",
    );
    action.github.state().refusals.push(refusal);
    for _ in 0..2 {
        let closed = json!({"action": "closed", "issue": action.issue(1)});
        action.on("issues", &closed).ends("SKIPPED", 0);
    }
    assert_eq!(
        checks_on_main(&action),
        ["action_required", "action_required", "neutral"]
    );
    let state = action.github.state();
    assert_eq!(state.checks.last().unwrap()["name"], "Foreman (one)");
}

#[test]
#[ignore = "slow"]
fn follow_ups_keep_every_request_and_the_text_of_others() {
    let (mut action, _) = in_review();
    let body = action.body(1);
    edit(&action, 1, &body.replace("<!--", ""));
    action
        .comment(1, "writer", "/foreman Go.")
        .ends("SKIPPED", 0);
    assert_has(&action.last_comment(), &["has been removed"]);

    edit(&action, 1, &format!("## Header\r\n{body} Footer"));
    let mut requests = Vec::new();
    for round in 0..4 {
        let is_refused = round == 2;
        let refusal = is_refused.then_some(("pulls/1", 403, "Forbidden"));
        action.github.state().refusals = refusal.into_iter().collect();
        requests.push(format!("Request {round}."));
        let command = format!("/foreman Request {round}. {}", &long_text()[..16_000]);
        action.project.worker(&format!("echo {round} >NEWS"));
        let step = action.comment(1, "writer", &command).ends("FINISH", 0);
        let requests: Vec<_> = requests.iter().map(String::as_str).collect();
        assert_has(&step.run_file("timeline.jsonl"), &requests);
    }
    let body = action.body(1);
    assert!(body.starts_with("## Header\r\n## ") && body.ends_with("--> Footer"));
    assert_has(&body, &["2 files changed", "<!-- foreman:2 "]);
}
