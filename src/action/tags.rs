//! The names by which a run recognises the comments, issues and check runs that Foreman posted.
//!
//! Each post begins with a tag, an HTML comment that says what it is for. Each check run has a name
//! and an external id. They are written when a run posts on GitHub, and read when a later one is
//! planned, so what is on GitHub already depends on their form.
//!
//! Apps and people add text around a post, so a tag or a marker, the hidden line with a run's state,
//! is found wherever it stands. The text that Foreman quotes cannot pass for one, because
//! `text::escape` breaks every HTML comment in it.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{
    github::{CheckRun, IssueNumber},
    model::{CommitId, RunId},
    text::markdown,
};

/// How each tag begins.
pub const OWN_TAG: &str = "<!-- foreman-";
/// The visible words by which a pull request is known as Foreman's once its marker is gone.
pub const HOW_TO_ASK_FOR_A_CHANGE: &str = "To ask for a change, write `/foreman` and what to do";
/// The words of the link by which a check run leads to its question.
pub const QUESTION_LINK: &str = "[answer the question]";

/// A tag, which has `-` after Foreman's name, or a marker, which has `:`.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<!--\s*foreman(?<kind>[-:])(?<text>[^<>]*)-->").expect("the pattern is valid")
});
/// The end of the name of a check run whose job is on a pull request.
static PULL_CHECK_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-pr-\d+\)$").expect("the pattern is valid"));

/// A tag or a marker in a post.
pub struct HiddenText<'a> {
    /// Where the whole HTML comment is.
    pub range: Range<usize>,
    /// What follows `foreman-` or `foreman:`.
    pub text: &'a str,
}

/// The tags in `body`, in their order.
pub fn tags_in(body: &str) -> impl Iterator<Item = HiddenText<'_>> {
    hidden_in(body, "-")
}

/// All that has the form of a marker in `body`, in its order.
pub fn markers_in(body: &str) -> impl Iterator<Item = HiddenText<'_>> {
    hidden_in(body, ":")
}

fn hidden_in<'a>(body: &'a str, kind: &'static str) -> impl Iterator<Item = HiddenText<'a>> {
    let all = HIDDEN.captures_iter(body);
    all.filter(move |it| &it["kind"] == kind).filter_map(|it| {
        Some(HiddenText {
            range: it.get(0)?.range(),
            text: it.name("text")?.as_str().trim(),
        })
    })
}

/// The text of the tag of one of Foreman's comments. Any later tag in it is a copy.
pub fn comment_tag(body: &str) -> Option<&str> {
    tags_in(body).next().map(|tag| tag.text)
}

/// What comes before the tag, if `body` has the text of one of Foreman's comments and does not
/// merely quote it.
///
/// The author does not tell those apart: with a person's token, they come from someone with write
/// access, and could be taken for that person's `/foreman` commands.
pub fn before_own_comment(body: &str) -> Option<&str> {
    let tag = tags_in(body).next()?;
    let before = &body[..tag.range.start];
    (before.trim().is_empty() || !is_quoted(body, before.len())).then_some(before)
}

/// Whether the byte at `position` is in a quotation or in code.
pub fn is_quoted(body: &str, position: usize) -> bool {
    let line = body[..position].rsplit('\n').next().unwrap_or_default();
    line.trim_start().starts_with('>')
        || markdown::code_ranges(body)
            .iter()
            .any(|code| code.contains(&position))
}

/// A tag in an issue that Foreman opened. It names the key, the job whose issue that is.
#[derive(Clone, Copy, strum::Display)]
pub enum IssueTag {
    /// Begins a question, which ends in its marker.
    #[strum(to_string = "question")]
    Question,
    /// Begins the text of the setting `report-issue`.
    #[strum(to_string = "report-start")]
    ReportStart,
    #[strum(to_string = "report")]
    ReportEnd,
}

impl IssueTag {
    pub fn for_key(self, key: &str) -> String {
        format!("{OWN_TAG}{self} {key} -->")
    }

