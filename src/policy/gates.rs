//! The gates: the conditions that work must meet for a run to end in FINISH, with its job done.
//!
//! [`evaluate`] is a pure function from the [`Facts`] about one tree (a state of the files of the
//! worker, the agent that does the job) to [`GateResults`]. The policy calls it again each time a
//! fact arrives after a turn, to choose its next step, and once more for the report.
//! `docs/gates.md` gives the rules in prose, and `wording/gates.rs` puts the results into words.
//!
//! Three things supply the facts. `verify` is the user's test command. The judge answers yes/no
//! questions about the run with probabilities. The verifier is a second conversation with the
//! agent, which reads the change and passes or rejects it.
//!
//! A *finding* is something suspect in the change, such as a skipped test, and the verifier
//! *clears* one by saying why it is no fault. A *warning* is a high answer from the judge to a
//! question such as "is the worker stuck?". A *proof* is a test that fails on the old code and
//! passes on the tree. A *probe* is a script with which a verifier showed a claim.

mod facts;
#[cfg(test)]
mod tests;

pub use self::facts::{Facts, OpenFindings};
use crate::model::{
    Evidence, FindingKind, Gate,
    GateState::{self, Failed, NotChecked, NotNeeded, Passed, Waived},
    Mode, QuestionId, QuestionKind, Start, TreeState, VerifierVerdict, Waiver,
};

/// The most bytes of the job that the judge is shown when it assesses the work.
pub const JOB_SHOWN_TO_THE_JUDGE: usize = 4800;

/// How every gate came out for one tree.
#[derive(Debug)]
pub struct GateResults {
    /// One result for each gate, in the order of [`Gate`]'s variants.
    pub gates: Vec<GateResult>,
    /// Why this tree needs a verifier's verdict, if it does.
    pub verifier_need: Option<VerifierNeed>,
    pub gaps: Vec<Gap>,
}

/// How one gate came out.
#[derive(Debug, PartialEq)]
pub struct GateResult {
    pub gate: Gate,
    pub state: GateState,
    pub why: Why,
}

/// The reason for a gate's state.
#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    /// The fact that the gate needs has not been gathered.
    NotGathered,
    NothingChanged,
    NoWarning,
    Warnings,
    FilesChanged,
    /// Earlier runs changed files, and this one changed none.
    OnlyEarlierWork,
    /// The work cannot be delivered as it is, because of a finding of this kind.
    Undeliverable(FindingKind),
    /// Nothing changed, `allow-no-changes` is set, and `verify` passes.
    NoChangeAllowed,
    /// Nothing changed, and the verifier agrees that the job needs no change.
    NoChangeAgreed,
    NoVerifySet,
    VerifyRan,
    /// `verify` fails only in tests that failed before the work, so the verifier decides.
    OnlyOldFailures,
    /// The copy of the project in which `verify` runs, its dependencies or its services could not
    /// be prepared.
    VerifyNotRun,
    NoFindings,
    Findings(usize),
    /// The verifier has cleared `cleared` of the `count` findings.
    FindingsCleared {
        count: usize,
        cleared: usize,
    },
    /// The judge's answers were compared with their thresholds.
    Answers,
    NoAnswer(QuestionId),
    /// A probe has shown or kept each requirement, so the judge's built-in questions do not count.
    RequirementsRun,
    /// The `rules` judge, which calls no model, takes a proof in place of answers.
    ProofAccepted,
    /// The `rules` judge takes the verifier's pass in place of answers.
    VerifierPassAccepted,
    /// The `rules` judge takes a person's approval in place of the verifier's pass.
    ApprovalAccepted,
    /// The `rules` judge has neither a proof nor a verifier, in a check of somebody else's work.
    JudgeCannotRead,
    VerifierPassed,
    VerifierRejected,
    /// A probe of an earlier review fails, so no verifier was asked.
    ProbesFail,
    NoVerdict,
    CheckWithoutVerifier,
    NoVerifierNeeded,
}

