//! Finds the packages that the work adds, removes or moves to another version.
//!
//! The *work* is the agent's tree, and the *base* is what it started from. A lockfile gives exact
//! versions, so it is believed first. A manifest gives the rest, and says which packages are
//! *direct*: named by the project itself. Nothing is run, and no registry is asked.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
};

use anyhow::Result;

use super::{manifest, pip, python};
use crate::{
    evidence::project::Project,
    model::{DependencyChanges, PackageChange, TreeId},
    package_managers::{
        self, ECOSYSTEMS, Ecosystem, ListedPackages, Listing, ListingReader, PYTHON, VersionRank,
    },
    repo::{Change, Entry, Objects},
    secrets::Redacted,
    text,
};

/// The most packages that the timeline records.
const MAX_PACKAGES: usize = 100;
/// A larger file is not read. The lockfile of a very large project has a few megabytes.
const MAX_FILE_BYTES: usize = 16 << 20;
/// The most of a package's name, or of its versions, that is recorded.
const MAX_FIELD_BYTES: usize = 120;

/// The versions of one package. A manifest may give none, and a lockfile several.
type VersionSet = BTreeSet<String>;

/// The changed packages, and the changed files that could not be read for them.
#[derive(Debug, Default)]
pub struct ChangedPackages {
    moved: Vec<MovedPackage>,
    unread: Vec<String>,
}

/// One package whose versions differ in one file. A side is `None` if it lacks the package.
#[derive(Debug)]
struct MovedPackage {
    name: String,
    path: String,
    before: Option<VersionSet>,
    after: Option<VersionSet>,
    is_direct: bool,
}

/// What a manifest or a lockfile lists. A side is `None` if it lacks the file.
struct ListingFile {
    path: String,
    is_lockfile: bool,
    old: Option<ListedPackages>,
    new: Option<ListedPackages>,
}

/// Reads the manifests and lockfiles of one ecosystem from git.
struct EcosystemReader<'a> {
    objects: &'a Objects,
    ecosystem: &'static Ecosystem,
    listings: ListingReader,
}

impl ChangedPackages {
    /// Compares the dependencies of `work` with those of `base`.
    pub fn between(objects: &Objects, base: &TreeId, work: &TreeId) -> Result<Self> {
        let mut found = Self::default();
        let changes = objects.changes(base, work)?;
        for (ecosystem, changes) in by_ecosystem(changes) {
            let mut reader = EcosystemReader {
                objects,
                ecosystem,
                listings: ListingReader::default(),
            };
            let mut files = Vec::new();
            for change in &changes {
                match reader.read(change) {
                    Some(file) => files.push(file),
                    None => found.unread.push(change.name().into_owned()),
                }
            }
            if files.iter().any(|file| file.old != file.new) {
                files.extend(reader.unchanged_manifests(base, &changes)?);
                found.moved.extend(moved_packages(&files));
            }
        }
        found.moved.sort_by_cached_key(MovedPackage::urgency);
        Ok(found)
    }

    /// The packages as the timeline records them. `install` is the command that installed them.
    pub fn to_record(&self, project: &Project, install: Option<Redacted>) -> DependencyChanges {
        let field = |text: &str| project.redactor.clean(text).one_line(MAX_FIELD_BYTES);
        let packages = self.moved.iter().take(MAX_PACKAGES);
        let packages = packages.map(|it| PackageChange {
            name: field(&it.name),
            path: project.redactor.redact(&it.path),
            before: it.before.as_ref().map(|it| field(&shown(it))),
            after: it.after.as_ref().map(|it| field(&shown(it))),
            is_direct: it.is_direct,
            is_older: it.is_older(),
        });
        DependencyChanges {
            packages: packages.collect(),
            count: self.moved.len(),
            install,
        }
    }

    /// A sentence for the report, if some changed file could not be read.
    pub fn gap(&self) -> Option<String> {
        let first = self.unread.first()?;
        let others = match self.unread.len() - 1 {
            0 => String::new(),
            more => format!(" or in {}", text::count(more, "other file")),
        };
        Some(format!(
            "It is not known which packages changed in `{first}`{others}. Such a file is binary, \
             malformed, or over {} MiB.",
            MAX_FILE_BYTES >> 20
        ))
    }
}

