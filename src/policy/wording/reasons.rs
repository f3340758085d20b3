//! The reason that each of the policy's decisions gives a person.
//!
//! A reason is a sentence or two, shown on the terminal as the decision is taken and later in the
//! report. It holds only Foreman's own words: what a worker or a provider said is quoted apart.
//! What the worker is told is in `messages.rs`.
//!
//! A "resume" gives the same worker another turn, and a "retry" starts a new worker on the same
//! files. A "gate" is a condition for FINISH, the outcome in which the job is done.
//!
//! The worker is the agent that does the job, and the verifier an agent that reviews the work. The
//! judge is a model that answers yes/no questions, and the writer words the message for a worker
//! that stopped early. `verify` is the user's test command, and the base is the code before any
//! work. A finding is something suspect in the change, which the verifier may clear as no fault.

use std::collections::BTreeSet;

use super::trouble::describe_warning;
use crate::{
    model::{
        AgentError, Evidence, FindingKind, Gate, NotRun, NoticeKind, QuestionId, Reminder, Role,
    },
    policy::{
        gates::{Facts, GateResults, VerifierNeed},
        reply_class::{ReplyClass, Veto, WorkLeft},
        settlement::VerdictFlaw,
    },
    secrets::Redacted,
    text,
};

// These are given at the start of a run.
pub const CONVERSATION_IS_GONE: &str =
    "The agent could not resume the earlier conversation, so it starts a new one.";
pub const RUN_BEGINS: &str = "The run begins.";
pub const JUDGE_REJECTED: &str = "The judge rejected the request, so no worker was started.";
pub const CI_STILL_FAILS: &str = "The worker found nothing to mend, so CI still fails.";
pub const REPAIR_UNDID_ALL: &str =
    "The repair undoes all of the pull request, so it was not pushed there.";
pub const BASE_STILL_FAILS: &str =
    "`verify` still does not pass on the base, so no worker was started.";
pub const JOB_CONFLICTS_WITH_RULES: &str =
    "The job seems to demand what the repository's rules forbid, so no worker was started.";

// These are given while the worker runs. A warning is a high answer from the judge to a question
// such as "is it stuck?", and to steer the worker is to send it a message in mid-turn.
pub const NO_WARNING: &str = "No warning.";
pub const NO_ANSWER_IN_TURN: &str = "The judge gave no answer, which stops no worker.";
pub const MUTED_IN_WARM_UP: &str = "Warnings are muted during warm-up.";
pub const UNCONFIRMED: &str = "A warning waits for its second high answer.";
pub const CANNOT_BE_STEERED: &str = "It cannot be steered.";
pub const STEERING_DID_NOT_HELP: &str = "Steering did not help.";
pub const BACK_OFF_IS_OVER: &str = "The wait after the provider's outage is over.";

// These are given after a turn.
pub const EMPTY_REPLY: &str = "The worker's reply was empty.";
pub const WRITER_DECLINED: &str =
    "The writer found nothing left inside the job, so the gates decide.";
pub const WORK_IS_LEFT: &str = "Part of the job is left.";
pub const VERDICT_REFUSED: &str =
    "The verdict and its probes disagree, so the verifier is asked again.";
pub const JUDGE_UNAVAILABLE: &str = "The judge gave no usable answer when the decision needed one.";
pub const NO_TEST_WAS_RUN: &str = "Nothing was found, but no `verify` is set, so no test was run.";

// These are given at the end of a run.
pub const NOT_DELIVERED: &str = "Every gate passed, but the work could not be delivered.";
pub const CANCELLED: &str = "The run was cancelled.";
pub const OWN_FAILURE: &str = "Foreman could not go on.";

/// What a run was waiting for when its deadline passed.
#[derive(Clone, Copy)]
pub enum Underway {
    Worker,
    Verify,
    Verifier,
}

pub fn timeout(deadline_ms: u64, underway: Option<Underway>) -> String {
    let during = match underway {
        Some(Underway::Worker) => " while the worker was still going",
        Some(Underway::Verify) => " while `verify` was still running: it hangs, or needs longer",
        Some(Underway::Verifier) => " while the verifier was still going",
        None => "",
    };
    format!(
        "The deadline of {} passed{during}.",
        text::duration(deadline_ms)
    )
}

pub fn silent_since_an_outage(role: Role) -> String {
    format!("The {role} has been waiting since its provider failed, so it is started again.")
}

pub fn outage_until_the_deadline(role: Role, deadline_ms: u64) -> String {
    format!(
        "The {role}'s provider was still unavailable, or limiting the rate, at the deadline of {}.",
        text::duration(deadline_ms)
    )
}

pub fn limit_outlasts_the_run(wait_ms: u64) -> String {
    format!(
        "The worker's provider limits it for another {}, which is past the deadline.",
        text::duration(wait_ms)
    )
}

pub fn waiting_for_a_reset(wait_ms: u64) -> String {
    format!(
        "The worker has reached its subscription's limit. Waiting {} for the reset.",
        text::duration(wait_ms)
    )
}

