//! The name of one test, and how it came out.
//!
//! Foreman reads these from the project's test runner each time that it runs the checks. Comparing
//! two runs by [`TestId`] shows which tests a change has fixed, broken or lost.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A test, as its runner names it. It is the same in every run of that test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// What the runner loads as one: a file, a Go package, a Rust test binary or a JUnit class.
    pub suite: String,
    /// The class, module or `describe` blocks around the test. It may be empty.
    pub group: String,
    /// The test's own name, with its parameters. It is empty for a suite that did not load.
    pub name: String,
}

impl TestId {
    /// The best guess at the path of the test's file: its suite, or else its name, since a test
    /// with no suite may go by its path.
    pub fn file(&self) -> &str {
        if self.suite.is_empty() {
            &self.name
        } else {
            &self.suite
        }
    }

    /// The test's name as it stands in the source, without parameters or subtests.
    pub fn function_name(&self) -> &str {
        // Go names a subtest `TestParent/child` (seen in Go 1.26).
        let is_go = ["Test", "Example", "Fuzz"]
            .iter()
            .any(|it| self.name.starts_with(it));
        let end = self
            .name
            .find(|c| c == '[' || c == '(' || (c == '/' && is_go));
        let name = &self.name[..end.unwrap_or(self.name.len())];
        // A test that is named by a sentence may have a bracket or a slash in the name itself.
        if name.is_empty() || name.contains(' ') {
            &self.name
        } else {
            name
        }
    }
}

/// How a test came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// The test was skipped, or is expected to fail.
    Skipped,
    /// The test's suite could not be imported or compiled.
    Unloaded,
}

impl TestStatus {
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
