//! The names that keep one job's branches, check and issue apart from another's.
//!
//! A workflow step has an id, by which it knows the questions and pull requests that are its own to
//! continue. A job, the coding agent's task, has a key, such as `nightly-24-pkg-a-b395f762`, which
//! appears in the names of its branches and its check. Both are made when a run is planned.
//!
//! Open issues and branches hold these names, so the way that they are made must not change.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::inputs::{MATRIX_INPUT, input};
use crate::settings::{Settings, Variables};

const MAX_SLUG_CHARS: usize = 48;
/// Leaves room within `MAX_SLUG_CHARS` for a hyphen and a digest of eight digits.
const MAX_SLUG_CHARS_BEFORE_DIGEST: usize = 39;

/// Which step of which workflow this is, and which job of its matrix.
pub struct StepIdentity {
    /// A digest that is the same for this step in every run, whatever its job's text.
    pub id: String,
    /// The workflow job's id and the matrix values, which make a key readable.
    name: String,
}

impl StepIdentity {
    /// Identifies the step by its input `key`, or else by its place in the workflow and its matrix
    /// values.
    pub fn read(variables: &Variables) -> Self {
        let job = variables.get("GITHUB_JOB").unwrap_or("job");
        let matrix = matrix(variables);
        let id = match input(variables, "key") {
            Some(key) => digest(&[key]),
            None => {
                // This variable holds the step's id in the workflow.
                let step = variables.get("GITHUB_ACTION").unwrap_or_default();
                digest(&[workflow_file(variables), job, &matrix.to_string(), step])
            }
        };
        let mut words = vec![job.to_owned()];
        if let Value::Object(matrix) = &matrix {
            words.extend(matrix.values().map(Value::to_string));
        }
        Self {
            id,
            name: slug(&words.join(" ")),
        }
    }

    /// The job's key: the setting `key` in a form that is safe in a branch's name, or else one that
    /// is made from this step and the job's text.
    pub fn key(&self, settings: &Settings) -> String {
        let Some(key) = &settings.key else {
            return format!("{}-{}", self.name, digest(&[&self.id, &settings.job]));
        };
        let safe = slug(key);
        if safe == *key {
            return safe;
        }
        // The digest keeps two keys with the same slug apart.
        let start: String = safe.chars().take(MAX_SLUG_CHARS_BEFORE_DIGEST).collect();
        slug(&format!("{start} {}", digest(&[key])))
    }
}

/// The matrix values of this workflow job, which are any JSON that the user wrote.
fn matrix(variables: &Variables) -> Value {
    let Some(text) = input(variables, MATRIX_INPUT) else {
        return Value::Null;
    };
    // Text that is not JSON still tells one job of the matrix from another.
    let mut matrix: Value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
    // The digest must not depend on the order of the keys.
    matrix.sort_all_objects();
    matrix
}

/// The path of the workflow's file, without the ref that it was read from, which differs from event
/// to event.
fn workflow_file(variables: &Variables) -> &str {
    match variables.get("GITHUB_WORKFLOW_REF") {
        Some(reference) => reference.split('@').next().unwrap_or_default(),
        None => variables.get("GITHUB_WORKFLOW").unwrap_or_default(),
    }
}

/// The ASCII words of `text`, joined by hyphens and cut to a length that suits a branch's name.
fn slug(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").chars().take(MAX_SLUG_CHARS).collect();
    slug.trim_end_matches('-').to_owned()
}

/// Eight hex digits that stand for `parts`.
pub fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..4])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step() -> StepIdentity {
        let mut variables = Variables::default();
        variables.set(
            "GITHUB_WORKFLOW_REF",
            "o/r/.github/workflows/a.yml@refs/heads/main",
        );
        variables.set("GITHUB_JOB", "nightly");
        variables.set("GITHUB_ACTION", "foreman");
        variables.set("INPUT_MATRIX", r#"{"package": "pkg/a", "node": 24}"#);
        StepIdentity::read(&variables)
    }

    fn key(setting: Option<&str>) -> String {
        step().key(&Settings {
            job: "Fix it.".into(),
            key: setting.map(String::from),
            ..Settings::default()
        })
    }

    #[test]
    fn the_default_names_never_change() {
        assert_eq!(step().id, "cc2264c9");
        assert_eq!(key(None), "nightly-24-pkg-a-b395f762");
    }

    #[test]
    fn a_key_is_kept_if_it_is_safe_and_else_gets_a_digest() {
        assert_eq!(key(Some("my_key-1")), "my_key-1");
        assert_eq!(key(Some("my key")), "my-key-a0e12d60");
    }
}
