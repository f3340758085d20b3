//! The types that every part of Foreman shares: ids, events, findings and gates.

mod decision;
mod event;
mod evidence;
pub mod question;
mod reading;
mod step;

pub use self::{
    decision::*,
    event::*,
    evidence::*,
    question::{Answers, Judgement, Question, QuestionKind},
    reading::{REPLY_QUESTIONS, REQUEST_THRESHOLD, ReplyClass},
    step::{TOOL_TEXT_KEPT, ToolCall, ToolEffect},
};
