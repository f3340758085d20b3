//! What an escalation asks a person, with the ways to go on.
//!
//! A run that cannot finish by itself ends in ESCALATE, with a question that heads the report or
//! the issue. Each *rule*, or named cause of an escalation, has a general question, which is
//! replaced by a particular one where the facts allow: one that names the failing tests, say.
//!
//! Reports split the text at its last `?`, into the question and the advice after it.
//!
//! The *worker* is the agent that does the job, and the *verifier* an agent that reviews the work
//! and gives a *verdict*. The *judge* is a model that answers yes/no questions, and `verify` is the
//! user's test command. A *gate* is a condition for finishing. A *finding* is something suspect in
//! the change, and is *open* until the verifier or a person clears it as no fault.

use crate::{
    model::{AgentError, ClearedBy, Finding, FindingKind, Gate, NotRun, Role, Rule},
    policy::gates::Facts,
    secrets::Redacted,
    text::{self, escape},
};

/// The most files, tests or requirements that one question names.
const MAX_NAMED: usize = 3;
const MAX_NAME_BYTES: usize = 150;
const WAYS_ON: &str = "Give it a hint, narrow the job, or finish the work yourself.";

/// The question for a run that escalates by `rule`.
///
/// `facts`, which are what the checks found out about the work, are there if the run ended between
/// turns.
pub fn for_ending(rule: Rule, facts: Option<&Facts>) -> String {
    let particular = match rule {
        Rule::NeedsHuman | Rule::WorkerStoppedShort => facts.and_then(about_permission),
        Rule::NeedsApproval => facts.and_then(about_approval),
        Rule::VerifyNotRun => facts.and_then(Facts::not_run).map(about_the_obstacle),
        Rule::ResumesSpent | Rule::NoProgress | Rule::GateFailed => facts.and_then(about_the_gates),
        _ => None,
    };
    particular.unwrap_or_else(|| for_rule(rule).into())
}

/// Asks for the removal of what kept `verify` from running.
pub fn about_the_obstacle(not_run: &NotRun) -> String {
    format!(
        "Can you remove what kept the checks from running? {} Then run the job again.",
        not_run.reason
    )
}

/// Asks for the cure of the `fault` with which the agent in `role` failed.
pub fn about_the_agent(role: Role, fault: AgentError) -> String {
    let model = match role {
        Role::Verifier => "verifier-model",
        Role::Worker | Role::Judge | Role::Writer => "model",
    };
    let question = match fault {
        AgentError::Credentials => format!("Can you give the {role} a key that works?"),
        AgentError::Quota => {
            format!("Can you add credit to the {role}'s account, or wait for its quota?")
        }
        AgentError::Outage => {
            return format!(
                "Is the provider answering again? Say so to go on from here, or choose another `{model}`."
            );
        }
        AgentError::Setup | AgentError::Budget | AgentError::Overflow | AgentError::Crash => {
            format!("Can you correct what the {role}'s error names, such as `{model}`?")
        }
    };
    format!("{question} Then run the job again.")
}

/// Asks for an answer to the worker, if its last reply asked for permission.
fn about_permission(facts: &Facts) -> Option<String> {
    if !facts.reply?.asks_permission {
        return None;
    }
    Some(
        "What is your answer to the worker's question? Approve to say yes, or tell it what to do."
            .into(),
    )
}

/// Asks for approval of the files whose findings are still open.
fn about_approval(facts: &Facts) -> Option<String> {
    if !facts
        .findings_of_kind(FindingKind::RejectedBefore)
        .is_empty()
    {
        return Some("Should this change be proposed again, although it was rejected? Accept it, or say what to do instead.".into());
    }
    // A person is not asked about a finding that nobody may clear, such as a secret.
    let open = facts.own_findings().iter().filter(|finding| {
        finding.treatment().cleared_by != ClearedBy::Nobody
            && facts.reason_to_clear(finding).is_none()
    });
    let mut paths: Vec<_> = open.filter_map(Finding::path).collect();
    paths.sort();
    paths.dedup();
    let paths = named(&paths, paths.len())?;
    Some(format!(
        "Do you approve the change to {paths}? Accept it, or say what to do instead."
    ))
}

/// Asks how the worker should get past the most serious thing that is still wrong.
fn about_the_gates(facts: &Facts) -> Option<String> {
    let requirements = facts.verdict.iter().flat_map(|it| &it.requirements);
    let unmet: Vec<_> = requirements
        .filter(|it| !it.met)
        .map(|it| &it.text)
        .collect();
    let goal = if !facts.findings_for(Gate::Secrets).is_empty() {
        "do the job without putting a secret in it".into()
    } else if facts.broken_preparation().is_some() {
        "mend the command that fails before `verify`".into()
    } else if let Some(run) = facts.verify_run().filter(|run| !run.exit.passed()) {
        let tests = run.tests.as_ref();
        let failing = tests.and_then(|it| named(&Vec::from_iter(&it.failing), it.failing_names()));
        format!("get {} to pass", failing.as_deref().unwrap_or("`verify`"))
    } else if let Some(unmet) = named(&unmet, unmet.len()) {
        format!("meet {unmet}")
    } else if !facts.verifier_findings().is_empty() {
        "address the verifier's findings".into()
    } else if !facts.has_changes() {
        "begin, as it has changed nothing so far".into()
    } else {
        return None;
    };
    let question = format!("How should the worker {goal}? {WAYS_ON}");
    Some(match about_old_failures(facts) {
        Some(advice) => format!("{question} {advice}"),
        None => question,
    })
}

/// The further ways on, if `verify` fails as it did before the job.
fn about_old_failures(facts: &Facts) -> Option<&'static str> {
    if !facts.fails_as_the_base_did() {
        return None;
    }
    let run = facts.verify_run()?;
    let names_a_failure = run.tests.as_ref().is_some_and(|tests| tests.failed > 0);
    Some(if names_a_failure && run.needed_suites.is_empty() {
        "It failed like this before the job too. If that is no part of the job, mend the base, or set `allow-failing-baseline`."
    } else {
        "It failed like this before the job too. If that is no part of the job, mend the base: `allow-failing-baseline` covers only tests that load and are named as failing."
    })
}

/// The first few of `names`, as in "`a`, `b` and 3 more". There are `total` in all.
fn named(names: &[&Redacted], total: usize) -> Option<String> {
    let mut shown: Vec<_> = names
        .iter()
        .take(MAX_NAMED)
        .map(|name| escape::span(&text::head(name, MAX_NAME_BYTES)))
        .collect();
    if !shown.is_empty() && total > shown.len() {
        shown.push(format!("{} more", total - shown.len()));
    }
    let last = shown.pop()?;
    Some(match shown.as_slice() {
        [] => last,
        first => format!("{} and {last}", first.join(", ")),
    })
}

/// The general question for `rule`.
fn for_rule(rule: Rule) -> &'static str {
    match rule {
        Rule::JobConflictsWithRules => {
            "Which applies, the job or the rules? Say that the job overrides them, or change one of the two."
        }
        Rule::NeedsHuman => {
            "What should the worker do? Give the decision, information or access that it lacks."
        }
        Rule::NotRepaired => {
            "How should CI be mended? Say what to do, or run its jobs again if they are flaky."
        }
        Rule::WorkerStoppedShort => {
            "How should the worker go on? Answer its last message, or narrow the job."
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
            "Can you remove what kept the work from being delivered? Then answer to have it tried again, or apply `work.patch`."
        }
        _ => {
            "How should the worker get past this? Give it a hint, narrow the job, or finish the work yourself."
        }
    }
}
