//! How a run ends. The work is saved first, because work that is not saved is no FINISH.

use super::{Effect, Phase, Policy, gates::Gates, turn_end::Awaiting, warnings};
use crate::{
    model::{
        Action, Event, Evidence, Gate, Mode, Outcome, Quote, Rule, RunSummary,
        question::NEEDS_HUMAN,
    },
    text,
};

const CANCELLED: &str = "The run was cancelled.";

impl Policy {
    pub(super) fn finish(&mut self) {
        let Phase::TurnEnded(end) = &self.phase else {
            return;
        };
        let reason = match Gates::new(self, end).evidence() {
            _ if end.work.files == 0 => "The job needed no change.",
            Some(Evidence::Proven) => {
                "`verify` fails without the change and passes with it, and every gate is open."
            }
            Some(Evidence::Checked) => "`verify` passes, and every gate is open.",
            Some(Evidence::Reviewed) => "A verifier passed the work, and every gate is open.",
            None => "A person approved the work.",
        };
        self.end(Outcome::Finish, Rule::GatesPassed, reason, Vec::new());
    }

    pub(super) fn escalate(&mut self, rule: Rule, reason: &str, quotes: Vec<Quote>) {
        self.end(Outcome::Escalate, rule, reason, quotes);
    }

    pub(super) fn escalate_if_a_person_is_needed(&mut self) -> bool {
        let Some(probability) = self.warnings.needs_human() else {
            return false;
        };
        // A person has been asked about this very tree, and has answered.
        if matches!(&self.phase, Phase::TurnEnded(end) if Gates::new(self, end).waiver(Gate::Warnings).is_some())
        {
            return false;
        }
        self.escalate(
            Rule::NeedsHuman,
            &warnings::describe(NEEDS_HUMAN, probability),
            Vec::new(),
        );
        true
    }

    pub(super) fn time_out(&mut self) {
        let during = match &self.phase {
            Phase::Working(_) => " while the worker was still going",
            Phase::BackingOff { .. } => " while the worker's provider was unavailable",
            Phase::TurnEnded(end) => match end.awaiting {
                Some(Awaiting::Inspection) => {
                    " while `verify` was still running: it hangs, or needs longer"
                }
                Some(Awaiting::Verifier) => " while the verifier was still going",
                _ => "",
            },
            _ => "",
        };
        let limit = text::duration(self.settings().deadline_ms());
        self.escalate(
            Rule::Timeout,
            &format!("The deadline of {limit} passed{during}."),
            Vec::new(),
        );
    }

    pub(super) fn cancel(&mut self) {
        self.end(Outcome::Cancelled, Rule::Cancelled, CANCELLED, Vec::new());
    }

    pub(super) fn fail(&mut self, message: &str) {
        let quotes = vec![Quote::new("The error", message)];
        self.end(
            Outcome::Error,
            Rule::Failure,
            "Foreman could not go on.",
            quotes,
        );
    }

    fn end(&mut self, outcome: Outcome, rule: Rule, reason: &str, quotes: Vec<Quote>) {
        let mut ending = RunSummary {
            outcome,
            rule,
            reason: reason.into(),
            evidence: None,
            question: (outcome == Outcome::Escalate
                && !matches!(self.start.mode, Mode::GatesOnly { .. }))
            .then(|| question(rule).into()),
            quotes,
            gates: Vec::new(),
            findings: Vec::new(),
            unchecked: Vec::new(),
        };
        let mut work = None;
        if let Phase::TurnEnded(end) = &self.phase {
            let gates = Gates::new(self, end);
            ending.evidence = gates.evidence().filter(|_| outcome == Outcome::Finish);
            ending.gates = gates.reports();
            ending.findings = gates.findings();
            ending.unchecked = gates.unchecked();
            if !end.reply.is_empty() {
                ending
                    .quotes
                    .push(Quote::new("The worker's last words", &end.reply));
            }
            if let Some(run) = gates
                .verify_run()
                .filter(|run| !run.exit.passed() && !run.output.is_empty())
            {
                ending
                    .quotes
                    .push(Quote::new("The end of verify's output", &run.output));
            }
            work = Some(end.work.clone());
        } else if !self.last_words.is_empty() {
            ending
                .quotes
                .push(Quote::new("The worker's last words", &self.last_words));
        }
        self.effects.push(Effect::Save { work, outcome });
        self.final_figures = self.figures(Action::Finish);
        self.phase = Phase::Saving(Box::new(ending));
    }

