//! Foreman's own environment variables.

use std::collections::BTreeMap;

use super::credentials::CREDENTIALS;
use crate::secrets::{self, Redactor};

/// The environment, credentials included. An empty variable counts as unset. It has no `Debug`,
/// so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// A variable that is not valid UTF-8 is left out.
    pub fn of_process() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self(variables.collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Every value that is, or by its name looks like, a secret.
    pub fn secrets(&self) -> Vec<String> {
        let credentials = CREDENTIALS
            .iter()
            .filter_map(|credential| self.get(credential.variable));
        let others = self
            .iter()
            .filter_map(|(name, value)| secrets::in_variable(name, value));
        credentials.map(String::from).chain(others).collect()
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(self.secrets())
    }
}
