//! Finds a project's environment files, such as `.env`, and reads them.
//!
//! The search asks the file system and not git. So it starts no program in a folder that nobody has
//! vouched for, and it is all one whether a file is ignored, tracked or in another repository.

use std::{
    collections::{BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use crate::{
    paths::{self, Certainty, PathKind},
    secrets, text,
};

/// A larger file is no environment file.
const MAX_FILE_BYTES: usize = 1 << 20;
/// How many levels are searched below a linked directory outside the project, which may be a whole
/// disk.
const LEVELS_BEHIND_A_LINK: usize = 2;
/// How many entries are read of one directory above the project, and of all those behind links.
const MAX_ENTRIES_OUTSIDE: usize = 5000;
/// These are found above the project even in a directory that is too large to list.
const USUAL_NAMES: [&str; 3] = [".env", ".env.local", ".envrc"];

/// What the search needs of one directory.
#[derive(Default)]
struct SearchedDir {
    env_files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
    linked_dirs: Vec<PathBuf>,
    entries: usize,
}

/// The environment files in and below `root`, nearest first, among the first `max_entries` entries.
pub fn below(root: &Path, max_entries: usize) -> Vec<PathBuf> {
    let (mut found, mut followed) = (Vec::new(), BTreeSet::new());
    let mut pending = VecDeque::from([(root.to_owned(), usize::MAX)]);
    let (mut entries_left, mut entries_left_outside) = (max_entries, MAX_ENTRIES_OUTSIDE);
    while entries_left > 0
        && let Some((dir, levels_left)) = pending.pop_front()
    {
        let listing = if levels_left > LEVELS_BEHIND_A_LINK {
            list(&dir, entries_left)
        } else {
            let listing = list(&dir, entries_left.min(entries_left_outside));
            entries_left_outside -= listing.entries;
            listing
        };
        entries_left -= listing.entries;
        found.extend(listing.env_files);
        let Some(levels_left) = levels_left.checked_sub(1) else {
            continue;
        };
        pending.extend(listing.dirs.into_iter().map(|dir| (dir, levels_left)));
        for link in listing.linked_dirs {
            if let Ok(target) = link.canonicalize()
                && !target.starts_with(root)
                && followed.insert(target)
            {
                pending.push_back((link, levels_left.min(LEVELS_BEHIND_A_LINK)));
            }
        }
    }
    found
}

/// The environment files in the directories above `root`, where direnv and dotenv also look.
pub(super) fn above(root: &Path) -> impl Iterator<Item = PathBuf> {
    let dirs = root.ancestors().skip(1);
    dirs.flat_map(|dir| {
        let usual = USUAL_NAMES.map(|name| dir.join(name));
        let usual = usual.into_iter().filter(|file| file.is_file());
        usual.chain(list(dir, MAX_ENTRIES_OUTSIDE).env_files)
    })
}

/// The environment files nearest to the top of the checkout at `root`, each with its text.
pub(super) fn nearest(root: &Path, max_entries: usize) -> Vec<(PathBuf, String)> {
    let files = below(root, max_entries).into_iter();
    let with_text = |file: PathBuf| Some((file.strip_prefix(root).ok()?.into(), read(&file)?));
    files.filter_map(with_text).collect()
}

/// The text of an environment file. It is `None` for a pipe, a large file or one that is closed to
/// Foreman, and so to an agent too.
pub(super) fn read(file: &Path) -> Option<String> {
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES as u64 {
        return None;
    }
    let bytes = fs_err::read(file)
        .inspect_err(|error| tracing::debug!("the secrets of a file are not known: {error}"))
        .ok()?;
    Some(decode(&bytes))
}

/// Without its zero bytes, UTF-16 that lacks a byte order mark is readable as far as it is ASCII.
pub(super) fn decode(bytes: &[u8]) -> String {
    text::lossy(bytes)
        .replace('\0', "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// Reads up to `max_entries` entries of `dir`. A service's directory may be closed to Foreman, or
/// gone by now, and then has none.
fn list(dir: &Path, max_entries: usize) -> SearchedDir {
    let mut listing = SearchedDir::default();
    let mut is_a_tools = false;
    let entries = dir.read_dir().into_iter().flatten().flatten();
    for entry in entries.take(max_entries) {
        listing.entries += 1;
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        let is_dir = kind.is_dir() || (kind.is_symlink() && path.is_dir());
        is_a_tools |= paths::of_marker(&name, is_dir).is_some();
        if !is_dir {
            listing
                .env_files
                .extend(secrets::is_env_file(&path).then_some(path));
        } else if has_no_files_of_the_project(&name) {
            continue;
        } else if kind.is_symlink() {
            listing.linked_dirs.push(path);
        } else {
            listing.dirs.push(path);
        }
    }
    // People do keep a `.env` at the top of a virtual environment, but not among its packages.
    if is_a_tools {
        listing.dirs.clear();
        listing.linked_dirs.clear();
    }
    listing
}

/// Whether a directory of this name is surely git's, a cache or installed packages. Build output is
/// searched, since a project may give its name to anything.
fn has_no_files_of_the_project(name: &str) -> bool {
    use PathKind::{Bytecode, Cache, Packages, ToolEnvironments};
    name == ".git"
        || paths::of_dir(name).is_some_and(|known| {
            known.certainty == Certainty::Always
                && matches!(known.kind, Bytecode | Cache | Packages | ToolEnvironments)
        })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_file_is_found_wherever_a_project_keeps_it() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let kept = "app/.ENV app/a/b/c/d/.envrc app/build/prod.env app/env/.env app/lib/.env.local \
            app/.envs/.production/.django app/config/env.production app/data/99/api.env.bak";
        let others = "app/env/pyvenv.cfg app/env/lib/.env app/node_modules/a/.env app/lib/.git/.env \
            app/env.py .env outside/keys/.env outside/values";
        for file in kept.split_whitespace().chain(others.split_whitespace()) {
            let file = top.join(file);
            fs_err::create_dir_all(file.parent().unwrap()).unwrap();
            fs_err::write(file, "").unwrap();
        }
        let root = top.join("app");
        symlink("../outside", root.join("shared")).unwrap();
        symlink("../outside/values", root.join("linked.env")).unwrap();
        symlink(".", root.join("loop")).unwrap();
        let linked = ["app/shared/keys/.env", "app/linked.env"];
        let expected = kept.split_whitespace().chain(linked).map(|it| top.join(it));
        assert_eq!(
            BTreeSet::from_iter(below(&root, usize::MAX)),
            expected.collect()
        );
        assert_eq!(above(&root).next(), Some(top.join(".env")));
        let entries_at_the_top = root.read_dir().unwrap().count();
        assert_eq!(below(&root, entries_at_the_top).len(), 2);
    }

    #[test]
    fn each_encoding_and_line_end_gives_the_same_text() {
        let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [
            "\u{feff}A=1\r\nB=2".into(),
            "A=1\rB=2".into(),
            wide("\u{feff}A=1\r\nB=2"),
            wide("A=1\nB=2"),
        ] {
            assert_eq!(decode(&bytes), "A=1\nB=2", "{bytes:?}");
        }
    }
}
