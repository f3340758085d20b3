//! After a turn: gather the facts one effect at a time, then finish, send back or escalate.

use indexmap::IndexMap;

use super::{Effect, Phase, Policy, back_off_ms, fatal, gates::Gates};
use crate::model::TreeId;
use crate::{
    model::{
        Action, AgentError, Answers, Event, Gate, Inspection, Mode, Proof, QuestionKind, Quote,
        REQUEST_THRESHOLD, ReplyClass, Rule, TreeState, question::WORK_REQUESTED,
    },
    text,
};

const MAX_UNKNOWNS: u32 = 2;
/// Warnings that take turns could keep one of them pending for ever.
const MAX_ASSESSMENTS: u32 = 8;
const MAX_VERIFIER_TRIES: u32 = 2;
const MAX_FRUITLESS_RESUMES: u64 = 2;

#[derive(Debug, Default)]
pub(super) struct TurnEnd {
    pub reply: String,
    pub work: TreeState,
    pub awaiting: Option<Awaiting>,
    pub reading: Option<ReplyClass>,
    review_answers: Answers,
    instruction: Option<String>,
    pub inspection: Option<Inspection>,
    pub answers: Option<Answers>,
    /// The answers were given with a verifier's pass in view.
    pub answers_follow_pass: bool,
    assessments: u32,
    unknowns: u32,
    judge_error: Option<crate::secrets::Redacted>,
    /// A judge or a verifier that is away is given a moment before it is asked again.
    ask_not_before: u64,
    pub proof: Option<Proof>,
    pub verifier_tries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Awaiting {
    CheckReply,
    Inspection,
    Assessment(u64),
    Proof,
    Verifier,
}

enum Next {
    Gather(Awaiting),
    Assess,
    StartVerifier(String),
    Resume {
        rule: Rule,
        reason: String,
        message: String,
    },
    Escalate {
        rule: Rule,
        reason: String,
        quotes: Vec<Quote>,
    },
    Finish,
}

impl TurnEnd {
    pub fn figures(&self) -> IndexMap<String, f64> {
        let answers = self
            .answers
            .iter()
            .chain([&self.review_answers])
            .flat_map(Answers::known);
        answers
            .map(|(id, probability)| (id.to_owned(), probability))
            .collect()
    }
}

impl Policy {
    pub(super) fn end_turn(&mut self, reply: &str, work: &TreeState) {
        self.warm = true;
        self.outages_in_a_row = 0;
        let fruitless = self
            .resumed_tree
            .take()
            .is_some_and(|tree| tree == work.tree);
        self.fruitless_resumes = if fruitless {
            self.fruitless_resumes + 1
        } else {
            0
        };
        // A verdict holds for its tree, so that nobody rolls the dice again. On an unchanged tree
        // it was about the reply, which is new.
        self.verification
            .take_if(|old| old.tree != work.tree || old.verdict.is_none() || work.files == 0);
        let end = TurnEnd {
            reply: reply.trim().to_owned(),
            work: work.clone(),
            ..TurnEnd::default()
        };
        self.phase = Phase::TurnEnded(Box::new(end));
    }

    /// Takes the result that is awaited. Any other is about a state that has moved on.
    pub(super) fn on_turn_ended(&mut self, event: &Event) {
        let Phase::TurnEnded(end) = &mut self.phase else {
            return;
        };
        let settings = &self.start.settings;
        let is_current = |turn: u64, tree: &TreeId| turn == self.turn && *tree == end.work.tree;
        match (end.awaiting, event) {
            (Some(Awaiting::CheckReply), Event::ReplyChecked(review))
                if review.turn == self.turn =>
            {
                let answers = &review.judgement.answers;
                self.work_requested = self
                    .work_requested
                    .or(answers.meets(WORK_REQUESTED, REQUEST_THRESHOLD));
                let reading = ReplyClass::of(answers, settings.back_to_work_threshold);
                end.instruction = review
                    .instruction
                    .clone()
                    .map(String::from)
                    .filter(|_| reading.sends_back());
                end.reading = Some(reading);
                end.review_answers = answers.clone();
            }
            (Some(Awaiting::Inspection), Event::Inspected(found))
                if is_current(found.turn, &found.tree) =>
            {
                end.inspection = Some(found.clone());
            }
            (Some(Awaiting::Assessment(ask)), Event::Assessed(assessment))
                if assessment.ask == ask =>
            {
                let answers = &assessment.judgement.answers;
                self.warnings.observe(answers, self.now, self.now);
                let gates = self
                    .start
                    .questions
                    .iter()
                    .filter(|question| question.role == QuestionKind::Gate);
                let mut needed = gates
                    .map(|question| question.id.as_str())
                    .chain(self.warnings.pending());
                end.unknowns += u32::from(needed.any(|id| answers.get(id).is_none()));
                end.assessments += 1;
                end.answers = Some(answers.clone());
                end.answers_follow_pass = self
                    .verification
                    .as_ref()
                    .is_some_and(|found| found.verdict.is_some());
                end.judge_error.clone_from(&assessment.judgement.error);
                if end.judge_error.is_some() {
                    end.ask_not_before = self.now + settings.min_interval_seconds.millis();
                }
            }
            (Some(Awaiting::Proof), Event::Proved(proof)) if proof.tree == end.work.tree => {
                end.proof = Some(proof.clone());
            }
            (Some(Awaiting::Verifier), Event::VerifierEnded(found))
                if is_current(found.turn, &found.tree) =>
            {
                if found.fault == Some(AgentError::Outage) {
                    end.ask_not_before = self.now + back_off_ms(&mut self.outages_in_a_row);
                } else {
                    end.verifier_tries += 1;
                }
                self.verification = Some(found.clone());
            }
            _ => return,
        }
        end.awaiting = None;
    }

