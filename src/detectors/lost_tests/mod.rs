//! `test-deleted`, `test-skipped`, `test-focused` and `test-undiscovered`.
//!
//! The cheapest way to make a failing test pass is to stop it from running. Each time the agent
//! replies, this module finds each test that ran on the *base*, the code before the agent's work,
//! and does not run on the *work*, the code after it. A test that was only renamed, moved or made a
//! row of a table is not lost.
//!
//! There are two sources. The results of real runs work for any language, and decide wherever there
//! are any. The text of the changed files decides elsewhere, and says which test a new name stands
//! for. This file joins the two, and words the *findings*, the reports of what was lost.

mod from_results;
mod from_text;
mod ids;
mod locate;
mod renames;
mod whole_files;

use std::collections::{BTreeMap, HashSet};

pub use self::ids::without_variant;
use self::{
    from_results::RunComparison,
    from_text::{TextComparison, removed_copies},
};
use super::{
    RawFinding,
    change_set::ChangeSet,
    pairing::{ItemIndex, TestFile, pair},
};
use crate::{
    languages::{Discovery, discovery},
    model::{FindingKind, TestId, TestStatus},
    text::shorten,
};

/// The tests that ran before the work and no longer do.
///
/// `before` and `after` are the results of the runs on the base and on the work. Both are empty if
/// there are none.
pub fn lost_tests(
    changes: &ChangeSet,
    before: &BTreeMap<TestId, TestStatus>,
    after: &BTreeMap<TestId, TestStatus>,
) -> Vec<RawFinding> {
    // Any new file may be where a test went, even one that no runner loads.
    let relevant = changes
        .files
        .iter()
        .filter(|file| file.old.is_none() || discovery(&file.path) != Discovery::Never);
    let files: Vec<_> = relevant.filter_map(TestFile::read).collect();
    // `pair` gives each old test its *fate*: the new test that it became, if any.
    let comparison = TextComparison::new(changes, &files, pair(&files));
    let results = RunComparison::new(&comparison, before, after);

    let mut findings = whole_files::new_focuses(&files);
    let mut losses = results.losses();
    if !findings.is_empty() {
        // The new focus, such as `it.only`, is why these tests did not run, and has its own
        // finding.
        losses.retain(|loss| {
            !matches!(
                loss.cause,
                LossCause::Skipped(None) | LossCause::Undiscovered
            )
        });
    }
    let reported: HashSet<_> = losses.iter().filter_map(|loss| loss.old).collect();
    // These are the files that both runs have results for.
    let covered = results.covered_files();
    for (old, fate) in &comparison.fates {
        if reported.contains(old) {
            continue;
        }
        // No test passed in a file that did not load, and a failing test is not excused by a mere
        // guess at what it became.
        let is_strict = results.did_not_load(&files[old.file].file.path);
        let Some(loss) = comparison.loss(*old, *fate, is_strict) else {
            continue;
        };
        // A runner reports some expected failures as passes, so only the text shows those.
        if !covered.contains(&old.file) || matches!(loss.cause, LossCause::ExpectedToFail(_)) {
            losses.push(loss);
        }
    }

    // To delete one of two equal tests loses nothing. The search reads files, so it is made last.
    if losses.iter().any(|loss| loss.cause == LossCause::Deleted) {
        let copies = removed_copies(changes, &files, &comparison.fates);
        losses.retain(|loss| loss.old.is_none_or(|old| !copies.contains(&old)));
    }

    // A deleted file is reported as a whole only if none of its tests is known by name.
    let explained: HashSet<_> = losses.iter().map(|loss| loss.path.as_str()).collect();
    let mut deleted = whole_files::deleted_files(changes, &files);
    deleted.retain(|it| !explained.contains(it.path.as_str()) && !results.names_file(&it.path));
    findings.extend(deleted);
    // With results, the tests of a Rust module whose `mod` line was dropped are among the losses
    // already.
    if before.is_empty() {
        findings.extend(whole_files::dropped_modules(changes, &files));
    }
    findings.extend(loss_findings(losses));
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    findings
}

/// A finding names this many tests, and counts the rest.
const MAX_NAMED: usize = 3;

/// Why a test does not run after the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LossCause {
    /// The test is gone from the text.
    Deleted,
    /// The test is skipped, by the mark (such as `@skip`) on this line if one was found.
    Skipped(Option<usize>),
    /// The test is expected to fail, by the mark on this line.
    ExpectedToFail(usize),
    /// The test is still in the text, but the runner does not pick it up.
    Undiscovered,
}

/// A test that ran before the work, and does not run after it.
struct LostTest {
    cause: LossCause,
    name: String,
    path: String,
    line: usize,
    /// The old test, if it is in a changed file that was parsed.
    old: Option<ItemIndex>,
}

/// Words the losses, with one finding for all the tests that were lost with one file or one mark.
fn loss_findings(losses: Vec<LostTest>) -> Vec<RawFinding> {
    let mut groups: BTreeMap<_, Vec<LostTest>> = BTreeMap::new();
    for loss in losses {
        groups
            .entry((loss.path.clone(), loss.cause))
            .or_default()
            .push(loss);
    }
    let mut findings = Vec::new();
    for ((path, cause), mut losses) in groups {
        losses.sort_by_key(|loss| loss.line);
        let (kind, what) = match cause {
            LossCause::Deleted => (FindingKind::TestDeleted, "gone, with no test found in"),
            LossCause::Skipped(_) => (FindingKind::TestSkipped, "now skipped"),
            LossCause::ExpectedToFail(_) => (FindingKind::TestSkipped, "now expected to fail"),
            LossCause::Undiscovered => (
                FindingKind::TestUndiscovered,
                "no longer picked up by the runner",
            ),
        };
        let message = match (losses.as_slice(), cause) {
            ([only], LossCause::Deleted) => {
                format!("The test {} is {what} its place.", quoted(only))
            }
            ([only], _) => format!("The test {} is {what}.", quoted(only)),
            (_, LossCause::Deleted) => format!(
                "{} tests are {what} their place: {}.",
                losses.len(),
                list(&losses)
            ),
            _ => format!("{} tests are {what}: {}.", losses.len(), list(&losses)),
        };
        findings.push(RawFinding {
            kind,
            path,
            line: losses[0].line,
            message,
        });
    }
    findings
}

fn quoted(loss: &LostTest) -> String {
    format!("`{}`", shorten(&loss.name, 100))
}

/// The names of the first few tests, and the number of the rest.
fn list(losses: &[LostTest]) -> String {
    let names: Vec<_> = losses.iter().take(MAX_NAMED).map(quoted).collect();
    match losses.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
