//! The policy under random events, for each mode: a job, an approval and a pull-request check.

use foreman::{
    model::{
        Action, AgentError, Answers, CheckResult, CommitId, Event, Exit, Finding, FindingKind,
        Gate, Inspection, Mode, Outcome, ProbeOutcome, Rule, Start, TreeId, TreeState, Waiver,
    },
    policy::{Effect, Policy, Task},
    secrets::Redacted,
    timeline::Timeline,
};
use proptest::{
    prelude::*,
    sample::{Index, select, subsequence},
};
use serde_json::{Value, json};

use crate::support::{
    project, seeded,
    simulation::{Simulation, assert_replays, tool_call},
};

const DEADLINE_SECONDS: u64 = 30 * 60;
const GATES: [Gate; 8] = [
    Gate::Warnings,
    Gate::Changed,
    Gate::Verify,
    Gate::Secrets,
    Gate::ProtectedPaths,
    Gate::Tests,
    Gate::Judge,
    Gate::Verifier,
];
const ASSESSED: [&str; 6] = [
    "ready_to_finish",
    "tests_sufficient",
    "needs_verification",
    "worker_stuck",
    "needs_human",
    "agents_md_drift",
];
const ABOUT_THE_REPLY: [&str; 6] = [
    "next_action_announced",
    "unfinished_reported",
    "blocked",
    "needs_permission",
    "postponed",
    "refused",
];

/// A change to how later tasks come out.
#[derive(Clone, Debug)]
enum Condition {
    Judge(Value),
    Review(Value),
    VerifyPasses(bool),
    Finding(Option<FindingKind>),
    Verdict(Option<bool>),
    GivesAProbe(bool),
    ProbesPass { before: bool, after: bool },
    Delivers(bool),
}

