//! Reads Node's packages: what they depend on, and which of their scripts an install runs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manifest::text_of;
use crate::package_managers::{NODE, NODE_SCRIPTS};

/// A directory with a `package.json`.
pub(super) struct NodePackage {
    /// The directory, as a path from the project's root.
    pub dir: PathBuf,
    manifest: Value,
}

impl NodePackage {
    /// The package in `dir` of the project at `root`.
    ///
    /// A manifest that is absent or does not parse declares nothing. Its install says what is wrong.
    pub fn read(root: &Path, dir: &Path) -> Self {
        let text = text_of(&root.join(dir).join(NODE.manifest()));
        Self {
            dir: dir.into(),
            manifest: serde_json::from_str(&text).unwrap_or_default(),
        }
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str()
    }

    /// The names of the scripts that an install runs for this package, and that may build something.
    pub fn building_scripts(&self) -> Vec<&'static str> {
        let names = NODE_SCRIPTS.of_an_install.iter().copied();
        names
            .filter(|name| self.script(name).is_some_and(may_build))
            .collect()
    }

    pub fn depends_on(&self, name: &str) -> bool {
        ["dependencies", "devDependencies", "optionalDependencies"]
            .iter()
            .any(|list| self.manifest[list].get(name).is_some())
    }

    fn needs(&self, other: &Self) -> bool {
        let name = other.manifest["name"].as_str();
        name.is_some_and(|name| self.depends_on(name))
    }
}

/// `packages`, each after those that it depends on. A cycle is entered at its first package.
pub(super) fn in_build_order(mut packages: Vec<NodePackage>) -> Vec<NodePackage> {
    let mut ordered = Vec::new();
    while !packages.is_empty() {
        let is_ready = |package: &NodePackage| !packages.iter().any(|other| package.needs(other));
        let next = packages.iter().position(is_ready).unwrap_or(0);
        ordered.push(packages.remove(next));
    }
    ordered
}

/// Whether a script does more than to install git hooks, or to fetch other people's code.
fn may_build(script: &str) -> bool {
    let commands = script.split(['&', '|', ';']).map(str::trim);
    commands.filter(|it| !it.is_empty()).any(|command| {
        let words = format!(" {} ", command.replace(['/', '.', '"', '\'', '('], " "));
        let says = |phrase: &&str| words.contains(&format!(" {phrase} "));
        !NODE_SCRIPTS.builds_nothing.iter().any(says)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_only_sets_up_git_or_fetches_builds_nothing() {
        for script in [
            "husky",
            "is-ci || husky install",
            "node .husky/install.mjs",
            "git config core.hooksPath .githooks || true",
            "cd client && npm install",
            "npx playwright install chromium",
        ] {
            assert!(!may_build(script), "{script}");
        }
        for script in ["husky && tsc", "prisma generate", "node install.js"] {
            assert!(may_build(script), "{script}");
        }
    }
}
