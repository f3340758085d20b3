//! Remembers how pairs of git trees differ.
//!
//! Saving the work asks for the changes of each commit several times: for their size, for secrets,
//! for litter and for Git LFS. Each comparison reads both versions of every directory that differs,
//! however few of its files do. A tree's id is the hash of its content, so an answer never goes
//! out of date.

use std::{collections::HashMap, sync::Mutex};

use anyhow::Result;
use git2::Oid;

use super::objects::Change;
use crate::util::lock;

/// When this many changes are remembered, which take about 15 MB, all are forgotten.
const MAX_CHANGES: usize = 100_000;

/// The results of recent comparisons.
#[derive(Default)]
pub(super) struct Comparisons(Mutex<RememberedChanges>);

/// The changes from an old tree to a new one.
#[derive(Default)]
struct RememberedChanges {
    by_trees: HashMap<(Oid, Oid), Vec<Change>>,
    count: usize,
}

impl Comparisons {
    /// The changes from `old` to `new`. `compare` is called unless they are remembered.
    pub fn recall_or(
        &self,
        old: Oid,
        new: Oid,
        compare: impl FnOnce() -> Result<Vec<Change>>,
    ) -> Result<Vec<Change>> {
        if let Some(changes) = lock(&self.0).by_trees.get(&(old, new)) {
            return Ok(changes.clone());
        }
        let changes = compare()?;
        let mut remembered = lock(&self.0);
        if remembered.count >= MAX_CHANGES {
            remembered.by_trees.clear();
            remembered.count = 0;
        }
        remembered.count += changes.len();
        remembered.by_trees.insert((old, new), changes.clone());
        Ok(changes)
    }
}
