//! The repository's *rules* for agents: `AGENTS.md`, `CLAUDE.md` and the files like them.
//!
//! The models that assess the work are shown the rules, so that they can hold the work to them. The
//! files are read once, from the git tree that the run started from, so a worker (the coding agent)
//! cannot loosen them by an edit. Each agent finds its files in a way of its own, and this is the
//! union of those ways: files in subdirectories, `.claude/rules/`, overrides and `@` imports.
//!
//! Claude Code's are described at <https://code.claude.com/docs/en/memory>, and Gemini CLI's
//! imports at <https://geminicli.com/docs/reference/memport>.

use std::{collections::HashSet, sync::LazyLock};

use anyhow::Result;
use comrak::nodes::NodeValue;
use regex::Regex;
use serde::Deserialize;

use super::tree_paths::{TreeLinks, TreePaths, beside};
use crate::{
    model::TreeId,
    repo::{Change, Objects, Repo},
    settings::{PathList, split_list},
    text,
};

/// The names of rule files, in lower case, and in the order in which they are shown. The first
/// overrides the second, and [`RuleSet::overrides`] relies on those positions.
const NAMES: [&str; 4] = ["agents.override.md", "agents.md", "claude.md", "gemini.md"];
/// Where GitHub looks for the guide for contributors, in its order (GitHub docs, "Setting guidelines for
/// repository contributors").
const GUIDE_DIRS: [&str; 3] = [".github/", "", "docs/"];
const CLAUDE_DIR: &str = ".claude/";
const CLAUDE_RULES_DIR: &str = ".claude/rules/";
/// How many imports may follow one another. Claude Code and Gemini CLI both stop at five.
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILE_BYTES: usize = 1024 * 1024;

/// An `@path` at the start of a word, so not an e-mail address. A space in it is written `\ `.
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s(])@((?:\\ |[^\s#)])+)").expect("the pattern is valid"));

/// The text of `AGENTS.md` and the files like it, which the docs call the repository's rules.
#[derive(Clone, Debug, Default)]
pub struct AgentInstructions {
    sets: Vec<RuleSet>,
    /// The tree's symbolic links, through which a rule file may have other names.
    links: TreeLinks,
    /// The path of the guide for contributors, if there is one.
    guide: Option<String>,
}

/// A rule file with its imports, and the paths that it is for.
#[derive(Clone, Debug)]
struct RuleSet {
    /// The rule file itself, followed by its imports. It is never empty.
    files: Vec<RuleFile>,
    /// The directory that the rules are for, which is empty for the root and otherwise ends in `/`.
    dir: String,
    /// The paths below `dir` that the rules are for. `None` stands for all.
    paths: Option<PathList>,
}

/// A rule file that has been found, and not read yet. The order of the fields is that of showing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FoundRuleFile {
    /// The directory that it is for, which is empty for the root and otherwise ends in `/`.
    dir: String,
    /// The place of its name in [`NAMES`]. A file in `.claude/rules/` comes after all of those.
    rank: usize,
    path: String,
}

/// The head of a file in `.claude/rules/`.
#[derive(Deserialize)]
struct FrontMatter {
    paths: Patterns,
}

/// The two ways to write `paths` in the head of a rule file: with commas, or as a YAML list.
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
        for FoundRuleFile { dir, path, .. } in rule_files(&paths) {
            // An override is sorted just before the file that it replaces.
            if sets.last().is_some_and(|set| set.overrides(&path)) {
                continue;
            }
            match reader.read_with_imports(&path) {
                Ok(files) => sets.extend(RuleSet::new(dir, files)),
                Err(error) if dir.is_empty() => return Err(error),
                // A file below the root may be test data, and most jobs never touch its directory.
                Err(error) => {
                    sets.extend(RuleSet::new(dir, vec![RuleFile::unquoted(path, &error)]));
                }
            }
        }
        Ok(Self {
            sets,
            guide: find_guide(objects, tree),
            links: paths.links,
        })
    }

    /// The path of `CONTRIBUTING.md`, or of the file in its place. It is written for people, so the agents
    /// are only pointed to it.
    pub fn guide(&self) -> Option<&str> {
        self.guide.as_deref()
    }

    /// The rules that hold for all work.
    pub fn general(&self) -> String {
        self.for_changes(&[])
    }

    /// The rules that hold for all work, and those for the files that `changes` touch.
    pub fn for_changes(&self, changes: &[Change]) -> String {
        let sets = self.sets.iter().filter(|set| set.applies_to(changes));
        let files = sets.flat_map(|set| &set.files);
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

    /// The names of the rule files that hold only for some paths.
    pub fn scoped_names(&self) -> Vec<&str> {
        let scoped = self.sets.iter().filter(|set| !set.is_general());
        scoped.map(RuleSet::name).collect()
    }

    /// Each path whose text an edit to `path` would change: itself, a link to it, or a rule file
    /// that imports it.
    pub fn changed_by(&self, path: &str) -> Vec<String> {
        let mut changed = self.links.names_of(path);
        if is_for_agents(path) {
            let importers = self.sets.iter().filter(|set| set.imports(path));
            changed.extend(importers.map(|set| set.name().to_owned()));
        }
        changed
    }
}

impl RuleSet {
    /// The rules of `files` for the directory `dir`, or `None` if there are no files.
    fn new(dir: String, files: Vec<RuleFile>) -> Option<Self> {
        let first = files.first()?;
        // Only a file in `.claude/rules/` can limit itself to some paths.
        let paths = if first.name.to_ascii_lowercase().contains(CLAUDE_RULES_DIR) {
            listed_paths(&first.text)
        } else {
            None
        };
        Some(Self { files, dir, paths })
    }

    fn name(&self) -> &str {
        &self.files[0].name
    }

    /// Whether this set takes the place of the rule file `name`.
    ///
    /// An `AGENTS.override.md`, which is Codex's convention, replaces the `AGENTS.md` beside it,
    /// unless it is empty.
    fn overrides(&self, name: &str) -> bool {
        let own = self.name().to_ascii_lowercase();
        let replaced = own
            .strip_suffix(NAMES[0])
            .map(|dir| [dir, NAMES[1]].concat());
        replaced == Some(name.to_ascii_lowercase()) && !self.files[0].text.is_empty()
    }

    fn imports(&self, path: &str) -> bool {
        self.files[1..].iter().any(|file| file.path == path)
    }

    fn applies_to(&self, changes: &[Change]) -> bool {
        self.is_general() || changes.iter().any(|change| self.covers(&change.name()))
    }

    fn is_general(&self) -> bool {
        self.dir.is_empty() && self.paths.is_none()
    }

    fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.dir)
            .is_some_and(|below| self.paths.as_ref().is_none_or(|paths| paths.has(below)))
    }
}

