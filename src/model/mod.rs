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
pub mod question;
mod reading;
mod start;
mod step;
mod summary;
mod work;

pub use self::{
    agent::{AgentError, Capabilities, Spend},
    checks::{Exit, Inspection, Proof, VerifierRun, VerifierVerdict, VerifyRun},
    config::{JudgeKind, RunConfig, Seconds, WorkerKind},
    decision::{Action, Decision, Rule},
    event::{Assessment, Event, Record, ReplyCheck},
    finding::{Finding, FindingKind},
    gate::{Gate, GateReport, GateState},
    ids::{CommitId, ConversationId, RequestId, RunId, TreeId, TurnId},
    question::{Answers, Judgement, Question, QuestionKind},
    reading::{REPLY_QUESTIONS, REQUEST_THRESHOLD, ReplyClass},
    start::{FORMAT, JudgeInfo, Mode, Start, Waiver},
    step::{TOOL_TEXT_KEPT, ToolCall, ToolEffect},
    summary::{Evidence, Outcome, Quote, RunSummary},
    work::{Commit, Saved, TreeState},
};
