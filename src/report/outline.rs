//! The shape of what a report says about the work: sections of entries, with no markup.
//!
//! The terminal, Markdown and HTML each lay out the same outline, so that all say the same. It keeps
//! Foreman's own words apart from what others wrote, which each format has to show as mere text.

use crate::{model::MAX_TEST_NAMES, text};

/// The most lines of a program's output that a format with little room shows.
const MAX_OUTPUT_LINES: usize = 10;

/// A list under a heading.
pub(super) struct ReportSection {
    pub title: &'static str,
    pub entries: Vec<ReportEntry>,
}

/// One item of a section.
pub(super) struct ReportEntry {
    pub tone: Tone,
    /// A sign before the entry, such as a tick. It may be empty.
    pub sign: &'static str,
    /// The entry's heading, in Foreman's own words. It may be empty.
    pub label: String,
    pub first: ReportLine,
    /// The lines below the first.
    pub details: Vec<ReportLine>,
}

/// Foreman's own words, and then a text that it did not write. Either may be missing.
#[derive(Default)]
pub(super) struct ReportLine {
    pub words: String,
    pub quoted: Option<OutsideText>,
}

/// What a user, an agent or a program wrote.
pub(super) enum OutsideText {
    /// Sentences, in which white space does not matter.
    Prose(String),
    /// The name of a file, a test or a package.
    Name(String),
    /// A command or a script, whose lines must stay apart.
    Script(String),
    /// What a program printed, whose lines must stay apart.
    Output(String),
}

/// Whether an entry is good news. A report colours it so.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Good,
    /// It holds nothing back, and is worth a look.
    Doubtful,
    Bad,
    Neutral,
}

impl Tone {
    pub fn of(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

impl ReportEntry {
    pub fn new(tone: Tone, label: &str, first: ReportLine) -> Self {
        Self {
            tone,
            sign: "",
            label: label.into(),
            first,
            details: Vec::new(),
        }
    }

    /// Adds a line for each of the first `limit` names, and one that counts the rest.
    pub fn naming(mut self, names: &[impl ToString], limit: usize) -> Self {
        let shown = names.iter().take(limit);
        self.details
            .extend(shown.map(|name| ReportLine::name("", name)));
        // The timeline may have kept only the start of so long a list.
        let rest = if names.len() >= MAX_TEST_NAMES {
            Some(format!("and at least {} more", names.len() - limit))
        } else {
            text::and_more(names.len(), limit)
        };
        self.details.extend(rest.as_deref().map(ReportLine::own));
        self
    }

    /// The label, with a colon if the first line goes on after it.
    pub fn heading(&self) -> String {
        let stands_alone = self.first.words.is_empty() && self.first.quoted.is_none();
        if self.label.is_empty() || stands_alone {
            self.label.clone()
        } else {
            format!("{}:", self.label)
        }
    }
}

impl ReportLine {
    /// A line that quotes nothing.
    pub fn own(words: &str) -> Self {
        Self {
            words: words.into(),
            quoted: None,
        }
    }

    pub fn prose(words: &str, text: &impl ToString) -> Self {
        Self::quoting(words, OutsideText::Prose(text.to_string()))
    }

    pub fn name(words: &str, name: &impl ToString) -> Self {
        Self::quoting(words, OutsideText::Name(name.to_string()))
    }

    pub fn script(words: &str, script: &str) -> Self {
        Self::quoting(words, OutsideText::Script(tidy_lines(script)))
    }

    pub fn output(words: &str, output: &str) -> Self {
        Self::quoting(words, OutsideText::Output(tidy_lines(output)))
    }

    fn quoting(words: &str, text: OutsideText) -> Self {
        Self {
            words: words.into(),
            quoted: Some(text),
        }
    }
}

/// `text` with Unix line ends, and without control characters or empty lines around it.
fn tidy_lines(text: &str) -> String {
    let text = text::printable(&text.replace("\r\n", "\n"));
    text.trim_start_matches('\n').trim_end().to_owned()
}

/// Whether `text` reads the same on the line of the words before it, as a short command does.
pub(super) fn fits_on_a_line(text: &str) -> bool {
    const MAX_BYTES: usize = 200;
    text::one_line(text, MAX_BYTES) == text
}

/// Both ends of a program's `output`, in a few lines of at most `limit` bytes together.
pub(super) fn both_ends(output: &str, limit: usize) -> String {
    let mut lines: Vec<_> = output.lines().collect();
    if lines.len() > MAX_OUTPUT_LINES {
        let kept = MAX_OUTPUT_LINES / 2;
        lines.splice(kept - 1..lines.len() - kept, ["[…]"]);
    }
    text::truncate_middle(&lines.join("\n"), limit).into_owned()
}
