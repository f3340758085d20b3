//! Asks for the checks of a turn that has ended, and collects their results.
//!
//! When the worker, the agent that does the job, replies, Foreman checks the reply and the *tree*:
//! the state of all the files that it left. An [`Evaluation`] holds what is known about those two
//! so far. It has one check under way at a time, and takes only the result of that check. It serves
//! both *supervised* runs, in which Foreman starts the worker, and *attached* runs, in which
//! Foreman is a plugin in a person's own agent. They differ in which check they ask for next.
//!
//! The checks draw on three sources. `verify` is the user's test command. The *judge* is a model
//! that answers yes/no questions, and its answers about the work are an *assessment*. The
//! *verifier* is a second conversation with the agent, which reviews the work and gives a
//! *verdict*. Its *probes* are scripts that show its claims.
//!
//! The results feed the *gates*, which are the conditions for FINISH: the outcome in which the job
//! counts as done. A *finding* is something suspect in the change, such as a skipped test. A
//! *warning* is a high answer from the judge to a question such as "is the worker stuck?". It is
//! pending at first, and is confirmed if it is repeated.

use indexmap::IndexMap;

use super::{
    effect::{InstructionOrder, Task, VerifierOrder},
    gates::{self, Facts, VerifierNeed},
    reply_class::{ReplyClass, WorkLeft, is_work_requested},
    review::TurnReview,
    run_state::RunState,
    transition::Ending,
    wording::{self, messages, reasons},
};
use crate::{
    model::{
        Action, AgentError, Answers, Decision, Event, Finding, Inspection, Judgement, Proof,
        QuestionId, QuestionKind, RequestId, Role, Rule, TreeState, VerifierRun,
    },
    secrets::Redacted,
};

/// The results that have come in about one turn's reply and tree.
#[derive(Debug, Default)]
pub(super) struct Evaluation {
    /// The worker's reply. It is empty if the worker said nothing, or there was no worker.
    pub reply: Redacted,
    pub work: TreeState,
    /// Whether the judge was asked about the job during this evaluation, as only a plugin does.
    pub has_checked_the_job: bool,
    /// Whether `verify` ran on the old code during this evaluation, as only a plugin does.
    pub has_run_the_baseline: bool,
    /// What the judge made of the reply, such as that it promises more work.
    pub reply_class: Option<ReplyClass>,
    pub instruction: Instruction,
    /// The result of `verify` on the work, and the findings.
    pub inspection: Option<Inspection>,
    /// The judge's answers in the latest assessment of the work.
    pub answers: Option<Answers>,
    /// Whether the judge gave `answers` with a verifier's verdict in view.
    pub answers_follow_verdict: bool,
    /// Why the latest call to the judge failed, if it did.
    pub judge_error: Option<Redacted>,
    /// How many assessments have come in since the turn ended.
    pub assessments: u32,
    /// How many assessments lacked an answer that the decision needs.
    pub incomplete_assessments: u32,
    /// Whether a test fails on the old code and passes on the work.
    pub proof: Option<Proof>,
    pub review: TurnReview,
    /// After an outage, the judge or the verifier is not asked again before this time, in
    /// milliseconds since the run's start.
    pub ask_not_before: u64,
    /// The judge's answers from which `reply_class` was worked out.
    reply_answers: Answers,
    awaiting: Option<TurnCheck>,
    /// The id that the answer to the latest request for an assessment will carry.
    assessment_request: RequestId,
}

/// The message that the writer, a model or a template, words for a worker that stopped early.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Instruction {
    #[default]
    NotAskedFor,
    Written(Redacted),
    /// The writer found nothing inside the job to order.
    Declined,
}

/// One thing that can be found out about a turn. Each is one task, and has one event as its result.
#[derive(Clone, Copy, Debug)]
pub(super) enum TurnCheck {
    /// Ask the judge whether the job is a command.
    Job,
    /// Ask the judge whether the reply promises more work, or admits that some is left.
    Reply,
    /// Have the writer word the message that sends the worker back.
    Instruction(WorkLeft),
    /// Run the user's `verify` command on the old code.
    Baseline,
    /// Run `verify` on the work, and search the change for findings.
    Inspection,
    /// Ask the judge about the work.
    Assessment,
    /// Look for a test that fails on the old code and passes on the work.
    Proof,
    /// Have a second agent review the work.
    Verifier(VerifierNeed),
    /// Run the probes of a new verdict, or else those of earlier ones.
    Probes,
}

/// What to do next about a turn that has ended.
pub(super) enum NextStep {
    Ask(TurnCheck),
    SendBack(Feedback),
    End(Ending),
}

