//! One test, and how it came out.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A test, as its runner names it. It is the same in every run of that test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// What the runner loads as one: a file, a Go package, a Rust test binary or a JUnit class.
    pub suite: String,
    /// The class, module or `describe` blocks around it. It may be empty.
    pub group: String,
    /// With its parameters. Empty for a suite that did not load.
    pub name: String,
}

/// How a test came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// Also a test that is expected to fail.
    Skipped,
    /// Its suite could not be imported or compiled.
    Unloaded,
}

impl Status {
    pub fn has_run(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [self.suite.as_str(), &self.group, &self.name];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&parts.join(" > "))
    }
}
