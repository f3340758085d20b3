//! Decides what happens next: `(state, event, time) -> effects`.
//!
//! There is no I/O, clock or async here, so replaying a timeline runs the production code. Start at
//! `machine.rs`. `docs/architecture.md` has a diagram of the phases.

mod attached;
mod budget;
mod effect;
mod evaluation;
mod follow_up;
mod gates;
mod loop_detection;
mod machine;
mod outage;
mod phases;
mod recent_activity;
mod reply_class;
mod run_state;
mod tool_call;
mod transition;
mod turn_end;
mod turns;
mod warnings;
mod wording;

pub use self::{
    effect::{
        Allowance, AssessmentOrder, Effect, InstructionOrder, Prompt, SaveOrder, Task,
        VerifierOrder, WorkerOrder,
    },
    loop_detection::LoopDetector,
    machine::Policy,
    recent_activity::RecentActivity,
    reply_class::{ReplyClass, WorkLeft, is_work_requested},
    tool_call::{TOOL_TEXT_KEPT, summarize_tool_call},
    wording::{attached::Notice, labels, reply::describe as describe_reply},
};
