//! Takes every decision of a run: `(state, event, time) -> effects`.
//!
//! The policy says when to start, steer, stop or send back the agent, which checks to run, and how
//! the run ends. It has no I/O, clock or async, and sees only the events that the run's timeline,
//! its log file, records. So tests can drive it with supplied time, and replaying a timeline runs
//! the production code. Start at `machine.rs`. `docs/architecture.md` has a diagram of the phases.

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
mod review;
mod run_state;
mod settlement;
mod standing_probes;
mod transition;
mod turn_end;
mod turns;
mod verifier_watch;
mod warnings;
mod watch;
mod wording;

pub use self::{
    effect::{
        Allowance, AssessmentOrder, EarlierReview, Effect, InstructionOrder, Prompt, SaveOrder,
        Task, VerifierOrder, WorkerOrder,
    },
    gates::JOB_SHOWN_TO_THE_JUDGE,
    loop_detection::{LoopDetector, TOOL_TEXT_KEPT, summarize_tool_call},
    machine::Policy,
    recent_activity::RecentActivity,
    reply_class::{ReplyClass, WorkLeft, is_work_requested},
    standing_probes::StandingProbe,
    wording::{attached::Notice, labels, reasons::describe_reply},
};
