//! The repository's rules for agents, as they were at the start.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use crate::{
    model::TreeId,
    repo::{Entry, Objects, Repo},
    text,
};

const MAX_LINKS: usize = 8;
const MAX_FILE_BYTES: usize = 1024 * 1024;

/// The text of `AGENTS.md` and the files like it, which the docs call the repository's rules.
#[derive(Clone, Debug, Default)]
pub struct AgentInstructions {
    pub text: String,
    /// Each rule file's name, and the path that its text came from.
    pub sources: Vec<(String, String)>,
}

/// A rule file that the repository has.
struct RuleFile {
    name: &'static str,
    /// Where its text is. That differs from `name` for a link, or for another letter case.
    path: PathBuf,
    entry: Entry,
}

impl AgentInstructions {
    /// Reads from the starting tree, so that neither an edit nor a link can bring in other text.
    pub fn read(repo: &Repo) -> Result<Self> {
        let (objects, tree) = (repo.objects()?, &repo.start_tree);
        let agents = find(&objects, tree, "AGENTS.override.md")
            .or_else(|| find(&objects, tree, "AGENTS.md"));
        let claude = find(&objects, tree, "CLAUDE.md");
        let mut sources = Vec::new();
        let mut texts = Vec::new();
        let mut seen = Vec::new();
        for RuleFile { name, path, entry } in agents.into_iter().chain(claude) {
            sources.push((name.to_owned(), path.to_string_lossy().into_owned()));
            // One file is often a link to the other, or a copy of it.
            let Some(blob) = objects.blob(entry).filter(|_| !seen.contains(&entry.id)) else {
                continue;
            };
            seen.push(entry.id);
            let content = text::from_file_bytes(name, blob.content(), MAX_FILE_BYTES)?;
            if !content.trim().is_empty() {
                texts.push(format!("From {name}:\n{}", content.trim()));
            }
        }
        Ok(Self {
            text: texts.join("\n\n"),
            sources,
        })
    }
}

/// Looks for `AGENTS.md` as that, as `agents.md` and as `Agents.md`.
fn find(objects: &Objects, tree: &TreeId, name: &'static str) -> Option<RuleFile> {
    let capitalized = format!("{}{}", &name[..1], name[1..].to_lowercase());
    let mut spellings = [name.to_owned(), name.to_lowercase(), capitalized].into_iter();
    let (path, entry) =
        spellings.find_map(|spelling| follow_links(objects, tree, spelling.into()))?;
    Some(RuleFile { name, path, entry })
}

/// The file that `path` leads to, if every link on the way stays inside the repository.
fn follow_links(objects: &Objects, tree: &TreeId, mut path: PathBuf) -> Option<(PathBuf, Entry)> {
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