    /// The key that the first such tag in `body` names.
    pub fn key_in(self, body: &str) -> Option<&str> {
        self.all_in(body).next().map(|tag| tag.text)
    }

    /// Where this tag of `key` is in `body`.
    pub fn find(self, body: &str, key: &str) -> Option<Range<usize>> {
        Some(self.all_in(body).find(|tag| tag.text == key)?.range)
    }

    /// Each such tag in `body`, with its key as its text.
    fn all_in(self, body: &str) -> impl Iterator<Item = HiddenText<'_>> {
        let name = format!("{self} ");
        tags_in(body).filter_map(move |tag| {
            let text = tag.text.strip_prefix(&name)?;
            Some(HiddenText { text, ..tag })
        })
    }
}

/// What a comment is for. Its hidden first line says so.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Purpose {
    /// A question for a person, or the notice that an issue has a new one.
    Escalation,
    /// How a run ended.
    Result,
    /// A result after which no question is open.
    Settled,
    /// Why a person's label or `/foreman` comment started no run.
    Refused,
    /// Holds a person's answer or request, which its run could not put into a question or a pull
    /// request.
    Kept,
}

impl Purpose {
    /// A first line for a new comment. It is unique, so that the comment can be found if GitHub's
    /// reply is lost.
    pub fn new_tag(self) -> String {
        format!("{OWN_TAG}{self} {} -->", uuid::Uuid::new_v4())
    }

    /// Whether a comment with the [`comment_tag`] `tag` was posted for this purpose.
    pub fn is_of(self, tag: &str) -> bool {
        tag.starts_with(&format!("{self} "))
    }
}

/// What the tag of a comment that announces a repair of CI says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RepairTag {
    /// The commit on which CI failed.
    pub commit: CommitId,
    /// The last run before it that was no repair. The rounds are counted from there.
    pub after: RunId,
}

impl RepairTag {
    /// How the tag of each comment about a repair of this commit begins.
    pub fn about(&self) -> String {
        format!("repair {} {} ", self.commit, self.after)
    }

    /// Reads a [`comment_tag`]. `None` if it is about anything else.
    pub fn parse(tag: &str) -> Option<Self> {
        let mut words = tag.strip_prefix("repair ")?.split(' ');
        Some(Self {
            commit: CommitId::new(words.next()?),
            after: RunId::new(words.next()?),
        })
    }
}

/// Which of a run's check runs this is. There can be up to three, and the external id says which.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckRole {
    /// The one that is opened when the run starts.
    Main,
    /// One that is created complete, because GitHub refused to update the main one.
    Replacement,
    /// The one on the commit that Foreman pushed.
    Pushed,
}

impl CheckRole {
    /// The external id of the check run that has this role in `run`.
    pub fn external_id(self, run: &RunId) -> String {
        match self {
            Self::Main => run.to_string(),
            Self::Replacement => format!("{run}/again"),
            Self::Pushed => format!("{run}/pushed"),
        }
    }

    /// Reads the role from the external id of `check_run`.
    pub fn of(check_run: &CheckRun) -> Self {
        match check_run.external_id.rsplit_once('/') {
            Some((_, "again")) => Self::Replacement,
            Some((_, "pushed")) => Self::Pushed,
            _ => Self::Main,
        }
    }
}

/// The name of the check runs of `key`, which is the name that keeps one job apart from another.
pub fn check_name(key: &str) -> String {
    format!("Foreman ({key})")
}

/// Whether `name` is that of Foreman's check runs for a job that is not on a pull request.
pub fn is_check_of_a_base(name: &str) -> bool {
    name.starts_with("Foreman (") && !PULL_CHECK_NAME.is_match(name)
}

/// The issue with the question that `check_run` links to, if it does.
pub fn linked_question(check_run: &CheckRun) -> Option<IssueNumber> {
    let (_, after) = check_run.summary().split_once(QUESTION_LINK)?;
    let page = after.strip_prefix('(')?.split([')', '#']).next()?;
    let (_, number) = page.rsplit_once("/issues/")?;
    number.parse().ok().map(IssueNumber)
}