    pub(super) fn on_saving(&mut self, event: &Event) {
        let Phase::Saving(ending) = &mut self.phase else {
            return;
        };
        match event {
            Event::Cancelled => overrule(ending, Outcome::Cancelled, Rule::Cancelled, CANCELLED),
            Event::Failed { message } => {
                overrule(
                    ending,
                    Outcome::Error,
                    Rule::Failure,
                    "Foreman could not go on.",
                );
                ending.quotes.insert(0, Quote::new("The error", message));
            }
            Event::Saved(saved) => {
                if let Some(problem) = &saved.problem {
                    if ending.outcome == Outcome::Finish {
                        let reason = "Every gate is open, but the work could not be delivered.";
                        overrule(ending, Outcome::Escalate, Rule::NotDelivered, reason);
                    }
                    ending
                        .quotes
                        .insert(0, Quote::new("Why the work was not delivered", problem));
                }
                let ending = ending.clone();
                let action = match ending.outcome {
                    Outcome::Finish => Some(Action::Finish),
                    Outcome::Escalate => Some(Action::Escalate),
                    Outcome::Cancelled | Outcome::Error => None,
                };
                if let Some(action) = action {
                    self.decide(action, ending.rule, &ending.reason, None);
                }
                self.effects.push(Effect::End(ending));
                self.phase = Phase::Ended;
            }
            _ => {}
        }
    }
}

fn overrule(ending: &mut RunSummary, outcome: Outcome, rule: Rule, reason: &str) {
    ending.outcome = outcome;
    ending.rule = rule;
    ending.reason = reason.into();
    ending.evidence = None;
    ending.question = (outcome == Outcome::Escalate).then(|| question(rule).into());
}

/// What a person is asked, with the ways to go on.
fn question(rule: Rule) -> &'static str {
    match rule {
        Rule::JobConflictsWithRules => {
            "Which holds, the job or the rules? Say that the job outranks them, or change one of the two."
        }
        Rule::NeedsHuman => {
            "What should the worker do? Give the decision, information or access that it lacks."
        }
        Rule::WorkerStoppedShort => {
            "How should the worker go on? Answer its last words, or narrow the job."
        }
        Rule::WorkerError => {
            "Can you fix the worker's key, quota or set-up? Then run the job again."
        }
        Rule::Timeout => {
            "Should the work go on from here? Say so, raise `timeout-minutes`, or split the job."
        }
        Rule::BudgetSpent => "Is the job worth more? Say so, raise the budget, or narrow the job.",
        Rule::RetriesSpent => {
            "What should a new worker do differently? Give it a hint, or narrow the job."
        }
        Rule::JudgeUnavailable => {
            "Is the judge working? Run the job again when it is, or review the work yourself."
        }
        Rule::JudgeUnconvinced => "Does this work do the job? Accept it, or say what is missing.",
        Rule::NoVerdict => {
            "Does this work do the job? Accept it, or fix the verifier and run the job again."
        }
        Rule::VerifyMissing => {
            "What should `verify` run? Install the missing command, or correct `verify`."
        }
        Rule::NeedsApproval => {
            "Do you approve the changes listed under the findings? Accept them, or say what to do instead."
        }
        Rule::NotDelivered => {
            "Can you fix the delivery? Then run the job again, or apply `work.patch`."
        }
        _ => {
            "How should the worker get past this? Give it a hint, narrow the job, or finish the work yourself."
        }
    }
}
