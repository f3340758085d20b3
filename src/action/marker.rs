//! The marker: all that a later run needs to go on with a job, hidden in a post on GitHub.
//!
//! When the action asks a person a question (an escalation) or opens a pull request, its text ends
//! in `<!-- foreman:1 DATA -->`. There 1 is the format, and the data is JSON, packed with zlib and
//! base64. A person answers with a `/foreman` comment, which starts the run that reads it back.
//!
//! Anyone can copy a marker, so each says which post it was written for. Its readers also check
//! that Foreman's own account wrote that post.
//!
//! A job is the task given to the coding agent, a run is one attempt at it, and the work is all
//! that the agent has changed.

use std::{
    io::{Read, Write},
    ops::Range,
};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::tags;
use crate::{
    github::{IssueNumber, PullNumber},
    model::{CommitId, Probe, RunId},
    report::JobCost,
    session::continuation::{Answer, Approvable},
};

/// The latest format. It differs from format 1 in that the request is not in the marker, but in
/// [`Marker::stored_request`].
const FORMAT: u64 = 2;
/// A run can do without probes, so they may not take much of the report's room.
const MAX_PACKED_BYTES_WITH_PROBES: usize = 20_000;
/// Keeps small data from unpacking to something huge. The longest job fits many times.
const MAX_UNPACKED_BYTES: u64 = 16 * 1024 * 1024;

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
    /// The branch on which the work is saved, or that of the pull request. `None` if nothing was pushed.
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
    /// The job's text. `None` if it has yet to be read from `stored_request`, or if an earlier
    /// version dropped it for its length.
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
    /// The commit that has `job` and `answers`, if they are too long for a post.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_request: Option<CommitId>,
    /// The issue whose description this is. It is added once GitHub has given that a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question_issue: Option<IssueNumber>,
    /// The run whose marker this one only adds an answer to, because it could not replace it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amends: Option<RunId>,
    /// In a pull request, the last commit that Foreman pushed to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// If the run was a repair of CI, the last run before it that was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repairs_after: Option<RunId>,
    /// Whether the question is from a run that was to mend CI, as the run that goes on then is too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mends_ci: bool,
    /// What the job has cost so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<JobCost>,
}

/// A marker, and where it is in its post.
pub struct FoundMarker {
    pub marker: Marker,
    pub range: Range<usize>,
}

/// Why a post has no marker that can be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum MarkerFault {
    #[error("has been removed")]
    Missing,
    #[error("is damaged")]
    Damaged,
    #[error("was copied from another post")]
    Copied {
        /// The key that the copy names.
        key: String,
    },
    #[error("has format {0}, and this Foreman reads up to {FORMAT}")]
    NewerFormat(u64),
}

impl Marker {
    /// The marker as one line of hidden Markdown. If it is long, probes are dropped.
    pub fn into_line(mut self) -> Result<String> {
        let mut format = 1;
        if self.stored_request.is_some() {
            (format, self.job, self.answers) = (FORMAT, None, Vec::new());
        }
        self.drop_probes_to_fit(MAX_PACKED_BYTES_WITH_PROBES)?;
        Ok(format!("<!-- foreman:{format} {} -->", pack(&self)?))
    }

    /// Drops the last probes until the marker's data has at most `limit` bytes, or none is left.
    pub fn drop_probes_to_fit(&mut self, limit: usize) -> Result<()> {
        while !self.probes.is_empty() && pack(self)?.len() > limit {
            self.probes.pop();
        }
        Ok(())
    }

    /// Finds the one marker that `belongs` in the post `body`, wherever in the text it stands.
    pub fn find(body: &str, belongs: impl Fn(&Self) -> bool) -> Result<FoundMarker, MarkerFault> {
        let mut own: Option<FoundMarker> = None;
        let mut fault = MarkerFault::Missing;
        for hidden in tags::markers_in(body) {
            match Self::parse(hidden.text) {
                Ok(marker) if belongs(&marker) => {
                    // Of two that differ, nothing tells which one Foreman wrote.
                    if own.as_ref().is_some_and(|own| own.marker != marker) {
                        return Err(MarkerFault::Damaged);
                    }
                    let range = hidden.range;
                    own.get_or_insert(FoundMarker { marker, range });
                }
                Ok(Self { key, .. }) if fault == MarkerFault::Missing => {
                    fault = MarkerFault::Copied { key };
                }
                Ok(_) => {}
                Err(unreadable) => fault = unreadable,
            }
        }
        own.ok_or(fault)
    }

    /// Whether this was written for the description of `issue`.
    pub fn is_for_issue(&self, issue: IssueNumber) -> bool {
        self.is_a_question()
            && self.job_issue.is_none()
            && self.question_issue.is_none_or(|own| own == issue)
    }

    /// Whether this was written for a question among the comments on `issue`.
    pub fn is_for_a_comment_on(&self, issue: IssueNumber) -> bool {
        self.is_a_question() && self.job_issue == Some(issue)
    }

