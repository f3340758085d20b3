//! What the work changes in the project's dependencies.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets::Redacted;

/// The packages that the work adds, removes or moves to another version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DependencyChanges {
    /// The first of them. Those that the project names itself, or that are older now, come first.
    pub packages: Vec<PackageChange>,
    /// How many there are in all.
    pub count: usize,
    /// The command with which Foreman installed the work's dependencies, if it ran one.
    pub install: Option<Redacted>,
}

/// One package whose version differs between the base and the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PackageChange {
    pub name: Redacted,
    /// The manifest or the lockfile that gives the versions.
    pub path: Redacted,
    /// `None` if the package is new.
    pub before: Option<Redacted>,
    /// `None` if the package is gone.
    pub after: Option<Redacted>,
    /// Whether a manifest names it. Otherwise only another package needs it.
    pub is_direct: bool,
    /// Whether `after` is an earlier version than `before`.
    pub is_older: bool,
}

impl DependencyChanges {
    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.install.is_none()
    }
}

impl fmt::Display for PackageChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(f, "{name} {before} → {after}")?,
            (None, Some(after)) => write!(f, "{name} {after}, added")?,
            (Some(before), None) => write!(f, "{name} {before}, removed")?,
            (None, None) => f.write_str(name)?,
        }
        let how = if self.is_direct { "" } else { "indirect, " };
        write!(f, " ({how}in {})", self.path)
    }
}
