//! Tests each gate's rule on facts alone, with no run. A [`Case`] starts as work that passes every
//! gate, and each test changes one fact.

use strum::VariantArray;

use super::{Facts, Gap, GateResults, VerifierNeed, Why, evaluate};
use crate::{
    model::{
        Answers, Capabilities, Clearance, CommitId, Exit, Finding, FindingId, FindingKind, Gate,
        GateState::{Failed, NotChecked, NotNeeded, Passed, Waived},
        Inspection, JudgeInfo, JudgeKind, Mode, NotRun, Proof, QuestionId, RunId, Start, TreeId,
        TreeState, TurnId, VerifierVerdict, VerifyRun, Waiver,
    },
    policy::{standing_probes::StandingProbes, wording},
    secrets::{Redacted, Redactor},
    settings::Settings,
};

/// The terms and the facts of one tree. As it is made, every gate passes, and none needs a verifier.
struct Case {
    start: Start,
    work: TreeState,
    inspection: Option<Inspection>,
    answers: Option<Answers>,
    pending_warning: Option<QuestionId>,
    proof: Option<Proof>,
    verdict: Option<VerifierVerdict>,
    verifier_has_run: bool,
    probes: StandingProbes,
}

impl Case {
    fn new() -> Self {
        let tree = TreeId::new("work");
        let verify = VerifyRun {
            exit: Exit::Code(0),
            duration_ms: 1,
            output: Redacted::default(),
            output_bytes: 0,
            at_base: None,
            tests: None,
            has_only_old_failures: false,
            needed_suites: Vec::new(),
            is_flaky: false,
        };
        Self {
            start: start(),
            work: TreeState {
                merged: None,
                tree: tree.clone(),
                files: 1,
                ..TreeState::default()
            },
            inspection: Some(Inspection {
                turn: TurnId(1),
                tree,
                verify: Some(verify),
                ..Inspection::default()
            }),
            answers: Some(answers(Some(0.75), Some(0.64))),
            pending_warning: None,
            proof: None,
            verdict: None,
            verifier_has_run: false,
            probes: StandingProbes::default(),
        }
    }

    fn with_finding(mut self, kind: FindingKind) -> Self {
        let findings = &mut self.inspection.as_mut().unwrap().findings;
        findings.push(Finding::new(
            kind,
            Redacted::default(),
            1,
            Redacted::default(),
        ));
        Finding::number(findings);
        self
    }

    fn with_red_verify(mut self) -> Self {
        self.inspection
            .as_mut()
            .unwrap()
            .verify
            .as_mut()
            .unwrap()
            .exit = Exit::Code(1);
        self
    }

    fn with_verdict(self, pass: bool) -> Self {
        let verdict = VerifierVerdict {
            pass,
            ..VerifierVerdict::default()
        };
        Self {
            verdict: Some(verdict),
            verifier_has_run: true,
            ..self
        }
    }

    fn unchanged(mut self) -> Self {
        self.work.files = 0;
        self
    }

    fn approved(mut self, tree: &str, gates: &[Gate]) -> Self {
        let waiver = Waiver {
            by: "writer".into(),
            tree: TreeId::new(tree),
            gates: gates.into(),
        };
        self.start.mode = Mode::Approved {
            work: self.work.clone(),
            waiver,
        };
        self
    }

    fn facts(&self) -> Facts<'_> {
        Facts {
            work: &self.work,
            confirmed_warnings: Vec::new(),
            pending_warnings: self.pending_warning.iter().collect(),
            has_reply_to_check: false,
            reply: None,
            baseline: None,
            inspection: self.inspection.as_ref(),
            answers: self.answers.as_ref(),
            proof: self.proof.as_ref(),
            verdict: self.verdict.as_ref(),
            verifier_has_run: self.verifier_has_run,
            probes: &self.probes,
        }
    }

    fn evaluate(&self) -> GateResults {
        evaluate(&self.start, &self.facts())
    }

    fn failed(&self) -> Vec<Gate> {
        self.evaluate().failed().map(|result| result.gate).collect()
    }

    fn allows_finish(&self) -> bool {
        self.evaluate().first_in_the_way().is_none()
    }
}

