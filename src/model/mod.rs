//! The types that every part of Foreman shares: ids, events, findings and gates.

mod decision;
mod event;
mod evidence;
mod ids;
pub mod question;
mod reading;
mod step;

pub use self::{
    decision::*,
    event::*,
    evidence::*,
    ids::{CommitId, ConversationId, RequestId, RunId, TreeId, TurnId},
    question::{Answers, Judgement, Question, QuestionKind},
    reading::{REPLY_QUESTIONS, REQUEST_THRESHOLD, ReplyClass},
    step::{TOOL_TEXT_KEPT, ToolCall, ToolEffect},
};
