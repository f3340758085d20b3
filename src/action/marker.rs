//! The marker: all that a later run needs to go on with a job, hidden in a post on GitHub.
//!
//! The action keeps no state of its own between runs. So when it asks a person a question (an
//! escalation) or opens a pull request, the last line of that text is `<!-- foreman:1 DATA -->`.
//! There 1 is the format, and the data is JSON, packed with zlib and base64. A person answers with
//! a `/foreman` comment, which starts the run that reads it back.
//!
//! A job is the task given to the coding agent, a run is one attempt at it, and the work is all
//! that the agent has changed.

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::{
    github::{ApiError, GitHubClient, GitHubUser, Issue, IssueNumber, PullNumber},
    model::{CommitId, Probe, RunId},
    session::continuation::{Answer, Approvable},
};

const FORMAT: u64 = 1;
const OPENING: &str = "<!-- foreman:";
/// Leaves room for the report in a body of 65,536 characters, which is GitHub's limit.
const MAX_PACKED_BYTES: usize = 40_000;
/// A run can do without probes, so they may not take as much of the report's room.
const MAX_PACKED_BYTES_WITH_PROBES: usize = 20_000;
/// Keeps a small marker from unpacking to a huge one.
const MAX_UNPACKED_BYTES: u64 = 2 * 1024 * 1024;

/// The stored form of a run that a person may continue.
///
/// Open issues hold these for months, so a field's name and type cannot change within a format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    /// The name that keeps this job's branches, check and issue apart from another's.
    pub key: String,
    /// The id of the workflow step that may resume the run.
    pub step: String,
    /// The run that wrote the marker.
    pub run: RunId,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The commit that the settings are read from.
    pub settings_from: CommitId,
    /// The branch that the work is meant for.
    pub target: String,
    /// The pull request whose branch is `target`, if the run was about one.
    pub pull: Option<PullNumber>,
    /// The issue that is the job, or the pull request on which a command asked for it.
    pub job_issue: Option<IssueNumber>,
    /// The branch on which the work is saved. `None` if nothing was pushed.
    pub branch: Option<String>,
    /// The failed checks that `/foreman approve` would waive, and the exact work that it holds for.
    pub approvable: Option<Approvable>,
    /// Whether scheduled runs wait for the answer.
    pub pauses: bool,
    /// Whether they wait only until `verify`, the user's test command, passes on the base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_a_green_base: bool,
    /// The run's setting `allow-failing-baseline`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed_old_failures: bool,
    /// The job's text. `None` if it was too long to keep, and the step must then give it again.
    pub job: Option<String>,
    /// What people have answered or asked for so far, oldest first.
    pub answers: Vec<Answer>,
    /// What the run asked, for the agent that gets the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Whether the agent asked for permission, so that an approval means "yes, go on".
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_permission: bool,
    /// The branch that `pull` is to be merged into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream: Option<String>,
    /// The setting `title`, or the title of the issue that is the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the work so far changes, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// In a pull request, the digest of the text above the marker, by which a person's edit is
    /// noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_digest: Option<String>,
    /// The verifier's scripts, for the next run to run again. Those that matter most come first.
    /// Each has only its id, its claim and its script.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
}

/// A marker's line, taken apart.
struct MarkerLine<'a> {
    format: u64,
    packed: &'a str,
}

impl Marker {
    /// The marker as one line of hidden Markdown.
    ///
    /// If it is too long, probes are dropped, then the questions that are kept with `answers`, then
    /// the job, and then the oldest answers.
    pub fn into_line(mut self) -> Result<String> {
        self.drop_probes_to_fit(MAX_PACKED_BYTES_WITH_PROBES)?;
        loop {
            let packed = self.pack()?;
            if packed.len() <= MAX_PACKED_BYTES || (self.job.is_none() && self.answers.is_empty()) {
                return Ok(format!("{OPENING}{FORMAT} {packed} -->"));
            }
            if let Some(asked) = self.answers.iter_mut().find(|it| it.question.is_some()) {
                asked.question = None;
            } else if self.job.is_some() {
                self.job = None;
            } else {
                self.answers.remove(0);
            }
        }
    }

    /// Drops the last probes until the marker's data has at most `limit` bytes, or none is left.
    pub fn drop_probes_to_fit(&mut self, limit: usize) -> Result<()> {
        while !self.probes.is_empty() && self.pack()?.len() > limit {
            self.probes.pop();
        }
        Ok(())
    }

    /// Whether the last line of `body` has the form of a marker.
    pub fn is_in(body: &str) -> bool {
        last_line(body).is_some()
    }

    /// The first line of `body` that has the form of a marker.
    ///
    /// This is for a pull request, where other apps add their text after the marker.
    pub fn first_line_in(body: &str) -> Option<&str> {
        body.lines().find(|line| Self::is_in(line))
    }

    /// Reads the marker in the last line of `body`. `None` if there is none, and an error if it is
    /// damaged or of a newer format.
    pub fn read(body: &str) -> Result<Option<Self>> {
        let Some(MarkerLine { format, packed }) = last_line(body) else {
            return Ok(None);
        };
        ensure!(
            format <= FORMAT,
            "the escalation has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman"
        );
        let marker = Self::unpack(packed).context(
            "the escalation's hidden marker is damaged: undo the edit to its last line, or close it and run the job again",
        )?;
        Ok(Some(marker))
    }

