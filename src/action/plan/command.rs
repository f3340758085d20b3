//! Reads a `/foreman` command as people type it: under a quotation, by e-mail or on a phone.
//!
//! A command is a comment on GitHub that answers Foreman's question, asks for a change, or approves
//! work that a check held back. What looks like a mail's signature or quotation does not stand in
//! the way of an approval. It is cut from an answer only if the comment surely came by mail, since
//! people also paste such text on purpose. An approval lets work through, so anything doubtful
//! after `approve` makes the comment an ordinary answer instead.

use std::sync::LazyLock;

use regex::Regex;

use crate::{action::tags, text::markdown};

/// The word `/foreman` at the start of a line, with the colon, comma or space after it.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*/foreman(?:[:,]\s*|\s+|$)"));
/// The line at which a mail program's copy of the earlier message begins. `***@***` is an address
/// that GitHub has masked.
static EARLIER_MAIL: LazyLock<Regex> = LazyLock::new(|| {
    let separators = r"-{2,} ?(original message|forwarded message) ?-{2,}";
    let headers = r"(from|von|de): .*@.*|on .*[\d@].* wrote:|.*\*\*\*@\*\*\*.*:";
    pattern(&format!(r"(?i)^\s*({separators}|{headers})\s*$"))
});
/// What only a reply to GitHub's own mail has: an address that GitHub has masked, or its footer.
static REPLY_BY_MAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\*\*\*@\*\*\*|Reply to this email directly"));
/// The rule that Outlook draws, with the first header of the earlier message below it.
static RULE_AND_HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*_{10,}\s*\n.*[:：].*@"));
/// A line such as "Sent from my iPhone", in a few languages.
static PHONE_SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    let starts = r"sent (from|via|with)|get outlook for|von meinem|envoyé de mon|enviado desde mi";
    let devices = r"phone|ipad|android|ios|galaxy|pixel|samsung|mobile|mail|outlook|github";
    pattern(&format!(
        r"(?i)^\s*({starts}) .{{0,20}}({devices})[^,]{{0,60}}$"
    ))
});
/// All that may follow `/foreman` in an approval: the word `approve`, then perhaps thanks or a
/// separator, and then the lines of a signature.
static APPROVAL: LazyLock<Regex> = LazyLock::new(|| {
    let thanks = r"(thanks|thank you|thx|cheers|best|(best |kind )?regards|--|—)[ ,.!]*";
    // Up to eight lines, each an address or a short line that begins with no lower-case letter.
    let signature = r"(\n\s*(?-i:[^\p{Ll}\s].{0,60}|\S*[@.]\S+)){0,8}";
    pattern(&format!(
        r"(?i)^approved?[\s,.!👍]*(please[\s,.!]*)?({thanks}{signature})?$"
    ))
});
/// Words that make an approval conditional, even in what looks like a signature.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(but|if|only|first|after|before|once|unless|except|not|don.t|wait|also|ps)\b")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What a `/foreman` comment says.
#[derive(Clone, Debug, PartialEq)]
pub enum CommentCommand {
    /// An answer or an instruction: all that the person wrote or quoted, without the word
    /// `/foreman`.
    Answer(String),
    /// `/foreman approve`, with no condition.
    Approve,
    /// The word `/foreman` alone.
    Empty,
}

impl CommentCommand {
    /// Finds the command in `comment`, if it has one.
    ///
    /// The command must begin a line that is not quoted, and is not code.
    pub fn parse(comment: &str) -> Option<Self> {
        // Foreman's own comments explain the commands, and may come from a person's account.
        // A person may paste one below their command.
        if tags::before_own_comment(comment).is_some_and(|before| Self::parse(before).is_none()) {
            return None;
        }
        // What GitHub does not show must not count.
        let shown = markdown::without_comments(comment);
        let text = without_backticks(shown.trim());
        let whole: Vec<_> = text.lines().collect();
        let lines = without_the_mail_footer(whole.clone());
        let index = command_line(&lines)?;
        let before = lines[..index].join("\n");
        let (before, after) = (before.trim(), &after_the_command(&lines[index..]));
        // After a line that ends in a colon, the command is an example of what to write.
        let is_introduced = before
            .lines()
            .next_back()
            .is_some_and(|it| !is_quoted(it) && it.ends_with(':'));
        if APPROVAL.is_match(after) && !CONDITION.is_match(after) && !is_introduced {
            return Some(Self::Approve);
        }
        let unsigned = after_the_command(without_the_signature(&lines[index..]));
        if before.is_empty() && unsigned.is_empty() {
            return Some(Self::Empty);
        }
        let after = if REPLY_BY_MAIL.is_match(text) {
            unsigned
        } else {
            after_the_command(&whole[index..])
        };
        Some(Self::Answer(format!("{before}\n\n{after}").trim().into()))
    }
}