/// Why the worker is sent back for another turn.
pub(super) struct Feedback {
    /// The name under which the reason is recorded.
    pub rule: Rule,
    /// The explanation for a person.
    pub reason: String,
    /// What the worker is told.
    pub message: String,
}

impl Feedback {
    /// The prompt to go on, for a worker that ended its turn without a word.
    pub fn after_empty_reply() -> Self {
        Self {
            rule: Rule::EmptyReply,
            reason: reasons::EMPTY_REPLY.into(),
            message: messages::AFTER_EMPTY_REPLY.into(),
        }
    }

    /// The writer's instruction, for a worker whose reply shows that work is left.
    pub fn back_to_work(reply: ReplyClass, instruction: &Redacted) -> Self {
        Self {
            rule: Rule::BackToWork,
            reason: reasons::describe_reply(reply).into(),
            message: instruction.to_string(),
        }
    }
}

impl Evaluation {
    pub fn new(reply: &Redacted, work: TreeState) -> Self {
        Self {
            reply: reply.trimmed(),
            work,
            ..Self::default()
        }
    }

    /// The check whose result has not come yet.
    pub fn awaiting(&self) -> Option<TurnCheck> {
        self.awaiting
    }

    /// Starts the task for `check`. From then on, [`Self::take`] accepts its result and no other.
    pub fn ask(&mut self, run: &mut RunState, check: TurnCheck) {
        self.awaiting = Some(check);
        let turn = run.turn;
        let within_ms = self.time_for_verify(run);
        let task = match check {
            TurnCheck::Job => Task::CheckJob,
            TurnCheck::Reply => Task::CheckReply {
                turn,
                reply: self.reply.clone(),
                // Until the judge has said whether the job is a command, it is asked that too.
                also_ask: match run.work_requested {
                    None => Some(QuestionId::WorkRequested),
                    Some(_) => None,
                },
            },
            TurnCheck::Instruction(work_left) => Task::WriteInstruction(InstructionOrder {
                turn,
                reply: self.reply.clone(),
                work_left,
                activity: run.recent.activity(),
            }),
            TurnCheck::Baseline => Task::RunBaseline { within_ms },
            TurnCheck::Inspection => Task::Inspect {
                turn,
                work: self.work.clone(),
                within_ms,
            },
            TurnCheck::Assessment => {
                // `assess` starts the task itself. With `None`, the judge is asked even if the work
                // has not changed.
                self.assessment_request = run.assess(Some(self.work.clone()), None);
                return;
            }
            TurnCheck::Proof => Task::Prove {
                tree: self.work.tree.clone(),
                within_ms,
            },
            TurnCheck::Verifier(need) => {
                let reason = match self.review.refused {
                    Some(_) => reasons::VERDICT_REFUSED,
                    None => reasons::verifier_need(need),
                };
                run.record(self.decision(run, Action::StartVerifier, Rule::VerifierNeeded, reason));
                Task::RunVerifier(Box::new(self.verifier_order(run)))
            }
            TurnCheck::Probes => Task::RunProbes {
                turn,
                tree: self.work.tree.clone(),
                probes: self.review.probes_to_run(run),
                within_ms,
            },
        };
        run.start_task(task);
    }

    /// Takes in `event` if it is the result that is awaited, and returns whether it was.
    ///
    /// A result must name this turn, this tree or the open request. Any other is about a state that
    /// the run has left, and changes nothing.
    #[must_use]
    pub fn take(&mut self, run: &mut RunState, event: &Event) -> bool {
        let Some(awaiting) = self.awaiting else {
            return false;
        };
        match (awaiting, event) {
            (TurnCheck::Job, Event::JobChecked(judgement)) => {
                self.has_checked_the_job = true;
                self.judge_error.clone_from(&judgement.error);
                run.work_requested = is_work_requested(&judgement.answers);
            }
            (TurnCheck::Reply, Event::ReplyChecked(check)) if check.turn == run.turn => {
                self.on_reply_checked(run, &check.judgement);
            }
            (TurnCheck::Instruction(_), Event::InstructionWritten { turn, instruction })
                if *turn == run.turn =>
            {
                self.on_instruction(run, instruction.as_ref());
            }
            (TurnCheck::Baseline, Event::BaselineEnded(baseline)) => {
                self.has_run_the_baseline = true;
                run.note_baseline(baseline);
            }
            (TurnCheck::Inspection, Event::Inspected(found))
                if found.turn == run.turn && found.tree == self.work.tree =>
            {
                // The work has merged newer commits, so `verify` ran again on what is now the old
                // code.
                if let Some(baseline) = &found.new_baseline {
                    run.note_baseline(baseline);
                }
                self.inspection = Some(Inspection::clone(found));
            }
            (TurnCheck::Assessment, Event::Assessed(assessment))
                if assessment.request == self.assessment_request =>
            {
                self.on_assessed(run, &assessment.judgement);
            }
            (TurnCheck::Proof, Event::Proved(proof)) if proof.tree == self.work.tree => {
                self.on_proved(run, proof);
            }
            (TurnCheck::Verifier(_), Event::VerifierEnded(ended))
                if ended.turn == run.turn && ended.tree == self.work.tree =>
            {
                self.on_verifier_ended(run, ended);
            }
            (TurnCheck::Probes, Event::Probed(results))
                if results.turn == run.turn && results.tree == self.work.tree =>
            {
                if !self.review.take_results(run, &results.probes) {
                    return false;
                }
            }
            _ => return false,
        }
        self.awaiting = None;
        true
    }

