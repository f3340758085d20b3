//! The gates to FINISH, as a function of the facts gathered about one tree.

use super::{Policy, turn_end::TurnEnd, warnings};
use crate::{
    model::{
        Evidence, Finding, FindingKind, Gate, GateReport, GateState, Mode, Question, QuestionKind,
        VerifierVerdict, VerifyRun, Waiver,
    },
    text,
};

const ALL: [Gate; 8] = [
    Gate::Warnings,
    Gate::Changed,
    Gate::Verify,
    Gate::Secrets,
    Gate::ProtectedPaths,
    Gate::Tests,
    Gate::Judge,
    Gate::Verifier,
];
const MAX_LISTED: usize = 30;

pub(super) struct Gates<'a> {
    policy: &'a Policy,
    end: &'a TurnEnd,
    pub verdict: Option<&'a VerifierVerdict>,
}

impl<'a> Gates<'a> {
    pub fn new(policy: &'a Policy, end: &'a TurnEnd) -> Self {
        let verdict = policy
            .verification
            .as_ref()
            .and_then(|found| found.verdict.as_ref());
        Self {
            policy,
            end,
            verdict,
        }
    }

    pub fn reports(&self) -> Vec<GateReport> {
        ALL.map(|gate| self.report(gate)).into()
    }

    pub fn is_shut(&self, gate: Gate) -> bool {
        self.report(gate).state == GateState::Failed
    }

    pub fn detail(&self, gate: Gate) -> String {
        self.report(gate).detail
    }

    pub fn first_not_open(&self) -> Option<Gate> {
        ALL.into_iter()
            .find(|gate| !self.report(*gate).state.allows_finish())
    }

    /// The judge's gate cannot be decided without another assessment.
    pub fn lack_an_answer(&self) -> bool {
        self.policy.start.judge.reads_the_job()
            && self.report(Gate::Judge).state == GateState::NotChecked
    }

    fn report(&self, gate: Gate) -> GateReport {
        let (state, detail) = match gate {
            Gate::Warnings => self.warnings(),
            Gate::Changed => self.changed(),
            _ if self.end.work.files == 0 && self.of(gate).next().is_none() => {
                (GateState::NotNeeded, "Nothing changed.".into())
            }
            Gate::Verify => self.verify(),
            Gate::Secrets => self.no_findings(
                gate,
                "No known secret is in the work or its commits.",
                "secret",
            ),
            Gate::ProtectedPaths => {
                self.no_findings(gate, "None changed.", "protected path change")
            }
            Gate::Tests => self.tests(),
            Gate::Judge => self.judge(),
            Gate::Verifier => self.verifier(),
        };
        match self.waiver(gate) {
            Some(waiver) if !state.allows_finish() => GateReport {
                gate,
                state: GateState::Waived,
                detail: format!("Approved by {}. {detail}", waiver.by),
            },
            _ => GateReport {
                gate,
                state,
                detail,
            },
        }
    }

    pub fn waiver(&self, gate: Gate) -> Option<&Waiver> {
        let Mode::Approved { waiver, .. } = &self.policy.start.mode else {
            return None;
        };
        let waived = gate.can_be_waived()
            && waiver.tree == self.end.work.tree
            && waiver.gates.contains(&gate);
        waived.then_some(waiver)
    }

    fn warnings(&self) -> (GateState, String) {
        let warnings = &self.policy.warnings;
        let standing = warnings
            .standing()
            .map(|(id, raised)| warnings::describe(id, raised.probability));
        let pending = warnings
            .pending()
            .map(|id| format!("`{id}` was high, and is unconfirmed."));
        let raised: Vec<_> = standing.chain(pending).collect();
        match &self.end.answers {
            _ if !raised.is_empty() => (GateState::Failed, raised.join(" ")),
            Some(_) => (GateState::Passed, "None stands or is pending.".into()),
            None => not_checked(),
        }
    }

