//! The repository's rules for agents, as they were at the start.

use std::collections::HashSet;

use anyhow::Result;
use serde::Deserialize;

use super::rule_file::{RuleFile, RuleReader};
use crate::{
    repo::{Change, Repo},
    settings::PathList,
};

/// In lower case, and in the order in which they are shown.
const NAMES: [&str; 4] = ["agents.override.md", "agents.md", "claude.md", "gemini.md"];
const CLAUDE_DIR: &str = ".claude/";
const CLAUDE_RULES_DIR: &str = ".claude/rules/";

/// The text of `AGENTS.md` and the files like it, which the docs call the repository's rules.
#[derive(Clone, Debug, Default)]
pub struct AgentInstructions {
    sets: Vec<RuleSet>,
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
    pub fn read(repo: &Repo) -> Result<Self> {
        let objects = repo.objects()?;
        let reader = RuleReader {
            objects: &objects,
            tree: &repo.start_tree,
        };
        let mut sets = Vec::new();
        for (dir, name) in rule_files(&objects.files(&repo.start_tree)?) {
            match reader.read_with_imports(&name) {
                Ok(files) => sets.extend(RuleSet::new(dir, files)),
                Err(error) if dir.is_empty() => return Err(error),
                // It may be test data, and most jobs never touch its directory.
                Err(error) => tracing::warn!("a rule file was left out: {error:#}"),
            }
        }
        Ok(Self { sets })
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

    /// The rule files whose text an edit to `path` would change, through a link or an import.
    pub fn changed_by(&self, path: &str) -> impl Iterator<Item = &str> {
        let is_part = move |set: &&RuleSet| {
            let mut imports = set.files[1..].iter();
            set.files[0].path == path || (imports.any(|it| it.path == path) && is_for_agents(path))
        };
        self.sets.iter().filter(is_part).map(RuleSet::name)
    }
}

impl RuleSet {
    /// `None` if there are no `files`.
    fn new(dir: String, files: Vec<RuleFile>) -> Option<Self> {
        let first = files.first()?;
        let paths = listed_paths(&first.text).filter(|_| first.name.contains(CLAUDE_RULES_DIR));
        Some(Self { files, dir, paths })
    }

    fn name(&self) -> &str {
        &self.files[0].name
    }

    fn is_general(&self) -> bool {
        self.dir.is_empty() && self.paths.is_none()
    }

    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.dir)
            .is_some_and(|below| self.paths.as_ref().is_none_or(|paths| paths.has(below)))
    }
}

/// Each rule file among `files`, after the directory that it is for. Outer ones come first.
fn rule_files(files: &[Change]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for path in files.iter().map(Change::name) {
        let (dir, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let rank = NAMES.iter().position(|it| it.eq_ignore_ascii_case(name));
        if let Some((owner, _)) = dir.split_once(CLAUDE_RULES_DIR) {
            if name.to_lowercase().ends_with(".md") {
                found.push((owner.to_owned(), NAMES.len(), path.to_string()));
            }
        } else if let Some(rank) = rank {
            let owner = dir.strip_suffix(CLAUDE_DIR).unwrap_or(dir);
            found.push((owner.to_owned(), rank, path.to_string()));
        }
    }
    found.sort();
    // An override takes the place of the `AGENTS.md` beside it.
    found.dedup_by(|(dir, rank, _), (earlier_dir, earlier_rank, _)| {
        dir == earlier_dir && (*earlier_rank, *rank) == (0, 1)
    });
    let found = found.into_iter();
    found.map(|(dir, _, path)| (dir, path)).collect()
}

/// `None` if the file names no paths, or none that can be read. It then holds for all.
fn listed_paths(text: &str) -> Option<PathList> {
    let (head, _) = text.strip_prefix("---")?.split_once("\n---")?;
    let patterns = match yaml_serde::from_str::<FrontMatter>(head).ok()?.paths {
        Patterns::One(list) if list.contains('{') => vec![list],
        Patterns::One(list) => list.split(',').map(|it| it.trim().to_owned()).collect(),
        Patterns::Several(patterns) => patterns,
    };
    PathList::new("paths", &patterns).ok()
}

/// Rules often import `package.json` or the README, which ordinary work has to change.
fn is_for_agents(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.ends_with(".md") && !name.starts_with("readme") && !name.starts_with("changelog")
}