    /// Compresses and encodes the marker. In base64, no text of the job can end the HTML comment.
    fn pack(&self) -> Result<String> {
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
        zlib.write_all(&serde_json::to_vec(self)?)?;
        Ok(STANDARD.encode(zlib.finish()?))
    }

    fn unpack(packed: &str) -> Result<Self> {
        let compressed = STANDARD.decode(packed)?;
        let json = flate2::read::ZlibDecoder::new(compressed.as_slice());
        Ok(serde_json::from_reader(json.take(MAX_UNPACKED_BYTES))?)
    }
}

/// Takes the last line of `body` apart, if it is a marker. No other line counts, since it could be
/// quoted from the agent or the job.
fn last_line(body: &str) -> Option<MarkerLine<'_>> {
    let line = body.trim_end().lines().next_back()?;
    let inside = line.strip_prefix(OPENING)?.strip_suffix(" -->")?;
    let (format, packed) = inside.split_once(' ')?;
    Some(MarkerLine {
        format: format.parse().ok()?,
        packed,
    })
}

/// An open issue in which Foreman asked a question.
pub struct OpenEscalation {
    pub issue: Issue,
    pub marker: Marker,
}

/// The marker in an issue or a comment.
///
/// Anyone can write one, so it counts only if the `author` is the account that Foreman posts as.
pub async fn own_marker(
    client: &GitHubClient,
    author: &GitHubUser,
    body: &str,
) -> Result<Option<Marker>> {
    if Marker::is_in(body) && author.login == client.login().await? {
        Marker::read(body)
    } else {
        Ok(None)
    }
}

/// The open escalations whose [`Marker::key`] is `key`, oldest first. There should be at most one.
pub async fn list_open(client: &GitHubClient, key: &str) -> Result<Vec<OpenEscalation>, ApiError> {
    let mut found = Vec::new();
    for issue in client.list_open_issues(client.login().await?).await? {
        match own_marker(client, &issue.user, &issue.body).await {
            Ok(Some(marker)) if marker.key == key => found.push(OpenEscalation { issue, marker }),
            Ok(_) => {}
            // Another job's damaged marker is no reason to hold back this job's question.
            Err(error) => tracing::debug!("issue {} is ignored: {error:#}", issue.number),
        }
    }
    found.sort_by_key(|open| open.issue.number);
    Ok(found)
}

/// The issue of the oldest open escalation of `key`.
pub async fn oldest_open(client: &GitHubClient, key: &str) -> Result<Option<Issue>, ApiError> {
    let oldest = list_open(client, key).await?.into_iter().next();
    Ok(oldest.map(|open| open.issue))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Gate;

    #[test]
    fn a_marker_of_format_1_opens_whole() {
        let marker = Marker::read(include_str!("../../tests/formats/issue-1.md"))
            .unwrap()
            .unwrap();
        assert_eq!(
            (marker.key.as_str(), marker.job.as_deref()),
            ("nightly", Some("Fix the адрес -->"))
        );
        assert_eq!(
            marker.answers,
            [Answer {
                by: "writer".into(),
                text: "Use Postgres.".into(),
                question: None
            }]
        );
        assert_eq!(marker.approvable.unwrap().gates, [Gate::ProtectedPaths]);
    }

    #[test]
    fn format_1_is_written_as_it_always_was() {
        let marker = Marker {
            pull: Some(PullNumber(7)),
            job_issue: Some(IssueNumber(3)),
            ..Marker::default()
        };
        assert_eq!(
            serde_json::to_string(&marker).unwrap(),
            r#"{"key":"","step":"","run":"","base":"","settings_from":"","target":"","pull":7,"job_issue":3,"branch":null,"approvable":null,"pauses":false,"job":null,"answers":[]}"#
        );
    }

    #[test]
    fn probes_have_a_fixed_form_and_give_way_to_the_job() {
        let stored = r#"{"id":1,"claim":"It adds.","script":"sh add.sh"}"#;
        let short: Probe = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&short).unwrap(), stored);
        let noise: String = (0..2000)
            .map(|_| uuid::Uuid::new_v4().to_string())
            .collect();
        let long = Probe {
            script: crate::secrets::Redactor::new([]).redact(&noise),
            ..short.clone()
        };
        let marker = |probes| Marker {
            job: Some("Fix it.".into()),
            probes,
            ..Marker::default()
        };
        let line = marker(vec![short.clone(), long]).into_line().unwrap();
        assert_eq!(Marker::read(&line).unwrap(), Some(marker(vec![short])));
    }

    #[test]
    fn a_job_too_long_to_keep_gives_way_to_the_answers() {
        let job = (0..20_000)
            .map(|_| uuid::Uuid::new_v4().to_string())
            .collect();
        let answers = vec![Answer {
            by: "writer".into(),
            text: "Yes.".into(),
            question: None,
        }];
        let line = Marker {
            job: Some(job),
            answers: answers.clone(),
            ..Marker::default()
        }
        .into_line()
        .unwrap();
        assert_eq!(
            Marker::read(&format!("text\r\n{line}\r\n")).unwrap(),
            Some(Marker {
                answers,
                ..Marker::default()
            })
        );
        assert_eq!(Marker::read(&format!("{line}\nmore")).unwrap(), None);
    }
}
