//! The repository's rules for agents, as they were at the start.

use std::collections::HashSet;

use anyhow::Result;
use serde::Deserialize;

use super::{
    rule_file::{RuleFile, RuleReader},
    tree_paths::{TreeLinks, TreePaths},
};
use crate::{
    model::TreeId,
    repo::{Change, Objects, Repo},
    settings::{PathList, split_list},
};

/// In lower case, and in the order in which they are shown.
const NAMES: [&str; 4] = ["agents.override.md", "agents.md", "claude.md", "gemini.md"];
const CLAUDE_DIR: &str = ".claude/";
const CLAUDE_RULES_DIR: &str = ".claude/rules/";

/// The text of `AGENTS.md` and the files like it, which the docs call the repository's rules.
#[derive(Clone, Debug, Default)]
pub struct AgentInstructions {
    sets: Vec<RuleSet>,
    links: TreeLinks,
}

/// A rule file with its imports, and the paths that it is for.
#[derive(Clone, Debug)]
struct RuleSet {
    /// Never empty. The rule file itself is first.
    files: Vec<RuleFile>,
    /// Empty, or with a final `/`.
    dir: String,
    /// Below `dir`. `None` is all.
    paths: Option<PathList>,
}

/// The head of a file in `.claude/rules/`.
#[derive(Deserialize)]
struct FrontMatter {
    paths: Patterns,
}

/// The two ways to write `paths`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Patterns {
    One(String),
    Several(Vec<String>),
}

impl AgentInstructions {
    /// Reads the rule files of the tree that the run started from.
    pub fn read(repo: &Repo) -> Result<Self> {
        Self::in_tree(&repo.objects()?, &repo.start_tree)
    }

    /// Reads the rule files of `tree`. One at the root that is not usable text is an error.
    pub fn in_tree(objects: &Objects, tree: &TreeId) -> Result<Self> {
        let paths = TreePaths::read(objects, tree)?;
        let reader = RuleReader {
            paths: &paths,
            objects,
            tree,
        };
        let mut sets: Vec<RuleSet> = Vec::new();
        for (dir, name) in rule_files(&paths) {
            if sets.last().is_some_and(|set| set.overrides(&name)) {
                continue;
            }
            match reader.read_with_imports(&name) {
                Ok(files) => sets.extend(RuleSet::new(dir, files)),
                Err(error) if dir.is_empty() => return Err(error),
                // It may be test data, and most jobs never touch its directory.
                Err(error) => tracing::warn!("a rule file was left out: {error:#}"),
            }
        }
        Ok(Self {
            sets,
            links: paths.links,
        })
    }

    /// The rules that hold for all work.
    pub fn general(&self) -> String {
        self.for_changes(&[])
    }

    /// Those, and the rules for the changed files.
    pub fn for_changes(&self, changes: &[Change]) -> String {
        let applies = |set: &&RuleSet| {
            set.is_general() || changes.iter().any(|change| set.covers(&change.name()))
        };
        let files = self.sets.iter().filter(applies).flat_map(|set| &set.files);
        // One file is often a link to another, a copy of it, or imports it.
        let mut seen = HashSet::new();
        let texts: Vec<_> = files
            .filter(|file| !file.text.is_empty() && seen.insert(&file.text))
            .map(|file| format!("From {}:\n{}", file.name, file.text))
            .collect();
        texts.join("\n\n")
    }

    /// The names of the rule files, without their imports.
    pub fn names(&self) -> Vec<&str> {
        self.sets.iter().map(RuleSet::name).collect()
    }

    /// The names of those that hold only for some paths.
    pub fn scoped_names(&self) -> Vec<&str> {
        let scoped = self.sets.iter().filter(|set| !set.is_general());
        scoped.map(RuleSet::name).collect()
    }

    /// Each path whose text an edit to `path` would change: itself, a link, or a rule file that imports it.
    pub fn changed_by(&self, path: &str) -> Vec<String> {
        let imports_it = |set: &&RuleSet| set.files[1..].iter().any(|it| it.path == path);
        let importers = self
            .sets
            .iter()
            .filter(imports_it)
            .filter(|_| is_for_agents(path));
        let mut changed = self.links.names_of(path);
        changed.extend(importers.map(|set| set.name().to_owned()));
        changed
    }
}

impl RuleSet {
    /// `None` if there are no `files`.
    fn new(dir: String, files: Vec<RuleFile>) -> Option<Self> {
        let first = files.first()?;
        let has_front_matter = first.name.to_ascii_lowercase().contains(CLAUDE_RULES_DIR);
        let paths = listed_paths(&first.text).filter(|_| has_front_matter);
        Some(Self { files, dir, paths })
    }

    fn name(&self) -> &str {
        &self.files[0].name
    }

    /// An override takes the place of the `AGENTS.md` beside it, unless it is empty.
    fn overrides(&self, name: &str) -> bool {
        let own = self.name().to_ascii_lowercase();
        let replaced = own
            .strip_suffix(NAMES[0])
            .map(|dir| [dir, NAMES[1]].concat());
        replaced == Some(name.to_ascii_lowercase()) && !self.files[0].text.is_empty()
    }

    fn is_general(&self) -> bool {
        self.dir.is_empty() && self.paths.is_none()
    }

    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.dir)
            .is_some_and(|below| self.paths.as_ref().is_none_or(|paths| paths.has(below)))
    }
}

/// The name of each rule file, after the directory that it is for. Outer ones come first.
fn rule_files(paths: &TreePaths) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for path in paths.all_names().filter(|path| is_markdown(path)) {
        let lower = path.to_ascii_lowercase();
        let (dir, name) = lower.split_at(lower.rfind('/').map_or(0, |slash| slash + 1));
        let rank = NAMES.iter().position(|it| *it == name);
        let (owner, rank) = match (dir.split_once(CLAUDE_RULES_DIR), rank) {
            (Some((owner, _)), _) if name.ends_with(".md") => (owner, NAMES.len()),
            (None, Some(rank)) => (dir.strip_suffix(CLAUDE_DIR).unwrap_or(dir), rank),
            _ => continue,
        };
        found.push((path[..owner.len()].to_owned(), rank, path.into_owned()));
    }
    found.sort();
    found.dedup();
    let found = found.into_iter();
    found.map(|(dir, _, path)| (dir, path)).collect()
}

/// Whether `path` ends in `.md`, in any letter case, as every rule file's does.
fn is_markdown(path: &str) -> bool {
    matches!(path.as_bytes(), [.., b'.', b'm' | b'M', b'd' | b'D'])
}

/// `None` if the file names no paths, or none that can be read. It then holds for all.
fn listed_paths(text: &str) -> Option<PathList> {
    let (head, _) = text.strip_prefix("---")?.split_once("\n---")?;
    let patterns = match yaml_serde::from_str::<FrontMatter>(head).ok()?.paths {
        Patterns::One(list) => split_list(&list),
        Patterns::Several(patterns) => patterns,
    };
    PathList::new("paths", &patterns)
        .ok()
        .filter(|_| !patterns.is_empty())
}

/// Rules often import `package.json` or the README, which ordinary work has to change.
fn is_for_agents(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.ends_with(".md") && !name.starts_with("readme") && !name.starts_with("changelog")
}
