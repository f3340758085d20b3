//! First of all: `verify` on the base. It costs no money, and may show that no run could finish.

use crate::{
    model::{BaselineRun, Event, Mode, Rule},
    policy::{
        effect::Task,
        run_state::RunState,
        transition::{Ending, Handled, Transition},
        wording::reasons,
    },
};

/// The baseline may take one part in this many of the run's time.
const SHARE_OF_TIME: u64 = 4;

pub fn handle(run: &mut RunState, event: &Event) -> Handled {
    match event {
        Event::Started(_) => {
            let within_ms = run.time_left_ms() / SHARE_OF_TIME;
            run.start_task(Task::RunBaseline { within_ms });
            Handled::Noted
        }
        Event::BaselineEnded(baseline) => Handled::Leave(on_ended(run, baseline)),
        _ => Handled::Ignored,
    }
}

fn on_ended(run: &mut RunState, baseline: &BaselineRun) -> Transition {
    run.note_baseline(baseline);
    run.baseline_ended_at = run.now;
    match &baseline.missing_program {
        // Work that exists already has its findings to report, whatever becomes of `verify`.
        Some(program) if run.start.mode == Mode::Work => {
            Ending::escalation(Rule::VerifyMissing, reasons::missing_program(program)).into()
        }
        _ => Transition::CheckJob,
    }
}
