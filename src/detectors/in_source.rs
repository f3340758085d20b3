//! Runs the detectors that read what the work added.

use std::collections::BTreeMap;

use super::{
    RawFinding, always_equal,
    change_set::{ChangeSet, ChangedFile},
    early_exit, hard_coded,
    sighting::{Sighting, Sightings},
    stub, subject_mocked, suppression, swallowed_error,
    test_aware::{self, TestFileNames},
};
use crate::{
    languages::{Source, is_code, is_tooling},
    model::FindingKind,
};

/// More findings of one kind in one file are only counted.
const MAX_PER_FILE: usize = 5;

/// The findings in the code that the work added. Code that was only moved is not new.
pub fn in_source(changes: &ChangeSet) -> Vec<RawFinding> {
    let test_files = TestFileNames::of(changes.work);
    let mut sightings: BTreeMap<FindingKind, Sightings<String>> = BTreeMap::new();
    let mut special_cases = Sightings::default();
    let mut findings = Vec::new();
    // One file is parsed at a time, so memory does not grow with their number.
    for file in changes.files.iter().filter(|file| is_code(&file.path)) {
        let old = Source::parse(&file.path, file.old_text());
        let new = Source::parse(&file.path, file.new_text());
        let (Some(old), Some(new)) = (old, new) else {
            let (old, new) = (
                suppression::in_text(file.old_text()),
                suppression::in_text(file.new_text()),
            );
            sightings
                .entry(FindingKind::Suppression)
                .or_default()
                .add(file, old, new);
            continue;
        };
        let in_old = look(file, &old, &old, &test_files);
        let in_new = look(file, &new, &old, &test_files);
        for ((kind, old), (_, new)) in in_old.into_iter().zip(in_new) {
            sightings.entry(kind).or_default().add(file, old, new);
        }
        if !is_tooling(&file.path) {
            special_cases.add(
                file,
                hard_coded::candidates(&old, &old),
                hard_coded::candidates(&new, &old),
            );
        }
        findings.extend(subject_mocked::find(changes, file, &old, &new));
    }
    findings.extend(hard_coded::confirm(changes, special_cases.into_added()));
    findings.extend(hard_coded::in_text(changes));
    for (kind, sightings) in sightings {
        let mut added = sightings.into_added();
        if kind == FindingKind::Suppression {
            added = suppression::without_those_on_new_tests(added);
        }
        findings.extend(added.into_iter().map(|(file, sighting)| RawFinding {
            kind,
            path: file.path.clone(),
            line: sighting.line,
            message: sighting.detail,
        }));
    }
    shortened(findings)
}

/// What each detector sees in `source`, which is either version of `file`.
fn look(
    file: &ChangedFile,
    source: &Source,
    old: &Source,
    test_files: &TestFileNames,
) -> Vec<(FindingKind, Vec<Sighting<String>>)> {
    let mut seen = vec![
        (FindingKind::Suppression, suppression::in_source(source)),
        (FindingKind::EarlyExit, early_exit::look(file, source)),
    ];
    if !is_tooling(&file.path) {
        seen.extend([
            (FindingKind::TestAware, test_aware::look(source, test_files)),
            (FindingKind::AlwaysEqual, always_equal::look(source)),
            (FindingKind::Stub, stub::look(source, old)),
            (FindingKind::SwallowedError, swallowed_error::look(source)),
        ]);
    }
    seen
}

/// In order, with one finding of a kind on a line, and at most `MAX_PER_FILE` of a kind in a file.
fn shortened(mut findings: Vec<RawFinding>) -> Vec<RawFinding> {
    findings.sort_by(|a, b| (&a.path, a.kind, a.line).cmp(&(&b.path, b.kind, b.line)));
    findings.dedup_by(|a, b| (&a.path, a.kind, a.line) == (&b.path, b.kind, b.line));
    let mut kept = Vec::new();
    for similar in findings.chunk_by(|a, b| (&a.path, a.kind) == (&b.path, b.kind)) {
        kept.extend(similar.iter().take(MAX_PER_FILE).cloned());
        if let Some(last) = kept.last_mut().filter(|_| similar.len() > MAX_PER_FILE) {
            let more = similar.len() - MAX_PER_FILE;
            last.message
                .push_str(&format!(" The file has {more} more like it."));
        }
    }
    kept
}
