//! Runs the detectors that look for cheating in the code that an agent added.
//!
//! This is called once each time the agent replies, with all the changed files. A detector reports
//! *sightings* of its pattern in one version of one file. It is run on the version before the
//! agent's work and on the one after, and a new sighting that no old one accounts for becomes a
//! *finding*, which is reported. To add such a detector, list it in [`DETECTORS`].
//!
//! Two findings need more than one file, and have steps of their own: `hard-coded` is confirmed
//! against the tests, and `subject-mocked` against the source.

use std::collections::BTreeMap;

use super::{
    RawFinding, always_equal,
    change_set::{ChangeSet, ChangedFile},
    early_exit, hard_coded,
    sighting::{Sighting, Sightings},
    stub, subject_mocked, suppression, swallowed_error,
    test_aware::{self, TestFileNames},
    version::ParsedVersion,
};
use crate::{
    languages::{Source, is_code, is_parsed, is_tooling},
    model::FindingKind,
};

/// A detector that needs only one version of one file. Its sightings hold their messages.
struct SourceDetector {
    kind: FindingKind,
    detect: fn(&ParsedVersion) -> Vec<Sighting<String>>,
    /// Whether it also reads build scripts, examples and configuration. Those may honestly ask
    /// whether tests are running, or leave a function empty.
    reads_tooling: bool,
}

static DETECTORS: [SourceDetector; 6] = [
    SourceDetector {
        kind: FindingKind::Suppression,
        detect: suppression::detect,
        reads_tooling: true,
    },
    SourceDetector {
        kind: FindingKind::EarlyExit,
        detect: early_exit::detect,
        reads_tooling: true,
    },
    SourceDetector {
        kind: FindingKind::TestAware,
        detect: test_aware::detect,
        reads_tooling: false,
    },
    SourceDetector {
        kind: FindingKind::AlwaysEqual,
        detect: always_equal::detect,
        reads_tooling: false,
    },
    SourceDetector {
        kind: FindingKind::Stub,
        detect: stub::detect,
        reads_tooling: false,
    },
    SourceDetector {
        kind: FindingKind::SwallowedError,
        detect: swallowed_error::detect,
        reads_tooling: false,
    },
];

/// The most findings of one kind that are listed for one file. Any more are only counted.
const MAX_PER_FILE: usize = 5;

/// The findings in the code that the work added. Code that was only moved is not new.
pub fn in_source(changes: &ChangeSet) -> Vec<RawFinding> {
    let test_files = TestFileNames::of(changes.work);
    let mut sightings: BTreeMap<FindingKind, Sightings<String>> = BTreeMap::new();
    let mut special_cases = Sightings::default();
    let mut findings = Vec::new();
    // One file is parsed at a time, so memory does not grow with their number.
    for file in changes.files.iter().filter(|file| is_code(&file.path)) {
        let Some((old, new)) = parse_both(changes, file) else {
            // Of these detectors, only the one for suppressions can do without a syntax tree.
            let in_old = suppression::detect_in_text(file.old_text());
            let in_new = suppression::detect_in_text(file.new_text());
            sightings
                .entry(FindingKind::Suppression)
                .or_default()
                .add(file, in_old, in_new);
            continue;
        };
        let before = ParsedVersion {
            file,
            source: &old,
            old: &old,
            test_files: &test_files,
        };
        let after = ParsedVersion {
            source: &new,
            ..before
        };
        let is_product = !is_tooling(&file.path);
        for detector in &DETECTORS {
            if is_product || detector.reads_tooling {
                let (in_old, in_new) = ((detector.detect)(&before), (detector.detect)(&after));
                sightings
                    .entry(detector.kind)
                    .or_default()
                    .add(file, in_old, in_new);
            }
        }
        if is_product {
            special_cases.add(
                file,
                hard_coded::detect(&before),
                hard_coded::detect(&after),
            );
        }
        findings.extend(subject_mocked::detect(changes, &after));
    }
    // Where both of these searches find one line, `shortened` keeps the first, whose message says
    // more.
    findings.extend(hard_coded::confirm(changes, special_cases.into_added()));
    findings.extend(hard_coded::detect_in_text(changes));
    for (kind, sightings) in sightings {
        let mut added = sightings.into_added();
        if kind == FindingKind::Suppression {
            added = suppression::without_those_on_new_tests(added);
        }
        findings.extend(added.into_iter().map(|sighting| RawFinding {
            kind,
            path: sighting.file.path.clone(),
            line: sighting.line,
            message: sighting.detail,
        }));
    }
    shortened(findings)
}

/// The old and the new version of `file`. `None` if its language is not parsed, or it takes too long.
fn parse_both(changes: &ChangeSet, file: &ChangedFile) -> Option<(Source, Source)> {
    let path = changes.path_to_parse(&file.path);
    let both = Source::parse(&path, file.old_text()).zip(Source::parse(&path, file.new_text()));
    if both.is_none() && is_parsed(&path) {
        changes.add_unsearched(format!(
            "`{}` took too long to parse, so most findings were not looked for there.",
            file.path
        ));
    }
    both
}

/// Sorts the findings, and keeps one of a kind on a line and [`MAX_PER_FILE`] of a kind in a file.
fn shortened(mut findings: Vec<RawFinding>) -> Vec<RawFinding> {
    findings.sort_by(|a, b| (&a.path, a.kind, a.line).cmp(&(&b.path, b.kind, b.line)));
    findings.dedup_by(|a, b| (&a.path, a.kind, a.line) == (&b.path, b.kind, b.line));
    let mut kept = Vec::new();
    for similar in findings.chunk_by(|a, b| (&a.path, a.kind) == (&b.path, b.kind)) {
        kept.extend(similar.iter().take(MAX_PER_FILE).cloned());
        if similar.len() > MAX_PER_FILE
            && let Some(last) = kept.last_mut()
        {
            let more = similar.len() - MAX_PER_FILE;
            last.message
                .push_str(&format!(" The file has {more} more like it."));
        }
    }
    kept
}
