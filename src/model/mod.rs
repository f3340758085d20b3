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
    question::{Answers, Judgement, Question, Role},
    reading::{REPLY_QUESTIONS, REQUEST_THRESHOLD, Reading},
    step::{Step, StepEffect, TOOL_TEXT_KEPT},
};
