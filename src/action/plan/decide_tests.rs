//! Tests of which run, or which skip, each event leads to.
//!
//! The decision does no I/O, so each test states the trigger, the step's job and the facts as plain
//! values. A marker is what an earlier run stored with its question, for the answer to go on from.

use serde_json::{from_value, json};

use super::{
    command::CommentCommand,
    conversation::CommandContext,
    decide::{PlanFacts, Planned, key_for, plan},
    request::{RequestSource, RunRequest},
    run_plan::{JobOrigin, RunKind, RunPlan},
    trigger::{SkipReason, Trigger},
};
use crate::{
    action::marker::Marker,
    delivery::WorkBranch,
    github::{IssueNumber, PullEvent, PullNumber},
    model::{CommitId, Gate, TreeId},
    secrets::Redactor,
    session::continuation::{Answer, Approvable},
    settings::Settings,
};

const SECRET: &str = "c0rrect-horse-battery";

/// The facts of a job with the key `nightly`, on a checkout of `main`.
fn facts() -> PlanFacts {
    PlanFacts {
        key: "nightly".into(),
        repository: "octo/demo".into(),
        head: CommitId::new("checked-out"),
        base: CommitId::new("checked-out"),
        branch: "main".into(),
        merge_base: Some(CommitId::new("merge-base")),
        ..PlanFacts::default()
    }
}

fn settings(job: &str) -> Settings {
    Settings {
        job: job.into(),
        ..Settings::default()
    }
}

fn planned(trigger: Trigger, job: &str, facts: PlanFacts) -> anyhow::Result<Planned> {
    plan(
        trigger,
        settings(job),
        facts,
        &Redactor::new([SECRET.to_owned()]),
    )
}

/// The plan, where a run is expected.
fn run(trigger: Trigger, job: &str, facts: PlanFacts) -> RunPlan {
    match planned(trigger, job, facts).unwrap() {
        Planned::Run(plan) => *plan,
        other => panic!("no run: {other:?}"),
    }
}

/// The reason, where a skip is expected.
fn skip(trigger: Trigger, job: &str, facts: PlanFacts) -> SkipReason {
    match planned(trigger, job, facts).unwrap() {
        Planned::Skip(reason) => reason,
        other => panic!("not skipped: {other:?}"),
    }
}

/// The message, where an error is expected.
fn refusal(trigger: Trigger, job: &str, facts: PlanFacts) -> String {
    planned(trigger, job, facts).unwrap_err().to_string()
}

/// The event of pull request 7, whose branch is in `repository`.
fn pull_from(repository: &str) -> Box<PullEvent> {
    let head = json!({"sha": "head", "ref": "feature", "repo": {"full_name": repository}});
    let pull = json!({"number": 7, "title": "Title", "body": "One\r\nTwo", "head": head, "base": {"sha": "base"}});
    from_value(json!({"pull_request": pull})).unwrap()
}

/// The label `name` being added to issue 3.
fn label(name: &str) -> Trigger {
    let issue = json!({"number": 3, "title": "Off by one", "body": "It says 41."});
    Trigger::Label(from_value(json!({"issue": issue, "label": {"name": name}})).unwrap())
}

/// An offer to approve `tree`, which changes a protected path.
fn approvable(tree: &str) -> Option<Approvable> {
    Some(Approvable {
        tree: TreeId::new(tree),
        gates: vec![Gate::ProtectedPaths],
    })
}

/// The marker of a question about pull request 7, with saved work and one earlier answer.
fn marker() -> Marker {
    Marker {
        key: "nightly".into(),
        base: CommitId::new("original-base"),
        settings_from: CommitId::new("original-settings"),
        target: "feature".into(),
        pull: Some(PullNumber(7)),
        branch: Some("foreman/nightly/1".into()),
        approvable: approvable("tree"),
        job: Some("The first job.".into()),
        answers: vec![Answer {
            by: "ann".into(),
            text: "Earlier.".into(),
            question: None,
        }],
        ..Marker::default()
    }
}

