//! GitHub fails, or refuses.

use crate::{
    action::needing_a_person,
    support::{action::*, assert_has, each, github::Fault, project::*},
};

fn with_a_fault_at_each_call(new: fn() -> Action, outcome: &str, status: i32) {
    let mut clean = new();
    clean.dispatch().ends(outcome, status);
    let expected = (
        clean.github.issues().len(),
        clean.github.pulls().len(),
        clean.github.conclusions(),
    );
    let calls = clean.github.state().requests.len();
    let faults = (0..calls).flat_map(|call| {
        [
            Fault::ErrorBefore,
            Fault::RateLimit,
            Fault::ErrorAfter,
            Fault::DroppedAfter,
        ]
        .map(|fault| (call, fault))
    });
    each(&faults.collect::<Vec<_>>(), |fault| {
        let mut action = new();
        action.github.state().fault = Some(*fault);
        let step = action.dispatch().ends(outcome, status);
        let github = &action.github;
        assert_eq!(
            (
                github.issues().len(),
                github.pulls().len(),
                github.conclusions()
            ),
            expected,
            "{fault:?}\n{}",
            step.log
        );
        assert_eq!(
            (github.branches(), github.state().comments.len()),
            (vec![step.output("branch")], 0),
            "{fault:?}"
        );
        assert_eq!(
            github.git(&format!("rev-parse {}:", step.output("branch"))),
            clean
                .github
                .git(&format!("rev-parse {}:", step.output("branch")))
        );
    });
}

#[test]
fn a_fault_at_any_call_of_a_finish_loses_nothing_and_doubles_nothing() {
    with_a_fault_at_each_call(|| Action::new(Project::new()), "FINISH", 0);
}

#[test]
fn a_fault_at_any_call_of_an_escalation_loses_nothing_and_doubles_nothing() {
    with_a_fault_at_each_call(needing_a_person, "ESCALATE", 3);
}

#[test]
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
            "FINISH",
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
        let step = action
            .dispatch()
            .ends(outcome, if *outcome == "FINISH" { 0 } else { 3 });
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
    for (status, fix) in [(410, "issues are turned off"), (403, "`issues: write`")] {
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

#[test]
fn a_push_that_a_ruleset_refuses_is_never_a_finish() {
    let mut action = Action::new(Project::new());
    std::fs::write(action.github.remote.join("refused"), "").unwrap();
    assert_has(
        &action.dispatch().ends("ESCALATE", 3).summary(),
        &["not-delivered", "rulesets", "GH013"],
    );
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
fn a_push_token_that_has_expired_gives_way_to_the_workflows_own() {
    let mut action = Action::new(Project::new());
    action.project.set("push-token", "expired-token-123");
    action.dispatch().ends("FINISH", 0);
    assert_eq!(action.github.pulls().len(), 1);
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
        "; git remote set-url origin {}/octo/private",
        action.github.url
    );
    assert_has(
        &action.dispatch().ends("ERROR", 2).log,
        &["another repository"],
    );
}
