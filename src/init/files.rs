//! The files from which a recipe is proposed: those of a checkout, or those of one commit.
//!
//! `foreman init` reads the checkout. `foreman check` reads the commit that a change is measured from,
//! so that the change cannot choose the command that tests it.

use std::path::Path;

use anyhow::Result;

use crate::{model::TreeId, repo::Objects, text};

const MAX_FILE_BYTES: usize = 4 << 20;

/// A repository's files. Each path is from its root.
pub enum ProjectFiles<'a> {
    /// The working files of the checkout with this root.
    OnDisk(&'a Path),
    InTree(&'a Objects, &'a TreeId),
}

/// One directory of a repository.
#[derive(Clone, Copy)]
pub(super) struct ProjectDir<'a> {
    pub files: &'a ProjectFiles<'a>,
    pub path: &'a Path,
}

/// A file or a directory in a [`ProjectDir`].
pub(super) struct ListedName {
    pub name: String,
    pub is_dir: bool,
}

impl<'a> ProjectDir<'a> {
    pub fn has(self, name: &str) -> bool {
        let path = self.path.join(name);
        match self.files {
            ProjectFiles::OnDisk(root) => root.join(path).exists(),
            ProjectFiles::InTree(objects, tree) => objects.entry(tree, bytes_of(&path)).is_some(),
        }
    }

    /// The text of a file in this directory. It is empty if there is no such file.
    pub fn text(self, name: &str) -> Result<String> {
        let path = self.path.join(name);
        let text = match self.files {
            ProjectFiles::OnDisk(root) => {
                let file = Some(root.join(path)).filter(|it| it.is_file());
                file.map(|it| text::read_file(&it, MAX_FILE_BYTES))
                    .transpose()?
            }
            ProjectFiles::InTree(objects, tree) => {
                objects.read_file(tree, &path.to_string_lossy(), MAX_FILE_BYTES)?
            }
        };
        Ok(text.unwrap_or_default())
    }

    /// What is in this directory. One that is closed to Foreman, such as a database's, counts as empty.
    pub fn list(self) -> Vec<ListedName> {
        match self.files {
            ProjectFiles::OnDisk(root) => {
                let entries = root.join(self.path).read_dir().into_iter().flatten();
                let listed = entries.flatten().map(|entry| ListedName {
                    name: entry.file_name().to_string_lossy().into(),
                    is_dir: entry.file_type().is_ok_and(|it| it.is_dir()),
                });
                listed.collect()
            }
            ProjectFiles::InTree(objects, tree) => {
                let entries = objects.list_dir(tree, bytes_of(self.path)).into_iter();
                let listed = entries.map(|(name, entry)| ListedName {
                    name,
                    is_dir: entry.is_tree(),
                });
                listed.collect()
            }
        }
    }

    /// This directory, and then each one above it up to the repository's root.
    pub fn with_ancestors(self) -> impl Iterator<Item = ProjectDir<'a>> {
        self.path.ancestors().map(move |path| Self { path, ..self })
    }
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