    /// Whether this was written for the pull request from `branch`.
    pub fn is_for_the_pull_from(&self, branch: &str) -> bool {
        let is_its_branch = match &self.branch {
            Some(own) => own == branch,
            // Earlier versions did not name it, but the key is part of its name.
            None => branch.contains(&format!("{}/", self.key)),
        };
        self.text_digest.is_some() && is_its_branch
    }

    /// The job's last run that a person or a schedule asked for, unlike a repair of CI.
    pub fn asked_for_in(&self) -> RunId {
        self.repairs_after.as_ref().unwrap_or(&self.run).clone()
    }

    fn is_a_question(&self) -> bool {
        self.text_digest.is_none() && self.amends.is_none()
    }

    /// Whether this has a later state of the request than `earlier`.
    pub fn is_an_amendment_to(&self, earlier: &Self) -> bool {
        // A run's name begins with its time. The run that is amended may have asked a question on
        // the pull request that has `earlier`.
        let is_later = self.amends.as_ref().is_some_and(|run| *run >= earlier.run);
        is_later && self.key == earlier.key && self.base == earlier.base
    }

    /// Reads a marker's `text`, which is its format and its data.
    fn parse(text: &str) -> Result<Self, MarkerFault> {
        // An editor may have broken the long line.
        let mut words = text.split_whitespace();
        let format = words.next().and_then(|word| word.parse().ok());
        match format.ok_or(MarkerFault::Damaged)? {
            ..=FORMAT => unpack(&words.collect::<String>()).map_err(|_| MarkerFault::Damaged),
            newer => Err(MarkerFault::NewerFormat(newer)),
        }
    }
}

/// Compresses and encodes `value`. In base64, no text of the job can end an HTML comment.
pub fn pack(value: &impl Serialize) -> Result<String> {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    zlib.write_all(&serde_json::to_vec(value)?)?;
    Ok(STANDARD.encode(zlib.finish()?))
}

/// The reverse of [`pack`].
pub fn unpack<T: DeserializeOwned>(packed: &str) -> Result<T> {
    let (compressed, mut json) = (STANDARD.decode(packed)?, Vec::new());
    let zlib = flate2::read::ZlibDecoder::new(compressed.as_slice());
    zlib.take(MAX_UNPACKED_BYTES).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Gate;

    fn read(body: &str) -> Result<Marker, MarkerFault> {
        Marker::find(body, |_| true).map(|found| found.marker)
    }

    #[test]
    fn a_marker_of_format_1_opens_whole() {
        let marker = read(include_str!("../../tests/formats/issue-1.md")).unwrap();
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
        assert_eq!(read(&line), Ok(marker(vec![short])));
    }

    #[test]
    fn a_marker_is_found_in_whatever_text_others_put_around_it() {
        let line = Marker::default().into_line().unwrap();
        let (start, end) = line.split_at(30);
        for body in [
            format!("Header\r\nText\r\n{line}\r\n\r\nFooter"),
            format!("Text {line} [OPS-1]"),
            format!("<details>\n\n    {line}\n</details><!-- other: 1 -->"),
            format!("> {line}"),
            format!("{start}\r\n  {end}"),
            format!("<!-- foreman:1 AAAA -->{line}\n{line}"),
        ] {
            assert_eq!(read(&body), Ok(Marker::default()), "{body}");
        }
    }

    #[test]
    fn a_marker_that_foreman_quotes_never_counts() {
        use crate::text::{escape, markdown};
        let line = Marker::default().into_line().unwrap();
        for quote in [
            escape::block,
            escape::span,
            escape::markdown_inline,
            markdown::safe,
        ] {
            for text in [
                line.clone(),
                line.replace("<!", "&lt;!"),
                line.replace("<!", "<\0!"),
            ] {
                assert_eq!(read(&quote(&text)), Err(MarkerFault::Missing), "{text}");
            }
        }
    }

    #[test]
    fn a_marker_is_for_one_kind_of_post_and_one_place() {
        let places = |marker: Marker| {
            [
                marker.is_for_issue(IssueNumber(1)),
                marker.is_for_a_comment_on(IssueNumber(1)),
                marker.is_for_the_pull_from("foreman/a/1"),
            ]
        };
        for number in [1, 2] {
            let (issue, is_here) = (Some(IssueNumber(number)), number == 1);
            let saved = Marker {
                branch: Some(format!("foreman/a/{number}")),
                ..Marker::default()
            };
            let description = Marker {
                question_issue: issue,
                ..saved.clone()
            };
            let comment = Marker {
                job_issue: issue,
                ..saved
            };
            let pull = Marker {
                text_digest: Some("0".into()),
                ..comment.clone()
            };
            assert_eq!(places(description), [is_here, false, false]);
            assert_eq!(places(comment), [false, is_here, false]);
            assert_eq!(places(pull), [false, false, is_here]);
        }
    }
}
