//! The types that every part of Foreman shares: ids, events, findings and gates.
//!
//! They are also the format of `timeline.jsonl`. Where a name in the code differs from the stored
//! one, `#[serde(rename)]` keeps the stored one.

mod agent;
mod checks;
mod config;
mod decision;
mod event;
mod finding;
mod gate;
mod ids;
mod proof;
mod question;
mod start;
mod summary;
mod test_id;
mod tokens;
mod verdict;
mod work;

pub use self::{
    agent::{
        AgentError, Capabilities, KeyHolders, NoticeKind, ProviderError, Spend, ToolCall,
        ToolEffect,
    },
    checks::{BaselineRun, Exit, Inspection, NotRun, TestSummary, VerifyRun},
    config::{JudgeKind, RunConfig, Seconds, WorkerKind},
    decision::{Action, Decision, Rule},
    event::{Actor, Assessment, Event, Record, ReplyCheck},
    finding::{
        ClearedBy, Finding, FindingKey, FindingKind, Location, Reminder, TellWorker, Treatment,
    },
    gate::{Gate, GateReport, GateState},
    ids::{CommitId, ConversationId, FindingId, RequestId, RunId, TreeId, TurnId},
    proof::{Mutation, Proof},
    question::{Answers, Judgement, Question, QuestionId, QuestionKind},
    start::{Continues, Conversation, FORMAT, JudgeInfo, Mode, Start, Waiver},
    summary::{
        CheckResult, Evidence, FollowUp, Observed, Outcome, Quote, RunSummary, VerifyResult,
    },
    test_id::{TestId, TestStatus},
    tokens::{Role, TokenCount},
    verdict::{Clearance, Requirement, VerifierRun, VerifierVerdict},
    work::{Commit, Saved, TreeState},
};
