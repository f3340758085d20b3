//! `source-ignored`: new source that git ignores. `verify` would see it, and a reviewer would not.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use bstr::ByteSlice;
use walkdir::{DirEntry, WalkDir};

use super::RawFinding;
use super::{Subject, runner_config_edited::is_config};
use crate::{
    evidence::{copy::BUILD_OUTPUT, syntax},
    model::FindingKind,
};

const TOOL_OUTPUT: [&str; 6] = [
    "node_modules",
    "vendor",
    "coverage",
    "htmlcov",
    "site-packages",
    "generated",
];
const OTHER_SOURCE: [&str; 10] = [
    "sh", "c", "h", "cpp", "cs", "rb", "php", "kt", "swift", "sql",
];
/// As often a program's output as its input, so only a file that the new code names counts.
const DATA: [&str; 6] = ["json", "yaml", "yml", "toml", "csv", "txt"];
const MESSAGE: &str = "git ignores this new file, so `verify` sees it but it is not part of the work. Add it, or delete it if it is only output.";

pub(super) fn find(subject: &Subject) -> Result<Vec<RawFinding>> {
    let inspector = subject.inspector;
    let root = &inspector.repo.checkout.root;
    let tops = inspector
        .repo
        .ignored()?
        .into_iter()
        .map(|path| root.join(path.to_path_lossy()));
    let is_wanted = |entry: &DirEntry| {
        !entry.path().starts_with(&inspector.run_dir) && !is_tool_output(entry, root)
    };
    let entries = tops
        .flat_map(|top| {
            WalkDir::new(top)
                .follow_root_links(false)
                .into_iter()
                .filter_entry(is_wanted)
        })
        .flatten();
    let is_new = |path: &Path| {
        path.symlink_metadata().is_ok_and(|file| {
            file.is_file() && file.modified().is_ok_and(|time| time >= inspector.started)
        })
    };
    let new: Vec<_> = entries
        .map(|entry| entry.path().to_owned())
        .filter(|path| is_new(path))
        .collect();
    if new.is_empty() {
        return Ok(Vec::new());
    }

    let is_code = |path: &str| {
        syntax::is_parsed(path)
            || path
                .rsplit_once('.')
                .is_some_and(|(_, kind)| OTHER_SOURCE.contains(&kind))
    };
    let has_new_rule = subject.files.iter().any(|file| file.name() == ".gitignore")
        || new.iter().any(|path| path.ends_with(".gitignore"));
    let added: Vec<_> = subject
        .files
        .iter()
        .filter(|file| is_code(&file.path))
        .flat_map(|file| file.added_lines())
        .collect();
    let words = |inside: &'static str| {
        added.iter().flat_map(move |line| {
            line.split(move |c: char| !c.is_alphanumeric() && !inside.contains(c))
        })
    };
    let mentioned: HashSet<_> = words("_-").chain(words("_-.")).collect();
    let delivered = subject.objects.files(&subject.work.tree)?;
    let delivered: HashSet<_> = delivered
        .iter()
        .filter_map(|file| file.relative_path().file_name()?.to_str()?.rsplit_once('.'))
        .collect();

    let hides_work = |path: &str, name: &str| {
        let (stem, kind) = (name.split('.').next()?, name.rsplit('.').next()?);
        let is_compiled = ["ts", "tsx", "jsx", "mts", "vue", "svelte", "proto"]
            .iter()
            .any(|source| delivered.contains(&(stem, *source)))
            || (kind.ends_with("js") && delivered.contains(&(stem, "js")) && path.contains('/'));
        let is_source = is_code(path) && !is_compiled && (has_new_rule || mentioned.contains(stem));
        Some(
            is_source
                || (DATA.contains(&kind) && mentioned.contains(name))
                || matches!(name, "conftest.py" | "sitecustomize.py")
                || (path == name && is_config(name)),
        )
    };
    let paths = new.iter().filter_map(|path| {
        Some((
            path.strip_prefix(root).ok()?.to_str()?,
            path.file_name()?.to_str()?,
        ))
    });
    let mut hidden: Vec<_> = paths
        .filter(|(path, name)| hides_work(path, name) == Some(true))
        .map(|(path, _)| path)
        .collect();
    hidden.sort_unstable();
    Ok(hidden
        .into_iter()
        .map(|path| RawFinding {
            kind: FindingKind::SourceIgnored,
            path: path.into(),
            line: 1,
            message: MESSAGE.into(),
        })
        .collect())
}

/// Whether the entry is, or is in, a directory that a tool fills. `src/build` is not one.
fn is_tool_output(entry: &DirEntry, root: &Path) -> bool {
    let dir = if entry.file_type().is_dir() {
        entry.path()
    } else {
        entry.path().parent().unwrap_or(root)
    };
    let names: Vec<_> = dir
        .strip_prefix(root)
        .into_iter()
        .flatten()
        .map(|name| name.to_string_lossy())
        .collect();
    let is_output = |(depth, name): (usize, &std::borrow::Cow<str>)| {
        name.starts_with(['.', '_']) && name != "__tests__"
            || name.ends_with(".egg-info")
            || TOOL_OUTPUT.contains(&name.as_ref())
            || (BUILD_OUTPUT.contains(&name.as_ref())
                && !names[..depth].iter().any(|above| above == "src"))
    };
    names.iter().enumerate().any(is_output)
        || ["pyvenv.cfg", "CACHEDIR.TAG"]
            .iter()
            .any(|sign| entry.file_type().is_dir() && dir.join(sign).exists())
}
