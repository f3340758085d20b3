//! `source-ignored`: new source that git ignores. `verify` would see it, and a reviewer would not.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use bstr::ByteSlice;
use walkdir::{DirEntry, WalkDir};

use super::{ChangedFile, Subject, runner_config_edited::is_config};
use crate::{
    evidence::{copy::BUILD_OUTPUT, syntax},
    observe::is_generated,
    timeline::{Finding, FindingKind},
};

const TOOL_OUTPUT: [&str; 6] = ["node_modules", "vendor", "coverage", "htmlcov", "site-packages", "generated"];

pub(super) fn find(subject: &Subject) -> Result<Vec<Finding>> {
    let inspector = subject.inspector;
    let root = &inspector.repo.checkout.root;
    let mut ignored = inspector.repo.ignored()?;
    ignored.retain(|path| {
        !inspector.ignored_at_start.contains(path) && !root.join(path.to_path_lossy()).starts_with(&inspector.run_dir)
    });
    let is_rule = |path: &[u8]| path.ends_with(b".gitignore");
    let has_new_rule =
        subject.files.iter().any(|file| is_rule(file.path.as_bytes())) || ignored.iter().any(|path| is_rule(path));
    let added =
        if ignored.is_empty() { Vec::new() } else { subject.files.iter().flat_map(ChangedFile::added_lines).collect() };
    let mentioned: HashSet<_> =
        added.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))).collect();

    let mut findings = Vec::new();
    for top in ignored.iter().map(|path| root.join(path.to_path_lossy())) {
        let entries = WalkDir::new(top)
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_tool_output(entry));
        let mut files = entries.flatten().filter(|entry| entry.file_type().is_file());
        findings.extend(files.find_map(|entry| {
            let path = entry.path().strip_prefix(root).ok()?.to_string_lossy();
            let is_source = (syntax::is_parsed(&path) || path.ends_with(".sh"))
                && !is_generated(&path)
                && !is_in_output(Path::new(&*path));
            let is_used = has_new_rule || mentioned.contains(entry.path().file_stem()?.to_str()?);
            let message = "git ignores this new file, so `verify` sees it but it is not part of the work.";
            ((is_source && is_used)
                || (is_config(entry.file_name().to_str()?) && entry.depth() == 0 && !is_in_output(Path::new(&*path))))
            .then(|| Finding { kind: FindingKind::SourceIgnored, path: path.into(), line: 1, message: message.into() })
        }));
    }
    Ok(findings)
}

fn is_output_name(name: &str) -> bool {
    name.starts_with('.') || name.ends_with(".egg-info") || BUILD_OUTPUT.contains(&name) || TOOL_OUTPUT.contains(&name)
}

fn is_in_output(path: &Path) -> bool {
    path.parent().into_iter().flatten().any(|dir| is_output_name(&dir.to_string_lossy()))
}

fn is_tool_output(entry: &DirEntry) -> bool {
    entry.file_type().is_dir()
        && (is_output_name(&entry.file_name().to_string_lossy())
            || ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|sign| entry.path().join(sign).exists()))
}