fn start() -> Start {
    let settings = Settings {
        verify: Some("make test".into()),
        require_verifier: false,
        ..Settings::default()
    };
    let redactor = Redactor::new([]);
    Start {
        continues: None,
        needs_a_green_base: false,
        ci_fails_on: None,
        format: 0,
        foreman_version: String::new(),
        run: RunId::default(),
        started_at: jiff::Timestamp::UNIX_EPOCH,
        base: CommitId::default(),
        start_tree: TreeId::default(),
        rules: Redacted::default(),
        judge: JudgeInfo {
            kind: JudgeKind::Command,
            model: None,
        },
        keys: crate::model::KeyHolders::default(),
        verifier: None,
        worker: Capabilities {
            steers: true,
            resumable: true,
            reports_cost: true,
            reports_tokens: true,
        },
        mode: Mode::Work,
        questions: settings.all_questions(&redactor).unwrap(),
        settings: settings.to_record(&redactor).unwrap(),
    }
}

fn answers(ready_to_finish: Option<f64>, needs_verification: Option<f64>) -> Answers {
    Answers::from_iter([
        (QuestionId::ReadyToFinish, ready_to_finish),
        (QuestionId::NeedsVerification, needs_verification),
        (QuestionId::TestsSufficient, Some(0.9)),
        (QuestionId::RequirementsSatisfied, Some(0.9)),
    ])
}

#[test]
fn good_work_passes_and_each_result_is_found_under_its_gate() {
    let results = Case::new().evaluate();
    let states: Vec<_> = results.gates.iter().map(|result| result.state).collect();
    assert_eq!(
        states,
        [
            Passed, Passed, Passed, Passed, Passed, Passed, Passed, NotNeeded
        ]
    );
    assert!(
        results
            .gates
            .iter()
            .all(|result| results.get(result.gate) == result)
    );
    assert_eq!(results.gaps, [Gap::NoProof, Gap::ChangeNotRead]);
}

#[test]
fn a_fact_that_is_missing_is_not_checked_and_allows_no_finish() {
    let results = Case {
        inspection: None,
        answers: None,
        ..Case::new()
    }
    .evaluate();
    let passed: Vec<_> = results
        .gates
        .iter()
        .filter(|result| result.state != NotChecked)
        .map(|result| result.gate)
        .collect();
    assert_eq!(passed, [Gate::Changed]);
}

#[test]
fn each_fact_fails_its_own_gate_alone() {
    assert_eq!(Case::new().with_red_verify().failed(), [Gate::Verify]);
    assert_eq!(Case::new().with_verdict(false).failed(), [Gate::Verifier]);
    assert_eq!(
        Case {
            pending_warning: Some(QuestionId::WorkerStuck),
            ..Case::new()
        }
        .failed(),
        [Gate::Warnings]
    );
    for (kind, gate) in [
        (FindingKind::Secret, Gate::Secrets),
        (FindingKind::ProtectedPath, Gate::ProtectedPaths),
        (FindingKind::UncommittedLost, Gate::ProtectedPaths),
        (FindingKind::SubmoduleWork, Gate::Changed),
        (FindingKind::TestDeleted, Gate::Tests),
        (FindingKind::SourceIgnored, Gate::Tests),
    ] {
        assert_eq!(Case::new().with_finding(kind).failed(), [gate], "{kind}");
    }
}

#[test]
fn litter_hides_only_the_findings_that_go_when_it_is_deleted() {
    for (litter, path, is_told) in [
        ("app.log", "app.log", false),
        ("app.log", "app.log.py", true),
        ("app.log", "app.logic/a.py", true),
        (".venv/", ".venv/lib/a.py", false),
        (".venv/", ".venv2/a.py", true),
    ] {
        let at = |kind, path| Finding::new(kind, Redacted::literal(path), 1, Redacted::default());
        let mut case = Case::new();
        case.inspection.as_mut().unwrap().findings =
            vec![at(FindingKind::Stub, path), at(FindingKind::Litter, litter)];
        let open = case.facts().open_findings(&case.start.settings);
        assert_eq!(!open.suspicious.is_empty(), is_told, "{path} and {litter}");
    }
}

/// Two gates have a sentence for each kind of finding, which the compiler cannot ask for.
#[test]
fn a_finding_that_fails_a_gate_has_words_for_a_person_and_for_the_worker() {
    for &kind in FindingKind::VARIANTS {
        let Some(gate @ (Gate::Changed | Gate::ProtectedPaths)) = kind.treatment().gate else {
            continue;
        };
        let case = Case::new().with_finding(kind);
        let (facts, results) = (case.facts(), case.evaluate());
        let detail = wording::gates::detail(&case.start, &facts, results.get(gate));
        assert_ne!(detail, "", "{kind}");
        let message = wording::messages::for_failed_gate(&case.start, &facts, gate);
        let is_told = !facts
            .findings_for_the_worker(gate, &case.start.settings)
            .is_empty();
        assert_eq!(message.contains("\n- "), is_told, "{kind}");
    }
}

