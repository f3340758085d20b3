//! Finds loops in an agent's tool calls, with no help from a model.
//!
//! [`summarize_tool_call`] reduces each finished call to two digests and a guess at its purpose,
//! while its whole text is at hand. [`LoopDetector`] then reads those summaries, during the turn or
//! from a timeline, the stored record of a run. A call is a *repeat* if the same call has given the
//! same result before. The hard part is to tell a loop from healthy repetition, such as polling a
//! build or running the tests after each edit. `docs/benchmarks.md` says how many loops these rules
//! catch.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::LazyLock,
};

use regex::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use crate::{
    model::{ToolCall, ToolEffect},
    secrets::Redacted,
    text,
};

/// No rule fires before one call has given the same result this many times.
const MIN_TIMES: u32 = 4;
/// This many repeats in a row are a cycle.
const REPEATS_IN_A_ROW: usize = 5;
/// This many repeats among the latest [`WINDOW`] calls are a cycle too, with other calls in
/// between.
const REPEATS_IN_WINDOW: usize = 7;
const WINDOW: usize = 30;
/// This many new calls in a row are progress, as is one new edit.
const NEW_CALLS_IN_A_ROW: usize = 5;

/// Watches the tool calls of one turn for repetition.
#[derive(Debug, Default)]
pub struct LoopDetector {
    /// How many calls have been counted, which is also the number of the latest one.
    calls: usize,
    /// Each call and result that has come up in this turn.
    seen: HashMap<CallAndResult, Seen>,
    /// The digest of the input of each edit so far.
    edits: HashSet<u64>,
    /// The number of the latest call that made an edit which had not been made before.
    last_new_edit: usize,
    /// The digest of each to-do list so far.
    plans: HashSet<u64>,
    /// Whether each of the latest calls was a repeat, newest first.
    window: VecDeque<bool>,
    /// How many times in a row the latest call has failed in the same way. A call that continues no
    /// such series sets it to 1, even if it succeeded.
    failures_in_a_row: u32,
    last_was_a_wait: bool,
}

/// The digests by which two tool calls count as the same call with the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct CallAndResult {
    input: u64,
    output: u64,
}

/// How often a call has given one result, and the number of the call that last did.
#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    times: u32,
    last_call: usize,
}

/// What one more tool call shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LoopSignal {
    Nothing,
    /// The agent is doing something new, which ends an earlier loop.
    Progress,
    Loop(Loop),
}

/// A loop rule that fired.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Loop {
    /// The call failed in the same way, this many times in a row.
    SameFailure { times: u32 },
    /// The call gave the same result this many times, among other repeats.
    Cycle { times: u32 },
}

impl LoopDetector {
    /// The number of calls after which a rule first fires, or `None` if none does.
    pub fn first_alarm(calls: impl IntoIterator<Item = ToolCall>) -> Option<usize> {
        let mut detector = Self::default();
        let index = calls
            .into_iter()
            .position(|call| matches!(detector.observe(&call), LoopSignal::Loop(_)))?;
        Some(index + 1)
    }

    /// Takes in the turn's next finished call, and says what it shows.
    pub(super) fn observe(&mut self, call: &ToolCall) -> LoopSignal {
        // A new to-do list neither makes progress nor breaks a series.
        if call.effect == ToolEffect::Plans && self.plans.insert(call.input_digest) {
            return LoopSignal::Nothing;
        }
        let changes_files = matches!(call.effect, ToolEffect::Edits | ToolEffect::Writes);
        let follows_a_wait = self.last_was_a_wait;
        self.last_was_a_wait = call.effect == ToolEffect::Waits;
        // A wait, and the look that follows it, are meant to repeat.
        if self.last_was_a_wait || (follows_a_wait && !changes_files) {
            return LoopSignal::Nothing;
        }
        let times = self.count(call);
        if changes_files && !call.failed && self.edits.insert(call.input_digest) {
            self.last_new_edit = self.calls;
            LoopSignal::Progress
        } else if self.failures_in_a_row >= MIN_TIMES {
            LoopSignal::Loop(Loop::SameFailure {
                times: self.failures_in_a_row,
            })
        } else if times >= MIN_TIMES && self.is_mostly_repeating() {
            LoopSignal::Loop(Loop::Cycle { times })
        } else if self.latest_in_a_row(false) >= NEW_CALLS_IN_A_ROW {
            LoopSignal::Progress
        } else {
            LoopSignal::Nothing
        }
    }

    /// Adds `call` to the counters, and returns how many times it has now given this result.
    fn count(&mut self, call: &ToolCall) -> u32 {
        self.calls += 1;
        let key = CallAndResult {
            input: call.input_digest,
            output: call.output_digest,
        };
        let before = self.seen.get(&key).copied().unwrap_or_default();
        let was_seen = before.times > 0;
        // To run or read something again is reasonable once the code is different. To make the same
        // edit again is not: it means that the edit was undone in between.
        let is_same_code = before.last_call >= self.last_new_edit;
        self.window.truncate(WINDOW - 1);
        self.window
            .push_front(was_seen && (call.effect == ToolEffect::Edits || is_same_code));

        let follows_itself = was_seen && before.last_call + 1 == self.calls;
        self.failures_in_a_row = if call.failed && follows_itself {
            self.failures_in_a_row + 1
        } else {
            // This call may be the first of a new series.
            1
        };
        self.seen.insert(
            key,
            Seen {
                times: before.times + 1,
                last_call: self.calls,
            },
        );
        before.times + 1
    }

