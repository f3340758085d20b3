//! The record of a run: every input to the policy and every decision, one JSON line each.

mod decision;
mod event;
mod evidence;
mod file;
pub mod question;
mod reading;
mod step;

pub use self::{
    decision::*,
    event::*,
    evidence::*,
    file::{FILE, Timeline, Writer},
    question::{Answers, Judgement, Question, Role},
    reading::{REPLY_QUESTIONS, REQUEST_THRESHOLD, Reading},
    step::{Step, StepEffect, TOOL_TEXT_KEPT},
};