impl MovedPackage {
    /// Whether an earlier version has taken the place of a later one. A lockfile that only drops
    /// one of several versions has downgraded nothing.
    fn is_older(&self) -> bool {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return false;
        };
        let latest_only_in = |side: &VersionSet, other: &VersionSet| {
            let ranks = side.difference(other).filter_map(|it| VersionRank::of(it));
            ranks.max()
        };
        let dropped = latest_only_in(before, after);
        latest_only_in(after, before).is_some_and(|added| Some(added) < dropped)
    }

    /// A key that sorts first what a reviewer most needs to see, since the list may be cut short.
    fn urgency(&self) -> impl Ord + use<> {
        let is_new = self.before.is_none();
        let needs_a_look = self.is_older() || (self.is_direct && is_new);
        (!needs_a_look, !self.is_direct, !is_new, self.name.clone())
    }
}

impl EcosystemReader<'_> {
    /// Both sides of `change`. `None` if either cannot be read.
    fn read(&mut self, change: &Change) -> Option<ListingFile> {
        let path = change.name().into_owned();
        let mut side = |entry: Option<Entry>| match entry.filter(|it| it.is_file()) {
            Some(entry) => self.packages_in(&path, entry).map(Some),
            None => Some(None),
        };
        Some(ListingFile {
            old: side(change.old)?,
            new: side(change.new)?,
            is_lockfile: self.ecosystem.is_lockfile(&path),
            path,
        })
    }

    /// The manifests of `base` that are not among `changes`. One that cannot be read names nothing.
    fn unchanged_manifests(
        &mut self,
        base: &TreeId,
        changes: &[Change],
    ) -> Result<Vec<ListingFile>> {
        let changed: HashSet<_> = changes.iter().map(|it| it.path.as_slice()).collect();
        let mut manifests = Vec::new();
        self.objects.for_each_file(base, |path, entry| {
            let name = String::from_utf8_lossy(path);
            if manifest::identify(&name).is_some_and(|it| it.ecosystem == self.ecosystem)
                && !changed.contains(path)
                && !self.ecosystem.is_lockfile(&name)
                && let Some(packages) = self.packages_in(&name, entry)
            {
                manifests.push(ListingFile {
                    path: name.into_owned(),
                    is_lockfile: false,
                    old: Some(packages.clone()),
                    new: Some(packages),
                });
            }
        })?;
        Ok(manifests)
    }

    fn packages_in(&mut self, path: &str, entry: Entry) -> Option<ListedPackages> {
        let listing = self.ecosystem.listing_of(path);
        if matches!(listing, Listing::Nothing) {
            return Some(ListedPackages::default());
        }
        if self.objects.size(entry)? > MAX_FILE_BYTES {
            return None;
        }
        let text = text::lossy(self.objects.blob(entry)?.content());
        parse(&mut self.listings, self.ecosystem, path, &text)
    }
}

/// The packages in `text`, the content of the file at `path`. `None` if it cannot be read.
fn parse(
    reader: &mut ListingReader,
    ecosystem: &Ecosystem,
    path: &str,
    text: &str,
) -> Option<ListedPackages> {
    if text.contains('\0') {
        return None;
    }
    if package_managers::may_be_requirements_file(path) && pip::is_prose(text) {
        return Some(ListedPackages::default());
    }
    let mut listed = reader.read(ecosystem.listing_of(path), text)?;
    if ecosystem.is_lockfile(path) {
        // An entry without a version is a heading, or a package of the project's own.
        listed.versions.retain(|_, versions| !versions.is_empty());
    }
    if *ecosystem == PYTHON {
        listed.own = listed.own.iter().map(|it| python::normalized(it)).collect();
        for (name, versions) in std::mem::take(&mut listed.versions) {
            let name = python::normalized(&name);
            listed.versions.entry(name).or_default().extend(versions);
        }
    }
    Some(listed)
}

/// Those of `changes` that are to a manifest or a lockfile, for each ecosystem that has any.
fn by_ecosystem(changes: Vec<Change>) -> Vec<(&'static Ecosystem, Vec<Change>)> {
    let mut grouped: Vec<_> = ECOSYSTEMS.iter().map(|&it| (it, Vec::new())).collect();
    for change in changes {
        if let Some(kind) = manifest::identify(&change.name())
            && let Some((_, group)) = grouped.iter_mut().find(|(it, _)| *it == kind.ecosystem)
        {
            group.push(change);
        }
    }
    grouped.retain(|(_, changes)| !changes.is_empty());
    grouped
}

