//! Reads what people have said on an issue or a pull request, for the coding agent.
//!
//! Only writers, the people with write access, are heard. A command is a comment with `/foreman`,
//! and a marker is the hidden line in which a run stored its job and the answers so far.

use anyhow::Result;

use super::{
    command::CommentCommand, conversation::CommandContext, request::RequestSource, writers::Writers,
};
use crate::{
    action::marker::Marker,
    github::{Comment, GitHubClient, IssueNumber},
};

/// Reads the comments of one repository's issues and pull requests.
pub struct DiscussionReader<'a> {
    pub client: &'a GitHubClient,
    pub writers: &'a Writers<'a>,
}

impl DiscussionReader<'_> {
    /// All that writers have said on `issue`. The questions of earlier runs are among it, since an
    /// answer such as "B" means nothing alone.
    pub async fn whole(&self, issue: IssueNumber) -> Result<String> {
        let mut said = Vec::new();
        for comment in self.client.list_comments(issue).await? {
            match self.question_in(&comment, issue).await? {
                Some(question) => said.push(question),
                None => said.extend(self.quote(&comment).await?),
            }
        }
        Ok(said.join("\n\n"))
    }

    /// The plain comments above a command that the job does not have yet. People explain first,
    /// and then write "/foreman Do as I said".
    pub async fn above(&self, context: &CommandContext) -> Result<String> {
        let request = &context.request;
        let mut said = Vec::new();
        for comment in self.client.list_comments(request.issue).await? {
            let is_above = match request.source {
                RequestSource::Comment(id) => comment.id < id,
                _ => comment.created_at <= request.at,
            };
            // Another command has had a run or a refusal of its own.
            if is_above && CommentCommand::parse(&comment.body).is_none() {
                said.extend(self.quote(&comment).await?);
            }
        }
        if let Some(marker) = context.earlier() {
            said.retain(|text| !has_heard(marker, text));
        }
        if said.is_empty() {
            return Ok(String::new());
        }
        Ok(format!(
            "These comments came before that request. They are its background, and are to be carried out only as far as it refers to them:\n\n{}",
            said.join("\n\n")
        ))
    }

    async fn quote(&self, comment: &Comment) -> Result<Option<String>> {
        let (user, association) = (&comment.user, comment.author_association);
        self.writers.quote(user, association, &comment.body).await
    }

    /// The question that Foreman asked in `comment`, as a quotation, if it did.
    async fn question_in(&self, comment: &Comment, issue: IssueNumber) -> Result<Option<String>> {
        let Ok(found) = Marker::find(&comment.body, |it| it.is_for_a_comment_on(issue)) else {
            return Ok(None);
        };
        // Anyone can paste a marker.
        if comment.user.login != self.client.login().await? {
            return Ok(None);
        }
        let quoted = found.marker.question.map(|it| it.replace('\n', "\n> "));
        Ok(quoted.map(|it| format!("An earlier run, whose work you do not have, asked:\n> {it}")))
    }
}

/// Whether the job or an answer in `marker` already holds `comment`.
fn has_heard(marker: &Marker, comment: &str) -> bool {
    let answers = marker.answers.iter().map(|answer| &answer.text);
    let mut texts = marker.job.iter().chain(answers);
    texts.any(|text| text.contains(comment))
}
