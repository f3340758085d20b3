//! Reads one rule file from a tree, with the files that it imports.

use std::sync::LazyLock;

use anyhow::Result;
use comrak::nodes::NodeValue;
use regex::Regex;

use super::tree_paths::{TreePaths, beside};
use crate::{model::TreeId, repo::Objects, text};

/// As deep as Claude Code and Gemini CLI go.
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILE_BYTES: usize = 1024 * 1024;

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s(])@((?:\\ |[^\s#)])+)").expect("the pattern is valid"));

/// The text of one file that holds rules.
#[derive(Clone, Debug)]
pub(super) struct RuleFile {
    /// The path by which it was found or imported.
    pub name: String,
    /// Where its text is. That differs from `name` for a link.
    pub path: String,
    pub text: String,
}

/// Reads from one tree, so that neither an edit nor a link can bring in other text.
pub(super) struct RuleReader<'a> {
    pub objects: &'a Objects,
    pub tree: &'a TreeId,
    pub paths: &'a TreePaths,
}

impl RuleReader<'_> {
    /// The file, and then all that it imports. Empty if there is no such file.
    pub fn read_with_imports(&self, name: &str) -> Result<Vec<RuleFile>> {
        let mut files = Vec::from_iter(self.read(name)?);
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
            let written = written.trim_end_matches(['.', ',', ';', ':', '!', '?']);
            paths.extend(beside(file.path.as_ref(), written));
        }
    }
    paths.iter().map(|it| it.to_string_lossy().into()).collect()
}
