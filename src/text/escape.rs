//! Keeps text from users and agents as text, in each place that it goes.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\s*:?\s*)((?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d)")
        .expect("the pattern is valid")
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\B@(\w)").expect("the pattern is valid"));
static SKIP_CI: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]|skip-checks:")
        .expect("the pattern is valid")
});

/// For a log that a workflow runner may be reading for commands.
pub fn log(text: &str) -> String {
    let text = text::printable(text).replace("##[", "## [");
    let inert = |line: &str| {
        if line.trim_start().starts_with("::") {
            format!("> {line}")
        } else {
            line.to_owned()
        }
    };
    text.split('\n').map(inert).collect::<Vec<_>>().join("\n")
}

/// For a commit message or a title, where no markup protects it. A pull request's body can become
/// a commit message too.
pub fn plain(text: &str) -> String {
    let text = CLOSING.replace_all(text, "${1}issue $2");
    let text = MENTION.replace_all(&text, "@\u{200b}$1");
    SKIP_CI.replace_all(&text, "($1)").replace("##[", "## [")
}

fn inert(text: &str) -> String {
    plain(&text::printable(text)).replace("<!--", "<!\u{200b}--")
}

fn fence(text: &str, shortest: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or_default()
            .max(shortest - 1)
            + 1,
    )
}

/// A Markdown code block.
pub fn block(text: &str) -> String {
    let text = inert(text);
    let fence = fence(&text, 3);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

/// A Markdown code span, outside a table.
pub fn span(text: &str) -> String {
    let text = inert(&text::one_line(text, 500));
    match fence(&text, 1) {
        fence if fence.len() == 1 && !text.is_empty() => format!("`{text}`"),
        fence => format!("{fence} {text} {fence}"),
    }
}

/// Foreman's own words, whose only markup is a code span, as one line or a table's cell.
pub fn markdown_inline(text: &str) -> String {
    inert(&text::one_line(text, 2000))
        .replace('<', "&lt;")
        .replace('|', "\\|")
        .replace("](", "]\\(")
}