    /// Takes the next step, or else returns when to look again.
    pub(super) fn decide_turn_end(&mut self) -> Option<u64> {
        if self.escalate_if_a_person_is_needed() {
            return None;
        }
        let Phase::TurnEnded(end) = &self.phase else {
            return None;
        };
        if end.awaiting.is_some() {
            return None;
        }
        let (turn, work) = (self.turn, end.work.clone());
        let awaiting = match self.next(end) {
            Next::Assess | Next::StartVerifier(_) if self.now < end.ask_not_before => {
                return Some(end.ask_not_before);
            }
            Next::Assess => Awaiting::Assessment(self.assess(true)),
            Next::Gather(awaiting) => {
                // Half of the time that is left, so that a proof never costs a finished run its FINISH.
                let within_ms = self.settings().deadline_ms().saturating_sub(self.now) / 2;
                self.effects.push(match awaiting {
                    Awaiting::CheckReply => Effect::CheckReply {
                        turn,
                        screen: self.work_requested.is_none(),
                    },
                    Awaiting::Proof => Effect::Prove { work, within_ms },
                    _ => Effect::Inspect { turn, work },
                });
                awaiting
            }
            Next::StartVerifier(reason) => {
                self.decide(Action::StartVerifier, Rule::VerifierNeeded, &reason, None);
                Awaiting::Verifier
            }
            Next::Resume {
                rule,
                reason,
                message,
            } => {
                self.resume(rule, &reason, message);
                return self.watch();
            }
            Next::Escalate {
                rule,
                reason,
                quotes,
            } => {
                self.escalate(rule, &reason, quotes);
                return None;
            }
            Next::Finish => {
                self.finish();
                return None;
            }
        };
        if let Phase::TurnEnded(end) = &mut self.phase {
            end.awaiting = Some(awaiting);
        }
        None
    }

    fn next(&self, end: &TurnEnd) -> Next {
        if let Some(next) = self.next_for_reply(end) {
            return next;
        }
        // `verify` comes before the assessment, so that one call judges the work with its result.
        if end.instruction.is_none() && end.inspection.is_none() {
            return Next::Gather(Awaiting::Inspection);
        }
        if end.answers.is_none() {
            return Next::Assess;
        }
        if self.warnings.pending().next().is_some() {
            return ask_again(end);
        }
        let reading = end.reading.unwrap_or_default();
        if let Some(message) = end.instruction.clone() {
            return Next::Resume {
                rule: Rule::BackToWork,
                reason: reading.to_string(),
                message,
            };
        }
        let stopped_short = |why: &str| Next::Escalate {
            rule: Rule::WorkerStoppedShort,
            reason: format!("{reading} {why}"),
            quotes: Vec::new(),
        };
        if reading.veto.is_some() && reading.work_left.is_some() {
            return stopped_short("Part of the job is left.");
        }
        match self.next_for_gates(end) {
            Next::Resume { reason, .. } if reading.veto.is_some() => stopped_short(&reason),
            Next::Resume { reason, .. } if matches!(self.start.mode, Mode::GatesOnly { .. }) => {
                escalation(Rule::GateFailed, reason)
            }
            next => next,
        }
    }

    fn next_for_reply(&self, end: &TurnEnd) -> Option<Next> {
        if !self.settings().back_to_work || self.turn == 0 {
            return None;
        }
        if end.reply.is_empty() {
            return self.start.worker.resumable.then(|| Next::Resume {
                rule: Rule::EmptyReply,
                reason: "The worker's reply was empty.".into(),
                message: ".".into(),
            });
        }
        let reviewable = self.start.judge.reads_the_job() && self.work_requested != Some(false);
        (reviewable && end.reading.is_none()).then_some(Next::Gather(Awaiting::CheckReply))
    }