    /// Counts one more resume, which is a further turn for the same worker, and returns the
    /// decision that sends the worker back. The caller records that decision.
    ///
    /// The error is the run's ending, if the worker has been sent back too often.
    pub fn send_back(&self, run: &mut RunState, feedback: &Feedback) -> Result<Decision, Ending> {
        if let Some(ending) = run.budget.refuse_resume(run.config(), &feedback.reason) {
            return Err(ending);
        }
        run.budget.note_sent_back_with(&self.work.tree);
        // The run remembers what the worker has been told. A reminder is a remark that fails no
        // gate, such as one about a commit message.
        if let Some(inspection) = &self.inspection {
            run.reported_tree = Some(inspection.tree.clone());
            let findings = inspection.findings.iter();
            run.reported_findings.extend(findings.map(Finding::key));
            let reminders = inspection.reminders();
            run.given_reminders.extend(reminders.map(|it| it.kind));
        }
        // A run that goes on from a person's approval of earlier work begins with the checks, so it
        // may have had no worker yet.
        let action = if run.has_run_a_worker() {
            run.budget.count_resume();
            Action::ResumeWorker
        } else {
            Action::StartWorker
        };
        let decision = self.decision(run, action, feedback.rule, &feedback.reason);
        // The worker has been told what is wrong, so the judge starts afresh. The message after
        // an empty reply says nothing of the kind.
        if feedback.rule != Rule::EmptyReply {
            run.warnings.clear();
        }
        Ok(decision.with_message(&feedback.message))
    }

    /// All that is known about the tree, as the input of the gates.
    pub fn facts<'a>(&'a self, run: &'a RunState) -> Facts<'a> {
        Facts {
            work: &self.work,
            confirmed_warnings: run
                .warnings
                .confirmed()
                .map(|(id, raised)| (id, raised.probability))
                .collect(),
            pending_warnings: run.warnings.pending().collect(),
            has_reply_to_check: run.has_run_a_worker() && run.work_requested != Some(false),
            reply: self.reply_class,
            baseline: run.baseline.as_ref(),
            inspection: self.inspection.as_ref(),
            answers: self.answers.as_ref(),
            proof: self.proof.as_ref(),
            verdict: run
                .last_verifier_run
                .as_ref()
                .and_then(|verifier_run| verifier_run.verdict.as_ref()),
            verifier_has_run: self.review.tries > 0 && !self.review.is_to_be_asked_again(run),
            probes: &run.probes,
        }
    }

    /// The judge's answers about the work and the reply, by name, to be stored with a decision.
    pub fn figures(&self) -> IndexMap<String, f64> {
        let answers = self
            .answers
            .iter()
            .chain([&self.reply_answers])
            .flat_map(Answers::known);
        answers
            .map(|(id, probability)| (id.to_string(), probability))
            .collect()
    }

    /// Whether `verify` could not start on the work, and could not on the old code either. No
    /// change by the worker caused that.
    pub fn was_verify_always_missing(&self, run: &RunState) -> bool {
        let verify = self.inspection.as_ref().and_then(|it| it.verify.as_ref());
        verify.is_some_and(|it| {
            it.exit.is_missing_command()
                && (run.was_a_program_missing || it.at_base == Some(it.exit))
        })
    }

    /// How many milliseconds a check may spend on runs of `verify` that can be left out. In an
    /// inspection, those are all but the first, whose time is part of the answer too.
    fn time_for_verify(&self, run: &RunState) -> u64 {
        if run.start.mode.is_attached() {
            // A person's own agent has no deadline, so `timeout-minutes` limits each check instead.
            return run.config().deadline_ms();
        }
        // Extra runs must never cost a finished run its FINISH. The verifier's time is kept first:
        // one run of the suite, and half of the rest. An inspection, which has yet to learn the
        // suite's time, spends that much of its own half on its first run.
        let verify = self.inspection.as_ref().and_then(|it| it.verify.as_ref());
        let suite_ms = verify.map_or(0, |run| run.duration_ms);
        run.time_left_ms().saturating_sub(suite_ms) / 2
    }