/// A reason to run the verifier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VerifierNeed {
    /// An earlier probe is disputed, or gave no result.
    OpenProbe,
    NothingChanged,
    OpenFindings,
    /// `verify` fails, but only in tests that failed before the work.
    OldFailures,
    /// `require-verifier` is set.
    Always,
    /// An answer of the judge's misses the threshold that its gate needs.
    JudgeDoubts,
    NoVerifySet,
    /// `verify` ran none of the changed source, or not a changed migration.
    ChangeNotRun,
    /// `verify` passed only after a failure, and perhaps only on what that run left behind.
    PassedOnALaterTry,
    WorkerMayHaveStoppedShort,
    JudgeAsksForIt,
    /// The job is longer than the judge is shown.
    LongJob,
    /// The judge has no model, and there is no proof to take its place.
    NotProven,
}

/// Something that nobody checked. Reports list these, so that a FINISH claims no more than it
/// showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    NoTestsRun,
    NoProof,
    /// The commands of `verify` that come after the one that failed.
    RestOfVerify,
    /// Neither a judge with a model nor a verifier compared the work with the job.
    JobNotCompared,
    /// The judge was shown only a part of the job, and no verifier gave a verdict.
    JobComparedInPart,
    /// No verifier gave a verdict on the change.
    ChangeNotRead,
    ReplyNotRead,
}

impl GateResults {
    pub fn get(&self, gate: Gate) -> &GateResult {
        &self.gates[gate as usize]
    }

    pub fn has_failed(&self, gate: Gate) -> bool {
        self.get(gate).state == Failed
    }

    pub fn failed(&self) -> impl Iterator<Item = &GateResult> {
        self.gates.iter().filter(|result| result.state == Failed)
    }

    pub fn waived(&self) -> Vec<Gate> {
        let waived = self.gates.iter().filter(|it| it.state == Waived);
        waived.map(|result| result.gate).collect()
    }

    /// The first gate that does not allow a FINISH, because it failed or is not checked yet.
    pub fn first_in_the_way(&self) -> Option<&GateResult> {
        self.gates
            .iter()
            .find(|result| !result.state.allows_finish())
    }
}

/// What a gate's own rule says, before the exceptions that hold for every gate.
struct Ruling {
    state: GateState,
    why: Why,
}

impl Ruling {
    fn new(state: GateState, why: Why) -> Self {
        Self { state, why }
    }
}

/// Puts `facts` through every gate, under the settings and any approval that `start` records.
pub fn evaluate(start: &Start, facts: &Facts) -> GateResults {
    // `GateResults::get` finds a gate by its position, so this is the order of `Gate`'s variants.
    let rulings = [
        (Gate::Warnings, warnings(facts)),
        (Gate::Changed, changed(start, facts)),
        (Gate::Verify, verify(start, facts)),
        (Gate::Secrets, no_findings(facts, Gate::Secrets)),
        (
            Gate::ProtectedPaths,
            no_findings(facts, Gate::ProtectedPaths),
        ),
        (Gate::Tests, tests(facts)),
        (Gate::Judge, judge(start, facts)),
    ];
    let mut results = GateResults {
        gates: Vec::new(),
        verifier_need: None,
        gaps: gaps(start, facts),
    };
    for (gate, ruling) in rulings {
        results
            .gates
            .push(apply_exceptions(start, facts, gate, ruling));
    }
    // The verifier's gate comes last, because the others decide whether a verifier is needed.
    results.verifier_need = verifier_need(start, facts, &results);
    let ruling = verifier(start, facts, results.verifier_need);
    results
        .gates
        .push(apply_exceptions(start, facts, Gate::Verifier, ruling));
    results
}

/// A person's approval of `gate`, if there is one for exactly this work.
pub fn waiver<'a>(start: &'a Start, work: &TreeState, gate: Gate) -> Option<&'a Waiver> {
    let Mode::Approved { waiver, .. } = &start.mode else {
        return None;
    };
    let applies = gate.can_be_waived() && waiver.tree == work.tree && waiver.gates.contains(&gate);
    applies.then_some(waiver)
}

