//! The repository's rules for agents, as they were at the start.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use crate::model::TreeId;
use crate::{
    repo::{Entry, Objects, Repo},
    text,
};

const MAX_LINKS: usize = 8;
const LIMIT: usize = 1024 * 1024;

#[derive(Clone, Debug, Default)]
pub struct AgentInstructions {
    pub text: String,
    /// Each rule file's name, and the path that its text came from.
    pub sources: Vec<(String, String)>,
}

impl AgentInstructions {
    /// Reads from the starting tree, so that neither an edit nor a link can bring in other text.
    pub fn read(repo: &Repo) -> Result<Self> {
        let objects = repo.objects()?;
        let find = |name: &'static str| {
            let spellings = [
                name.to_owned(),
                name.to_lowercase(),
                name[..1].to_owned() + &name[1..].to_lowercase(),
            ];
            spellings
                .iter()
                .find_map(|name| follow(&objects, &repo.start_tree, name.into()))
                .map(|found| (name, found))
        };
        let mut rules = Self::default();
        let mut seen = Vec::new();
        for (name, (path, entry)) in [
            find("AGENTS.override.md").or_else(|| find("AGENTS.md")),
            find("CLAUDE.md"),
        ]
        .into_iter()
        .flatten()
        {
            rules
                .sources
                .push((name.into(), path.to_string_lossy().into_owned()));
            let Some(blob) = objects.blob(entry).filter(|_| !seen.contains(&entry.id)) else {
                continue;
            };
            seen.push(entry.id);
            let content = text::from_file_bytes(name, blob.content(), LIMIT)?;
            if !content.trim().is_empty() {
                rules.text += &format!("From {name}:\n{}\n\n", content.trim());
            }
        }
        rules.text.truncate(rules.text.trim_end().len());
        Ok(rules)
    }
}

/// Follows links for as long as they stay inside the repository.
fn follow(objects: &Objects, tree: &TreeId, mut path: PathBuf) -> Option<(PathBuf, Entry)> {
    for _ in 0..MAX_LINKS {
        let entry = objects.entry(tree, path.as_os_str().as_encoded_bytes())?;
        if !entry.is_symlink() {
            return entry.is_file().then_some((path, entry));
        }
        let target = objects.blob(entry)?;
        path.pop();
        for part in Path::new(target.content().to_str().ok()?).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return None,
            }
        }
    }
    None
}