/// The path of the guide for contributors in `tree`.
fn find_guide(objects: &Objects, tree: &TreeId) -> Option<String> {
    let is_a_guide = |name: &str| {
        let name = name.to_ascii_lowercase();
        matches!(
            name.strip_prefix("contributing"),
            Some("" | ".md" | ".markdown" | ".rst" | ".txt" | ".adoc")
        )
    };
    GUIDE_DIRS.into_iter().find_map(|dir| {
        let mut entries = objects.list_dir(tree, dir).into_iter();
        let (name, _) = entries.find(|(name, entry)| is_a_guide(name) && !entry.is_tree())?;
        Some(format!("{dir}{name}"))
    })
}

/// Finds the rule files of a tree. Those of outer directories come first.
fn rule_files(paths: &TreePaths) -> Vec<FoundRuleFile> {
    let mut found = Vec::new();
    for path in paths.all_names().filter(|path| is_markdown(path)) {
        let lower = path.to_ascii_lowercase();
        let (dir, name) = lower.split_at(lower.rfind('/').map_or(0, |slash| slash + 1));
        let rank = NAMES.iter().position(|it| *it == name);
        // A file under `.claude/` is for the directory that `.claude/` is in.
        let (owner, rank) = match (dir.split_once(CLAUDE_RULES_DIR), rank) {
            (Some((owner, _)), _) => (owner, NAMES.len()),
            (None, Some(rank)) => (dir.strip_suffix(CLAUDE_DIR).unwrap_or(dir), rank),
            (None, None) => continue,
        };
        found.push(FoundRuleFile {
            dir: path[..owner.len()].to_owned(),
            rank,
            path: path.into_owned(),
        });
    }
    found.sort();
    found.dedup();
    found
}

/// Whether `path` ends in `.md`, in any letter case, as every rule file's does.
fn is_markdown(path: &str) -> bool {
    matches!(path.as_bytes(), [.., b'.', b'm' | b'M', b'd' | b'D'])
}

