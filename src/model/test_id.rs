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

impl TestId {
    /// The path of its file, if the runner names one. A test with no suite may go by its path.
    pub fn file(&self) -> &str {
        if self.suite.is_empty() {
            &self.name
        } else {
            &self.suite
        }
    }

    /// Its name as it stands in the source, without parameters or subtests.
    pub fn function_name(&self) -> &str {
        let is_go = ["Test", "Example", "Fuzz"]
            .iter()
            .any(|it| self.name.starts_with(it));
        let ends_it = |c| c == '[' || c == '(' || (c == '/' && is_go);
        let end = self.name.find(ends_it).unwrap_or(self.name.len());
        // A title may hold any of those.
        match &self.name[..end] {
            name if name.is_empty() || name.contains(' ') => &self.name,
            name => name,
        }
    }
}

/// How a test came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Also a test that is expected to fail.
    Skipped,
    /// Its suite could not be imported or compiled.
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
