//! Failures that do not end the run.

use std::cell::RefCell;

use super::runner;
use crate::secrets::{Redacted, Redactor};

const MAX_WARNING_BYTES: usize = 700;

/// What has gone wrong so far without ending the run, each with its fix. Later reports list them.
pub struct Warnings {
    redactor: Redactor,
    list: RefCell<Vec<Redacted>>,
}

impl Warnings {
    pub fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            list: RefCell::default(),
        }
    }

    pub fn add(&self, text: &str) {
        tracing::debug!("warning: {text}");
        let warning = self.redactor.clean(text).one_line(MAX_WARNING_BYTES);
        runner::warn(&warning);
        self.list.borrow_mut().push(warning);
    }

    /// Turns an error into a warning that begins with `what`, and lets the run go on.
    pub fn warn_on_error<T>(&self, what: &str, result: anyhow::Result<T>) -> Option<T> {
        result
            .inspect_err(|error| self.add(&format!("{what}: {error:#}")))
            .ok()
    }

    /// One to a line.
    pub fn text(&self) -> String {
        let list = self.list.borrow();
        let lines: Vec<&str> = list.iter().map(Redacted::as_str).collect();
        lines.join("\n")
    }
}
