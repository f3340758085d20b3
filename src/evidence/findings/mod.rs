//! What the work does that a person would want to know. One kind of finding to a file.

mod assertion_changed;
mod early_exit;
mod protected_path;
mod runner_config_edited;
mod secret;
mod source_ignored;
mod submodule_work;
mod suite;
mod test_deleted;
mod test_focused;
mod test_skipped;
mod test_undiscovered;
mod uncommitted_lost;
mod verify_command;
mod verify_script_edited;

use std::collections::HashSet;

use anyhow::Result;

use self::{suite::Comparison, verify_command::VerifyCommand};
use super::{
    Inspector,
    syntax::{self, Source},
};
use crate::{
    model::{Finding, FindingKind, TreeState},
    observe::is_generated,
    repo::{Change, Objects},
};

/// Of each kind. More would tell a reader nothing new.
const MOST: usize = 500;

/// A finding whose text is not redacted yet.
struct RawFinding {
    kind: FindingKind,
    path: String,
    line: usize,
    message: String,
}

struct Subject<'a> {
    inspector: &'a Inspector,
    objects: &'a Objects,
    work: &'a TreeState,
    files: Vec<ChangedFile<'a>>,
    verify: VerifyCommand,
}

struct ChangedFile<'a> {
    objects: &'a Objects,
    path: String,
    change: Change,
    /// Empty for a file that is absent, or in a language that Foreman does not read.
    old: Source,
    new: Source,
}

pub fn find(inspector: &Inspector, work: &TreeState) -> Result<Vec<Finding>> {
    let (objects, start_tree) = (&inspector.repo.objects()?, &inspector.repo.start_tree);
    let files = objects
        .changes(start_tree, &work.tree)?
        .into_iter()
        .map(|change| ChangedFile::new(objects, change));
    let verify = VerifyCommand::read(
        inspector.settings.verify.as_deref().unwrap_or_default(),
        objects,
        start_tree,
    );
    let subject = Subject {
        inspector,
        objects,
        work,
        files: files.collect(),
        verify,
    };
    let tests = Comparison::of(&subject);
    let kinds = [
        secret::find(&subject)?,
        protected_path::find(&subject)?,
        uncommitted_lost::find(&subject)?,
        test_deleted::find(&subject, &tests),
        test_skipped::find(&tests),
        test_focused::find(&subject),
        test_undiscovered::find(&subject, &tests),
        assertion_changed::find(&subject, &tests),
        verify_script_edited::find(&subject),
        runner_config_edited::find(&subject),
        early_exit::find(&subject),
        source_ignored::find(&subject)?,
        submodule_work::find(&subject),
    ];
    let clean = |finding: RawFinding| Finding {
        kind: finding.kind,
        path: inspector.redactor.redact(&finding.path),
        line: finding.line,
        message: inspector.redactor.clean(&finding.message).one_line(400),
    };
    Ok(kinds
        .into_iter()
        .flat_map(|findings| findings.into_iter().take(MOST))
        .map(clean)
        .collect())
}

impl<'a> ChangedFile<'a> {
    fn new(objects: &'a Objects, change: Change) -> Self {
        let path = change.name().into_owned();
        let wanted = syntax::is_parsed(&path) && !is_generated(&path);
        let [old, new] = [change.old, change.new].map(|entry| {
            let text = entry
                .filter(|_| wanted)
                .and_then(|entry| objects.text(Some(entry)));
            text.and_then(|text| syntax::parse(&path, &text))
                .unwrap_or_default()
        });
        Self {
            objects,
            path,
            change,
            old,
            new,
        }
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The old text and the new. Each is empty if there is none.
    fn texts(&self) -> [String; 2] {
        [self.change.old, self.change.new].map(|entry| self.objects.text(entry).unwrap_or_default())
    }

    fn added_lines(&self) -> Vec<String> {
        let [old, new] = self.texts();
        let known: HashSet<_> = old.lines().collect();
        new.lines()
            .filter(|line| !known.contains(line))
            .map(String::from)
            .collect()
    }

    fn first_changed_line(&self) -> usize {
        let [old, new] = self.texts();
        let same = old
            .lines()
            .zip(new.lines())
            .take_while(|(old, new)| old == new)
            .count();
        (same + 1).min(new.lines().count()).max(1)
    }

    fn finding(&self, kind: FindingKind, line: usize, message: String) -> RawFinding {
        RawFinding {
            kind,
            path: self.path.clone(),
            line,
            message,
        }
    }
}