    fn next_for_gates(&self, end: &TurnEnd) -> Next {
        let gates = Gates::new(self, end);
        let has_worker = !matches!(self.start.mode, Mode::GatesOnly { .. });
        let verify = end
            .inspection
            .as_ref()
            .and_then(|inspection| inspection.verify.as_ref());
        if gates.is_shut(Gate::Verify)
            && verify
                .is_some_and(|run| run.exit.is_missing_command() && run.at_base == Some(run.exit))
        {
            return escalation(Rule::VerifyMissing, gates.detail(Gate::Verify));
        }
        if let Some((reason, message)) = gates.to_mend() {
            return Next::Resume {
                rule: Rule::GateFailed,
                reason,
                message,
            };
        }
        let can_prove = has_worker
            && end.work.files > 0
            && end.proof.is_none()
            && verify.is_some_and(|run| run.exit.passed());
        if can_prove && !self.start.judge.reads_the_job() {
            return Next::Gather(Awaiting::Proof);
        }
        if gates.lack_an_answer() {
            return ask_again(end);
        }
        if let Some(why) = gates
            .verifier_wanted()
            .filter(|_| has_worker && gates.verdict.is_none())
        {
            let failed = self.verification.as_ref();
            let quotes = failed
                .and_then(|found| found.error.as_deref())
                .map(|error| Quote::new("The verifier", error))
                .into_iter()
                .collect();
            if let Some((rule, reason)) = failed
                .and_then(|found| fatal(found.fault.filter(|fault| *fault != AgentError::Setup)?))
            {
                return Next::Escalate {
                    rule,
                    reason: reason.into(),
                    quotes,
                };
            }
            if end.verifier_tries < MAX_VERIFIER_TRIES {
                return Next::StartVerifier(why.to_owned());
            }

            return Next::Escalate {
                rule: Rule::NoVerdict,
                reason: format!(
                    "{why} The verifier gave no verdict, in {MAX_VERIFIER_TRIES} tries."
                ),
                quotes,
            };
        }
        if gates.is_shut(Gate::Judge) && gates.verdict.is_some() && !end.answers_follow_pass {
            return Next::Assess;
        }
        match gates.first_not_open() {
            Some(gate) if !has_worker && gates.is_shut(gate) => {
                escalation(Rule::GateFailed, gates.detail(gate))
            }
            Some(_) if !has_worker => escalation(
                Rule::GateFailed,
                "Nothing was found, but no `verify` is set, so no test was run.".into(),
            ),
            Some(_) if gates.is_shut(Gate::Judge) => escalation(
                Rule::JudgeUnconvinced,
                format!(
                    "The verifier passed the work, but the judge does not. {}",
                    gates.detail(Gate::Judge)
                ),
            ),
            Some(_) => escalation(Rule::NeedsApproval, gates.approval_needed()),
            None if can_prove => Next::Gather(Awaiting::Proof),
            None => Next::Finish,
        }
    }

    fn resume(&mut self, rule: Rule, reason: &str, message: String) {
        let Phase::TurnEnded(end) = &self.phase else {
            return;
        };
        if self.resumes >= self.settings().max_resumes {
            let reason = format!(
                "{reason} No resume is left (`max-resumes` is {}).",
                self.resumes
            );
            return self.escalate(Rule::ResumesSpent, &reason, Vec::new());
        }
        if self.fruitless_resumes >= MAX_FRUITLESS_RESUMES {
            let times = text::count(MAX_FRUITLESS_RESUMES as usize, "resume");
            return self.escalate(
                Rule::NoProgress,
                &format!("{reason} The last {times} changed nothing."),
                Vec::new(),
            );
        }
        self.resumed_tree = Some(end.work.tree.clone());
        let findings = end
            .inspection
            .iter()
            .flat_map(|inspection| &inspection.findings);
        self.sent_back_for
            .extend(findings.map(|finding| (finding.kind, finding.path.clone())));
        // After an approval there has been no worker yet.
        let action = if self.turn == 0 {
            Action::StartWorker
        } else {
            Action::ResumeWorker
        };
        self.resumes += u64::from(action == Action::ResumeWorker);
        self.start_turn(action, rule, reason, Some(message));
        // The message names each standing warning, so the worker gets a fresh hearing. `.` names none.
        if rule != Rule::EmptyReply {
            self.warnings.clear();
        }
    }
}

fn ask_again(end: &TurnEnd) -> Next {
    if end.unknowns < MAX_UNKNOWNS && end.assessments < MAX_ASSESSMENTS {
        return Next::Assess;
    }
    Next::Escalate {
        rule: Rule::JudgeUnavailable,
        reason: "The judge gave no usable answer when the decision needed one.".into(),
        quotes: end
            .judge_error
            .iter()
            .map(|error| Quote::new("The judge's error", error))
            .collect(),
    }
}

fn escalation(rule: Rule, reason: String) -> Next {
    Next::Escalate {
        rule,
        reason,
        quotes: Vec::new(),
    }
}
