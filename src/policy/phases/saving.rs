//! The last phase of a run whose agent Foreman started: saves the work, and then writes the run's
//! summary.
//!
//! Every such run ends here, whatever its outcome. The work is saved before the outcome is
//! recorded, because work that is not saved is no FINISH, the outcome in which the job is done. The
//! summary holds all that a report says: the reason, how each *gate* (a condition for FINISH) came
//! out, quotes from the agent and the checks, and the question for a person if the run escalates.
//!
//! The *worker* is the agent that does the job, the *judge* a model that answers yes/no questions
//! about it, and the *verifier* an agent that reviews the work. `verify` is the user's test
//! command. A *finding* is something suspect in the change, such as a skipped test.

use indexmap::IndexMap;

use crate::{
    model::{
        Action, Decision, Event, GateReport, Observed, Outcome, Proof, Quote, Rule, RunSummary,
        Saved, VerifyResult,
    },
    policy::{
        effect::{Effect, SaveOrder, Task},
        evaluation::Evaluation,
        follow_up,
        gates::{self, Facts},
        reply_class::ReplyClass,
        run_state::RunState,
        transition::{Ending, EventOutcome, Transition},
        wording::{self, labels, reasons},
    },
    secrets::Redacted,
};

/// The work is being saved. The outcome can still get worse, and never better.
#[derive(Debug)]
pub struct Saving {
    summary: RunSummary,
    /// What to ask a person, if the run ends in an escalation.
    question: String,
    /// What the judge made of the worker's last reply, which decides whether the work can be
    /// approved.
    reply: ReplyClass,
    /// Whether `verify` fails on the work as it did before the job.
    fails_as_the_base_did: bool,
    /// The judge's answers, to be stored with the last decision.
    figures: IndexMap<String, f64>,
}

impl Saving {
    /// Drafts the summary for `ending`, and starts to save the work.
    ///
    /// `evaluation` holds the checks of the last turn. It is `None` if the run ends in mid-turn.
    pub fn begin(run: &mut RunState, ending: Ending, evaluation: Option<&Evaluation>) -> Self {
        let facts = evaluation.map(|evaluation| evaluation.facts(run));
        let question = ending
            .question
            .unwrap_or_else(|| wording::questions::for_ending(ending.rule, facts.as_ref()));
        let title = facts
            .as_ref()
            .and_then(|facts| facts.verdict?.title.clone());
        let fails_as_the_base_did = facts.as_ref().is_some_and(Facts::fails_as_the_base_did);
        let reply = facts.and_then(|facts| facts.reply).unwrap_or_default();
        let Ending {
            outcome,
            rule,
            reason,
            quotes,
            ..
        } = ending;
        let mut summary = RunSummary {
            quotes,
            ..RunSummary::new(outcome, rule, reason)
        };
        if outcome == Outcome::Escalate {
            add_notices(&mut summary, run);
        }
        let mut figures = run.warnings.figures();
        let last_message = evaluation.map_or(&run.last_output, |evaluation| &evaluation.reply);
        if !last_message.is_empty() {
            summary
                .quotes
                .push(Quote::new(labels::LAST_MESSAGE, last_message));
        }
        if let Some(evaluation) = evaluation {
            add_gates(&mut summary, run, evaluation);
            figures.extend(evaluation.figures());
        }
        run.start_task(Task::Save(SaveOrder {
            work: evaluation.map(|evaluation| evaluation.work.clone()),
            outcome,
            title,
        }));
        Self {
            summary,
            question,
            reply,
            fails_as_the_base_did,
            figures,
        }
    }

    /// Ends the run once the work is saved. Until then, a cancel or a failure replaces the outcome.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        if let Event::Saved(saved) = event {
            self.end(run, saved);
            return EventOutcome::Leave(Transition::End);
        }
        let Some(ending) = ending_for(event) else {
            return EventOutcome::Ignored;
        };
        self.overrule(ending);
        EventOutcome::Noted
    }

    /// Replaces the outcome with a worse one, and keeps what has been found out about the work.
    fn overrule(&mut self, ending: Ending) {
        self.question = wording::questions::for_ending(ending.rule, None);
        self.summary.outcome = ending.outcome;
        self.summary.rule = ending.rule;
        self.summary.reason = ending.reason;
        self.summary.evidence = None;
        self.summary.quotes.splice(..0, ending.quotes);
    }

    /// Adds what the saving showed to the summary, and emits it as the run's last effect.
    fn end(&mut self, run: &mut RunState, saved: &Saved) {
        // Each quote goes to the front, so a reader sees first what the worker removed or changed
        // of the user's own. Then comes what could not be saved as it is, and then work that was
        // found outside the checkout, such as in a stash.
        for (label, lines) in [
            (labels::ELSEWHERE, &saved.elsewhere),
            (labels::LEFT_OUT, &saved.left_out),
            (labels::LOST, &saved.lost),
        ] {
            let lines: Vec<_> = lines.iter().map(Redacted::as_str).collect();
            if !lines.is_empty() {
                self.summary
                    .quotes
                    .insert(0, Quote::new(label, &lines.join("\n")));
            }
        }
        if let Some(problem) = &saved.problem {
            if self.summary.outcome == Outcome::Finish {
                self.overrule(Ending::escalation(
                    Rule::NotDelivered,
                    reasons::NOT_DELIVERED,
                ));
            }
            self.summary
                .quotes
                .insert(0, Quote::new(labels::NOT_DELIVERED, problem));
        }
        let mut summary = self.summary.clone();
        match summary.outcome {
            Outcome::Finish => self.record_last(run, Action::Finish),
            Outcome::Escalate => {
                self.record_last(run, Action::Escalate);
                // A check of somebody else's work has nobody to ask, and gives a result instead.
                if run.start.mode.allows_worker() {
                    summary.question = Some(self.question.clone());
                    summary.follow_up = Some(follow_up::follow_up(
                        &summary,
                        self.reply,
                        saved,
                        self.fails_as_the_base_did,
                    ));
                } else {
                    summary.check = Some(follow_up::check_result(&summary));
                }
            }
            Outcome::Cancelled | Outcome::Error | Outcome::Ended => {}
        }
        run.emit(Effect::End(Box::new(summary)));
    }

    /// Records the run's last decision, with the judge's answers as they were when saving began.
    fn record_last(&self, run: &mut RunState, action: Action) {
        let decision = run.decision(action, self.summary.rule, &self.summary.reason);
        run.record(Decision {
            figures: self.figures.clone(),
            ..decision
        });
    }
}