    fn changed(&self) -> (GateState, String) {
        let work = &self.end.work;
        let verify_passed = self.verify_run().is_some_and(|run| run.exit.passed());
        if self.of(Gate::Changed).next().is_some() {
            (
                GateState::Failed,
                "Part of the work is inside a submodule, and cannot be delivered.".into(),
            )
        } else if work.files > 0 {
            let (files, commits) = (
                text::count(work.files, "file"),
                text::count(work.commits, "commit"),
            );
            (
                GateState::Passed,
                format!("{files} changed, with {commits}."),
            )
        } else if self.policy.settings().allow_no_changes && verify_passed {
            (
                GateState::Passed,
                "Nothing changed, which `allow-no-changes` permits, and `verify` passes.".into(),
            )
        } else if self.verdict.is_some_and(|verdict| verdict.pass) {
            (
                GateState::Passed,
                "Nothing changed, and the verifier agrees that the job needs no change.".into(),
            )
        } else {
            (GateState::Failed, "Nothing changed.".into())
        }
    }

    fn verify(&self) -> (GateState, String) {
        match self.verify_run() {
            _ if self.policy.settings().verify.is_none() => {
                (GateState::NotNeeded, "No `verify` is set.".into())
            }
            Some(run) => {
                let proof = self
                    .end
                    .proof
                    .as_ref()
                    .map(|proof| format!(" {}", proof.detail));
                (
                    open_if(run.exit.passed()),
                    format!("{run}{}", proof.unwrap_or_default()),
                )
            }
            None => not_checked(),
        }
    }

    fn no_findings(&self, gate: Gate, clean: &str, noun: &str) -> (GateState, String) {
        match self.of(gate).count() {
            _ if self.end.inspection.is_none() => not_checked(),
            0 => (GateState::Passed, clean.into()),
            found => (
                GateState::Failed,
                format!("Found {}.", text::count(found, noun)),
            ),
        }
    }

    fn tests(&self) -> (GateState, String) {
        let (state, detail) = self.no_findings(
            Gate::Tests,
            "No sign of weakened tests.",
            "weakening test change",
        );
        let requested = self
            .verdict
            .is_some_and(|verdict| verdict.pass && verdict.test_changes_requested);
        if state == GateState::Failed && requested {
            (
                GateState::Passed,
                format!("{detail} The verifier says that the job called for it."),
            )
        } else {
            (state, detail)
        }
    }

    fn judge(&self) -> (GateState, String) {
        if !self.policy.start.judge.reads_the_job() {
            return match self.verdict {
                _ if self.is_proven() => (
                    GateState::Passed,
                    "The `rules` judge takes the proof.".into(),
                ),
                Some(verdict) if verdict.pass => (
                    GateState::Passed,
                    "The `rules` judge takes the verifier's pass.".into(),
                ),
                _ if self.is_a_passing_check() => (
                    GateState::NotNeeded,
                    "The `rules` judge cannot read the description.".into(),
                ),
                _ => not_checked(),
            };
        }
        let Some(answers) = &self.end.answers else {
            return not_checked();
        };
        let mut met = Vec::new();
        let mut missed = Vec::new();
        for question in self.questions(QuestionKind::Gate) {
            let (id, threshold) = (&question.id, question.threshold.unwrap_or_default());
            match answers.get(id) {
                None => {
                    return (
                        GateState::NotChecked,
                        format!("The judge gave no answer to `{id}`."),
                    );
                }
                Some(answer) if answer >= threshold => met.push(format!("`{id}` {answer:.2}")),
                Some(answer) => {
                    missed.push(format!("`{id}` is {answer:.2} and needs {threshold:.2}"))
                }
            }
        }
        let listed = if missed.is_empty() {
            met.join(", ")
        } else {
            missed.join(", ")
        };
        (open_if(missed.is_empty()), format!("{listed}."))
    }

