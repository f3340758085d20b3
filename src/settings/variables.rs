//! Foreman's own environment variables, and the secrets among them.
//!
//! They are read once and passed around as a value, to which the GitHub Action adds the keys that
//! it was given as inputs. The run's redactor, which masks secrets in text, is made from them.

use std::collections::BTreeMap;

use super::credentials::CREDENTIALS;
use crate::secrets::{self, Redactor, VariableSource};

/// The environment, credentials included. An empty variable counts as unset. It has no `Debug`,
/// so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// The secrets that are known from elsewhere, such as an `.env` file.
    other_secrets: Vec<String>,
}

impl Variables {
    /// Reads this process's environment. A variable that is not valid UTF-8 is left out.
    pub fn of_process() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self {
            values: variables.collect(),
            other_secrets: Vec::new(),
        }
    }

    /// The value without surrounding space, or `None` if that leaves nothing.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_owned(), value.to_owned());
    }

    /// Every name with its value as it is, including the empty ones.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Adds secrets that are in no variable, so that they are redacted too.
    pub fn add_secrets(&mut self, secrets: impl IntoIterator<Item = String>) {
        self.other_secrets.extend(secrets);
    }

    /// The secrets in the variables that the user chose to pass on to the agent, whose names are
    /// `chosen`. A random-looking value counts here even if its name does not suggest a secret.
    pub fn secrets_in(&self, chosen: &[String]) -> Vec<String> {
        let values = chosen
            .iter()
            .filter_map(|name| Some((name, self.get(name)?)));
        values
            .flat_map(|(name, value)| secrets::in_variable(name, value, VariableSource::Chosen))
            .collect()
    }

    /// Every value that is, or looks like, a secret.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = self.other_secrets.clone();
        for (name, value) in self.iter() {
            found.extend(if CREDENTIALS.iter().any(|it| it.variable == name) {
                secrets::in_credential(value)
            } else {
                secrets::in_variable(name, value, VariableSource::Environment)
            });
        }
        found.sort();
        found.dedup();
        found
    }

    /// A redactor for all of [`Self::secrets`].
    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.secrets())
    }
}