/// Something that happens.
#[derive(Clone, Debug)]
enum Move {
    Set(Condition),
    Wait(u64),
    Edit,
    Reply(&'static str),
    Fail(AgentError),
    /// An earlier event comes again, out of its time.
    Echo(Index),
    DeliverSteering,
    Wake,
    FailATool,
    /// Another process takes the run over.
    Restore,
}

#[derive(Clone, Debug)]
struct Case {
    has_verify: bool,
    require_verifier: bool,
    steers: bool,
    max_resumes: u64,
    max_retries: u64,
    at_start: Vec<Condition>,
    moves: Vec<Move>,
}

fn answers(ids: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let answer = prop::option::weighted(0.9, 0.0..=1.0f64);
    let changes = prop::collection::vec((select(ids), answer), 0..3);
    prop_oneof![
        9 => changes.prop_map(|changes| changes.into_iter().map(|(id, answer)| (id, json!(answer))).collect()),
        1 => Just(Value::Null),
    ]
}

fn conditions() -> impl Strategy<Value = Condition> {
    let kinds = &[
        FindingKind::Secret,
        FindingKind::ProtectedPath,
        FindingKind::TestSkipped,
    ][..];
    prop_oneof![
        2 => answers(&ASSESSED).prop_map(Condition::Judge),
        2 => answers(&ABOUT_THE_REPLY).prop_map(Condition::Review),
        2 => any::<bool>().prop_map(Condition::VerifyPasses),
        2 => prop::option::of(select(kinds)).prop_map(Condition::Finding),
        2 => any::<Option<bool>>().prop_map(Condition::Verdict),
        2 => prop::bool::weighted(0.8).prop_map(Condition::GivesAProbe),
        2 => any::<[bool; 2]>().prop_map(|[before, after]| Condition::ProbesPass { before, after }),
        1 => prop::bool::weighted(0.8).prop_map(Condition::Delivers),
    ]
}

fn moves() -> impl Strategy<Value = Move> {
    let errors = &[AgentError::Outage, AgentError::Crash, AgentError::Overflow][..];
    prop_oneof![
        11 => conditions().prop_map(Move::Set),
        3 => (0..400u64).prop_map(Move::Wait),
        3 => Just(Move::Edit),
        3 => select(&["Done.", "Done.", "DISPUTE P1: no.", ""][..]).prop_map(Move::Reply),
        1 => select(errors).prop_map(Move::Fail),
        1 => any::<Index>().prop_map(Move::Echo),
        3 => select(vec![Move::DeliverSteering, Move::Wake, Move::FailATool]),
        1 => Just(Move::Restore),
    ]
}

prop_compose! {
    fn cases()(
        has_verify in any::<bool>(),
        require_verifier in any::<bool>(),
        steers in any::<bool>(),
        max_resumes in 0..4u64,
        max_retries in 0..3u64,
        at_start in prop::collection::vec(conditions(), 0..5),
        moves in prop::collection::vec(moves(), 0..50),
    ) -> Case {
        Case { has_verify, require_verifier, steers, max_resumes, max_retries, at_start, moves }
    }
}

fn saved_work() -> TreeState {
    TreeState {
        tree: TreeId::new("saved"),
        head: CommitId::new("head"),
        files: 1,
        commits: 1,
        ..TreeState::default()
    }
}

fn set(run: &mut Simulation, condition: Condition) {
    match condition {
        Condition::Judge(answers) => run.usual = answers,
        Condition::Review(answers) => run.review = answers,
        Condition::VerifyPasses(passes) => run.verify = Exit::Code(if passes { 0 } else { 1 }),
        Condition::Finding(kind) => {
            let finding =
                kind.map(|kind| Finding::new(kind, Redacted::literal("a"), 1, Redacted::default()));
            run.findings = Vec::from_iter(finding);
        }
        Condition::Verdict(verdict) => run.verdict = verdict,
        Condition::GivesAProbe(gives) => run.gives_a_probe = gives,
        Condition::ProbesPass { before, after } => {
            run.probes_pass_on_the_old_code = before;
            run.probes_pass = after;
        }
        Condition::Delivers(delivers) => run.delivers = delivers,
    }
}

fn make(run: &mut Simulation, step: Move) {
    match step {
        Move::Set(condition) => set(run, condition),
        Move::Wait(seconds) => _ = run.wait(seconds),
        Move::Edit => _ = run.edit(),
        Move::Reply(reply) => _ = run.reply(reply).wait(60),
        Move::Fail(error) => _ = run.fail(error),
        Move::Echo(index) => match index.get(&run.timeline.records).event.clone() {
            Event::Decided(_) | Event::Ended(_) => {}
            event => run.feed(event),
        },
        Move::DeliverSteering => run.deliver_steering(),
        Move::Wake => run.feed(Event::Woke),
        Move::FailATool => run.finish_tool(tool_call("Bash", "make", "no", true)),
        Move::Restore => run.restore(),
    }
}

/// Plays the case, checks what holds for every run, and returns the timeline up to its ending.
fn play(case: Case, mode: Mode) -> Timeline {
    let mut run = Simulation::unstarted(|start| {
        start.mode = mode;
        start.worker.steers = case.steers;
        start.settings.verify.take_if(|_| !case.has_verify);
        start.settings.require_verifier = case.require_verifier;
        start.settings.max_resumes = case.max_resumes;
        start.settings.max_retries = case.max_retries;
        start.settings.timeout_minutes = DEADLINE_SECONDS as f64 / 60.0;
    });
    for condition in case.at_start {
        set(&mut run, condition);
    }
    run.start();
    for step in case.moves {
        make(&mut run, step);
    }
    run.wait(DEADLINE_SECONDS);

    let mut timeline = run.timeline;
    assert_replays(&timeline);
    assert!(count(&timeline, Action::ResumeWorker) <= case.max_resumes);
    assert!(count(&timeline, Action::RetryWorker) <= case.max_retries);
    assert_eq!(
        count(&timeline, Action::Finish) + count(&timeline, Action::Escalate),
        1
    );
    let ended = timeline
        .records
        .iter()
        .position(|record| matches!(record.event, Event::Ended(_)));
    timeline
        .records
        .truncate(ended.expect("every run ends") + 1);
    assert!(timeline.duration_ms() <= DEADLINE_SECONDS * 1000);
    if count(&timeline, Action::Finish) == 1 {
        assert_finish_was_earned(&timeline);
    }
    timeline
}

/// A resume after an outage is free.
fn count(timeline: &Timeline, action: Action) -> u64 {
    let decisions = timeline.interventions().map(|(_, decision)| decision);
    decisions
        .filter(|decision| decision.action == action)
        .filter(|decision| (action, decision.rule) != (Action::ResumeWorker, Rule::ProviderOutage))
        .count() as u64
}

fn last_inspection(timeline: &Timeline) -> Option<&Inspection> {
    timeline.last(|event| match event {
        Event::Inspected(inspection) => Some(inspection.as_ref()),
        _ => None,
    })
}

fn answer(answers: &Answers, id: &str) -> Option<f64> {
    answers.get(&id.into())
}

/// The gates that a person's approval covers for this tree.
fn waived_gates(start: &Start, tree: &TreeId) -> Vec<Gate> {
    match &start.mode {
        Mode::Approved { waiver, .. } if waiver.tree == *tree => waiver.gates.clone(),
        _ => Vec::new(),
    }
}

/// Whether the last run of a probe on `tree` was one that only the old code passes. No verifier of
/// these runs withdraws a probe.
fn shows_a_regression(timeline: &Timeline, tree: &TreeId) -> bool {
    let last = timeline.last(|event| match event {
        Event::Probed(results) if results.tree == *tree => results.probes.last(),
        _ => None,
    });
    last.is_some_and(|probe| probe.outcome() == ProbeOutcome::Regression)
}

/// From the facts in the timeline, and not from the policy's own report of its gates.
fn assert_finish_was_earned(timeline: &Timeline) {
    let start = &timeline.start;
    let inspection = last_inspection(timeline).unwrap();
    let verdict = timeline.last(|event| match event {
        Event::VerifierEnded(ended) if ended.tree == inspection.tree => {
            Some(ended.verdict.as_ref())
        }
        _ => None,
    });
    let has_a_probe = verdict
        .flatten()
        .is_some_and(|it| it.probes().next().is_some());
    let verdict = verdict.flatten().map(|verdict| verdict.pass);
    let answers = &timeline.assessments().last().unwrap().1.judgement.answers;
    let waived = waived_gates(start, &inspection.tree);

    assert!(timeline.saved().unwrap().problem.is_none());
    for finding in &inspection.findings {
        match finding.kind {
            FindingKind::ProtectedPath => assert!(waived.contains(&Gate::ProtectedPaths)),
            FindingKind::TestSkipped => assert!(waived.contains(&Gate::Tests)),
            other => panic!("no approval covers the finding {other}"),
        }
    }
    assert!(verdict != Some(false) || waived.contains(&Gate::Verifier));
    assert!(!shows_a_regression(timeline, &inspection.tree) || waived.contains(&Gate::Verifier));
    let warnings = ["worker_stuck", "needs_human", "agents_md_drift"];
    assert!(
        warnings.iter().all(|id| answer(answers, id) < Some(0.8))
            || waived.contains(&Gate::Warnings)
    );
    let verify_passed = inspection.verify.as_ref().map(|run| run.exit.passed());
    assert!(verify_passed != Some(false) || waived.contains(&Gate::Verify));
    if inspection.tree == start.start_tree {
        assert_eq!(verdict, Some(true));
        return;
    }
    let gates = [
        "ready_to_finish",
        "requirements_satisfied",
        "tests_sufficient",
    ];
    assert!(
        gates.iter().all(|id| answer(answers, id) >= Some(0.75))
            || waived.contains(&Gate::Judge)
            || has_a_probe
    );
    let judge_wants_no_verifier = !start.settings.require_verifier
        && answer(answers, "needs_verification").is_some_and(|answer| answer < 0.65);
    let needs_no_verifier =
        verify_passed.is_some() && (judge_wants_no_verifier || !start.mode.allows_verifier());
    assert!(verdict == Some(true) || needs_no_verifier || waived.contains(&Gate::Verifier));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_job_ends_within_its_budgets_and_finishes_only_on_the_facts(case in cases()) {
        let timeline = play(case, Mode::Work);
        let ending = timeline.ending().unwrap();
        prop_assert_eq!(ending.follow_up.is_some(), ending.outcome == Outcome::Escalate);
        let approvable = ending.follow_up.iter().flat_map(|follow_up| &follow_up.approvable);
        prop_assert!(approvable.into_iter().all(|gate| ![Gate::Secrets, Gate::Changed].contains(gate)));
    }

    #[test]
    fn an_approval_waives_only_its_gates_on_its_tree_and_never_a_secret(
        case in cases(),
        gates in subsequence(&GATES[..], 0..=8),
        is_for_this_tree in prop::bool::weighted(0.8),
    ) {
        let tree = if is_for_this_tree { saved_work().tree } else { TreeId::new("earlier") };
        let waiver = Waiver { by: "writer".into(), tree, gates };
        play(case, Mode::Approved { work: saved_work(), waiver });
    }

    #[test]
    fn a_check_with_a_verifier_starts_no_worker_and_asks_nobody(case in cases()) {
        let timeline = play(case, Mode::GatesOnly { work: saved_work(), has_verifier: true });
        let of_a_worker = [Action::StartWorker, Action::ResumeWorker, Action::RetryWorker];
        prop_assert!(timeline.interventions().all(|(_, it)| !of_a_worker.contains(&it.action)));
        let ending = timeline.ending().unwrap();
        prop_assert_eq!(ending.check.is_some(), ending.outcome == Outcome::Escalate);
        prop_assert_eq!((&ending.question, &ending.follow_up), (&None, &None));
    }

    #[test]
    fn a_plain_check_runs_no_agent_and_fails_for_a_red_verify_or_a_secret(case in cases()) {
        let timeline = play(case, Mode::GatesOnly { work: saved_work(), has_verifier: false });
        prop_assert_eq!(timeline.interventions().count(), 1);
        let ending = timeline.ending().unwrap();
        let inspection = last_inspection(&timeline).unwrap();
        let is_red = inspection.verify.as_ref().is_some_and(|run| !run.exit.passed());
        let has_secret = inspection.findings.iter().any(|finding| finding.kind == FindingKind::Secret);
        let expected = match ending.outcome {
            _ if is_red || has_secret => Some(CheckResult::Failed),
            Outcome::Finish => None,
            _ => Some(CheckResult::Neutral),
        };
        prop_assert_eq!(ending.check, expected);
        prop_assert_eq!((&ending.question, &ending.follow_up), (&None, &None));
    }
}

/// A reply or a result, whether or not that was asked for.
fn attached_event(kind: u8, answer: f64) -> Event {
    let answers = project::answers(json!({
        "next_action_announced": answer,
        "work_requested": 1.0 - answer / 1.9,
    }));
    let work = TreeState::default();
    let event = match kind {
        0 => json!({"event": "turn_ended", "turn": 1, "reply": "", "work": work}),
        1 => json!({"event": "turn_ended", "turn": 1, "reply": "Next.", "work": work}),
        2 => json!({"event": "screened", "answers": answers, "latency_ms": 0}),
        3 => json!({"event": "reviewed", "turn": 1, "answers": answers, "latency_ms": 0}),
        4 => json!({"event": "instructed", "turn": 1, "instruction": "Go on."}),
        _ => json!({"event": "woke"}),
    };
    serde_json::from_value(event).unwrap()
}

fn assert_attached_run_is_bounded(steps: Vec<(u8, f64)>) {
    let mut start = Simulation::new().timeline.start;
    start.mode = Mode::Attached { has_checks: false };
    let limit = start.settings.max_resumes;
    let (mut policy, mut resumes, mut has_ended) = (Policy::new(start), 0, false);
    for (at_ms, (kind, answer)) in (0..).step_by(10_000_000).zip(steps) {
        for effect in policy.step(at_ms, &attached_event(kind, answer)) {
            assert!(!has_ended || matches!(effect, Effect::Ignored { .. }));
            match effect {
                Effect::Record(decision) if decision.action == Action::ResumeWorker => resumes += 1,
                Effect::End(summary) => {
                    assert_eq!(summary.outcome, Outcome::Ended);
                    has_ended = true;
                }
                Effect::Start(Task::RunWorker(_) | Task::Stop(_) | Task::Save(_))
                | Effect::WakeAt(_) => panic!("only a supervised run may do that"),
                _ => {}
            }
        }
    }
    assert!(resumes <= limit);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_attached_run_is_bounded_and_never_finishes(
        steps in prop::collection::vec((0..6u8, 0.0..1.0f64), 0..60),
    ) {
        assert_attached_run_is_bounded(steps);
    }
}
