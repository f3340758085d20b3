//! What an escalation asks a person, with the ways to go on.

use crate::model::Rule;

pub fn for_rule(rule: Rule) -> &'static str {
    match rule {
        Rule::JobConflictsWithRules => {
            "Which applies, the job or the rules? Say that the job overrides them, or change one of the two."
        }
        Rule::NeedsHuman => {
            "What should the worker do? Give the decision, information or access that it lacks."
        }
        Rule::WorkerStoppedShort => {
            "How should the worker go on? Answer its last message, or narrow the job."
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
        Rule::VerifyNotRun => {
            "Can you remove what kept `verify` from running? Then run the job again, or test the work yourself."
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
