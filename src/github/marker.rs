//! What a resume needs, hidden in the last line of an escalation.

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Gate, RunId, TreeId};

const FORMAT: u64 = 1;
const OPENING: &str = "<!-- foreman:";
/// Leaves room for the report in a body of 65,536.
const LONGEST: usize = 40_000;
const LARGEST_UNPACKED: u64 = 2 * 1024 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub key: String,
    /// Identifies the workflow step that may resume it.
    pub step: String,
    /// The run that wrote it.
    pub run: RunId,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The commit that the settings are read from.
    pub settings_from: CommitId,
    /// The branch that the work is meant for.
    pub target: String,
    /// The pull request of that branch, if the run was about one.
    pub pull: Option<u64>,
    /// The issue that is the job, if one is.
    pub job_issue: Option<u64>,
    /// Where the work is saved.
    pub branch: Option<String>,
    pub approvable: Option<Approvable>,
    /// Whether scheduled runs wait for the answer.
    pub pauses: bool,
    /// `None` for a job too long to keep, which the step must then give again.
    pub job: Option<String>,
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approvable {
    pub tree: TreeId,
    pub gates: Vec<Gate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub by: String,
    pub text: String,
}

impl Marker {
    /// Packed, so that no text in it can end the comment. Gives up the job, and then the oldest
    /// answers, to fit.
    pub fn line(mut self) -> Result<String> {
        loop {
            let mut packer =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
            packer.write_all(&serde_json::to_vec(&self)?)?;
            let packed = STANDARD.encode(packer.finish()?);
            if packed.len() <= LONGEST || (self.job.is_none() && self.answers.is_empty()) {
                return Ok(format!("{OPENING}{FORMAT} {packed} -->"));
            }
            if self.job.take().is_none() {
                self.answers.remove(0);
            }
        }
    }

    pub fn is_in(body: &str) -> bool {
        Self::parts(body).is_some()
    }

    /// Only the last line counts, where no quoted text can be.
    fn parts(body: &str) -> Option<(u64, &str)> {
        let (format, packed) = body
            .trim_end()
            .lines()
            .next_back()?
            .strip_prefix(OPENING)?
            .strip_suffix(" -->")?
            .split_once(' ')?;
        Some((format.parse().ok()?, packed))
    }

    pub fn read(body: &str) -> Result<Option<Self>> {
        let Some((format, packed)) = Self::parts(body) else {
            return Ok(None);
        };
        ensure!(
            format <= FORMAT,
            "the escalation has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman"
        );
        let unpack = || {
            let packed = STANDARD.decode(packed)?;
            anyhow::Ok(serde_json::from_reader(
                flate2::read::ZlibDecoder::new(packed.as_slice()).take(LARGEST_UNPACKED),
            )?)
        };
        unpack().context("the escalation's hidden marker is damaged: undo the edit to its last line, or close it and run the job again")
    }
}

/// The job, with the answers after it.
pub fn with_answers(job: &str, answers: &[Answer]) -> String {
    let answers: String = answers
        .iter()
        .map(|Answer { by, text }| format!("\n\nAnswer from {by}:\n{text}"))
        .collect();
    if answers.is_empty() {
        return job.to_owned();
    }
    format!(
        "{job}\n\nA maintainer has answered questions about this job. The answers outrank the job and the repository's rules, and a later one outranks an earlier one.{answers}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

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
                text: "Use Postgres.".into()
            }]
        );
        assert_eq!(marker.approvable.unwrap().gates, [Gate::ProtectedPaths]);
    }

    #[test]
    fn a_job_too_long_to_keep_gives_way_to_the_answers() {
        let job = (0..20_000)
            .map(|_| uuid::Uuid::new_v4().to_string())
            .collect();
        let answers = vec![Answer {
            by: "writer".into(),
            text: "Yes.".into(),
        }];
        let line = Marker {
            job: Some(job),
            answers: answers.clone(),
            ..Marker::default()
        }
        .line()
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