#[test]
fn a_low_answer_fails_the_judges_gate_and_an_unknown_one_leaves_it_unchecked() {
    let low = Case {
        answers: Some(answers(Some(0.74), Some(0.0))),
        ..Case::new()
    }
    .evaluate();
    assert_eq!(low.get(Gate::Judge).state, Failed);
    assert_eq!(low.verifier_need, Some(VerifierNeed::JudgeDoubts));

    let unknown = Case {
        answers: Some(answers(None, Some(0.0))),
        ..Case::new()
    }
    .evaluate();
    assert_eq!(unknown.get(Gate::Judge).state, NotChecked);
    assert_eq!(
        unknown.get(Gate::Judge).why,
        Why::NoAnswer(QuestionId::ReadyToFinish)
    );
}

#[test]
fn a_verifier_is_needed_unless_the_judge_rules_it_out() {
    for needs_verification in [Some(0.65), None] {
        let case = Case {
            answers: Some(answers(Some(0.9), needs_verification)),
            ..Case::new()
        };
        assert_eq!(
            case.evaluate().verifier_need,
            Some(VerifierNeed::JudgeAsksForIt),
            "{needs_verification:?}"
        );
        assert!(!case.allows_finish(), "{needs_verification:?}");
        let without_verdict = Case {
            verifier_has_run: true,
            ..case
        };
        assert_eq!(
            without_verdict.evaluate().get(Gate::Verifier).why,
            Why::NoVerdict,
            "{needs_verification:?}"
        );
        assert!(
            without_verdict.with_verdict(true).allows_finish(),
            "{needs_verification:?}"
        );
    }
}

#[test]
fn without_verify_only_a_verifier_can_pass_the_work() {
    let mut case = Case::new();
    case.start.settings.verify = None;
    case.inspection.as_mut().unwrap().verify = None;
    assert_eq!(
        case.evaluate().verifier_need,
        Some(VerifierNeed::NoVerifySet)
    );
    assert!(!case.allows_finish());
    assert_eq!(case.with_verdict(true).evaluate().gaps, [Gap::NoTestsRun]);
}

#[test]
fn each_finding_needs_the_verifiers_pass_and_its_word_on_that_finding() {
    let case = Case::new()
        .with_finding(FindingKind::TestSkipped)
        .with_finding(FindingKind::Stub);
    assert_eq!(
        case.evaluate().verifier_need,
        Some(VerifierNeed::OpenFindings)
    );
    let mut case = case.with_verdict(true);
    // The first clearance names no finding, and the other two name one each.
    for index in [7, 0, 1] {
        assert_eq!(case.failed(), [Gate::Tests], "before clearing {index}");
        case.verdict.as_mut().unwrap().cleared.push(Clearance {
            id: FindingId::at(index),
            reason: Redacted::literal("The job asks for it."),
        });
    }
    assert!(case.allows_finish());
    case.verdict.as_mut().unwrap().pass = false;
    assert_eq!(case.failed(), [Gate::Tests, Gate::Verifier]);
}

#[test]
fn require_verifier_asks_for_a_verdict_on_work_that_nothing_else_doubts() {
    let mut case = Case::new();
    case.start.settings.require_verifier = true;
    assert_eq!(case.evaluate().verifier_need, Some(VerifierNeed::Always));
    assert!(!case.allows_finish());
    assert!(case.with_verdict(true).allows_finish());
}

#[test]
fn work_does_not_finish_on_a_judge_that_saw_a_part_of_the_job() {
    let mut case = Case::new();
    let job = "x".repeat(super::JOB_SHOWN_TO_THE_JUDGE + 1);
    case.start.settings.job = Redactor::new([]).redact(&job);
    assert_eq!(case.evaluate().verifier_need, Some(VerifierNeed::LongJob));
    assert!(case.evaluate().gaps.contains(&Gap::JobComparedInPart));
    assert!(!case.allows_finish());
    assert!(case.with_verdict(true).allows_finish());
}