    fn decision(&self, run: &RunState, action: Action, rule: Rule, reason: &str) -> Decision {
        let mut decision = run.decision(action, rule, reason);
        decision.figures.extend(self.figures());
        decision
    }

    fn on_reply_checked(&mut self, run: &mut RunState, judgement: &Judgement) {
        let answers = &judgement.answers;
        let class = ReplyClass::of(answers, run.config().back_to_work_threshold);
        run.work_requested = run.work_requested.or(is_work_requested(answers));
        self.reply_class = Some(class);
        self.reply_answers = answers.clone();
        self.judge_error.clone_from(&judgement.error);
        // Without an answer a supervised run goes on to the gates, but a plugin ends its review.
        let reason = if class.is_uncertain && run.start.mode.is_attached() {
            wording::attached::NO_ANSWER
        } else {
            reasons::describe_reply(class)
        };
        // `Continue` only records the reason. The caller chooses the next step.
        run.decide(Action::Continue, Rule::ReplyChecked, reason);
    }

    fn on_instruction(&mut self, run: &mut RunState, instruction: Option<&Redacted>) {
        if let Some(instruction) = instruction {
            self.instruction = Instruction::Written(instruction.clone());
        } else {
            self.instruction = Instruction::Declined;
            run.decide(
                Action::Continue,
                Rule::ReplyChecked,
                reasons::WRITER_DECLINED,
            );
        }
    }

    fn on_assessed(&mut self, run: &mut RunState, judgement: &Judgement) {
        let answers = &judgement.answers;
        // The two times are when the judge was asked and when it answered. No worker ran in
        // between, so the present time serves for both.
        run.warnings.observe(answers, run.now, run.now);
        // A decision needs the answer to each gate's question, and to each unconfirmed warning.
        let gate_questions = run
            .start
            .questions_of(QuestionKind::Gate)
            .map(|question| &question.id);
        let mut needed = gate_questions.chain(run.warnings.pending());
        if needed.any(|id| answers.get(id).is_none()) {
            self.incomplete_assessments += 1;
        }
        // A judge that failed is given a pause before it is asked again.
        if judgement.error.is_some() {
            self.ask_not_before = run.now + run.config().min_interval_seconds.millis();
        }
        self.assessments += 1;
        self.answers = Some(answers.clone());
        self.answers_follow_verdict = self.facts(run).verdict.is_some();
        self.judge_error.clone_from(&judgement.error);
    }

    fn on_proved(&mut self, run: &mut RunState, proof: &Proof) {
        // A verifier that came first was not told which files to run itself, so its pass cannot stand
        // in for `verify`.
        if proof.unrun.is_some() {
            let is_a_pass = |it: &mut VerifierRun| it.verdict.as_ref().is_some_and(|it| it.pass);
            if run.last_verifier_run.take_if(is_a_pass).is_some() {
                run.earlier_review = None;
            }
            self.review = TurnReview::default();
        }
        self.proof = Some(proof.clone());
    }

    fn on_verifier_ended(&mut self, run: &mut RunState, ended: &VerifierRun) {
        let mut ended = ended.clone();
        // The second value is when the provider's limit lifts, if that is before the run's
        // deadline.
        match (ended.fault, run.reset_in_time()) {
            // A spent quota would end the run. One that is reset in time is only an outage.
            (Some(AgentError::Quota), Some(reset)) => {
                self.ask_not_before = reset;
                ended.fault = Some(AgentError::Outage);
            }
            (Some(AgentError::Outage), reset) => {
                let back_off = run.now + run.budget.count_outage();
                self.ask_not_before = back_off.max(reset.unwrap_or(0));
                run.outage
                    .note_failure(Role::Verifier, &ended.error.clone().unwrap_or_default());
            }
            _ => self.review.tries += 1,
        }
        self.review.note_ended(run, ended);
    }

    fn verifier_order(&self, run: &RunState) -> VerifierOrder {
        // The verifier is told why its last verdict could not be read. It could do nothing about a
        // failure of the agent itself.
        let last_error = match &run.last_verifier_run {
            Some(last_run) if last_run.fault.is_none() => last_run.error.clone(),
            _ => None,
        };
        VerifierOrder {
            turn: run.turn,
            work: self.work.clone(),
            reply: self.reply.clone(),
            inspection: self.inspection.clone().unwrap_or_default(),
            proof: self.proof.clone(),
            // These are the gates that a person's approval has excused for this tree.
            waived: gates::evaluate(&run.start, &self.facts(run)).waived(),
            last_error,
            refused: self.review.refused.clone(),
            earlier: run.earlier_review.clone(),
            probes: run.probes.all().to_vec(),
            allowance: run.budget.verifier_allowance(run.config()),
        }
    }
}