pub fn missing_program(program: &str) -> String {
    format!("`verify` needs `{program}`, which is not on `PATH`, so no worker was started.")
}

pub fn no_worker_started(not_run: &NotRun) -> String {
    format!("No worker was started. {}", not_run.with_last_words())
}

pub fn cost_limit(cost_usd: f64, limit: f64) -> String {
    format!("The run has cost ${cost_usd:.2}, and `max-cost-usd` is {limit}.")
}

pub fn token_limit(tokens: u64, limit: u64) -> String {
    format!("The run has used {tokens} tokens, and `max-tokens` is {limit}.")
}

/// Adds to `reason`, which would have sent the worker back, that the limit forbids it.
pub fn no_resume_left(reason: &str, limit: u64) -> String {
    format!("{reason} No resume is left (`max-resumes` is {limit}).")
}

/// Adds to `reason`, which would have started a new worker, that the limit forbids it.
pub fn no_retry_left(reason: &str, limit: u64) -> String {
    format!("{reason} No retry is left (`max-retries` is {limit}).")
}

pub fn no_progress(reason: &str, resumes: u64) -> String {
    format!("{reason} The last {resumes} resumes changed nothing.")
}

pub fn old_failures_left(reason: &str) -> String {
    format!("{reason} The worker was sent back for that, and changed nothing.")
}

pub fn agent_error(role: Role, error: AgentError) -> String {
    match error {
        AgentError::Credentials => format!("The {role}'s key or token is missing or was rejected."),
        AgentError::Quota => format!("The {role}'s quota or credit is spent."),
        AgentError::Budget => format!("The {role} reached `max-cost-usd`."),
        AgentError::Setup => format!("The {role} cannot run as it is set up."),
        AgentError::Outage => format!("The {role}'s provider is unavailable."),
        AgentError::Overflow => {
            format!("The {role}'s conversation overflowed the model's context.")
        }
        AgentError::Crash => format!("The {role} crashed."),
    }
}

pub fn verifier_unusable(error: AgentError) -> String {
    let cause = match error {
        AgentError::Crash => "The verifier failed a test call twice.".into(),
        _ => agent_error(Role::Verifier, error),
    };
    format!("{cause} No worker was started.")
}

pub fn backing_off(wait_ms: u64) -> String {
    format!(
        "{} Waiting {}.",
        agent_error(Role::Worker, AgentError::Outage),
        text::duration(wait_ms)
    )
}

/// Why the worker is sent back when every gate would let the work through.
pub fn reminder(reminder: Reminder) -> &'static str {
    match reminder {
        Reminder::WorkElsewhere => "Some of the worker's changes are not in the checkout.",
        Reminder::BaseConflict => "The work conflicts with the base as it is now.",
        Reminder::CommitMessage => "The repository does not accept a commit message.",
    }
}

pub fn needs_human(probability: f64) -> String {
    describe_warning(&QuestionId::NeedsHuman, probability)
}

/// Why a run escalates when the worker will not go on: what its reply says, and what is left.
pub fn stopped_short(class: ReplyClass, what_is_left: &str) -> String {
    format!("{} {what_is_left}", describe_reply(class))
}

pub fn verifier_need(need: VerifierNeed) -> &'static str {
    match need {
        VerifierNeed::OpenProbe => {
            "A probe is disputed or gave no result, so a verifier must decide."
        }
        VerifierNeed::NothingChanged => {
            "Nothing changed, so a verifier must agree that no change is needed."
        }
        VerifierNeed::OpenFindings => "The work has findings, which a verifier must clear.",
        VerifierNeed::OldFailures => {
            "Only tests that failed at the base still fail, so a verifier must pass the work."
        }
        VerifierNeed::Always => "A verifier reads every change.",
        VerifierNeed::JudgeDoubts => {
            "The judge doubts the work, so a verifier looks for what is missing."
        }
        VerifierNeed::NoVerifySet => "No `verify` is set, so a verifier must pass the work.",
        VerifierNeed::ChangeNotRun => {
            "`verify` was not seen to run the change, so a verifier must pass the work."
        }
        VerifierNeed::PassedOnALaterTry => {
            "`verify` passed only on a later try, so a verifier must pass the work."
        }
        VerifierNeed::WorkerMayHaveStoppedShort => {
            "The worker may have stopped short, so a verifier must pass the work."
        }
        VerifierNeed::JudgeAsksForIt => "The judge does not rule out the need for a verifier.",
        VerifierNeed::LongJob => {
            "The judge was shown only a part of the job, so a verifier must pass the work."
        }
        VerifierNeed::NotProven => "The work is not proven, so a verifier must pass it.",
    }
}

/// Why a verdict does not count. The verifier is told this, and so is a person if no other follows.
pub fn verdict_refused(flaws: &BTreeSet<VerdictFlaw>) -> Redacted {
    let mut text = Redacted::default();
    for flaw in flaws.iter().rev() {
        text = text.introduced_by(match flaw {
            VerdictFlaw::MetButFails => "It calls a requirement met whose probe fails on the work. ",
            VerdictFlaw::NotReproduced => {
                "It has a finding whose probe passes on the work, so the fault was not reproduced. "
            }
            VerdictFlaw::IgnoresAProbe => {
                "It passes the work although an earlier probe fails, and does not withdraw that probe. "
            }
            VerdictFlaw::RaisedLate => {
                "It rejects the work for lines that the last review let pass, with no probe that fails. "
            }
            VerdictFlaw::NothingBlocks => "It rejects the work, but has no finding that blocks. ",
        });
    }
    text.trimmed()
}