/// The text of `lines`, which begin with the command, without that word.
fn after_the_command(lines: &[&str]) -> String {
    COMMAND.replace(&lines.join("\n"), "").trim().into()
}

/// Unwraps a comment that is one code span, as when the command was copied from Foreman's question
/// with its markup.
fn without_backticks(text: &str) -> &str {
    let inside = text.strip_prefix('`').and_then(|it| it.strip_suffix('`'));
    inside.filter(|it| !it.contains('`')).unwrap_or(text)
}

/// The lines that are outside fenced blocks of code, each with its index.
fn outside_fences<'a>(lines: &[&'a str]) -> Vec<(usize, &'a str)> {
    let mut outside = Vec::new();
    let mut is_code = false;
    for (index, line) in lines.iter().enumerate() {
        let start = line.trim_start();
        if start.starts_with("```") || start.starts_with("~~~") {
            is_code = !is_code;
        }
        if !is_code {
            outside.push((index, *line));
        }
    }
    outside
}

/// The index of the first line that begins with the command, and is not code.
fn command_line(lines: &[&str]) -> Option<usize> {
    for (index, line) in outside_fences(lines) {
        // In Markdown, four spaces make a block of code too.
        let is_indented = index > 0 && line.starts_with("    ");
        if !is_indented && COMMAND.is_match(line) {
            return Some(index);
        }
    }
    None
}

fn is_quoted(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

/// The lines above a mail's signature, which begins at a line of `-- ` that is not code.
fn without_the_signature<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    let mut outside = outside_fences(lines).into_iter();
    let start = outside.find(|(_, line)| *line == "-- ");
    &lines[..start.map_or(lines.len(), |(index, _)| index)]
}

/// Cuts off the message that a mail program quotes below the reply, and a phone's signature.
fn without_the_mail_footer(mut lines: Vec<&str>) -> Vec<&str> {
    let command = command_line(&lines).unwrap_or(0);
    if let Some(start) = start_of_earlier_mail(&lines) {
        lines.truncate(start);
    }
    // A phone's signature stands above the attribution, so it is last only once that is gone.
    cut_last_lines(&mut lines, command, is_an_attribution);
    cut_last_lines(&mut lines, command, is_a_phones_signature);
    lines
}

/// The line at which the copy of an earlier message begins.
fn start_of_earlier_mail(lines: &[&str]) -> Option<usize> {
    for (index, line) in outside_fences(lines) {
        let mut below = lines[index + 1..].iter().filter(|it| !it.trim().is_empty());
        let next = below.next().unwrap_or(&"");
        if !EARLIER_MAIL.is_match(line) && !RULE_AND_HEADER.is_match(&format!("{line}\n{next}")) {
            continue;
        }
        // Some people write below the quotation, or between its parts.
        let mut below = below.take_while(|it| it.trim_end() != "--");
        let is_answered_below =
            is_quoted(next) && below.any(|it| !is_quoted(it) && !PHONE_SIGNATURE.is_match(it));
        if !is_answered_below {
            return Some(index);
        }
    }
    None
}

/// Cuts off the last unquoted paragraph, or else its last line, if `is_a_footer` accepts it.
///
/// Any quotation below it goes too. Nothing up to the line `command` is ever cut.
fn cut_last_lines(lines: &mut Vec<&str>, command: usize, is_a_footer: fn(&[&str]) -> bool) {
    let Some(last) = lines
        .iter()
        .rposition(|line| !line.trim().is_empty() && !is_quoted(line))
    else {
        return;
    };
    let paragraph = lines[..last]
        .iter()
        .rposition(|line| line.trim().is_empty())
        .unwrap_or(0);
    for start in [paragraph, last] {
        if start > command && is_a_footer(&lines[start..=last]) {
            lines.truncate(start);
            return;
        }
    }
}

/// Whether `lines` introduce a quoted mail, as "On 3 March 2026, Ann <ann@a.example> wrote:" does.
///
/// Whatever its language, such a line has a year and an address, and ends in a colon. It may be
/// wrapped.
fn is_an_attribution(lines: &[&str]) -> bool {
    let text = lines.concat();
    lines.len() <= 3
        // The first digits of the year.
        && text.contains("20")
        && text.contains('@')
        && text.trim_end().ends_with([':', '：'])
}