/// Bob's `command` on issue 9, whose question has `marker`. `offered` is what the question offered
/// for approval when he wrote.
fn reply(command: CommentCommand, marker: Marker, offered: Option<Approvable>) -> Trigger {
    Trigger::Command(Box::new(CommandContext {
        request: RunRequest {
            issue: IssueNumber(9),
            by: "bob".into(),
            source: RequestSource::Comment(1.into()),
            at: None,
            command: Some(command.clone()),
        },
        command,
        pull: None,
        delivered: None,
        question_then: Some(Marker {
            approvable: offered,
            ..marker.clone()
        }),
        question: Some(marker),
    }))
}

#[test]
fn a_dispatch_works_from_the_checkout_and_needs_a_job() {
    let plan = run(Trigger::Dispatch, "# Fix it\nNow.", facts());
    assert_eq!(plan.kind, RunKind::Job(JobOrigin::Branch));
    assert_eq!(plan.base.as_str(), "checked-out");
    assert_eq!(plan.target, "main");
    assert_eq!(plan.subject(), "Fix it");
    assert_eq!(
        plan.destination("5").branch,
        WorkBranch::New("foreman/nightly/5".into())
    );
    assert!(refusal(Trigger::Dispatch, "", facts()).contains("the job is empty"));
}

#[test]
fn only_a_schedule_waits_for_a_review_or_an_answer() {
    let url = String::from("page");
    let in_review = || PlanFacts {
        open_pull_url: Some(url.clone()),
        ..facts()
    };
    let asked = PlanFacts {
        waits_for: Some(SkipReason::AwaitsAnswer { url: url.clone() }),
        ..facts()
    };
    assert_eq!(
        skip(Trigger::Schedule, "Job", in_review()),
        SkipReason::AwaitsReview { url: url.clone() }
    );
    assert_eq!(
        skip(Trigger::Schedule, "Job", asked),
        SkipReason::AwaitsAnswer { url: url.clone() }
    );
    assert_eq!(
        run(Trigger::Schedule, "Job", facts()).kind,
        RunKind::Job(JobOrigin::Branch)
    );
    assert_eq!(
        run(Trigger::Dispatch, "Job", in_review()).kind,
        RunKind::Job(JobOrigin::Branch)
    );
}

#[test]
fn a_job_on_a_pull_request_starts_at_its_head_with_the_settings_of_its_base() {
    let plan = run(Trigger::Pull(pull_from("Octo/Demo")), "Job", facts());
    assert_eq!(plan.kind, RunKind::Job(JobOrigin::Pull(PullNumber(7))));
    assert_eq!(plan.base.as_str(), "head");
    assert_eq!(plan.settings_from.as_str(), "base");
    assert_eq!(plan.target, "feature");
}

#[test]
fn no_job_is_done_on_a_fork_or_on_foremans_own_commits() {
    assert_eq!(
        skip(Trigger::Pull(pull_from("stranger/demo")), "Job", facts()),
        SkipReason::Fork
    );
    let own = PlanFacts {
        head_is_foremans: true,
        ..facts()
    };
    assert_eq!(
        skip(Trigger::Pull(pull_from("octo/demo")), "Job", own),
        SkipReason::OwnCommits
    );
}

#[test]
fn a_pull_request_with_no_job_is_checked_against_its_merge_base_and_its_description() {
    let plan = run(Trigger::Pull(pull_from("stranger/demo")), "", facts());
    assert!(!plan.kind.has_worker());
    assert_eq!(plan.base.as_str(), "merge-base");
    assert_eq!(
        plan.settings.job,
        "Do what this pull request describes.\n\nTitle\n\nOne\nTwo"
    );
}

#[test]
fn a_forks_code_never_runs_beside_a_secret() {
    let with_secrets = || PlanFacts {
        has_secrets: true,
        ..facts()
    };
    let fork = pull_from("stranger/demo");
    let privileged = PullEvent {
        is_privileged: true,
        ..*fork.clone()
    };
    assert!(refusal(Trigger::Pull(fork), "", with_secrets()).contains("beside secrets"));
    assert!(refusal(Trigger::Pull(Box::new(privileged)), "", facts()).contains("beside secrets"));
    let own = run(Trigger::Pull(pull_from("octo/demo")), "", with_secrets());
    assert_eq!(own.kind.pull(), Some(PullNumber(7)));
}

