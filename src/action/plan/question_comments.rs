//! Reads Foreman's own comments on an issue or a pull request, to find the question that is open.
//!
//! Each question there is a comment with a marker, the hidden line that holds what it takes to go on
//! with the job. It is open until a later one replaces it, or a comment has the tag `Settled`.
//! Other workflows post as the same account and may copy a comment, so each tag and each marker
//! counts only where it is first seen.

use std::collections::HashSet;

use anyhow::Result;

use crate::{
    action::{
        marker::{Marker, MarkerFault},
        questions,
        tags::{self, Purpose},
    },
    github::{Comment, GitHubClient, IssueNumber},
};

/// The comments of Foreman's own account on `issue`, oldest first.
pub async fn list_own(client: &GitHubClient, issue: IssueNumber) -> Result<Vec<Comment>> {
    let login = client.login().await?;
    let mut comments = client.list_comments(issue).await?;
    comments.retain(|comment| comment.user.login == login);
    Ok(comments)
}

/// Adds to `marker` the answers that later runs have kept in Foreman's `own` comments, as when they
/// failed.
pub fn add_kept_answers(marker: &mut Marker, own: &[Comment]) {
    let mut latest_first = own.iter().rev().filter(|comment| {
        tags::comment_tag(&comment.body).is_some_and(|tag| Purpose::Kept.is_of(tag))
    });
    let amendment = latest_first
        .find_map(|comment| Marker::find(&comment.body, |it| it.is_an_amendment_to(marker)).ok());
    if let Some(found) = amendment {
        marker.job = found.marker.job;
        marker.answers = found.marker.answers;
        marker.stored_request = found.marker.stored_request;
    }
}

/// The questions in the comments of one issue or pull request.
#[derive(Default)]
pub struct CommentedQuestions<'a> {
    /// Every question, oldest first, with its marker or the reason why that cannot be used.
    pub asked: Vec<(&'a Comment, Result<Marker, MarkerFault>)>,
    /// Whether the job has finished since the last of them.
    pub is_settled: bool,
}

impl<'a> CommentedQuestions<'a> {
    /// `own` has the comments of Foreman's account on `issue`, oldest first.
    pub fn read(own: &'a [Comment], issue: IssueNumber) -> Self {
        let mut found = Self::default();
        let (mut seen_tags, mut seen_runs) = (HashSet::new(), HashSet::new());
        for comment in own {
            let tag = tags::comment_tag(&comment.body);
            if tag.is_some_and(|tag| !seen_tags.insert(tag)) {
                continue;
            }
            let marker = Marker::find(&comment.body, |it| {
                it.is_for_a_comment_on(issue) && !seen_runs.contains(&it.run)
            });
            let is_a_question = match tag {
                Some(tag) => Purpose::Escalation.is_of(tag),
                None if matches!(marker, Err(MarkerFault::Copied { .. })) => false,
                None => questions::says_how_to_answer(&comment.body),
            };
            if is_a_question {
                let marker = marker.map(|found| found.marker);
                seen_runs.extend(marker.iter().map(|it| it.run.clone()));
                found.asked.push((comment, marker));
                found.is_settled = false;
            } else if tag.is_some_and(|tag| Purpose::Settled.is_of(tag)) {
                found.is_settled = true;
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::RunId;

    fn question(run: &str, issue: u64) -> String {
        let marker = Marker {
            run: RunId::new(run),
            job_issue: Some(IssueNumber(issue)),
            ..Marker::default()
        };
        let (tag, line) = (Purpose::Escalation.new_tag(), marker.into_line().unwrap());
        format!("{tag}\n{}\n{line}", questions::HOW_TO_ANSWER)
    }

    /// The run whose question is open on issue 1, or else `none` or `unusable`.
    fn open(bodies: &[&str]) -> String {
        let comment = |body| serde_json::from_value(json!({"id": 1, "body": body})).unwrap();
        let comments: Vec<Comment> = bodies.iter().map(comment).collect();
        let found = CommentedQuestions::read(&comments, IssueNumber(1));
        match found.asked.last().filter(|_| !found.is_settled) {
            Some((_, Ok(marker))) => marker.run.to_string(),
            Some((_, Err(_))) => "unusable".into(),
            None => "none".into(),
        }
    }

    #[test]
    fn the_last_question_is_open_whatever_was_added_or_copied() {
        let (a, b, settled) = (
            question("a", 1),
            question("b", 1),
            Purpose::Settled.new_tag(),
        );
        let [_, words, line] = b.lines().collect::<Vec<_>>()[..] else {
            panic!("{b}");
        };
        let wrap = |body: &str| format!("<details>Header {body} Footer\r\n</details>");
        for (bodies, expected) in [
            (vec![a.as_str(), &wrap(&b)], "b"),
            (vec![&a, &wrap(&settled)], "none"),
            (vec![&a, &settled, &b, &settled], "b"),
            (vec![&a, &b, &a], "b"),
            (vec![&b, &settled, &b, line], "none"),
            (vec![line, &b], "b"),
            (vec![&a, &format!("{b}\n{a}")], "b"),
            (vec![&a, &format!("{words}\n{line}")], "b"),
            (vec![&a, &format!("> {words}")], "a"),
            (vec![&a, &b.replace(line, "")], "unusable"),
            (vec![&a, words], "unusable"),
            (vec![&question("c", 2)], "unusable"),
            (vec![&a.replace(":1 e", ":1 x"), &b], "b"),
        ] {
            assert_eq!(open(&bodies), expected, "{bodies:?}");
        }
    }
}
