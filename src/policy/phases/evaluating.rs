//! After a turn: asks for one result at a time, in the order that `turn_end.rs` gives.

use crate::{
    model::{
        Action, AgentError, Decision, Event, Finding, Gate, Inspection, Judgement, Proof,
        QuestionId, QuestionKind, RequestId, Rule, TreeId, TreeState, TurnId, VerifierRun,
        VerifyResult,
    },
    policy::{
        effect::{InstructionOrder, Task, VerifierOrder},
        evaluation::{Evaluation, Instruction},
        gates::{self, VerifierNeed},
        reply_class::{ReplyClass, is_work_requested},
        run_state::RunState,
        transition::{Ending, Handled, Progress, Transition},
        turn_end::{Feedback, NextStep, next_step},
        turns,
        wording::{
            self,
            reasons::{self, Underway},
        },
    },
    secrets::Redacted,
};

/// A turn has ended, and its reply and its tree are being checked. No worker runs.
#[derive(Debug)]
pub struct Evaluating {
    evaluation: Evaluation,
    awaiting: Option<Awaiting>,
    /// After an outage, the judge or the verifier is not asked again before this time.
    ask_not_before: u64,
}

/// The result that has been asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Awaiting {
    ReplyCheck,
    Instruction,
    Inspection,
    Assessment(RequestId),
    Proof,
    Verifier,
}

impl Evaluating {
    pub fn begin(run: &mut RunState, reply: &Redacted, work: TreeState) -> Self {
        run.is_warmed_up = true;
        run.budget.note_turn_ended_with(&work.tree);
        run.last_verifier_run
            .take_if(|earlier| !still_holds(earlier, &work));
        let evaluation = Evaluation {
            reply: reply.trimmed(),
            work,
            ..Evaluation::default()
        };
        Self {
            evaluation,
            awaiting: None,
            ask_not_before: 0,
        }
    }

    pub fn evaluation(&self) -> &Evaluation {
        &self.evaluation
    }

    /// What the deadline would cut short.
    pub fn underway(&self) -> Option<Underway> {
        match self.awaiting? {
            Awaiting::Inspection => Some(Underway::Verify),
            Awaiting::Verifier => Some(Underway::Verifier),
            Awaiting::ReplyCheck
            | Awaiting::Instruction
            | Awaiting::Assessment(_)
            | Awaiting::Proof => None,
        }
    }