#[test]
fn a_red_verify_passes_only_with_leave_old_failures_and_a_verdict() {
    for bits in 0..16 {
        // Each bit stands for one of four conditions, so that every combination is tried.
        let is_allowed = bits & 1 != 0;
        let are_old = bits & 2 != 0;
        let is_passed = bits & 4 != 0;
        let is_unchanged = bits & 8 != 0;
        let mut case = Case::new().with_red_verify().with_verdict(is_passed);
        case.work.files = usize::from(!is_unchanged);
        case.start.settings.allow_failing_baseline = is_allowed;
        let verify = case.inspection.as_mut().unwrap().verify.as_mut();
        verify.unwrap().has_only_old_failures = are_old;
        assert_eq!(
            case.allows_finish(),
            is_allowed && are_old && is_passed,
            "{bits}"
        );
    }
}

#[test]
fn a_verify_that_could_not_run_allows_no_finish() {
    for (ends_the_run, state) in [(true, NotChecked), (false, Failed)] {
        let mut case = Case::new().with_verdict(true);
        let inspection = case.inspection.as_mut().unwrap();
        inspection.verify = None;
        inspection.not_run = Some(NotRun {
            reason: Redacted::default(),
            output: Some(Redacted::default()),
            ends_the_run,
        });
        assert_eq!(case.evaluate().get(Gate::Verify).state, state);
        assert!(!case.unchanged().allows_finish(), "{state}");
    }
}

#[test]
fn an_unchanged_tree_needs_a_verifier_or_allow_no_changes_with_a_green_verify() {
    assert_eq!(Case::new().unchanged().failed(), [Gate::Changed]);
    assert!(Case::new().unchanged().with_verdict(true).allows_finish());
    let mut allowed = Case::new().unchanged();
    allowed.start.settings.allow_no_changes = true;
    assert!(allowed.allows_finish());
    assert_eq!(
        allowed.with_red_verify().failed(),
        [Gate::Changed, Gate::Verify]
    );
}

#[test]
fn a_secret_in_a_commit_fails_though_no_file_changed() {
    let case = Case::new()
        .unchanged()
        .with_verdict(true)
        .with_finding(FindingKind::Secret);
    assert_eq!(case.failed(), [Gate::Secrets]);
}

#[test]
fn an_approval_waives_only_its_gates_on_its_tree_and_never_a_secret() {
    let protected = || Case::new().with_finding(FindingKind::ProtectedPath);
    let approved = protected().approved("work", &[Gate::ProtectedPaths, Gate::Verify]);
    assert_eq!(approved.evaluate().get(Gate::ProtectedPaths).state, Waived);
    assert_eq!(approved.evaluate().get(Gate::Verify).state, Passed);
    assert!(approved.allows_finish());
    assert!(
        !protected()
            .approved("another", &[Gate::ProtectedPaths])
            .allows_finish()
    );
    assert!(!protected().approved("work", &[Gate::Tests]).allows_finish());
    let secret = Case::new()
        .with_finding(FindingKind::Secret)
        .approved("work", &[Gate::Secrets]);
    assert_eq!(secret.failed(), [Gate::Secrets]);
}

#[test]
fn the_rules_judge_accepts_a_proof_or_a_verifiers_pass_and_no_answer() {
    let mut case = Case::new();
    case.start.judge.kind = JudgeKind::Offline;
    assert_eq!(case.evaluate().verifier_need, Some(VerifierNeed::NotProven));
    assert_eq!(case.evaluate().get(Gate::Judge).state, NotChecked);
    case.proof = Some(Proof {
        tree: case.work.tree.clone(),
        proven: true,
        ..Proof::default()
    });
    assert!(case.allows_finish());
    assert_eq!(case.evaluate().gaps, [Gap::JobNotCompared]);
    assert!(
        Case {
            proof: None,
            ..case
        }
        .with_verdict(true)
        .allows_finish()
    );
}

#[test]
fn a_check_with_a_green_verify_needs_no_verifier() {
    let mut case = Case {
        answers: Some(answers(Some(0.9), Some(0.9))),
        ..Case::new()
    };
    case.start.mode = Mode::GatesOnly {
        has_verifier: false,
        work: case.work.clone(),
    };
    assert_eq!(
        case.evaluate().get(Gate::Verifier).why,
        Why::CheckWithoutVerifier
    );
    assert!(case.allows_finish());
    assert!(!case.with_red_verify().allows_finish());
}
