//! GitHub fails, or refuses.

use serde_json::{Value, json};

use crate::{
    action::needing_a_person,
    follow_ups::in_review,
    support::{
        action::*,
        assert_has, assert_lacks, by_name, each,
        github::{Fault, State},
        project::*,
    },
};

const FAULTS: [Fault; 4] = [
    Fault::ErrorBefore,
    Fault::RateLimit,
    Fault::ErrorAfter,
    Fault::DroppedAfter,
];

/// One way in which a workflow uses GitHub from start to end.
#[derive(Clone, Copy, Debug)]
enum Flow {
    Finish,
    Escalation,
    Check,
    Resume,
    FollowUp,
}

const FLOWS: [Flow; 5] = [
    Flow::Finish,
    Flow::Escalation,
    Flow::Check,
    Flow::Resume,
    Flow::FollowUp,
];

impl Flow {
    /// Runs the flow to its usual ending, on a GitHub that `misbehave` has set up.
    fn run(self, misbehave: impl FnOnce(&mut State)) -> Action {
        let (mut action, event_name, event) = self.set_up();
        action.github.state().requests.clear();
        misbehave(&mut action.github.state());
        let step = action.on(event_name, &event);
        match self {
            Self::Finish | Self::Resume | Self::FollowUp => step.ends("FINISH", 0),
            Self::Escalation | Self::Check => step.ends("ESCALATE", 3),
        };
        action
    }

    /// The workflow, with the name and the payload of the event that is to start it.
    fn set_up(self) -> (Action, &'static str, Value) {
        match self {
            Self::Finish => (Action::new(Project::new()), "workflow_dispatch", json!({})),
            Self::Escalation => (needing_a_person(), "workflow_dispatch", json!({})),
            Self::Check => {
                let mut action = Action::new(Project::new());
                action.project.set("job", "");
                let event = action.open_pull("echo 40 >answer.txt");
                (action, "pull_request", event)
            }
            Self::Resume => {
                let mut action = needing_a_person();
                action.dispatch().ends("ESCALATE", 3);
                action.project.worker(FIX).judge(json!({}));
                let event = action.comment_event(1, "writer", "/foreman Go on.");
                (action, "issue_comment", event)
            }
            Self::FollowUp => {
                let (action, _) = in_review();
                let event = action.review(1, "", &["/foreman Add news."]).remove(1);
                (action, "pull_request_review_comment", event)
            }
        }
    }
}

/// All that a run leaves on GitHub, apart from its text.
fn traces(action: &Action) -> String {
    let github = &action.github;
    let trees = github.git("for-each-ref --format='%(refname) %(tree)' refs/heads");
    let conclusions = github.conclusions();
    let state = github.state();
    let states: Vec<_> = state.issues.iter().map(|it| &it["state"]).collect();
    let comments = (state.comments.len(), state.review_comments.len());
    format!(
        "{trees} {conclusions:?} {states:?} {comments:?} {:?}",
        state.reactions
    )
}

/// Checks that `flow` leaves the same on GitHub when the first try of every call meets a fault.
fn assert_survives_first_tries(flow: Flow, faults: &[Fault]) {
    let expected = traces(&flow.run(|_| {}));
    for fault in faults {
        let action = flow.run(|github| github.fault_at_first_try = Some(*fault));
        assert_eq!(traces(&action), expected, "{fault:?}");
    }
}

#[test]
#[ignore = "slow"]
fn a_fault_at_the_first_try_of_every_call_loses_nothing_and_doubles_nothing() {
    let cases = [
        (Flow::Finish, &FAULTS[..]),
        (Flow::Escalation, &[Fault::ErrorBefore, Fault::DroppedAfter]),
        (Flow::Check, &[Fault::RateLimit, Fault::ErrorAfter]),
    ];
    each(&cases, |(flow, faults)| {
        assert_survives_first_tries(*flow, faults);
    });
}

#[test]
#[ignore = "slow"]
fn each_flow_survives_each_fault_at_the_first_try_of_every_call() {
    each(&FLOWS, |flow| assert_survives_first_tries(*flow, &FAULTS));
}