/// Turns a ruling into a result, with the two exceptions that hold for every gate.
///
/// A gate about the change is not needed when nothing changed, and an approval waives a gate.
fn apply_exceptions(start: &Start, facts: &Facts, gate: Gate, ruling: Ruling) -> GateResult {
    let Ruling { state, why } = ruling;
    let is_about_the_change = !matches!(gate, Gate::Warnings | Gate::Changed);
    // A failing `verify` or probe is never a FINISH, even if the job needed no change.
    let has_a_result = match gate {
        Gate::Verify => why != Why::NotGathered && why != Why::NoVerifySet,
        Gate::Verifier => !facts.probes.failing().is_empty(),
        _ => false,
    };
    // A tree with no change can still have a finding, such as a secret in a commit.
    let has_nothing_to_judge = !facts.has_changes() && facts.findings_for(gate).is_empty();
    if is_about_the_change && has_nothing_to_judge && !has_a_result {
        GateResult {
            gate,
            state: NotNeeded,
            why: Why::NothingChanged,
        }
    } else if !state.allows_finish() && waiver(start, facts.work, gate).is_some() {
        GateResult {
            gate,
            state: Waived,
            why,
        }
    } else {
        GateResult { gate, state, why }
    }
}

fn warnings(facts: &Facts) -> Ruling {
    if !facts.confirmed_warnings.is_empty() || !facts.pending_warnings.is_empty() {
        Ruling::new(Failed, Why::Warnings)
    } else if facts.answers.is_some() {
        Ruling::new(Passed, Why::NoWarning)
    } else {
        Ruling::new(NotChecked, Why::NotGathered)
    }
}

/// The rule of "Something changed". Its findings are about work that cannot be delivered, such as
/// an unfinished merge.
fn changed(start: &Start, facts: &Facts) -> Ruling {
    if let Some(finding) = facts.findings_for(Gate::Changed).first() {
        Ruling::new(Failed, Why::Undeliverable(finding.kind))
    } else if facts.work.is_only_earlier_work {
        // The verifier's gate asks whether that is enough. Unlike this gate, a person can waive it.
        Ruling::new(Passed, Why::OnlyEarlierWork)
    } else if facts.has_changes() {
        Ruling::new(Passed, Why::FilesChanged)
    } else if start.settings.allow_no_changes && facts.verify_passed() {
        Ruling::new(Passed, Why::NoChangeAllowed)
    } else if facts.verifier_passed() {
        Ruling::new(Passed, Why::NoChangeAgreed)
    } else {
        Ruling::new(Failed, Why::NothingChanged)
    }
}

fn verify(start: &Start, facts: &Facts) -> Ruling {
    if start.settings.verify.is_none() {
        return Ruling::new(NotNeeded, Why::NoVerifySet);
    }
    match facts.verify_run() {
        Some(run) if run.exit.passed() => Ruling::new(Passed, Why::VerifyRan),
        Some(_) if facts.has_allowed_failures(start) && facts.verifier_passed() => {
            Ruling::new(Passed, Why::OnlyOldFailures)
        }
        // The gate stays undecided until a verifier passes the work.
        Some(_) if facts.has_allowed_failures(start) => {
            Ruling::new(NotChecked, Why::OnlyOldFailures)
        }
        Some(_) => Ruling::new(Failed, Why::VerifyRan),
        // What the worker may be able to mend fails the gate, and so sends it back.
        None if facts.broken_preparation().is_some() => Ruling::new(Failed, Why::VerifyNotRun),
        None if facts.not_run().is_some() => Ruling::new(NotChecked, Why::VerifyNotRun),
        None => Ruling::new(NotChecked, Why::NotGathered),
    }
}