    /// Takes the result that is awaited. Any other is about a state that has moved on.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> Handled {
        let Some(awaiting) = self.awaiting else {
            return Handled::Ignored;
        };
        match (awaiting, event) {
            (Awaiting::ReplyCheck, Event::ReplyChecked(check)) if check.turn == run.turn => {
                self.on_reply_checked(run, &check.judgement);
            }
            (Awaiting::Instruction, Event::InstructionWritten { turn, instruction })
                if *turn == run.turn =>
            {
                self.on_instruction(run, instruction.as_ref());
            }
            (Awaiting::Inspection, Event::Inspected(found))
                if self.is_current(run, found.turn, &found.tree) =>
            {
                if let Some(baseline) = &found.new_baseline {
                    run.baseline = baseline.verify.as_ref().map(VerifyResult::from);
                }
                self.evaluation.inspection = Some(Inspection::clone(found));
            }
            (Awaiting::Assessment(request), Event::Assessed(assessment))
                if assessment.request == request =>
            {
                self.on_assessed(run, &assessment.judgement);
            }
            (Awaiting::Proof, Event::Proved(proof)) if proof.tree == self.evaluation.work.tree => {
                self.evaluation.proof = Some(Proof::clone(proof));
            }
            (Awaiting::Verifier, Event::VerifierEnded(ended))
                if self.is_current(run, ended.turn, &ended.tree) =>
            {
                self.on_verifier_ended(run, ended);
            }
            _ => return Handled::Ignored,
        }
        self.awaiting = None;
        Handled::Noted
    }

    pub fn advance(&mut self, run: &mut RunState) -> Progress {
        // A person who approved the warnings on this very tree has been asked, and has answered.
        let is_answered =
            gates::waiver(&run.start, &self.evaluation.work, Gate::Warnings).is_some();
        if let Some(probability) = run.warnings.needs_human().filter(|_| !is_answered) {
            return Progress::Leave(
                Ending::escalation(Rule::NeedsHuman, reasons::needs_human(probability)).into(),
            );
        }
        if self.awaiting.is_some() {
            return Progress::Wait(None);
        }
        let (turn, reply) = (run.turn, self.evaluation.reply.clone());
        let awaiting = match next_step(run, &self.evaluation) {
            NextStep::SendBack(feedback) => return Progress::Leave(self.send_back(run, feedback)),
            NextStep::End(ending) => return Progress::Leave(ending.into()),
            NextStep::Assess | NextStep::RunVerifier(_) if run.now < self.ask_not_before => {
                return Progress::Wait(Some(self.ask_not_before));
            }
            NextStep::CheckReply => {
                let also_ask = run
                    .work_requested
                    .is_none()
                    .then_some(QuestionId::WorkRequested);
                run.start_task(Task::CheckReply {
                    turn,
                    reply,
                    also_ask,
                });
                Awaiting::ReplyCheck
            }
            NextStep::WriteInstruction(work_left) => {
                let order = InstructionOrder {
                    turn,
                    reply,
                    work_left,
                    activity: run.recent.activity(),
                };
                run.start_task(Task::WriteInstruction(order));
                Awaiting::Instruction
            }
            NextStep::Inspect => {
                run.start_task(Task::Inspect {
                    turn,
                    work: self.evaluation.work.clone(),
                    within_ms: time_for_extra_runs(run),
                });
                Awaiting::Inspection
            }
            NextStep::Assess => {
                Awaiting::Assessment(run.assess(Some(self.evaluation.work.clone()), None))
            }
            NextStep::Prove => {
                let within_ms = time_for_extra_runs(run);
                let tree = self.evaluation.work.tree.clone();
                run.start_task(Task::Prove { tree, within_ms });
                Awaiting::Proof
            }
            NextStep::RunVerifier(need) => self.run_verifier(run, need),
        };
        self.awaiting = Some(awaiting);
        Progress::Wait(None)
    }

    fn is_current(&self, run: &RunState, turn: TurnId, tree: &TreeId) -> bool {
        turn == run.turn && *tree == self.evaluation.work.tree
    }

    fn decision(&self, run: &RunState, action: Action, rule: Rule, reason: &str) -> Decision {
        let mut decision = run.decision(action, rule, reason);
        decision.figures.extend(self.evaluation.figures());
        decision
    }

    fn on_reply_checked(&mut self, run: &mut RunState, judgement: &Judgement) {
        let answers = &judgement.answers;
        let class = ReplyClass::of(answers, run.config().back_to_work_threshold);
        run.work_requested = run.work_requested.or(is_work_requested(answers));
        self.evaluation.reply_class = Some(class);
        self.evaluation.reply_answers = answers.clone();
        run.decide(
            Action::Continue,
            Rule::ReplyChecked,
            wording::reply::describe(class),
        );
    }

    fn on_instruction(&mut self, run: &mut RunState, instruction: Option<&Redacted>) {
        self.evaluation.instruction = match instruction {
            Some(instruction) => Instruction::Written(instruction.clone()),
            None => {
                run.decide(
                    Action::Continue,
                    Rule::ReplyChecked,
                    reasons::WRITER_DECLINED,
                );
                Instruction::Declined
            }
        };
    }

    fn on_assessed(&mut self, run: &mut RunState, judgement: &Judgement) {
        let answers = &judgement.answers;
        run.warnings.observe(answers, run.now, run.now);
        let gate_questions = run
            .start
            .questions_of(QuestionKind::Gate)
            .map(|question| &question.id);
        let mut needed = gate_questions.chain(run.warnings.pending());
        if needed.any(|id| answers.get(id).is_none()) {
            self.evaluation.incomplete_assessments += 1;
        }
        if judgement.error.is_some() {
            self.ask_not_before = run.now + run.config().min_interval_seconds.millis();
        }
        self.evaluation.assessments += 1;
        self.evaluation.answers = Some(answers.clone());
        self.evaluation.answers_follow_verdict = self.evaluation.facts(run).verdict.is_some();
        self.evaluation.judge_error.clone_from(&judgement.error);
    }

    fn on_verifier_ended(&mut self, run: &mut RunState, ended: &VerifierRun) {
        let mut ended = ended.clone();
        match (ended.fault, run.reset_in_time()) {
            (Some(AgentError::Quota), Some(reset)) => {
                self.ask_not_before = reset;
                ended.fault = Some(AgentError::Outage);
            }
            (Some(AgentError::Outage), reset) => {
                let back_off = run.now + run.budget.count_outage();
                self.ask_not_before = back_off.max(reset.unwrap_or(0));
                run.outage
                    .note_failure(&ended.error.clone().unwrap_or_default());
            }
            _ => self.evaluation.verifier_runs += 1,
        }
        run.last_verifier_run = Some(ended);
    }

    fn run_verifier(&self, run: &mut RunState, need: VerifierNeed) -> Awaiting {
        let evaluation = &self.evaluation;
        let last_run = run.last_verifier_run.as_ref();
        let order = VerifierOrder {
            turn: run.turn,
            work: evaluation.work.clone(),
            reply: evaluation.reply.clone(),
            inspection: evaluation.inspection.clone().unwrap_or_default(),
            proof: evaluation.proof.clone(),
            waived: gates::evaluate(&run.start, &evaluation.facts(run)).waived(),
            last_error: last_run
                .filter(|last_run| last_run.fault.is_none())
                .and_then(|last_run| last_run.error.clone()),
            allowance: run.budget.verifier_allowance(run.config()),
        };
        run.record(self.decision(
            run,
            Action::StartVerifier,
            Rule::VerifierNeeded,
            reasons::verifier_need(need),
        ));
        run.start_task(Task::RunVerifier(Box::new(order)));
        Awaiting::Verifier
    }

    fn send_back(&self, run: &mut RunState, feedback: Feedback) -> Transition {
        if let Some(ending) = run.budget.refuse_resume(run.config(), &feedback.reason) {
            return ending.into();
        }
        run.budget.note_sent_back_with(&self.evaluation.work.tree);
        let findings = self.evaluation.facts(run).own_findings().iter();
        let reported: Vec<_> = findings.map(Finding::key).collect();
        run.reported_findings.extend(reported);
        let reminders = self
            .evaluation
            .inspection
            .iter()
            .flat_map(Inspection::reminders);
        run.given_reminders.extend(reminders.map(|it| it.kind));
        // After an approval there has been no worker yet.
        let action = if run.has_run_a_worker() {
            run.budget.count_resume();
            Action::ResumeWorker
        } else {
            Action::StartWorker
        };
        let decision = self
            .decision(run, action, feedback.rule, &feedback.reason)
            .with_message(&feedback.message);
        // The worker has been told what is wrong, so the judge starts afresh. The message after
        // an empty reply says nothing of the kind.
        if feedback.rule != Rule::EmptyReply {
            run.warnings.clear();
        }
        turns::resume(run, decision)
    }
}

/// Half of the time that is left, so that extra runs never cost a finished run its FINISH.
fn time_for_extra_runs(run: &RunState) -> u64 {
    run.time_left_ms() / 2
}

/// A verdict holds for its tree, so that a worker cannot get a second opinion by ending its turn
/// again. On an unchanged checkout the verdict was about the reply, which is new. The ids of the
/// findings that it cleared hold for one inspection only.
fn still_holds(earlier: &VerifierRun, work: &TreeState) -> bool {
    let verdict = earlier.verdict.as_ref();
    verdict.is_some_and(|it| !it.pass || it.cleared.is_empty())
        && earlier.tree == work.tree
        && work.files > 0
}
