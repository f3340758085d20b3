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
mod question;
mod start;
mod summary;
mod work;

pub use self::{
    agent::{AgentError, Capabilities, Spend, ToolCall, ToolEffect},
    checks::{Exit, Inspection, Proof, VerifierRun, VerifierVerdict, VerifyRun},
    config::{JudgeKind, RunConfig, Seconds, WorkerKind},
    decision::{Action, Decision, Rule},
    event::{Assessment, Event, Record, ReplyCheck},
    finding::{Finding, FindingKind},
    gate::{Gate, GateReport, GateState},
    ids::{CommitId, ConversationId, RequestId, RunId, TreeId, TurnId},
    question::{Answers, Judgement, Question, QuestionId, QuestionKind},
    start::{FORMAT, JudgeInfo, Mode, Start, Waiver},
    summary::{CheckResult, Evidence, FollowUp, Outcome, Quote, RunSummary},
    work::{Commit, Saved, TreeState},
};
