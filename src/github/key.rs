//! The names that keep one job's branches, check and issue apart from another's.

use sha2::{Digest, Sha256};

use super::{GitHub, inputs::input, trigger::Trigger};
use crate::settings::Settings;

impl GitHub {
    pub(super) fn key(&self, settings: &Settings, trigger: &Trigger) -> String {
        let slug = |text: &str| {
            let words: Vec<_> = text
                .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .filter(|word| !word.is_empty())
                .collect();
            words
                .join("-")
                .chars()
                .take(48)
                .collect::<String>()
                .trim_end_matches('-')
                .to_owned()
        };
        let key = match &settings.key {
            Some(key) if slug(key) == *key => key.clone(),
            // Two keys must not become one.
            Some(key) => slug(&format!(
                "{} {}",
                slug(key).chars().take(39).collect::<String>(),
                digest(&[key])
            )),
            None => {
                let values = self
                    .workflow
                    .matrix
                    .as_object()
                    .into_iter()
                    .flat_map(|matrix| matrix.values());
                let name = slug(&values.fold(self.workflow.job.clone(), |name, value| {
                    format!("{name} {value}")
                }));
                format!("{name}-{}", digest(&[&self.step_id(), &settings.job]))
            }
        };
        match trigger {
            Trigger::Pull { number, .. } if !settings.job.is_empty() => {
                format!("{key}-pr-{number}")
            }
            Trigger::Issue { number, .. } => format!("{key}-issue-{number}"),
            _ => key,
        }
    }

    /// The same for this step in every run, whatever its job's text.
    pub(super) fn step_id(&self) -> String {
        let workflow = &self.workflow;
        match input(&self.variables, "key") {
            Some(key) => digest(&[key]),
            None => digest(&[
                &workflow.file,
                &workflow.job,
                &workflow.matrix.to_string(),
                &workflow.step,
            ]),
        }
    }
}

fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..4])
}
