//! Reads a `/foreman` command as people type it: under a quotation, by e-mail or on a phone.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::markdown;

/// How each of Foreman's own comments begins. With a person's token, they come from a writer.
pub const OWN_TAG: &str = "<!-- foreman-";

static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*/foreman(?:[:,]\s*|\s+|$)"));
/// The line at which a mail program's own text begins.
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    let separators = r"-- ?|—|_{10,}|-{2,} ?(original message|forwarded message) ?-{2,}";
    let headers = r"(from|von|de): .*@.*|on .* wrote:|.*\*\*\*@\*\*\*.*:";
    let phones =
        r"(sent (from|via|with)|get outlook for|von meinem|envoyé de mon|enviado desde mi) .{0,50}";
    pattern(&format!(r"(?i)^\s*({separators}|{headers}|{phones})\s*$"))
});
static APPROVAL: LazyLock<Regex> = LazyLock::new(|| {
    let thanks = r"(thanks|thank you|thx|cheers|best|(best |kind )?regards)[\s,.!]*";
    // A name may follow the thanks, on a line of its own.
    let name = r"(\n\s*(?-i:\p{Lu}[\w.'-]*( \p{Lu}[\w.'-]*){0,2}))?";
    pattern(&format!(
        r"(?i)^approved?[\s,.!👍]*(please[\s,.!]*)?({thanks}{name})?$"
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What a `/foreman` comment says.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// With all else that the person wrote or quoted in that comment.
    Answer(String),
    Approve,
    /// The word alone.
    Empty,
}

impl Command {
    /// The command must begin a line that is not quoted, and is not code.
    pub fn parse(comment: &str) -> Option<Self> {
        if comment.trim_start().starts_with(OWN_TAG) {
            return None;
        }
        let shown = markdown::without_comments(comment);
        let text = without_backticks(shown.trim());
        let lines = without_the_mail_footer(text.lines().collect());
        let index = command_line(&lines)?;
        let before = lines[..index].join("\n");
        let after = lines[index..].join("\n");
        let after = COMMAND.replace(&after, "");
        let (before, after) = (before.trim(), after.trim());
        Some(match (before, after) {
            ("", "") => Self::Empty,
            _ if APPROVAL.is_match(after) => Self::Approve,
            _ => Self::Answer(format!("{before}\n\n{after}").trim().to_owned()),
        })
    }
}

/// For a command that was copied from an escalation, with its markup.
fn without_backticks(text: &str) -> &str {
    let inside = text.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    inside.filter(|it| !it.contains('`')).unwrap_or(text)
}

/// Each line, with whether it is inside a fenced block.
fn with_fences<'a>(lines: &'a [&str]) -> impl Iterator<Item = (&'a str, bool)> {
    let mut is_code = false;
    lines.iter().map(move |line| {
        is_code ^= ["```", "~~~"]
            .iter()
            .any(|it| line.trim_start().starts_with(it));
        (*line, is_code)
    })
}

fn command_line(lines: &[&str]) -> Option<usize> {
    with_fences(lines)
        .enumerate()
        .position(|(index, (line, is_code))| {
            let is_indented = index > 0 && line.starts_with("    ");
            !is_code && !is_indented && COMMAND.is_match(line)
        })
}

/// Cuts off a signature, and the message that a mail program quotes below the reply.
fn without_the_mail_footer(mut lines: Vec<&str>) -> Vec<&str> {
    let is_quoted = |line: &&str| line.trim_start().starts_with('>');
    let is_blank_or_quoted = |line: &&str| line.trim().is_empty() || is_quoted(line);
    // Some people answer below the quotation, and so below the line that introduces it.
    let introduces_a_quotation = |index: usize| {
        let next = lines[index + 1..]
            .iter()
            .find(|line| !line.trim().is_empty());
        next.is_some_and(is_quoted)
    };
    let command = command_line(&lines).unwrap_or(0);
    let footer = with_fences(&lines)
        .enumerate()
        .position(|(index, (line, is_code))| {
            !is_code && FOOTER.is_match(line) && (index > command || !introduces_a_quotation(index))
        });
    lines.truncate(footer.unwrap_or(lines.len()));

    // In any language, that line has a date and ends in a colon. It may be wrapped.
    let written = lines.iter().rposition(|line| !is_blank_or_quoted(line));
    let written = written.map_or(0, |last| last + 1);
    let paragraph = lines[..written]
        .iter()
        .rposition(|line| line.trim().is_empty());
    if let Some(start) = paragraph.filter(|start| *start > command && written - start <= 3) {
        let text = lines[start..written].concat();
        let has_a_date = text.contains("20") && text.contains('@');
        if has_a_date && text.trim_end().ends_with([':', '：']) {
            lines.truncate(start);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_of_the_command_is_none() {
        for comment in [
            "Try /foreman go",
            "/foremanly go",
            "> /foreman approve\n\nWhy?",
            "Type this:\n```\n/foreman approve\n```",
            "Type this:\n\n    /foreman approve",
            "Type\n`/foreman approve`",
            "<!--\n/foreman approve\n-->",
            "<!-- foreman-result 1 -->\n/foreman approve",
            "No.\n\nFrom: bot <a@b.example>\nSubject: x\n\n/foreman approve",
        ] {
            assert_eq!(Command::parse(comment), None, "{comment}");
        }
        assert_eq!(Command::parse("/foreman: \r\n"), Some(Command::Empty));
    }

    #[test]
    fn an_approval_may_have_thanks_and_a_footer_but_no_condition() {
        for comment in [
            "/Foreman Approve!",
            "/foreman:approve",
            "`/foreman approve`",
            "/foreman\u{a0}approved, thanks",
            "> Do you approve?\n/foreman approve",
            "Looks good.\r\n\r\n/foreman approve\r\n\r\nThanks,\r\nAnn Lee",
            "/foreman approve\n\nSent from my iPhone\n\n> On 3 Mar, x wrote:\n> Hi",
            "/foreman approve\n-- \nAnn\nCTO",
            "/foreman approve\n\nOn Tue, 3 Mar 2026 at 09:00, github-actions[bot] <\na@b.example> wrote:\n\n> Hi",
            "/foreman approve\n\nAm 3. März 2026 schrieb bot <a@b.example>:\n> Hi",
            "On Tue, bot wrote:\n> Do you approve?\n\n/foreman approve",
        ] {
            assert_eq!(Command::parse(comment), Some(Command::Approve), "{comment}");
        }
        for comment in [
            "/foreman approve of nothing",
            "/foreman approve\n\nBut rename it first.",
            "/foreman approve\n\nThanks\nbut rename it",
        ] {
            assert!(
                matches!(Command::parse(comment), Some(Command::Answer(_))),
                "{comment}"
            );
        }
    }

    #[test]
    fn an_answer_keeps_what_the_person_quoted_and_loses_what_their_mail_program_did() {
        for (comment, answer) in [
            (" /Foreman\r\nYes.\r\nAnd more.\r\n", "Yes.\nAnd more."),
            ("> A or B?\n\n/foreman: B", "> A or B?\n\nB"),
            ("Rename it.\n/foreman", "Rename it."),
            ("/foreman B\n\nOn Tue, bot wrote:\n> A or B?", "B"),
            ("/foreman Fix this:\n\n> error", "Fix this:\n\n> error"),
            ("/foreman Run\n```\n--\n```", "Run\n```\n--\n```"),
        ] {
            assert_eq!(
                Command::parse(comment),
                Some(Command::Answer(answer.into()))
            );
        }
    }
}
