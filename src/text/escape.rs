//! Keeps text from users and agents from having any effect where Foreman prints or posts it.
//!
//! On GitHub, mere text can close an issue, notify a person, switch off CI or give the workflow
//! runner a command. Each function here disarms text for one destination, and leaves it readable.
//! Some do so with a zero-width space (U+200B), which breaks a pattern and cannot be seen.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{closing::CLOSING, decode::printable, truncate::one_line};

/// An `@` that may begin a mention, or else an e-mail address, which does not.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<address>[^\s@]@[A-Za-z0-9-]+\.[A-Za-z0-9])|(?-u:\B)@(?<name>\w)")
        .expect("the pattern is valid")
});
/// The phrases in a commit message that keep CI from running:
/// <https://docs.github.com/en/actions/managing-workflow-runs/skipping-workflow-runs>.
static SKIP_CI: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]|(skip-checks):")
        .expect("the pattern is valid")
});

/// Escapes text for a log that a workflow runner may be reading for commands.
///
/// The runner takes `::name::` for a command at the start of a line, even after spaces, and the
/// older `##[name]` anywhere in a line (`ActionCommand.cs` in actions/runner).
pub fn log(text: &str) -> String {
    // Control characters go first, since dropping one could join the two halves of a command.
    let text = printable(text).replace("##[", "## [");
    let mut lines = Vec::new();
    for line in text.split('\n') {
        let prefix = if line.trim_start().starts_with("::") {
            "> "
        } else {
            ""
        };
        lines.push(format!("{prefix}{line}"));
    }
    lines.join("\n")
}

/// Escapes text for a commit message or a title, where no markup protects it.
///
/// The result closes no issue, mentions nobody and skips no CI. A pull request's body needs the
/// same, since it can become a commit message too.
pub fn plain(text: &str) -> String {
    let text = CLOSING.replace_all(text, "${1}issue $2");
    let text = MENTION.replace_all(&text, |found: &Captures| match found.name("name") {
        Some(name) => format!("@\u{200b}{}", name.as_str()),
        None => found[0].to_owned(),
    });
    SKIP_CI.replace_all(&text, "($1$2)").replace("##[", "## [")
}

/// Puts `text` in a Markdown code block that it cannot break out of.
pub fn block(text: &str) -> String {
    let text = for_a_post(text);
    // Only a fence at least as long as the opening one closes a block (CommonMark, "Fenced code
    // blocks").
    let fence = "`".repeat((longest_backtick_run(&text) + 1).max(3));
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

/// Puts `text` in a Markdown code span, on one line that is cut to 500 bytes. It is not safe in a
/// table, where `|` ends a cell.
pub fn span(text: &str) -> String {
    let text = for_a_post(&one_line(text, 500));
    let backticks = longest_backtick_run(&text);
    if backticks == 0 && !text.is_empty() {
        return format!("`{text}`");
    }
    let fence = "`".repeat(backticks + 1);
    // The spaces keep a backtick at either end of the text from joining the fence.
    format!("{fence} {text} {fence}")
}

/// Escapes Foreman's own words, whose only markup is a code span, as one line or a table's cell.
/// They are cut to 2000 bytes.
pub fn markdown_inline(text: &str) -> String {
    for_a_post(&one_line(text, 2000))
        .replace('<', "&lt;")
        .replace('|', "\\|")
        .replace("](", "]\\(")
}

/// Escapes text for an issue, a comment or a pull request.
///
/// Beyond what [`plain`] does, it breaks HTML comments. Foreman keeps its state between runs in
/// such a comment, the marker, and no other text may pass for one.
pub(super) fn for_a_post(text: &str) -> String {
    plain(&printable(text)).replace("<!--", "<!\u{200b}--")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn a_log_holds_no_workflow_command() {
        assert_eq!(
            log("ok\n::error::a\n \t::add-mask::b"),
            "ok\n> ::error::a\n>  \t::add-mask::b"
        );
        assert_eq!(log("a ##[error]b"), "a ## [error]b");
        assert_eq!(log("a\r::stop-commands::x"), "a\n> ::stop-commands::x");
        assert_eq!(
            log("\u{1b}[31m:\u{1b}[0m:error::a #\u{0}#[b]"),
            "> ::error::a ## [b]"
        );
        assert_eq!(log("std::fs"), "std::fs");
    }

    #[test]
    fn plain_text_closes_no_issue() {
        for (given, shown) in [
            ("Fixes #1", "Fixes issue #1"),
            ("CLOSED: octo/demo#2", "CLOSED: issue octo/demo#2"),
            ("resolve GH-3", "resolve issue GH-3"),
            (
                "fix https://github.com/o/r/issues/4",
                "fix issue https://github.com/o/r/issues/4",
            ),
            ("See #5, and the prefixes #6", "See #5, and the prefixes #6"),
        ] {
            assert_eq!(plain(given), shown, "{given:?}");
        }
    }

    #[test]
    fn plain_text_mentions_nobody_and_skips_no_ci() {
        assert_eq!(
            plain("@octocat, a@b.example"),
            "@\u{200b}octocat, a@b.example"
        );
        assert_eq!(
            plain("[skip ci] [CI Skip] [no ci]"),
            "(skip ci) (CI Skip) (no ci)"
        );
        assert_eq!(plain("skip-checks: true"), "(skip-checks) true");
    }

    #[test]
    fn a_trailer_with_an_address_stays_byte_for_byte() {
        for trailer in [
            "Signed-off-by: Foreman <1+github-actions[bot]@users.noreply.github.com>",
            "Co-authored-by: Zoë <zoë@example.org>",
            "Fixes: 54a4f0239f2e (\"Add the parser\")",
        ] {
            assert_eq!(plain(trailer), trailer);
        }
        assert_eq!(plain("é@ann (@bob.)"), "é@\u{200b}ann (@\u{200b}bob.)");
    }

    #[test]
    fn a_fence_is_longer_than_any_in_the_text() {
        assert_eq!(block("a"), "```text\na\n```\n");
        assert_eq!(block("````\na"), "`````text\n````\na\n`````\n");
        assert_eq!(span("a"), "`a`");
        assert_eq!(span("`a\nb"), "`` `a b ``");
    }

    #[test]
    fn inline_text_keeps_its_code_spans_and_gains_no_markup() {
        assert_eq!(
            markdown_inline("`a` | <b>\n[c](d)"),
            "`a` \\| &lt;b> [c]\\(d)"
        );
    }

    fn hostile_text() -> impl Strategy<Value = String> {
        let pieces = [
            "`", "```", "~~~", "\n", "\r", " ", "<b>", "<!--", "[a](b)", "# ", "|", "*", "a",
        ];
        prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12)
            .prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::util::seeded(500))]
        #[test]
        fn nothing_leaves_a_block_or_a_span(text in hostile_text()) {
            let page = format!("{}\nbetween {}\n", block(&text), span(&text));
            prop_assert!(!page.contains("<!--"));
            let mut outside = Vec::new();
            let mut is_in_block = false;
            for event in Parser::new_ext(&page, Options::all()) {
                match event {
                    Event::Start(tag @ (Tag::CodeBlock(_) | Tag::Paragraph)) => is_in_block = tag != Tag::Paragraph,
                    Event::Text(_) if is_in_block => {}
                    Event::End(_) | Event::Code(_) => {}
                    other => outside.push(other),
                }
            }
            prop_assert_eq!(outside, [Event::Text("between ".into())]);
        }
    }
}
