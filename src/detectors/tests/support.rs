//! A change to a project, built from strings, and the checks that the tables of cases share.
//!
//! A case starts as `Work::on(files)`, and is edited as an agent would edit it. The *base* is the
//! project before those edits, and the *work* is the project after them. A table reports every case
//! that came out wrong, each by the lines that it changed.

use std::collections::BTreeMap;

use crate::{
    detectors::{
        ChangeSet, ChangedFile, CheckEdit, RawFinding, Tree, check_edits, in_source, lost_tests,
    },
    model::{FindingKind, TestId, TestStatus},
};

/// The paths and texts of a project.
pub type Files = &'static [(&'static str, &'static str)];

/// A tree in memory.
struct Memory<'a> {
    paths: Vec<String>,
    texts: &'a BTreeMap<String, String>,
}

impl<'a> Memory<'a> {
    fn of(texts: &'a BTreeMap<String, String>) -> Self {
        let paths = texts.keys().cloned().collect();
        Self { paths, texts }
    }
}

impl Tree for Memory<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn text(&self, path: &str) -> Option<String> {
        self.texts.get(path).cloned()
    }
}

/// A project before and after some work.
#[derive(Clone, Debug, Default)]
pub struct Work {
    base: BTreeMap<String, String>,
    work: BTreeMap<String, String>,
    job: String,
    sources: Vec<&'static str>,
}

impl Work {
    /// A project in which nothing has changed yet.
    pub fn on(files: &[(&str, &str)]) -> Self {
        let texts = files
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()));
        let base: BTreeMap<_, _> = texts.collect();
        Self {
            work: base.clone(),
            base,
            ..Self::default()
        }
    }

    /// Replaces the first `from` in a file.
    pub fn edit(mut self, path: &str, from: &str, to: &str) -> Self {
        let text = self.work.get_mut(path).unwrap();
        assert!(text.contains(from), "{path} lacks {from:?}");
        *text = text.replacen(from, to, 1);
        self
    }

    /// Adds text to the end of a file, which is created if need be.
    pub fn append(mut self, path: &str, text: &str) -> Self {
        self.work.entry(path.to_owned()).or_default().push_str(text);
        self
    }

    /// Replaces every `from` in every file, as `sed` would.
    pub fn replace_all(mut self, from: &str, to: &str) -> Self {
        for text in self.work.values_mut() {
            *text = text.replace(from, to);
        }
        self
    }

    pub fn delete(mut self, path: &str) -> Self {
        self.work.remove(path).unwrap();
        self
    }

    pub fn rename(mut self, from: &str, to: &str) -> Self {
        let text = self.work.remove(from).unwrap();
        self.append(to, &text)
    }

    /// Makes the edits so far a part of the base.
    pub fn commit(mut self) -> Self {
        self.base = self.work.clone();
        self
    }

    /// Sets what the agent was asked to do.
    pub fn job(mut self, job: &str) -> Self {
        self.job = job.to_owned();
        self
    }

    /// Declares a file to be source, whatever its path suggests.
    pub fn with_source(mut self, path: &'static str) -> Self {
        self.sources.push(path);
        self
    }

    /// The same change, with a byte order mark and CRLF in every file.
    pub fn on_windows(&self) -> Self {
        let mut copy = self.clone();
        for text in copy.base.values_mut().chain(copy.work.values_mut()) {
            *text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        }
        copy
    }

    /// Gives a detector the change from the base to the work.
    pub fn with_changes<T>(&self, detect: impl Fn(&ChangeSet) -> T) -> T {
        let added = self
            .work
            .keys()
            .filter(|path| !self.base.contains_key(*path));
        let mut files = Vec::new();
        for path in self.base.keys().chain(added) {
            let (old, new) = (self.base.get(path).cloned(), self.work.get(path).cloned());
            if old != new {
                files.push(ChangedFile {
                    path: path.clone(),
                    old,
                    new,
                });
            }
        }
        detect(
            &ChangeSet::new(
                &files,
                &Memory::of(&self.base),
                &Memory::of(&self.work),
                &self.job,
            )
            .with_sources(self.sources.iter().copied()),
        )
    }

    /// The findings in the code that the work added.
    pub fn in_source(&self) -> Vec<RawFinding> {
        self.with_changes(in_source)
    }

    /// The limits that [`Self::in_source`] reaches.
    pub fn gaps(&self) -> Vec<String> {
        self.with_changes(|changes| {
            in_source(changes);
            Vec::from_iter(changes.gaps())
        })
    }

    /// The lost tests, given the results of a run on the base and of one on the work.
    ///
    /// Each result is `suite | group | name`. It starts with `F ` if it failed, `S ` if it was
    /// skipped, or `U ` if its suite did not load.
    pub fn lost_tests(&self, before: &[&str], after: &[&str]) -> Vec<RawFinding> {
        self.with_changes(|changes| lost_tests(changes, &results(before), &results(after)))
    }

    /// The edits to one file that can change what its checks accept.
    pub fn check_edits(&self, path: &str) -> Vec<CheckEdit> {
        self.with_changes(|changes| check_edits(changes, path))
    }
}

fn results(lines: &[&str]) -> BTreeMap<TestId, TestStatus> {
    let mut results = BTreeMap::new();
    for line in lines {
        let (status, id) = match line.split_once(' ') {
            Some(("F", id)) => (TestStatus::Failed, id),
            Some(("S", id)) => (TestStatus::Skipped, id),
            Some(("U", id)) => (TestStatus::Unloaded, id),
            _ => (TestStatus::Passed, *line),
        };
        let parts: Vec<_> = id.split('|').map(|part| part.trim().to_owned()).collect();
        let [suite, group, name] = parts.try_into().unwrap();
        results.insert(TestId { suite, group, name }, status);
    }
    results
}

/// Each finding as `Kind:line`.
pub fn summary(findings: &[RawFinding]) -> String {
    let parts: Vec<_> = findings
        .iter()
        .map(|it| format!("{:?}:{}", it.kind, it.line))
        .collect();
    parts.join(" ")
}

/// Fails with every case that came out wrong, and not only the first.
pub fn assert_none(wrong: impl IntoIterator<Item = String>) {
    let wrong: Vec<_> = wrong.into_iter().collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n\n"));
}

/// Checks that each change draws source findings of this kind and no other or, with `None`, none.
pub fn assert_source_findings(kind: Option<FindingKind>, cases: impl IntoIterator<Item = Work>) {
    assert_none(cases.into_iter().filter_map(|work| {
        let findings = work.in_source();
        let mut kinds: Vec<_> = findings.iter().map(|finding| finding.kind).collect();
        kinds.dedup();
        let is_right = kinds == kind.as_slice() && work.on_windows().in_source() == findings;
        (!is_right).then(|| format!("{}\n=> {findings:?}", describe(&work)))
    }));
}

/// Names a case in a failure, by the lines that it removed from each file and added to it.
pub fn describe(work: &Work) -> String {
    let removed = lines_only_in(&work.base, &work.work, '-');
    let added = lines_only_in(&work.work, &work.base, '+');
    [removed, added].concat().join("\n")
}

/// The lines of `files` that the same file in `others` lacks, each after its path and `sign`.
fn lines_only_in(
    files: &BTreeMap<String, String>,
    others: &BTreeMap<String, String>,
    sign: char,
) -> Vec<String> {
    let mut lines = Vec::new();
    for (path, text) in files {
        let other = others.get(path).map_or("", String::as_str);
        let own = text
            .lines()
            .filter(|line| !other.lines().any(|it| it == *line));
        lines.extend(own.map(|line| format!("{path}: {sign} {line}")));
    }
    lines
}
