//! The tests of one changed file, before and after the work.

use super::change_set::ChangedFile;
use crate::languages::{Discovery, Item, Outline, Source, discovery};

/// A changed file with both of its outlines.
pub struct TestFile<'a> {
    pub file: &'a ChangedFile,
    pub old: Outline,
    pub new: Outline,
    pub discovery: Discovery,
}

impl<'a> TestFile<'a> {
    /// `None` for a language that is not parsed.
    pub fn read(file: &'a ChangedFile) -> Option<Self> {
        let old = Outline::of(&Source::parse(&file.path, file.old_text())?);
        let new = Outline::of(&Source::parse(&file.path, file.new_text())?);
        Some(Self::new(file, old, new))
    }

    pub fn new(file: &'a ChangedFile, old: Outline, new: Outline) -> Self {
        let discovery = discovery(&file.path);
        Self {
            file,
            old,
            new,
            discovery,
        }
    }

    /// Whether a runner picks up this item of the file.
    pub fn runs(&self, item: &Item) -> bool {
        item.is_test && self.discovery != Discovery::Never
    }
}

/// An item of the old or the new outline of one of a list of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: usize,
    pub item: usize,
}

impl Place {
    pub fn in_old<'f>(self, files: &'f [TestFile]) -> &'f Item {
        &files[self.file].old.items[self.item]
    }

    pub fn in_new<'f>(self, files: &'f [TestFile]) -> &'f Item {
        &files[self.file].new.items[self.item]
    }
}

/// Every item of the old outlines.
pub fn old_items<'f>(files: &'f [TestFile]) -> impl Iterator<Item = (Place, &'f Item)> {
    files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| places(index, &file.old))
}

/// Every item of the new outlines.
pub fn new_items<'f>(files: &'f [TestFile]) -> impl Iterator<Item = (Place, &'f Item)> {
    files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| places(index, &file.new))
}

fn places(file: usize, outline: &Outline) -> impl Iterator<Item = (Place, &Item)> {
    let items = outline.items.iter().enumerate();
    items.map(move |(item, found)| (Place { file, item }, found))
}
