//! The types that every part of Foreman shares: ids, events, findings (problems in an agent's
//! change) and gates (conditions for its job to count as done).
//!
//! They are also the format of `timeline.jsonl`, the file that records each event and decision of a
//! run, and which later versions must still read. Where a name in the code differs from the stored
//! one, `#[serde(rename)]` keeps the stored one. Text that Foreman did not write has the type
//! `Redacted`, which shows that its secrets are masked.

mod agent;
mod checks;
mod config;
mod decision;
mod dependencies;
mod event;
mod finding;
mod gate;
mod ids;
mod probe;
mod question;
mod start;
mod summary;
mod test_id;
mod tokens;
mod verdict;
mod work;

pub use self::{
    agent::{
        AgentError, AgentFailure, Capabilities, KeyHolders, NoticeKind, ProviderError, Spend,
        ToolCall, ToolEffect,
    },
    checks::{
        BaselineRun, Exit, Inspection, MAX_TEST_NAMES, Mutation, NotRun, Proof, TestSummary,
        UnrunFiles, VerifyCost, VerifyRun,
    },
    config::{JudgeKind, RunConfig, Seconds, WorkerKind},
    decision::{Action, Decision, Rule},
    dependencies::{DependencyChanges, PackageChange},
    event::{Actor, Assessment, Event, MAX_REFUSED_HOSTS, Record, ReplyCheck},
    finding::{
        ClearedBy, Finding, FindingKey, FindingKind, Location, Reminder, TellWorker, Treatment,
    },
    gate::{Gate, GateReport, GateState},
    ids::{CommitId, ConversationId, FindingId, ProbeId, RequestId, RunId, TreeId, TurnId},
    probe::{Probe, ProbeFault, ProbeOutcome, ProbeResults, ProbeRun},
    question::{Answers, Judgement, Question, QuestionId, QuestionKind},
    start::{Continues, Conversation, FORMAT, JudgeInfo, Mode, Start, VerifierInfo, Waiver},
    summary::{
        CheckResult, Evidence, FollowUp, Observed, Outcome, Quote, RunSummary, VerifyResult,
    },
    test_id::{TestId, TestStatus},
    tokens::{ReportedTokens, Role, TokenCount},
    verdict::{Clearance, Requirement, VerifierRun, VerifierVerdict, Withdrawal},
    work::{Commit, Mergeability, Overlap, Saved, TreeState},
};