/// The ending that `event` forces, whatever else is going on.
pub fn ending_for(event: &Event) -> Option<Ending> {
    match event {
        Event::Cancelled => Some(Ending::new(
            Outcome::Cancelled,
            Rule::Cancelled,
            reasons::CANCELLED,
        )),
        Event::Failed { message } => {
            let ending = Ending::new(Outcome::Error, Rule::Failure, reasons::OWN_FAILURE);
            Some(ending.quoting(labels::OWN_ERROR, Some(message)))
        }
        _ => None,
    }
}

/// Adds what held the agent back, such as a denied tool. It may be the true cause, whichever rule
/// ends the run.
fn add_notices(summary: &mut RunSummary, run: &RunState) {
    for (kind, text) in &run.notices {
        summary.reason += &format!(" {}", reasons::notice(*kind));
        summary
            .quotes
            .push(Quote::new(labels::of_notice(*kind), text));
    }
}

/// Adds to `summary` how the gates came out, and the findings and results that they rest on.
pub fn add_gates(summary: &mut RunSummary, run: &RunState, evaluation: &Evaluation) {
    let facts = evaluation.facts(run);
    let results = gates::evaluate(&run.start, &facts);
    for result in &results.gates {
        let detail = wording::gates::detail(&run.start, &facts, result);
        summary.gates.push(GateReport {
            gate: result.gate,
            state: result.state,
            detail,
        });
    }
    summary.unchecked = wording::gates::unchecked(&facts, &results.gaps);
    let own = facts
        .own_findings()
        .iter()
        .map(|finding| finding.with_clearance(facts.reason_to_clear(finding)));
    summary.findings = own.chain(facts.verifier_findings()).collect();
    summary.observed = observed(run, &facts);
    // With no verdict that counts, a person decides, and should see what the verifier objected to.
    if let (Some(observed), None) = (&mut summary.observed, facts.verdict) {
        observed
            .verifier_remarks
            .extend(evaluation.review.unreproduced());
    }
    if summary.outcome == Outcome::Finish {
        summary.evidence = facts.evidence();
    }
    if let Some(verify) = facts.verify_run()
        && !verify.exit.passed()
        && !verify.output.is_empty()
    {
        summary
            .quotes
            .push(Quote::new(labels::VERIFY_OUTPUT, &verify.output));
    }
    if let Some(output) = facts.not_run().and_then(|it| it.output.as_ref())
        && !output.is_empty()
    {
        summary
            .quotes
            .push(Quote::new(labels::OBSTACLE_OUTPUT, output));
    }
}

/// What the checks showed, before the work and after it. It is `None` if the work was never
/// inspected.
fn observed(run: &RunState, facts: &Facts) -> Option<Observed> {
    let remarks = facts.verdict.into_iter().flat_map(|it| &it.remarks);
    Some(Observed {
        // Reminders for the worker are left out. The record of what was saved says more about work
        // that is in a stash or on another branch.
        notes: facts.inspection?.check_notes().cloned().collect(),
        before: run.baseline.clone(),
        after: facts.verify_run().map(VerifyResult::from),
        proof: facts.proof.map(|proof| as_it_counts(proof, facts)),
        requirements: facts
            .verdict
            .map(|it| it.requirements.clone())
            .unwrap_or_default(),
        dependencies: facts.inspection?.dependencies.clone(),
        verifier_remarks: remarks.chain(facts.probes.withdrawn()).cloned().collect(),
        fixed: facts.probes.fixed(),
        probes: facts.probes.with_results(),
    })
}

/// `proof` as a report may state it. It claims nothing while it may rest on an edit to a check.
fn as_it_counts(proof: &Proof, facts: &Facts) -> Proof {
    if !proof.proven || !facts.may_pass_without_code() {
        return proof.clone();
    }
    Proof {
        proven: false,
        detail: "Not proven by `verify`: a check passes without a change to the code, and no verifier has cleared that.".into(),
        tests: Vec::new(),
        ..proof.clone()
    }
}