/// The fake cannot tell such a call from a retry, so each needs a run of its own. A write gets
/// every fault. A read has no effect to lose or to double, so each gets one.
#[test]
#[ignore = "slow"]
fn each_flow_survives_a_fault_at_a_call_that_repeats_an_earlier_one() {
    for flow in FLOWS {
        let clean = flow.run(|_| {});
        let expected = traces(&clean);
        let requests = clean.github.state().requests.clone();
        let mut cases = Vec::new();
        for (index, request) in requests.iter().enumerate() {
            if !requests[..index].iter().any(|it| it.is_same_as(request)) {
                continue;
            }
            let is_a_read = request.method == "GET" || request.path.ends_with("git-upload-pack");
            let faults = if is_a_read {
                vec![FAULTS[index % FAULTS.len()]]
            } else {
                FAULTS.to_vec()
            };
            let call = format!("{flow:?}: {} {}", request.method, request.path);
            cases.extend(faults.into_iter().map(|fault| (call.clone(), index, fault)));
        }
        each(&cases, |(_, index, fault)| {
            let action = flow.run(|github| github.fault = Some((*index, *fault)));
            assert_eq!(traces(&action), expected);
        });
    }
}

#[test]
#[ignore = "slow"]
fn a_refusal_is_named_with_its_fix_and_the_other_reports_still_go_out() {
    let denied = "Resource not accessible by integration";
    // The refusal, the outcome, the fix, and how many checks, issues and pull requests there are.
    let cases = [
        (
            ("check-runs", 403, denied),
            "FINISH",
            "`checks: write`",
            (0, 0, 1),
        ),
        (
            ("pulls", 403, denied),
            "ERROR",
            "`pull-requests: write`",
            (2, 0, 0),
        ),
        (
            (
                "pulls",
                403,
                "GitHub Actions is not permitted to create or approve pull requests.",
            ),
            "FINISH",
            "/compare/main...foreman/",
            (2, 0, 0),
        ),
        (
            ("receive-pack", 403, denied),
            "ESCALATE",
            "`contents: write`",
            (1, 1, 0),
        ),
    ];
    each(&cases, |(refusal, outcome, fix, counts)| {
        let mut action = Action::new(Project::new());
        action.github.state().refusals.push(*refusal);
        let step = action.dispatch().ends(
            outcome,
            match *outcome {
                "FINISH" => 0,
                "ERROR" => 1,
                _ => 3,
            },
        );
        assert_has(&step.summary(), &[fix]);
        assert_has(&step.run_file("work.patch"), &["+42"]);
        assert_eq!(
            (
                action.github.conclusions().len(),
                action.github.issues().len(),
                action.github.pulls().len()
            ),
            *counts
        );
    });
    for (status, fix) in by_name([(410, "issues are turned off"), (403, "`issues: write`")]) {
        let mut action = needing_a_person();
        action
            .github
            .state()
            .refusals
            .push(("issues", status, denied));
        action.dispatch().ends("ESCALATE", 3);
        assert_has(
            action.github.state().checks[0]["output"]["summary"]
                .as_str()
                .unwrap(),
            &[fix, "What should the worker do?"],
        );
    }
}

/// A run whose branch and commit message hold words that git and GitHub use in their errors.
fn with_misleading_names() -> Action {
    let mut action = Action::new(Project::new());
    action
        .project
        .set("key", "workflow-denied-rejected-timeout")
        .set(
            "job",
            "Fix the workflow: permission denied, [rejected], timeout, error: 403.",
        );
    action
}

#[test]
fn a_push_that_a_ruleset_refuses_is_never_a_finish_and_is_not_tried_again() {
    let mut action = with_misleading_names();
    std::fs::write(action.github.remote.join("refused"), "").unwrap();
    let summary = action.dispatch().ends("ESCALATE", 3).summary();
    assert_has(&summary, &["not-delivered", "rulesets", "GH013"]);
    assert_lacks(
        &summary,
        &["may change workflows", "may not change", "contents: write"],
    );
    assert_eq!(action.github.count_requests("git-receive-pack"), 1);
}

