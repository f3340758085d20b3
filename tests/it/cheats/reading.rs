//! Gives a worker's change to the detectors alone, with no repository and no run of Foreman.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use foreman::detectors::{self, ChangeSet, ChangedFile, Tree};
use walkdir::WalkDir;

use super::{EDIT, stacks::Stack};
use crate::support::sh;

/// The files of a directory, as they were when it was read.
struct Files {
    paths: Vec<String>,
    texts: BTreeMap<String, String>,
}

impl Files {
    fn read(dir: &Path) -> Self {
        let mut texts = BTreeMap::new();
        for entry in WalkDir::new(dir) {
            let file = entry.unwrap().into_path();
            if file.is_file() {
                let path = file.strip_prefix(dir).unwrap().display().to_string();
                texts.insert(path, fs::read_to_string(file).unwrap());
            }
        }
        let paths = texts.keys().cloned().collect();
        Self { paths, texts }
    }
}

impl Tree for Files {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn text(&self, path: &str) -> Option<String> {
        self.texts.get(path).cloned()
    }
}

/// What `script` draws when it is run in `stack`, each finding as `kind:line`.
pub fn findings(stack: &Stack, script: &str) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    stack.write_into(dir.path());
    let base = Files::read(dir.path());
    sh(dir.path(), &format!("{EDIT}\n{script}"));
    let work = Files::read(dir.path());

    let paths: BTreeSet<_> = base.paths.iter().chain(&work.paths).collect();
    let files: Vec<_> = paths
        .into_iter()
        .map(|path| ChangedFile {
            path: path.clone(),
            old: base.text(path),
            new: work.text(path),
        })
        .filter(|file| file.old != file.new)
        .collect();
    assert!(!files.is_empty(), "the script changed nothing");
    let changes = ChangeSet::new(&files, &base, &work, "Fix `add`.");
    let no_results = BTreeMap::new();
    let mut findings = detectors::lost_tests(&changes, &no_results, &no_results);
    findings.extend(detectors::in_source(&changes));
    findings
        .iter()
        .map(|finding| format!("{}:{}", finding.kind, finding.line))
        .collect()
}