fn is_a_phones_signature(lines: &[&str]) -> bool {
    matches!(lines, [line] if PHONE_SIGNATURE.is_match(line))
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
            "A header <!-- foreman-result 1 -->\r\n/foreman approve",
            "No.\n\nFrom: bot <a@b.example>\nSubject: x\n\n/foreman approve",
        ] {
            assert_eq!(CommentCommand::parse(comment), None, "{comment}");
        }
        assert_eq!(
            CommentCommand::parse("/foreman: \r\n"),
            Some(CommentCommand::Empty)
        );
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
            "/foreman approve\n\nBest regards,\nAnn Lee\nCTO, Example Inc.\nann@a.example",
            "/foreman approve\nVon meinem iPhone gesendet",
            "/foreman approve\n\nOn Tue, 3 Mar 2026 at 09:00, github-actions[bot] <\na@b.example> wrote:\n\n> Hi",
            "/foreman approve\n\nAm 3. März 2026 schrieb bot <a@b.example>:\n> Hi",
            "On 3 Mar, bot wrote:\n> Do you approve?\n\n/foreman approve",
        ] {
            assert_eq!(
                CommentCommand::parse(comment),
                Some(CommentCommand::Approve),
                "{comment}"
            );
        }
        for comment in [
            "/foreman approve of nothing",
            "/foreman approve\n--\nOnly after the rename",
            "Not yet. Later, write:\n/foreman approve",
            "/foreman approve\n\nBut rename it first.",
            "/foreman approve\n\nThanks\nbut rename it",
        ] {
            assert!(
                matches!(
                    CommentCommand::parse(comment),
                    Some(CommentCommand::Answer(_))
                ),
                "{comment}"
            );
        }
    }

    #[test]
    fn an_answer_that_only_looks_like_mail_is_kept_whole() {
        for answer in [
            "Use Ann's:\n\nFrom: ann@a.example\nSent: Monday\n\nPort 5433\n\nAnd keep SQLite.",
            "Make the footer:\n\n-- \nThe team\n\nAlso rename it.",
            "Strip this:\n\nSent from my iPhone",
            "Do what Ann asks.\n\nOn 3 Mar, Ann wrote:\n> Add news.",
        ] {
            let parsed = CommentCommand::parse(&format!("/foreman {answer}"));
            assert_eq!(parsed, Some(CommentCommand::Answer(answer.into())));
        }
    }

    #[test]
    fn an_answer_keeps_what_the_person_quoted_and_loses_what_their_mail_program_did() {
        for (comment, answer) in [
            (" /Foreman\r\nYes.\r\nAnd more.\r\n", "Yes.\nAnd more."),
            ("> A or B?\n\n/foreman: B", "> A or B?\n\nB"),
            (
                "/foreman A\nOn Monday she wrote:\nB\n--\nC",
                "A\nOn Monday she wrote:\nB\n--\nC",
            ),
            (
                "/foreman A\n\nSent from the queue, it fails.",
                "A\n\nSent from the queue, it fails.",
            ),
            (
                "/foreman A\n\nSent from my iPhone\n\n> bot ***@***.*** wrote:\n> A or B?",
                "A",
            ),
            ("Rename it.\n/foreman", "Rename it."),
            (
                "/foreman B\n\nOn 3 Mar, bot ***@***.*** wrote:\n> A or B?",
                "B",
            ),
            ("/foreman Fix this:\n\n> error", "Fix this:\n\n> error"),
            ("/foreman A\n__________\nB: C", "A\n__________\nB: C"),
            ("/foreman A\n__________\nVan: bot ***@***.***\nHi", "A"),
            ("/foreman A\n-- \nAnn\n***@***.***", "A"),
            ("/foreman A\n```\n-- \n```\nB", "A\n```\n-- \n```\nB"),
            (
                "/foreman A\nOn 3 Mar, bot wrote:\n> And then?\n\nB",
                "A\nOn 3 Mar, bot wrote:\n> And then?\n\nB",
            ),
            ("/foreman Run\n```\n--\n```", "Run\n```\n--\n```"),
        ] {
            assert_eq!(
                CommentCommand::parse(comment),
                Some(CommentCommand::Answer(answer.into())),
                "{comment}"
            );
        }
    }
}