#[test]
fn a_labelled_issue_comes_before_the_steps_own_job() {
    let plan = run(label("Foreman"), "Add a test.", facts());
    assert_eq!(
        plan.settings.job,
        "Resolve this issue: Off by one\n\nIt says 41.\n\nAdd a test."
    );
    assert_eq!(plan.kind.asks_on(), Some(IssueNumber(3)));
    assert_eq!(skip(label("bug"), "", facts()), SkipReason::OtherLabel);
}

#[test]
fn issues_and_jobs_on_pull_requests_have_keys_of_their_own() {
    let pull = Trigger::Pull(pull_from("octo/demo"));
    assert_eq!(key_for(&pull, &settings("Job"), "step"), "step-pr-7");
    assert_eq!(key_for(&pull, &settings(""), "step"), "step");
    assert_eq!(
        key_for(&label("foreman"), &settings(""), "step"),
        "step-issue-3"
    );
    let resumed = reply(CommentCommand::Approve, marker(), None);
    assert_eq!(key_for(&resumed, &settings("Job"), "step"), "nightly");
}

#[test]
fn an_answer_continues_the_stored_job_and_would_be_stored_with_it() {
    let answer = CommentCommand::Answer("Later.".into());
    let plan = run(reply(answer, marker(), None), "A reworded job.", facts());
    assert!(plan.settings.job.starts_with("The first job."));
    assert!(
        plan.settings
            .job
            .ends_with("from ann:\nEarlier.\n\nAnswer from bob:\nLater.")
    );
    assert_eq!(
        plan.destination("5").branch,
        WorkBranch::Saved("foreman/nightly/1".into())
    );

    let mut expected = Marker {
        branch: None,
        approvable: None,
        ..marker()
    };
    expected.answers.push(Answer {
        by: "bob".into(),
        text: "Later.".into(),
        question: None,
    });
    assert_eq!(plan.to_marker(), expected);
}

#[test]
fn an_issue_with_a_copied_marker_is_no_job_unless_it_only_quotes_that() {
    let labelled = |body: &str| {
        let mut trigger = label("foreman");
        if let Trigger::Label(event) = &mut trigger {
            event.issue.body = body.into();
        }
        trigger
    };
    let line = marker().into_line().unwrap();
    let copy = labelled(&format!("Text {line}\nMore"));
    assert_eq!(skip(copy, "", facts()), SkipReason::LabelOnACopy);
    let plan = run(labelled(&format!("```\n{line}\n```")), "", facts());
    assert_eq!(plan.kind.job_issue(), Some(IssueNumber(3)));
}

#[test]
fn an_approval_holds_only_for_what_its_sender_was_shown() {
    let plan = run(
        reply(CommentCommand::Approve, marker(), approvable("tree")),
        "",
        facts(),
    );
    assert!(matches!(plan.kind, RunKind::Approve { by, .. } if by == "bob"));

    let nothing_offered = Marker {
        approvable: None,
        ..marker()
    };
    for (case, marker, offered) in [
        (
            "other work was shown",
            marker(),
            approvable("an earlier tree"),
        ),
        ("the offer came later", marker(), None),
        ("nothing is offered", nothing_offered, None),
    ] {
        let trigger = reply(CommentCommand::Approve, marker, offered);
        let result = planned(trigger, "", facts());
        assert!(
            matches!(result, Ok(Planned::Skip(SkipReason::NothingToApprove))),
            "{case}: {result:?}"
        );
    }
}

#[test]
fn a_secret_in_the_job_or_an_answer_reaches_the_worker_but_no_post() {
    let marker = Marker {
        job: Some(SECRET.into()),
        ..marker()
    };
    let plan = run(
        reply(CommentCommand::Answer(SECRET.into()), marker, None),
        SECRET,
        facts(),
    );
    assert_eq!(plan.settings.job.matches(SECRET).count(), 2);
    assert_eq!(plan.subject(), "[REDACTED]");
    assert!(!format!("{:?}", plan.to_marker()).contains(SECRET));
}
