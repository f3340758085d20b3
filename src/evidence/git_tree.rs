//! Lets the detectors read a git tree.
//!
//! The detectors, which look for suspicious changes, do no I/O. They see the repository before and
//! after the work through the trait [`Tree`], and this is that trait over git's objects.

use std::cell::OnceCell;

use crate::{detectors::Tree, model::TreeId, repo::Objects};

/// The files of one tree. They are listed only if a reader asks.
pub struct GitTree<'a> {
    objects: &'a Objects,
    id: &'a TreeId,
    paths: OnceCell<Vec<String>>,
}

impl<'a> GitTree<'a> {
    pub fn new(objects: &'a Objects, id: &'a TreeId) -> Self {
        Self {
            objects,
            id,
            paths: OnceCell::new(),
        }
    }
}

impl Tree for GitTree<'_> {
    fn paths(&self) -> &[String] {
        self.paths.get_or_init(|| {
            // The detectors cannot fail. They still get each changed file, which is read apart from
            // this.
            let files = self.objects.files(self.id).unwrap_or_else(|error| {
                tracing::debug!("the detectors get no list of files: {error:#}");
                Vec::new()
            });
            files.iter().map(|file| file.name().into_owned()).collect()
        })
    }

    fn text(&self, path: &str) -> Option<String> {
        let entry = self.objects.entry(self.id, path)?;
        if !entry.is_file() {
            return None;
        }
        self.objects.text(Some(entry))
    }
}