/// The `paths` in the YAML head of a rule file's `text`.
///
/// `None` if it names none, or none that can be read. The rules then hold for all paths, so a
/// malformed head costs no rule and does not end the run.
fn listed_paths(text: &str) -> Option<PathList> {
    let (head, _) = text.strip_prefix("---")?.split_once("\n---")?;
    let front_matter = yaml_serde::from_str::<FrontMatter>(head)
        .inspect_err(|error| tracing::debug!("a rule file holds for all paths: {error}"))
        .ok()?;
    let patterns = match front_matter.paths {
        Patterns::One(list) => split_list(&list),
        Patterns::Several(patterns) => patterns,
    };
    if patterns.is_empty() {
        return None;
    }
    PathList::new("paths", &patterns)
        .inspect_err(|error| tracing::debug!("a rule file holds for all paths: {error:#}"))
        .ok()
}

/// Whether an imported file is itself written as rules, so that an edit to it changes them.
///
/// Rules often import `package.json` or the README too, which ordinary work has to change.
fn is_for_agents(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.ends_with(".md") && !name.starts_with("readme") && !name.starts_with("changelog")
}

/// The text of one file that holds rules.
#[derive(Clone, Debug)]
struct RuleFile {
    /// The path by which it was found or imported.
    name: String,
    /// The path at which its text is. That differs from `name` for a link.
    path: String,
    text: String,
}

impl RuleFile {
    /// Stands for the file `name`, which could not be read, so that its rules are not passed over.
    fn unquoted(name: String, error: &anyhow::Error) -> Self {
        Self {
            text: format!("Read {name} yourself. Foreman cannot quote it: {error:#}"),
            path: name.clone(),
            name,
        }
    }
}

/// Reads rule files from one tree, so that neither an edit nor a link can bring in other text.
struct RuleReader<'a> {
    objects: &'a Objects,
    tree: &'a TreeId,
    paths: &'a TreePaths,
}

impl RuleReader<'_> {
    /// Reads the file `name`, and then all that it imports. The list is empty if there is no such
    /// file.
    fn read_with_imports(&self, name: &str) -> Result<Vec<RuleFile>> {
        let mut files = Vec::from_iter(self.read(name)?);
        // Each round follows the imports of the files that the round before added.
        let mut searched = 0;
        for _ in 0..MAX_IMPORT_DEPTH {
            let imported: Vec<_> = files[searched..].iter().flat_map(imports).collect();
            searched = files.len();
            for name in imported {
                if files.iter().any(|file| file.name == name) {
                    continue;
                }
                match self.read(&name) {
                    Ok(file) => files.extend(file),
                    Err(error) if name.to_lowercase().ends_with(".md") => return Err(error),
                    // An `@` may as well name a picture.
                    Err(error) => tracing::debug!("an import was left out: {error:#}"),
                }
            }
        }
        Ok(files)
    }

    /// Reads one file. It is `None` if the tree has none by that name, and an error if it is too
    /// large or is not text.
    fn read(&self, name: &str) -> Result<Option<RuleFile>> {
        let Some(path) = self.paths.resolve(name) else {
            return Ok(None);
        };
        let entry = self
            .objects
            .entry(self.tree, path)
            .filter(|it| it.is_file());
        let Some(blob) = entry.and_then(|entry| self.objects.blob(entry)) else {
            return Ok(None);
        };
        let text = text::from_file_bytes(name, blob.content(), MAX_FILE_BYTES)?;
        Ok(Some(RuleFile {
            name: name.into(),
            path: path.into(),
            text: text.trim().into(),
        }))
    }
}

/// The paths that `file` names with `@`, outside code.
fn imports(file: &RuleFile) -> Vec<String> {
    let arena = comrak::Arena::new();
    let document = comrak::parse_document(&arena, &file.text, &comrak::Options::default());
    let mut paths = Vec::new();
    for node in document.descendants() {
        let NodeValue::Text(text) = &node.data.borrow().value else {
            continue;
        };
        for found in IMPORT.captures_iter(text) {
            let written = found[1].replace("\\ ", " ");
            // An import may end a sentence.
            let written = written.trim_end_matches(['.', ',', ';', ':', '!', '?']);
            // An import is relative to the file that has it, and is dropped if it leaves the
            // repository.
            paths.extend(beside(file.path.as_ref(), written));
        }
    }
    paths.iter().map(|it| it.to_string_lossy().into()).collect()
}
