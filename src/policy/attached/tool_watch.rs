//! Applies the loop rules to an attached agent's tool calls.

use crate::{
    model::ToolCall,
    policy::{
        loop_detection::{LoopDetector, LoopSignal},
        wording::trouble::Trouble,
    },
};

/// Each call is a new process that has to read the earlier ones, so they are forgotten after this many.
const REMEMBERED_CALLS: usize = 200;

/// The tool calls since the turn began, or since they were last forgotten.
#[derive(Debug, Default)]
pub(super) struct ToolWatch {
    calls: usize,
    loops: LoopDetector,
    /// Until there is progress.
    has_steered: bool,
}

impl ToolWatch {
    /// What to steer the agent about, once for each loop.
    pub fn observe(&mut self, call: &ToolCall) -> Option<Trouble> {
        let trouble = match self.loops.observe(call) {
            LoopSignal::Loop(found) if !self.has_steered => {
                self.has_steered = true;
                let input = call.input.clone();
                Some(Trouble::Loop { found, input })
            }
            LoopSignal::Progress => {
                self.has_steered = false;
                None
            }
            LoopSignal::Loop(_) | LoopSignal::Nothing => None,
        };
        self.calls += 1;
        if self.calls == REMEMBERED_CALLS {
            *self = Self::default();
        }
        trouble
    }

    pub fn is_empty(&self) -> bool {
        self.calls == 0
    }
}