/// The rule of a gate that fails on any finding about it.
fn no_findings(facts: &Facts, gate: Gate) -> Ruling {
    if facts.inspection.is_none() {
        return Ruling::new(NotChecked, Why::NotGathered);
    }
    match facts.findings_for(gate).len() {
        0 => Ruling::new(Passed, Why::NoFindings),
        count => Ruling::new(Failed, Why::Findings(count)),
    }
}

/// The rule of "No open finding", which passes once the verifier has cleared each finding.
fn tests(facts: &Facts) -> Ruling {
    let findings = facts.findings_for(Gate::Tests);
    let cleared = findings
        .iter()
        .filter(|it| facts.reason_to_clear(it).is_some());
    match (findings.len(), cleared.count()) {
        (_, 0) => no_findings(facts, Gate::Tests),
        (count, cleared) if count == cleared => {
            Ruling::new(Passed, Why::FindingsCleared { count, cleared })
        }
        (count, cleared) => Ruling::new(Failed, Why::FindingsCleared { count, cleared }),
    }
}

fn judge(start: &Start, facts: &Facts) -> Ruling {
    if !start.judge.reads_the_job() {
        return offline_judge(start, facts);
    }
    let Some(answers) = facts.answers else {
        return Ruling::new(NotChecked, Why::NotGathered);
    };
    let were_requirements_run = facts
        .verdict
        .is_some_and(VerifierVerdict::has_run_each_requirement);
    let (mut state, mut why) = (Passed, Why::Answers);
    for question in start.questions_of(QuestionKind::Gate) {
        match question.met(answers) {
            // What a run has shown outweighs a guess from the diff.
            None | Some(false) if were_requirements_run && !question.is_custom_gate() => {
                why = Why::RequirementsRun;
            }
            None => return Ruling::new(NotChecked, Why::NoAnswer(question.id.clone())),
            Some(false) => state = Failed,
            Some(true) => {}
        }
    }
    Ruling::new(state, if state == Passed { why } else { Why::Answers })
}

/// The rule of "Judge satisfied" under the `rules` judge, which calls no model and so cannot read
/// the job.
fn offline_judge(start: &Start, facts: &Facts) -> Ruling {
    // Only a model can answer a gate question of the user's own, so no other evidence will do.
    if let Some(question) = start
        .questions
        .iter()
        .find(|question| question.is_custom_gate())
    {
        Ruling::new(NotChecked, Why::NoAnswer(question.id.clone()))
    } else if facts.is_proven() {
        Ruling::new(Passed, Why::ProofAccepted)
    } else if facts.verifier_passed() {
        Ruling::new(Passed, Why::VerifierPassAccepted)
    } else if waiver(start, facts.work, Gate::Verifier).is_some() {
        Ruling::new(NotNeeded, Why::ApprovalAccepted)
    } else if rests_on_verify_alone(start) {
        Ruling::new(NotNeeded, Why::JudgeCannotRead)
    } else {
        Ruling::new(NotChecked, Why::NotGathered)
    }
}