    /// How many of the latest calls in a row are repeats, or with `is_repeat` false, are new.
    fn latest_in_a_row(&self, is_repeat: bool) -> usize {
        self.window
            .iter()
            .take_while(|it| **it == is_repeat)
            .count()
    }

    /// Whether the latest call is a repeat, and so are many before it.
    fn is_mostly_repeating(&self) -> bool {
        let in_a_row = self.latest_in_a_row(true);
        let in_window = self.window.iter().filter(|is_repeat| **is_repeat).count();
        in_a_row >= REPEATS_IN_A_ROW || (in_a_row > 0 && in_window >= REPEATS_IN_WINDOW)
    }
}

/// How many bytes of a tool's name, input and output a timeline keeps.
pub const TOOL_TEXT_KEPT: usize = 400;
/// The pattern of a date, a time of day, or seconds since 1970.
const CLOCK: &str = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]?|[0-9]+:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?|(?-u:\b)1[0-9]{9,18}(?-u:\b)";

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| pattern(CLOCK));
/// Matches what differs between two runs of a command that did the same: times, durations, memory
/// addresses and temporary paths.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"{CLOCK}|[0-9]+(?:\.[0-9]+)? ?(?:[mµun]?s|secs?|seconds?)(?-u:\b)|0x[0-9a-f]{{6,}}|/tmp/\.?tmp[a-z0-9_.]+"
    ))
});
/// Matches a call that keeps the agent's to-do list. It goes by the tool's name, or by its input
/// for an agent that speaks the Agent Client Protocol and gives no name.
static PLANNING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:todo_?(?:write|read)|write_todos|update_plan|task(?:create|update|list)) |^\w+ \{"todos":"#,
    )
});
/// Matches the name of a tool that edits files.
static EDITING_TOOL: LazyLock<Regex> =
    LazyLock::new(|| pattern("edit|write|patch|create|replace|filechange"));
/// Matches a shell command that writes, moves or removes a file.
static EDITING_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"sed -i|perl -[a-z]*i|tee |apply_patch|git apply|patch -|(?:^|[^>&2=-])>>? ?[a-z0-9_./"'$]|\.write(?:_text)?\(|^(?:mv|cp|rm) "#,
    )
});
/// Matches a call that sleeps, or that looks at a command which runs in the background.
static WAITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[ ;&(\n'])(?:sleep|wait|watch)(?:$|[ ;'])|^(?:bashoutput|taskoutput|write_stdin|monitor) ",
    )
});
/// Matches output which says that something has not ended yet.
static STILL_GOING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"still running|in[ _]progress|(?:^|status[": >=]*|state[": >=]*|\t)(?:running|pending|queued|building)\s*(?:$|[.<",\t\n])"#,
    )
});

fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source)
        .case_insensitive(true)
        .build()
        .expect("the pattern is valid")
}

/// Returns a finished call as a timeline records it: shortened, with digests of the whole text.
pub fn summarize_tool_call(
    tool: &Redacted,
    input: &Redacted,
    output: &Redacted,
    failed: bool,
) -> ToolCall {
    let call = format!("{tool} {input}");
    let effect = if PLANNING.is_match(&call) {
        ToolEffect::Plans
    } else if tool.as_str() != "write_stdin" && EDITING_TOOL.is_match(tool) {
        // `write_stdin` writes no file, whatever its name suggests. It polls a running command.
        ToolEffect::Edits
    } else if EDITING_COMMAND.is_match(&input.replace("/dev/null", "")) {
        // `/dev/null` is taken out first, since a redirection to it writes no file.
        ToolEffect::Writes
    } else if WAITING.is_match(&call)
        || STILL_GOING.is_match(&text::truncate_middle(output, TOOL_TEXT_KEPT))
    {
        ToolEffect::Waits
    } else {
        ToolEffect::Other
    };
    ToolCall {
        tool: tool.trimmed().truncate_middle(TOOL_TEXT_KEPT),
        input: input.trimmed().truncate_middle(TOOL_TEXT_KEPT),
        output: output.trimmed().truncate_middle(TOOL_TEXT_KEPT),
        failed,
        effect,
        input_digest: digest(&TIMESTAMP.replace_all(&call, "")),
        output_digest: digest(&VOLATILE.replace_all(output, "")),
    }
}

/// Hashes `text` to 48 bits, so that a JSON reader that holds numbers as doubles takes it whole.
fn digest(text: &str) -> u64 {
    Sha256::digest(text)
        .iter()
        .take(6)
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(tool: &str, input: &str, output: &str, failed: bool) -> ToolCall {
        let redactor = crate::secrets::Redactor::new([]);
        summarize_tool_call(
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
    fn a_to_do_list_hides_no_loop_and_can_be_one() {
        for (tool, input) in [("TodoWrite", "note"), ("other", r#"{"todos":"#)] {
            let note = |n| call(tool, &format!("{input} {n}"), "ok", false);
            let failure = || shell("pytest", "1 failed", true);
            assert_eq!(alarm(|n| vec![failure(), note(n)]), Some(7), "{tool}");
            assert_eq!(alarm(|n| vec![note(n)]), None, "{tool}");
            assert!(alarm(|_| vec![note(0)]).is_some(), "{tool}");
        }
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
            assert_eq!(alarm(round), Some(3 * length + 1), "{length} steps");
        }
    }
}
