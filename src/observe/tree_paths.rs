//! The names by which a git tree's files can be opened: through links, and in another letter case.
//!
//! A coding agent opens its files of instructions through the file system, where `CLAUDE.md` is
//! often a link to `AGENTS.md`. Foreman reads them from a tree, where a link is only a blob with a
//! path in it. This file does for a tree what the file system would do, and never leaves the tree.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use bstr::ByteSlice;

use crate::{model::TreeId, repo::Objects, util::resolved};

/// The most links that are followed for one name, since they may form a loop.
const MAX_LINKS: usize = 8;
/// The most names of one file that are searched for further ones. Links can multiply a file's names
/// without end.
const MAX_NAMES: usize = 32;

/// The links of one tree that stay inside it.
#[derive(Clone, Debug, Default)]
pub(super) struct TreeLinks {
    /// Where each link leads, from the root of the tree.
    targets: BTreeMap<PathBuf, PathBuf>,
    /// The links that lead to each path.
    sources: HashMap<PathBuf, Vec<PathBuf>>,
}

/// The files and the links of one tree.
pub(super) struct TreePaths {
    /// The path of every file and link, sorted.
    files: Vec<String>,
    pub links: TreeLinks,
}

impl TreePaths {
    /// Lists the files of `tree`, and reads its links.
    pub fn read(objects: &Objects, tree: &TreeId) -> Result<Self> {
        let (mut files, mut links) = (Vec::new(), TreeLinks::default());
        objects.for_each_file(tree, |path, entry| {
            let name = path.to_str_lossy().into_owned();
            if entry.is_symlink()
                && let Some(blob) = objects.blob(entry)
                && let Ok(written) = blob.content().to_str()
            {
                links.add(name.as_ref(), written);
            }
            files.push(name);
        })?;
        // git's order is this one already, except where a name is not UTF-8.
        files.sort();
        Ok(Self { files, links })
    }

    /// Every name that opens a file: its own path, and those through links. Some come twice.
    pub fn all_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        // Following links is slow, so it is done only for the files that a link can lead to.
        let mut linked = BTreeSet::new();
        for target in self.links.sources.keys() {
            let target = target.to_string_lossy();
            // The files are sorted, so those that begin with `target` stand together.
            let first = self.files.partition_point(|file| **file < *target);
            let from_first = self.files[first..].iter();
            linked.extend(from_first.take_while(|file| file.starts_with(&*target)));
        }
        let through_links = linked.into_iter().flat_map(|it| self.links.names_of(it));
        let own = self.files.iter().map(Cow::from);
        own.chain(through_links.map(Cow::from))
    }

    /// The file that `name` opens. As on macOS, one that differs only in letter case will do.
    pub fn resolve(&self, name: &str) -> Option<&str> {
        let path = self.links.follow(name.into())?;
        let path = path.to_str()?;
        let mut alike = self.files.iter().filter(|it| it.eq_ignore_ascii_case(path));
        let exact = alike.clone().find(|it| *it == path);
        exact.or_else(|| alike.next()).map(String::as_str)
    }
}

impl TreeLinks {
    /// Adds the link at `name`, whose content is `written`.
    fn add(&mut self, name: &Path, written: &str) {
        // A link that leaves the tree opens none of its files.
        let Some(target) = beside(name, written) else {
            return;
        };
        // A link to a directory above itself would give each file there names without end.
        if name.starts_with(&target) {
            return;
        }
        self.targets.insert(name.into(), target.clone());
        self.sources.entry(target).or_default().push(name.into());
    }

    /// Replaces each link in `path` with its target. `None` if there are too many.
    fn follow(&self, mut path: PathBuf) -> Option<PathBuf> {
        for _ in 0..MAX_LINKS {
            let mut above = path.ancestors();
            let Some((link, target)) = above.find_map(|it| self.targets.get_key_value(it)) else {
                return Some(path);
            };
            path = below(target, path.strip_prefix(link).ok()?);
        }
        None
    }

    /// `path` itself, and then each name that leads to it through links.
    pub fn names_of(&self, path: &str) -> Vec<String> {
        let mut names = vec![path.to_owned()];
        let mut next = 0;
        while next < MAX_NAMES
            && let Some(name) = names.get(next)
        {
            let name = PathBuf::from(name);
            // A link may lead to the file itself, or to any directory above it.
            for target in name.ancestors() {
                let rest = name.strip_prefix(target).unwrap_or(&name);
                let links = self.sources.get(target).into_iter().flatten();
                names.extend(links.map(|link| below(link, rest).to_string_lossy().into_owned()));
            }
            next += 1;
        }
        names
    }
}

/// The path `rest` under `dir`. Unlike `join`, it adds no final slash if `rest` is empty.
fn below(dir: &Path, rest: &Path) -> PathBuf {
    dir.iter().chain(rest).collect()
}

/// Where `relative` leads from the directory of `file`. `None` if that is outside the repository.
pub(super) fn beside(file: &Path, relative: &str) -> Option<PathBuf> {
    resolved(file.parent()?, relative.as_ref())
}