pub fn no_verdict(need: VerifierNeed, tries: u32) -> String {
    format!(
        "{} The verifier gave no verdict, in {tries} tries.",
        verifier_need(need)
    )
}

/// Why a run that changed nothing cannot finish. `verify` is the sentence about its failure.
pub fn unchanged_and_red(verify: &str) -> String {
    format!("The job needed no change, but {verify} See `allow-failing-baseline`.")
}

/// `answers` is the sentence that lists the judge's answers that miss their thresholds.
pub fn judge_unconvinced(answers: &str) -> String {
    format!("The verifier passed the work, but the judge does not. {answers}")
}

/// Why the work needs a person's approval, when the only failed gates are about findings.
pub fn needs_approval(facts: &Facts, results: &GateResults) -> String {
    let mut causes = Vec::new();
    if results.has_failed(Gate::ProtectedPaths) {
        for (kind, cause) in [
            (FindingKind::ProtectedPath, "changes a protected path"),
            (FindingKind::PathNotAllowed, "goes outside `allowed-paths`"),
            (
                FindingKind::RejectedBefore,
                "repeats a change that was rejected",
            ),
            (FindingKind::UncommittedLost, "discards work of yours"),
        ] {
            if !facts.findings_of_kind(kind).is_empty() {
                causes.push(cause);
            }
        }
    }
    // `Gate::Tests` fails on the findings that a verifier can clear.
    if results.has_failed(Gate::Tests) || causes.is_empty() {
        causes.push("has findings that the verifier did not clear");
    }
    let what = causes.join(", and ");
    format!("The work {what}. Every other gate passed.")
}

/// The reason for a FINISH. `waived` lists the gates that a person approved.
pub fn finished(facts: &Facts, waived: &[Gate]) -> String {
    match waived {
        [] => passed_every_gate(facts).into(),
        _ => format!(
            "A person waived {}, and every other gate passed.",
            Gate::quoted_titles(waived)
        ),
    }
}

fn passed_every_gate(facts: &Facts) -> &'static str {
    if !facts.has_changes() {
        // `merged` is set if the worker merged newer commits of the branch that the work is for.
        return match facts.work.merged {
            Some(_) => "The job needed no change beyond a merge of the base.",
            None => "The job needed no change.",
        };
    }
    if facts.work.is_only_earlier_work {
        return match facts.work.merged {
            Some(_) => "The earlier work needed only a merge of the base, and every gate passed.",
            None => "The earlier work needed no further change, and every gate passed.",
        };
    }
    match facts.evidence() {
        Some(Evidence::Proven) => {
            "A check that fails without the change passes with it, and every gate passed."
        }
        Some(Evidence::Checked) => "`verify` passes, and every gate passed.",
        Some(Evidence::Reviewed) => "A verifier passed the work, and every gate passed.",
        // Only a check of somebody else's work that has no verifier gets here.
        None if facts.unrun().is_some() => {
            "Every gate passed, but `verify` was not seen to run the change."
        }
        None => "A person approved the work.",
    }
}

/// One sentence on what the judge made of the worker's final reply.
pub fn describe_reply(reply: ReplyClass) -> &'static str {
    if reply.job_is_not_a_command {
        return "The job is not a command to do work, so the reply is not reviewed.";
    }
    // A veto is something in the reply that forbids sending the worker back.
    match (reply.veto, reply.work_left) {
        (Some(Veto::Blocked), _) => "The worker says that it is blocked.",
        (Some(Veto::Postponed), _) => "The worker put the work off.",
        (Some(Veto::Refused), _) => "The worker refused the work.",
        (Some(Veto::NeedsPermission), _) => "The worker asks for permission or a decision.",
        (None, _) if reply.is_uncertain => {
            "The judge gave no valid answer about the reply, so the gates decide."
        }
        (None, Some(WorkLeft::Reported)) => "The worker stopped with work left.",
        (None, Some(WorkLeft::Announced)) => "The worker announced a next step, and stopped.",
        (None, None) => "The reply promises nothing and admits no work left.",
    }
}

/// What an escalation's reason gains when the agent reported something that held it up.
pub fn notice(kind: NoticeKind) -> &'static str {
    match kind {
        NoticeKind::Question => "The worker asked a question that nobody could answer.",
        NoticeKind::DeniedTool => {
            "The agent's permissions denied it a tool: allow that in its settings, or set `full-access`."
        }
        NoticeKind::Hook => {
            "A hook in the agent's settings, such as `.claude/settings.json`, blocked it."
        }
        NoticeKind::MaxTurns => "The agent stopped at its limit of steps, such as `--max-turns`.",
    }
}