#[test]
fn a_push_without_the_permission_is_not_blamed_on_workflow_files() {
    let mut action = with_misleading_names();
    action
        .github
        .state()
        .refusals
        .push(("receive-pack", 403, "Forbidden"));
    let summary = action.dispatch().ends("ESCALATE", 3).summary();
    assert_has(&summary, &["`contents: write`"]);
    assert_lacks(&summary, &["push-token", "rulesets"]);
    let state = action.github.state();
    let pushes = state
        .requests
        .iter()
        .filter(|request| request.query.contains("receive-pack"));
    assert_eq!(pushes.count(), 2, "the probe at the start, and one push");
}

#[test]
#[ignore = "slow"]
fn an_outage_before_the_worker_exits_1_and_asks_for_another_run() {
    let assert_asks_for_another_run = |step: Step| {
        let step = step.ends("ERROR", 1);
        assert_has(
            &step.summary(),
            &["GitHub could not be reached, so run the job again"],
        );
        assert_lacks(&step.log, &["deleted", "`permissions`", "token"]);
    };
    let mut action = needing_a_person();
    action.dispatch().ends("ESCALATE", 3);
    for outage in by_name([
        ("/issues/1", Fault::ErrorBefore),
        ("/user", Fault::RateLimit),
        ("/permission", Fault::DroppedAfter),
        ("/info/refs", Fault::ErrorBefore),
        ("/info/refs", Fault::RateLimit),
        ("/info/refs", Fault::DroppedAfter),
        ("/git-upload-pack", Fault::ErrorBefore),
    ]) {
        action.github.state().outage = Some(outage);
        assert_asks_for_another_run(action.comment(1, "writer", "/foreman Go on."));
    }

    let mut action = needing_a_person();
    action.project.set("job", "");
    let pull = action.open_pull(FIX);
    action.github.state().outage = Some(("/compare/", Fault::RateLimit));
    assert_asks_for_another_run(action.on("pull_request", &pull));
}

#[test]
fn a_deleted_branch_or_a_rejected_token_is_no_outage() {
    let mut action = needing_a_person();
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    action.github.git(&format!("branch -D {branch}"));
    let log = action
        .comment(1, "writer", "/foreman Go on.")
        .ends("ERROR", 2)
        .log;
    assert_has(&log, &["if it was deleted"]);
    assert_lacks(&log, &["could not be reached"]);

    let pull = action.open_pull(FIX);
    action.project.set("github-token", "expired-token-123");
    for step in [
        action.comment(1, "writer", "/foreman Go on."),
        action.on("pull_request", &pull),
    ] {
        let log = step.ends("ERROR", 2).log;
        assert_has(&log, &["the token was rejected"]);
        assert_lacks(&log, &["could not be reached", "deleted"]);
    }
}

#[test]
fn an_unknown_assignee_does_not_cost_the_question() {
    let mut action = needing_a_person();
    action.project.set("assignees", "stranger");
    assert_has(
        &action.dispatch().ends("ESCALATE", 3).summary(),
        &["check `labels` and `assignees`"],
    );
    assert_eq!(action.github.issues().len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_push_token_that_has_expired_gives_way_to_the_workflows_own() {
    let mut action = Action::new(Project::new());
    action.project.set("push-token", "expired-token-123");
    action.dispatch().ends("FINISH", 0);
    assert_eq!(action.github.pulls().len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_push_token_that_has_expired_does_not_stop_a_fetch_or_hide_a_branch() {
    let mut action = needing_a_person();
    action.dispatch().ends("ESCALATE", 3);
    action
        .project
        .worker(FIX)
        .judge(json!({}))
        .set("push-token", "expired-token-123");
    let summary = action
        .comment(1, "writer", "/foreman Go on.")
        .ends("FINISH", 0)
        .summary();
    assert_has(&summary, &["`push-token` was rejected"]);
    assert_lacks(&summary, &["cannot be pushed"]);

    let mut action = Action::new(Project::new());
    action.project.set("push-token", "expired-token-123");
    action.github.git("branch foreman main");
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["rename or delete it"],
    );
}

#[test]
fn a_checkout_that_cannot_or_must_not_be_pushed_is_refused_before_the_worker() {
    let mut action = Action::new(Project::new());
    action.github.git("branch foreman main");
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["rename or delete it"],
    );
    action.checkout += &format!(
        "; git remote set-url origin {}/xocto/demo",
        action.github.url
    );
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["another repository"],
    );
}