/// The changes in one ecosystem. `files` are its changed lockfiles, and all of its manifests.
fn moved_packages(files: &[ListingFile]) -> Vec<MovedPackage> {
    let (lockfiles, manifests): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.is_lockfile);
    let (mut direct, mut own) = (HashSet::new(), HashSet::new());
    for listed in manifests.iter().flat_map(|it| it.old.iter().chain(&it.new)) {
        let names = listed.versions.keys();
        direct.extend(names.filter(|name| !listed.indirect.contains(*name)));
        own.extend(&listed.own);
    }
    // A first lockfile only writes down what was in use already, and the last one's removal
    // uninstalls nothing.
    let stays_locked =
        lockfiles.iter().any(|it| it.old.is_some()) && lockfiles.iter().any(|it| it.new.is_some());
    let mut locked = if stays_locked {
        differences(&lockfiles)
    } else {
        Vec::new()
    };
    // A lockfile may list the project's own packages too.
    locked.retain(|it| !own.contains(&it.name));
    let mut moved = without_those_locked(differences(&manifests), &locked);
    moved.extend(locked);
    // Each member of a workspace may repeat the same change.
    let mut seen = HashSet::new();
    moved.retain(|it| seen.insert((it.name.clone(), it.before.clone(), it.after.clone())));
    for package in &mut moved {
        package.is_direct = direct.contains(&package.name);
    }
    moved
}

/// The packages that differ between the two sides of each of `files`.
///
/// A package that enters or leaves a file is compared with the other files. So it is neither new
/// nor gone if it only moves between them, or if one more part of the project starts to use it.
fn differences(files: &[&ListingFile]) -> Vec<MovedPackage> {
    let all_before = merged(files.iter().flat_map(|file| &file.old));
    let all_after = merged(files.iter().flat_map(|file| &file.new));
    let mut moved = Vec::new();
    for file in files.iter().filter(|file| file.old != file.new) {
        let sides = file.old.iter().chain(&file.new);
        let names: BTreeSet<_> = sides.flat_map(|it| it.versions.keys()).collect();
        for name in names {
            let old = file.old.as_ref().and_then(|it| it.versions.get(name));
            let new = file.new.as_ref().and_then(|it| it.versions.get(name));
            let before = old.or(all_before.get(name.as_str()));
            let after = new.or(all_after.get(name.as_str()));
            let is_unchanged = match (before, after) {
                (Some(before), Some(after)) if old.is_none() => after.is_subset(before),
                // The other files keep the versions that they had, or show their own change.
                (Some(_), Some(_)) if new.is_none() => true,
                _ => before == after,
            };
            if !is_unchanged {
                moved.push(MovedPackage {
                    name: name.clone(),
                    path: file.path.clone(),
                    before: before.cloned(),
                    after: after.cloned(),
                    is_direct: false,
                });
            }
        }
    }
    moved
}

/// The versions that each package has in any of `listings`.
fn merged<'a>(listings: impl Iterator<Item = &'a ListedPackages>) -> BTreeMap<&'a str, VersionSet> {
    let mut all = BTreeMap::<_, VersionSet>::new();
    for (name, versions) in listings.flat_map(|it| &it.versions) {
        let known = all.entry(name.as_str()).or_default();
        known.extend(versions.iter().cloned());
    }
    all
}

/// The `declared` changes, which are in manifests, without those that a lockfile shows exactly.
fn without_those_locked(
    mut declared: Vec<MovedPackage>,
    locked: &[MovedPackage],
) -> Vec<MovedPackage> {
    let by_place: HashMap<_, _> = locked
        .iter()
        .map(|it| ((it.name.as_str(), manifest::package_dir(&it.path)), it))
        .collect();
    declared.retain(|declared| {
        let mut dirs = Path::new(&declared.path).ancestors();
        let exact = dirs.find_map(|dir| by_place.get(&(declared.name.as_str(), dir)));
        // Another package may have needed it before, or may still need its later version.
        exact.is_none_or(|exact| {
            (declared.before.is_none() && exact.before.is_some())
                || (declared.is_older() && !exact.is_older())
        })
    });
    declared
}

/// `versions` as a reader sees them, from the earliest to the latest.
fn shown(versions: &VersionSet) -> String {
    let mut sorted: Vec<_> = versions.iter().map(String::as_str).collect();
    sorted.sort_by_cached_key(|it| VersionRank::of(it));
    if sorted.is_empty() {
        "*".into()
    } else {
        sorted.join(", ")
    }
}

#[cfg(test)]
mod tests;