    fn verifier(&self) -> (GateState, String) {
        match (self.verdict, self.verifier_wanted()) {
            (Some(verdict), _) if verdict.pass => (
                GateState::Passed,
                "A fresh, read-only review passed the work.".into(),
            ),
            (Some(verdict), _) => (
                GateState::Failed,
                format!(
                    "The verifier rejected the work, with {}.",
                    text::count(verdict.findings.len(), "finding")
                ),
            ),
            (None, Some(_)) if self.end.verifier_tries > 0 => {
                (GateState::Failed, "The verifier gave no verdict.".into())
            }
            (None, Some(_)) if self.is_a_passing_check() => {
                (GateState::NotNeeded, "None runs without a worker.".into())
            }
            (None, Some(_)) => not_checked(),
            (None, None) => (GateState::NotNeeded, "Nothing called for one.".into()),
        }
    }

    /// Why this tree needs a verifier's verdict, if it does.
    pub fn verifier_wanted(&self) -> Option<&'static str> {
        let reads_the_job = self.policy.start.judge.reads_the_job();
        let doubted = |question: &Question| {
            self.end
                .answers
                .as_ref()
                .and_then(|answers| question.met(answers))
                != Some(false)
        };
        if self.end.work.files == 0 {
            self.is_shut(Gate::Changed)
                .then_some("Nothing changed, so a verifier must agree that no change is needed.")
        } else if self.is_shut(Gate::Tests) {
            Some("A test change stands, so a verifier must say that the job called for it.")
        } else if self.is_shut(Gate::Judge) {
            Some("The judge doubts the work, so a verifier looks for what is missing.")
        } else if self.waiver(Gate::Verifier).is_some() {
            None
        } else if self.policy.settings().verify.is_none() {
            Some("No `verify` is set, so a verifier must pass the work.")
        } else if self
            .end
            .reading
            .is_some_and(|reading| reading.calls_for_verifier())
        {
            Some("The worker may have stopped short, so a verifier must pass the work.")
        } else if reads_the_job {
            self.questions(QuestionKind::CallsVerifier)
                .any(doubted)
                .then_some("The judge does not rule out the need for a verifier.")
        } else {
            (!self.is_proven()).then_some("The work is not proven, so a verifier must pass it.")
        }
    }

    /// What the worker can put right: the reason for a person, and the message for the worker.
    pub fn to_mend(&self) -> Option<(String, String)> {
        let shut = ALL.into_iter().filter(|gate| self.is_shut(*gate));
        let (reasons, messages): (Vec<_>, Vec<_>) = shut
            .filter_map(|gate| Some((self.detail(gate), self.mending(gate)?)))
            .unzip();
        (!reasons.is_empty()).then(|| (reasons.join(" "), messages.join("\n\n")))
    }

    fn mending(&self, gate: Gate) -> Option<String> {
        let verifier_findings = || list(self.verdict.iter().flat_map(|verdict| &verdict.findings));
        match gate {
            Gate::Warnings => {
                let standing = self.policy.warnings.standing();
                let advice: Vec<_> = standing.map(|(id, _)| warnings::advice(id, &self.policy.start)).collect();
                Some(advice.join("\n\n"))
            }
            Gate::Changed if self.of(gate).next().is_some() => Some(format!(
                "Changes inside a submodule cannot be delivered. Do the job without them, or say that it needs a person:{}",
                list(self.of(gate))
            )),
            Gate::Changed => (self.end.verifier_tries > 0).then(|| {
                format!(
                    "Nothing in the checkout has changed, so the job is not done. Do it now, or say plainly what stops you.{}",
                    verifier_findings()
                )
            }),
            Gate::Verify => self.verify_run().map(|run| {
                let command = self.policy.settings().verify.as_deref().unwrap_or_default();
                format!(
                    "The job is not done: {run} Fix the cause, and leave the tests as strict as they are.\n\n$ {command}\n{}",
                    run.output
                )
            }),
            Gate::Secrets => Some(format!(
                "The work holds a secret. Take it out of the files and out of your commits:{}",
                list(self.of(gate))
            )),
            Gate::Tests => {
                let is_new = |finding: &Finding| !self.policy.sent_back_for.contains(&(finding.kind, finding.path.clone()));
                self.of(gate).any(is_new).then(|| {
                    format!(
                        "These changes weaken the tests. Undo them and fix the code instead. If the job itself calls for one, keep it and say why:{}",
                        list(self.of(gate))
                    )
                })
            }
            Gate::Verifier => self.verdict.map(|_| format!("A reviewer found that the job is not done.{}", verifier_findings())),
            // A person decides about a protected path, and a probability names nothing to mend.
            Gate::ProtectedPaths | Gate::Judge => None,
        }
    }

    pub fn approval_needed(&self) -> String {
        let changed = match (
            self.is_shut(Gate::ProtectedPaths),
            self.is_shut(Gate::Tests),
        ) {
            (true, true) => "changes a protected path and weakens tests",
            (true, false)
                if self
                    .of(Gate::ProtectedPaths)
                    .any(|found| found.kind == FindingKind::UncommittedLost) =>
            {
                "discards uncommitted changes of yours"
            }
            (true, false) => "changes a protected path",
            _ => "weakens tests, and no verifier says that the job called for it",
        };
        format!("The work {changed}. Every other gate is open.")
    }

    pub fn evidence(&self) -> Option<Evidence> {
        if self.is_proven() {
            Some(Evidence::Proven)
        } else if self.verify_run().is_some_and(|run| run.exit.passed()) {
            Some(Evidence::Checked)
        } else {
            self.verdict
                .filter(|verdict| verdict.pass)
                .map(|_| Evidence::Reviewed)
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let inspected = self
            .end
            .inspection
            .iter()
            .flat_map(|inspection| &inspection.findings);
        inspected
            .chain(self.verdict.iter().flat_map(|verdict| &verdict.findings))
            .cloned()
            .collect()
    }

    /// What nobody checked, so that a FINISH claims no more than it showed.
    pub fn unchecked(&self) -> Vec<String> {
        let changed = self.end.work.files > 0;
        let reads_the_job = self.policy.start.judge.reads_the_job();
        let reviewed = self.end.reading.is_some_and(|reading| !reading.incomplete);
        let wanted_review = self.policy.turn > 0 && self.policy.work_requested != Some(false);
        [
            (changed && self.policy.settings().verify.is_none(), "Foreman ran no tests, because no `verify` is set."),
            (changed && self.evidence() == Some(Evidence::Checked), "No test was shown to fail without the change."),
            (
                !reads_the_job && self.verdict.is_none(),
                "Nobody compared the work with the job or the repository's rules: the `rules` judge cannot read them.",
            ),
            (changed && reads_the_job && self.verdict.is_none(), "No verifier read the whole change."),
            (wanted_review && !reviewed, "Nobody read the worker's last reply for work left undone."),
        ]
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, gap)| gap.to_owned())
        .collect()
    }

    pub fn verify_run(&self) -> Option<&'a VerifyRun> {
        self.end.inspection.as_ref()?.verify.as_ref()
    }

    /// Work that had no worker, and passes `verify`.
    fn is_a_passing_check(&self) -> bool {
        matches!(self.policy.start.mode, Mode::GatesOnly { .. })
            && self.verify_run().is_some_and(|run| run.exit.passed())
    }

    fn is_proven(&self) -> bool {
        self.end.proof.as_ref().is_some_and(|proof| proof.proven)
    }

    fn of(&self, gate: Gate) -> impl Iterator<Item = &'a Finding> {
        let findings = self
            .end
            .inspection
            .iter()
            .flat_map(|inspection| &inspection.findings);
        findings.filter(move |finding| finding.kind.gate() == gate)
    }

    fn questions(&self, role: QuestionKind) -> impl Iterator<Item = &'a Question> {
        self.policy
            .start
            .questions
            .iter()
            .filter(move |question| question.role == role)
    }
}

fn open_if(open: bool) -> GateState {
    if open {
        GateState::Passed
    } else {
        GateState::Failed
    }
}

fn not_checked() -> (GateState, String) {
    (
        GateState::NotChecked,
        "The run ended before this was checked.".into(),
    )
}

fn list<'a>(mut findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut listed: String = findings
        .by_ref()
        .take(MAX_LISTED)
        .map(|finding| format!("\n- {finding}"))
        .collect();
    if let more @ 1.. = findings.count() {
        listed += &format!("\n- and {more} more");
    }
    listed
}
