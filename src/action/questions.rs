//! Finds the questions that earlier runs have left open in issues.
//!
//! A question is asked by a run that escalates. It belongs to a key, the name of one job, and has a
//! marker, the hidden line with what it takes to go on. People and apps can damage that line, so the
//! rest of the issue also has to tell that it is a question, and whose.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    marker::{Marker, MarkerFault},
    tags::{self, IssueTag},
};
use crate::github::{ApiError, GitHubClient, Issue, IssueNumber};

/// How the title of a question's issue begins.
pub const TITLE_START: &str = "Foreman needs an answer:";
/// How the line begins in which a question says how to answer it.
pub const HOW_TO_ANSWER: &str = "**To go on, comment `/foreman` and your answer**";

/// Where a question names the branch with the saved work, which ends in `KEY/RUN`.
static SAVED_BRANCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"The work is on `(?:[^`]*/)?(?<key>[^`/]+)/[^`/]+`").expect("the pattern is valid")
});

/// A question, ready to be posted.
///
/// One that GitHub refuses is stored in the repository, so a field's name and type cannot change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionPost {
    pub title: String,
    /// What comes before the marker.
    pub text: String,
    pub marker: Marker,
    /// A comment for an issue that is open already, since a new description notifies nobody.
    pub notice: String,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// The page of the workflow run that asked, whose summary has the question too.
    pub run_url: String,
}

impl QuestionPost {
    /// The description of the question's issue. Its `number` is not known until that exists.
    pub fn issue_body(&self, number: Option<IssueNumber>) -> Result<String> {
        let marker = Marker {
            question_issue: number,
            ..self.marker.clone()
        };
        let tag = IssueTag::Question.for_key(&marker.key);
        Ok(format!("{tag}\n{}\n{}", self.text, marker.into_line()?))
    }
}

/// An open issue in which Foreman asked a question.
pub struct OpenQuestion {
    pub issue: Issue,
    /// `None` if the issue has been edited so far that it names no key.
    pub key: Option<String>,
    pub marker: Result<Marker, MarkerFault>,
}

impl OpenQuestion {
    /// The question in an `issue` of Foreman's own account. `None` if it has none, or only a copy.
    fn read(issue: Issue) -> Option<Self> {
        let marker = marker_of(&issue)?;
        let named = IssueTag::Question
            .key_in(&issue.body)
            .or_else(|| Some(SAVED_BRANCH.captures(&issue.body)?.name("key")?.as_str()));
        let key = match &marker {
            Ok(marker) => Some(marker.key.as_str()),
            // Under the name of another key, a copy has overwritten that one's marker.
            Err(MarkerFault::Copied { key }) if named.is_none_or(|it| it == key) => return None,
            Err(_) => named,
        };
        Some(Self {
            key: key.map(String::from),
            issue,
            marker,
        })
    }
}

/// The marker of an `issue` that Foreman's own account opened. `None` if the issue is no question.
pub fn marker_of(issue: &Issue) -> Option<Result<Marker, MarkerFault>> {
    match Marker::find(&issue.body, |it| it.is_for_issue(issue.number)) {
        Err(MarkerFault::Missing) => {
            let is_a_question = issue.title.starts_with(TITLE_START)
                || IssueTag::Question.key_in(&issue.body).is_some()
                || says_how_to_answer(&issue.body);
            // A report is the coding agent's text, which may have any words in it.
            let is_a_report = IssueTag::ReportEnd.key_in(&issue.body).is_some();
            (is_a_question && !is_a_report).then_some(Err(MarkerFault::Missing))
        }
        found => Some(found.map(|found| found.marker)),
    }
}

/// Whether `body` has the visible words of a question, and does not merely quote them.
pub fn says_how_to_answer(body: &str) -> bool {
    let mut found = body.match_indices(HOW_TO_ANSWER);
    found.any(|(start, _)| !tags::is_quoted(body, start))
}

/// The open questions of all keys, oldest first.
///
/// Anyone can write a marker, so only the issues of the account that Foreman posts as count.
pub async fn list_all_open(client: &GitHubClient) -> Result<Vec<OpenQuestion>, ApiError> {
    let login = client.login().await?;
    let mut issues = client.list_open_issues(login).await?;
    issues.retain(|issue| issue.user.login == login);
    issues.sort_by_key(|issue| issue.number);
    Ok(issues.into_iter().filter_map(OpenQuestion::read).collect())
}

/// The issues with an open question of `key`, oldest first. There should be at most one.
pub async fn list_open(client: &GitHubClient, key: &str) -> Result<Vec<Issue>, ApiError> {
    let open = list_all_open(client).await?.into_iter();
    let own = open.filter(|it| it.key.as_deref() == Some(key));
    Ok(own.map(|it| it.issue).collect())
}

/// The oldest issue with an open question of `key`.
pub async fn oldest_open(client: &GitHubClient, key: &str) -> Result<Option<Issue>, ApiError> {
    Ok(list_open(client, key).await?.into_iter().next())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn body(key: &str, number: u64) -> String {
        let question = QuestionPost {
            title: String::new(),
            text: format!("{HOW_TO_ANSWER}. The work is on `foreman/{key}/1`."),
            marker: Marker {
                key: key.into(),
                ..Marker::default()
            },
            notice: String::new(),
            labels: Vec::new(),
            assignees: Vec::new(),
            run_url: String::new(),
        };
        question.issue_body(Some(IssueNumber(number))).unwrap()
    }

    /// The key of the question in issue 1, and whether its marker can be used.
    fn read(title: &str, body: &str) -> Option<(Option<String>, bool)> {
        let issue = json!({"number": 1, "title": title, "body": body});
        let open = OpenQuestion::read(serde_json::from_value(issue).unwrap())?;
        Some((open.key, open.marker.is_ok()))
    }

    #[test]
    fn a_question_is_known_by_its_key_whatever_became_of_its_marker() {
        let (own, other) = (body("a", 1), body("b", 2));
        let (text, _) = own.rsplit_once('\n').unwrap();
        let (_, others_marker) = other.rsplit_once('\n').unwrap();
        for (case, body, is_usable) in [
            ("whole", own.clone(), true),
            ("beside a copy", format!("{others_marker}\n{own}"), true),
            ("cut short", own[..own.len() - 20].into(), false),
            ("changed", own.replace(":1 e", ":1 x"), false),
            ("newer", own.replace("foreman:1", "foreman:9"), false),
            ("removed", text.into(), false),
            ("overwritten", format!("{text}{others_marker}"), false),
            ("no comments", text.lines().nth(1).unwrap().into(), false),
        ] {
            let expected = Some((Some("a".into()), is_usable));
            assert_eq!(read("", &body), expected, "{case}");
        }
        assert_eq!(read(TITLE_START, "Rewritten."), Some((None, false)));
    }

    #[test]
    fn a_copy_or_another_workflows_issue_is_no_question() {
        assert_eq!(read(TITLE_START, &body("a", 2)), None);
        assert_eq!(read("CI failed", "See foreman/a/1."), None);
    }
}