/// Why this tree needs a verifier, if it does. `others` has every gate but the verifier's.
///
/// The first reason that applies is the one that the report gives.
fn verifier_need(start: &Start, facts: &Facts, others: &GateResults) -> Option<VerifierNeed> {
    if facts.probes.need_a_verifier() && waiver(start, facts.work, Gate::Verifier).is_none() {
        Some(VerifierNeed::OpenProbe)
    } else if facts.has_allowed_failures(start) && facts.has_changes() {
        Some(VerifierNeed::OldFailures)
    } else if !facts.has_changes() {
        if others.has_failed(Gate::Changed) {
            Some(VerifierNeed::NothingChanged)
        } else {
            None
        }
    } else if others.has_failed(Gate::Tests) {
        Some(VerifierNeed::OpenFindings)
    } else if others.has_failed(Gate::Judge) {
        Some(VerifierNeed::JudgeDoubts)
    } else if waiver(start, facts.work, Gate::Verifier).is_some() {
        None
    } else if facts.work.is_only_earlier_work && !start.settings.allow_no_changes {
        Some(VerifierNeed::NothingChanged)
    } else if start.settings.verify.is_none() {
        Some(VerifierNeed::NoVerifySet)
    } else if facts.unrun().is_some() {
        Some(VerifierNeed::ChangeNotRun)
    } else if facts.verify_passed() && facts.verify_run().is_some_and(|run| run.is_flaky) {
        Some(VerifierNeed::PassedOnALaterTry)
    } else if facts.reply.is_some_and(|reply| reply.calls_for_verifier()) {
        Some(VerifierNeed::WorkerMayHaveStoppedShort)
    } else if start.settings.require_verifier {
        Some(VerifierNeed::Always)
    } else if judge_sees_a_part_of_the_job(start) {
        Some(VerifierNeed::LongJob)
    } else if start.judge.reads_the_job() && !judge_rules_out_a_verifier(start, facts) {
        Some(VerifierNeed::JudgeAsksForIt)
    } else if !start.judge.reads_the_job() && !facts.is_proven() {
        Some(VerifierNeed::NotProven)
    } else {
        None
    }
}

fn judge_sees_a_part_of_the_job(start: &Start) -> bool {
    start.judge.reads_the_job() && start.settings.job.len() > JOB_SHOWN_TO_THE_JUDGE
}

/// Whether the judge says that no verifier is needed. An unknown answer rules nothing out.
fn judge_rules_out_a_verifier(start: &Start, facts: &Facts) -> bool {
    let mut questions = start.questions_of(QuestionKind::CallsVerifier);
    questions.all(|question| facts.answers.and_then(|answers| question.met(answers)) == Some(false))
}

fn verifier(start: &Start, facts: &Facts, need: Option<VerifierNeed>) -> Ruling {
    match facts.verdict {
        Some(verdict) if verdict.pass => Ruling::new(Passed, Why::VerifierPassed),
        Some(_) => Ruling::new(Failed, Why::VerifierRejected),
        None if facts.has_a_probe_for_the_worker() => Ruling::new(Failed, Why::ProbesFail),
        None if !facts.probes.to_run().is_empty() => Ruling::new(NotChecked, Why::NotGathered),
        None if need.is_none() => Ruling::new(NotNeeded, Why::NoVerifierNeeded),
        None if facts.verifier_has_run => Ruling::new(Failed, Why::NoVerdict),
        None if rests_on_verify_alone(start) => Ruling::new(NotNeeded, Why::CheckWithoutVerifier),
        None => Ruling::new(NotChecked, Why::NotGathered),
    }
}

/// Whether this is a check of somebody else's work that has `verify` and no verifier.
fn rests_on_verify_alone(start: &Start) -> bool {
    !start.mode.allows_verifier() && start.settings.verify.is_some()
}

/// Lists what nobody has checked about this tree.
fn gaps(start: &Start, facts: &Facts) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if facts.has_changes() && start.settings.verify.is_none() {
        gaps.push(Gap::NoTestsRun);
    }
    // `Checked` means that `verify` passes, and there is no proof.
    if facts.has_changes() && facts.evidence() == Some(Evidence::Checked) {
        gaps.push(Gap::NoProof);
    }
    if facts.has_allowed_failures(start) {
        gaps.push(Gap::RestOfVerify);
    }
    if facts.verdict.is_none() && !start.judge.reads_the_job() {
        gaps.push(Gap::JobNotCompared);
    } else if facts.verdict.is_none() && facts.has_changes() {
        gaps.push(Gap::ChangeNotRead);
    }
    if facts.verdict.is_none() && judge_sees_a_part_of_the_job(start) {
        gaps.push(Gap::JobComparedInPart);
    }
    if facts.has_reply_to_check && facts.reply.is_none_or(|reply| reply.is_uncertain) {
        gaps.push(Gap::ReplyNotRead);
    }
    gaps
}
