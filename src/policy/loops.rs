//! The loop rules. They read the worker's steps, need no judge, and tell repeating from waiting.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::model::{ToolCall, ToolEffect};

/// No rule fires before one step has given the same result this many times.
const TIMES: u32 = 4;
const REPEATS_IN_A_ROW: usize = 5;
const REPEATS_IN_WINDOW: usize = 7;
const WINDOW: usize = 30;
/// This many new steps in a row are progress, as is one new edit.
const NEW_STEPS: usize = 5;

#[derive(Debug, Default)]
pub struct LoopDetector {
    steps: usize,
    /// When each action last gave each result, and how often it has.
    seen: HashMap<(u64, u64), (usize, u32)>,
    edits: HashSet<u64>,
    last_new_edit: usize,
    /// Whether each of the latest steps was a repeat.
    window: VecDeque<bool>,
    failures_in_a_row: u32,
    after_a_wait: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopSignal {
    Progress,
    /// The same step failed in the same way, this many times in a row.
    SameFailure(u32),
    /// The step gave the same result this many times, among other repeats.
    Cycle(u32),
}

impl LoopDetector {
    pub fn observe(&mut self, step: &ToolCall) -> Option<LoopSignal> {
        let edits = matches!(step.effect, ToolEffect::Edits | ToolEffect::Writes);
        let waits = step.effect == ToolEffect::Waits;
        // A wait, and the look that follows it, are meant to repeat.
        if std::mem::replace(&mut self.after_a_wait, waits) && !edits || waits {
            return None;
        }
        self.steps += 1;

        let (last, times) = self.seen.entry((step.action, step.result)).or_default();
        // To run or read something again is reasonable once the code is different.
        let is_repeat =
            *times > 0 && (step.effect == ToolEffect::Edits || *last >= self.last_new_edit);
        let is_same_failure = step.failed && *times > 0 && *last + 1 == self.steps;
        self.failures_in_a_row = if is_same_failure {
            self.failures_in_a_row + 1
        } else {
            1
        };
        (*last, *times) = (self.steps, *times + 1);
        let times = *times;
        self.window.truncate(WINDOW - 1);
        self.window.push_front(is_repeat);

        let in_a_row = |repeat: bool| self.window.iter().take_while(|was| **was == repeat).count();
        let in_window = self.window.iter().filter(|was| **was).count();
        if edits && !step.failed && self.edits.insert(step.action) {
            self.last_new_edit = self.steps;
            Some(LoopSignal::Progress)
        } else if self.failures_in_a_row >= TIMES {
            Some(LoopSignal::SameFailure(self.failures_in_a_row))
        } else if is_repeat
            && times >= TIMES
            && (in_a_row(true) >= REPEATS_IN_A_ROW || in_window >= REPEATS_IN_WINDOW)
        {
            Some(LoopSignal::Cycle(times))
        } else {
            (in_a_row(false) >= NEW_STEPS).then_some(LoopSignal::Progress)
        }
    }

    /// The number of steps after which a rule first fires.
    pub fn first_alarm(steps: impl IntoIterator<Item = ToolCall>) -> Option<usize> {
        let mut loops = Self::default();
        steps
            .into_iter()
            .position(|step| {
                loops
                    .observe(&step)
                    .is_some_and(|sign| sign != LoopSignal::Progress)
            })
            .map(|index| index + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(tool: &str, input: &str, output: &str, failed: bool) -> ToolCall {
        let redactor = crate::secrets::Redactor::new([]);
        ToolCall::new(
            &redactor.redact(tool),
            &redactor.redact(input),
            &redactor.redact(output),
            failed,
        )
    }

    fn shell(command: &str, output: &str, failed: bool) -> ToolCall {
        call("Bash", command, output, failed)
    }

    fn edit(change: &str) -> ToolCall {
        call("Edit", change, "The file has been updated.", false)
    }

    fn alarm(round: impl Fn(usize) -> Vec<ToolCall>) -> Option<usize> {
        LoopDetector::first_alarm((0..50).flat_map(round))
    }

    #[test]
    fn polling_a_build_is_healthy() {
        assert_eq!(
            alarm(|_| vec![shell("sleep 30; tail -1 build.log", "compiling", false)]),
            None
        );
        assert_eq!(
            alarm(|_| vec![
                shell("sleep 30", "", false),
                shell("curl localhost:80", "refused", true)
            ]),
            None
        );
        assert_eq!(
            alarm(|_| vec![shell("gh run view 7", "status: in_progress", false)]),
            None
        );
        assert_eq!(
            alarm(|_| vec![call(
                "TaskOutput",
                r#"{"id":"b1"}"#,
                "<status>running</status>",
                false
            )]),
            None
        );
    }

    #[test]
    fn rerunning_checks_between_edits_is_healthy() {
        let checks = || {
            [
                shell("ruff check", "ok", false),
                shell("pytest", "1 failed", true),
                shell("git status", "M a.py", false),
            ]
        };
        assert_eq!(
            alarm(|n| [edit(&format!("attempt {n}"))]
                .into_iter()
                .chain(checks())
                .collect()),
            None
        );
        assert_eq!(
            alarm(|n| vec![
                edit(&format!("attempt {n}")),
                shell("make >log 2>&1", "", true),
                shell("cat log", "no", false)
            ]),
            None
        );
        assert_eq!(
            alarm(|n| [shell(&format!("sed -i s/a/{n}/ a.py"), "", false)]
                .into_iter()
                .chain(checks())
                .collect()),
            None
        );
    }

    #[test]
    fn batch_edits_and_paging_are_healthy() {
        assert_eq!(
            alarm(|n| vec![edit(&format!("add the licence to {n}.py"))]),
            None
        );
        assert_eq!(
            alarm(|n| vec![call("scroll_down", "", &format!("page {n}"), false)]),
            None
        );
        assert_eq!(
            alarm(|n| vec![shell(&format!("sed -n {n}00,+99p big.py"), "pass", false)]),
            None
        );
    }

    #[test]
    fn the_same_failing_command_fires_whatever_the_clock_says() {
        assert_eq!(alarm(|_| vec![shell("make", "no rule", true)]), Some(4));
        assert_eq!(
            alarm(|n| vec![shell(
                "pytest",
                &format!("2026-01-02 10:00:{n:02} 1 failed in 0.{n}s"),
                true
            )]),
            Some(4)
        );
    }

    #[test]
    fn edit_and_revert_fires() {
        let test = || shell("pytest", "1 failed", true);
        assert_eq!(alarm(|_| vec![edit("a to b"), edit("b to a")]), Some(7));
        assert_eq!(
            alarm(|_| vec![edit("a to b"), test(), edit("b to a"), test()]),
            Some(10)
        );
    }

    #[test]
    fn a_cycle_of_two_to_five_steps_fires_in_its_fourth_round() {
        for length in 2..=5 {
            let round = |n| {
                (0..length)
                    .map(|step| shell(&format!("cat {step}"), &format!("took {n} ms"), false))
                    .collect()
            };
            assert_eq!(alarm(round), Some(3 * length + 1));
        }
    }
}
