//! A git tree, as the detectors read it.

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
            let files = self.objects.files(self.id).unwrap_or_default();
            files.iter().map(|file| file.name().into_owned()).collect()
        })
    }

    fn text(&self, path: &str) -> Option<String> {
        let entry = self.objects.entry(self.id, path)?;
        entry.is_file().then(|| self.objects.text(Some(entry)))?
    }
}
