//! Reduces a finished tool call to what the loop rules need, while its whole text is at hand.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use crate::{
    model::{ToolCall, ToolEffect},
    secrets::Redacted,
    text,
};

/// How many bytes of a tool's name, input and output a timeline keeps.
pub const TOOL_TEXT_KEPT: usize = 400;
/// A date, a time of day, or seconds since 1970.
const CLOCK: &str = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]?|[0-9]+:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?|(?-u:\b)1[0-9]{9,18}(?-u:\b)";

static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| pattern(CLOCK));
/// What differs between two runs of a command that did the same.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"{CLOCK}|[0-9]+(?:\.[0-9]+)? ?(?:[mµun]?s|secs?|seconds?)(?-u:\b)|0x[0-9a-f]{{6,}}|/tmp/\.?tmp[a-z0-9_.]+"
    ))
});
/// By the tool's name or, as ACP gives none, by its input.
static PLANNING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:todo_?(?:write|read)|write_todos|update_plan|task(?:create|update|list)) |^\w+ \{"todos":"#,
    )
});
static EDITING_TOOL: LazyLock<Regex> =
    LazyLock::new(|| pattern("edit|write|patch|create|replace|filechange"));
static EDITING_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"sed -i|perl -[a-z]*i|tee |apply_patch|git apply|patch -|(?:^|[^>&2=-])>>? ?[a-z0-9_./"'$]|\.write(?:_text)?\(|^(?:mv|cp|rm) "#,
    )
});
static WAITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[ ;&(\n'])(?:sleep|wait|watch)(?:$|[ ;'])|^(?:bashoutput|taskoutput|write_stdin|monitor) ",
    )
});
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

/// The call as a timeline records it.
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
        ToolEffect::Edits
    } else if EDITING_COMMAND.is_match(&input.replace("/dev/null", "")) {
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

/// 48 bits, which every JSON reader takes whole.
fn digest(text: &str) -> u64 {
    Sha256::digest(text)
        .iter()
        .take(6)
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}
