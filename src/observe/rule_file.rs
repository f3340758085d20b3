//! Reads one rule file from a tree, with the files that it imports.

use std::{
    path::{Component, Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use bstr::ByteSlice;
use comrak::nodes::NodeValue;
use regex::Regex;

use crate::{
    model::TreeId,
    repo::{Entry, Objects},
    text,
};

const MAX_LINKS: usize = 8;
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
                // An `@` may as well name a picture, a directory or a person.
                match self.read(&name) {
                    Ok(file) => files.extend(file),
                    Err(error) => tracing::debug!("an import was left out: {error:#}"),
                }
            }
        }
        Ok(files)
    }

    fn read(&self, name: &str) -> Result<Option<RuleFile>> {
        let Some((path, entry)) = self.follow_links(name.into()) else {
            return Ok(None);
        };
        let Some(blob) = self.objects.blob(entry) else {
            return Ok(None);
        };
        let text = text::from_file_bytes(name, blob.content(), MAX_FILE_BYTES)?;
        Ok(Some(RuleFile {
            name: name.into(),
            path: path.to_string_lossy().into(),
            text: text.trim().into(),
        }))
    }

    /// The file that `path` leads to, if every link on the way stays inside the repository.
    fn follow_links(&self, mut path: PathBuf) -> Option<(PathBuf, Entry)> {
        for _ in 0..MAX_LINKS {
            let bytes = path.as_os_str().as_encoded_bytes();
            let entry = self.objects.entry(self.tree, bytes)?;
            if !entry.is_symlink() {
                return entry.is_file().then_some((path, entry));
            }
            let target = self.objects.blob(entry)?;
            path = beside(&path, target.content().to_str().ok()?)?;
        }
        None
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

/// Where `relative` leads from the directory of `file`. `None` if that is outside the repository.
fn beside(file: &Path, relative: &str) -> Option<PathBuf> {
    let mut path = file.parent()?.to_owned();
    for part in Path::new(relative).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}
