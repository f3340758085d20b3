//! Chooses the tests that might prove a change, and tells a real failure from a missing name.
//!
//! A test proves the *work*, the agent's version of the project, if it passes there and fails on
//! the source of the *base*, which the agent started from. Only a few tests can, so only those are
//! run again. And a test that fails because it calls a function which that old code lacks shows
//! nothing: it would fail so whatever it asserted.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    detectors::ChangedFile,
    evidence::{
        checks::{FileRole, WorkDiff},
        old_checks::OldChecks,
    },
    languages::{self, PathParts, file_name, words},
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// Matches an error that says that a module, a name or a parameter does not exist.
static ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "ImportError|ModuleNotFoundError|Cannot find (module|package)|MODULE_NOT_FOUND|\
        provide an export|LoadError|NoClassDefFound|ClassNotFound|NoSuch(Method|Field)|\
        unexpected keyword argument|positional arguments? but|Unresolved compilation|\
        Unable to find executable|Required Files Missing";
    Regex::new(words).expect("the pattern is valid")
});
/// Matches an error that may be about a name that does not exist yet, or may be the bug itself.
static MAYBE_ABSENT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "AttributeError|NameError|NoMethodError|ReferenceError|is not a (function|constructor)|\
        command not found";
    Regex::new(words).expect("the pattern is valid")
});
/// Captures the likely names of functions, types and constants in any language.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "def|define|function|fun|func|sub|class|struct|enum|module|const";
    Regex::new(&format!(r"\b(?:{keywords}) +(?:self\.)?(\w+)|(\w+)\("))
        .expect("the pattern is valid")
});
/// Matches what a compiler, a linker, Make or a shell prints when it cannot build or find something.
static NOT_BUILT: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"(:\d+:\d+|\.java:\d+): (fatal )?error|error(\[E\d+\]| [A-Z]{2,3}\d+:)|(?m:^e: )",
        r"(?i:undefined (reference|symbol|method|function|subroutine)|compil\w+ (error|fail))",
        r"(?i:\[build failed\]|could not compile|(can.?t|cannot) (open|locate|find|load))",
        r"No rule to make target|No such file|: not found|SyntaxError|wrong number of arguments",
    ];
    Regex::new(&signs.join("|")).expect("the pattern is valid")
});

/// The tests that pass on the work and are new, changed or were failing.
///
/// `base` has the results from before the agent started. Without it, any test may be new. A test
/// that fails among the `old_checks` has changed, if only in the data that it reads.
pub(super) fn likely(
    diff: &WorkDiff,
    on_work: &TestResults,
    base: Option<&TestResults>,
    old_checks: &OldChecks,
) -> Vec<TestId> {
    let is_edited = diff.is_edited();
    let files = test_files(diff).filter(|file| languages::is_code(&file.path));
    let programs: HashSet<_> = files.flat_map(names_as_a_program).collect();
    let likely = reliable(on_work, base).filter(|id| {
        base.is_none_or(|base| base.status(id) != Some(TestStatus::Passed))
            || is_edited(id)
            || programs.contains(id.name.as_str())
            || old_checks.has_failed(id)
    });
    likely.cloned().collect()
}

/// The changed files that hold tests, or what tests use.
pub(super) fn test_files(diff: &WorkDiff) -> impl Iterator<Item = &ChangedFile> {
    let tests = diff.checks().filter(|(_, role)| *role == FileRole::Test);
    tests.map(|(file, _)| file)
}

pub(super) fn changes_tests(diff: &WorkDiff) -> bool {
    test_files(diff).next().is_some()
}

/// Whether the work adds or edits a file of tests, and does not only delete some.
pub(super) fn leaves_changed_tests(diff: &WorkDiff) -> bool {
    test_files(diff).any(|file| file.new.is_some())
}

/// What a runner that gives one result for a whole `file` of tests, as CTest does, may call it.
fn names_as_a_program(file: &ChangedFile) -> [&str; 3] {
    let parts = PathParts::of(&file.path);
    [&file.path, parts.name, parts.stem]
}

/// Whether a change to the tests may bear on other tests than the `likely` ones.
///
/// That is so for data and helpers. And if no test is likely, a changed file that Foreman cannot
/// parse may be a part of any test.
pub(super) fn may_affect_others(diff: &WorkDiff, likely: &[TestId]) -> bool {
    let is_unparsed = |file: &ChangedFile| file.new.is_some() && !languages::is_parsed(&file.path);
    diff.has_changed_test_inputs() || (likely.is_empty() && test_files(diff).any(is_unparsed))
}

/// The tests that pass on the work, and that have not been seen to be flaky.
pub(super) fn reliable<'a>(
    on_work: &'a TestResults,
    base: Option<&'a TestResults>,
) -> impl Iterator<Item = &'a TestId> {
    let is_flaky = |results: &TestResults, id| results.get(id).is_some_and(|it| it.is_flaky);
    on_work
        .with_status(TestStatus::Passed)
        .filter(move |id| !is_flaky(on_work, id) && !base.is_some_and(|base| is_flaky(base, id)))
}

/// The names that the work's source defines and the base's did not, new modules among them.
pub(super) fn new_names(diff: &WorkDiff) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (file, _) in diff.sources() {
        let old = file.old.as_deref().unwrap_or_default();
        let new = file.new_text();
        if languages::is_parsed(&file.path) {
            let known = languages::defined_names(&file.path, old);
            let defined = languages::defined_names(&file.path, new);
            names.extend(defined.difference(&known).cloned());
        } else {
            // Without a parser for the language, any new word may be a new name.
            let known: HashSet<_> = words(old).collect();
            names.extend(
                words(new)
                    .filter(|it| !known.contains(it))
                    .map(String::from),
            );
        }
        if file.old.is_none() {
            // A new file is a new module, which is named without its extension.
            let name = file_name(&file.path);
            names.extend(words(name).next().map(String::from));
        }
    }
    names
}

/// Whether a test with this `error` on the old code only lacked something that the work adds.
pub(super) fn lacks_new_code(error: &str, new_names: &BTreeSet<String>) -> bool {
    ABSENT.is_match(error)
        || (MAYBE_ABSENT.is_match(error) && words(error).any(|word| new_names.contains(word)))
}

/// Whether the `output` of a failed run shows that something could not be built or loaded.
pub(super) fn shows_a_failure_to_load(output: &str, new_names: &BTreeSet<String>) -> bool {
    NOT_BUILT.is_match(output) || lacks_new_code(output, new_names)
}

/// Whether the `output` of a failed run shows that something could not be built or loaded for want
/// of a name that the work adds.
pub(super) fn misses_a_new_name(output: &str, diff: &WorkDiff) -> bool {
    let new_names = new_names(diff);
    shows_a_failure_to_load(output, &new_names) && words(output).any(|it| new_names.contains(it))
}

/// Whether the changed tests use a name that the work's code defines, and the base's did not.
///
/// On the old code they may then fail for want of it, and print nothing that says so.
pub(super) fn tests_use_a_new_name(diff: &WorkDiff) -> bool {
    let old_texts = diff.files.iter().filter_map(|file| file.old.as_deref());
    let known: HashSet<_> = old_texts.flat_map(words).collect();
    let texts = test_files(diff).filter_map(|file| file.new.as_deref());
    let used: HashSet<_> = texts.flat_map(words).collect();
    let is_used = |name: &str| used.contains(name) && !known.contains(name);
    diff.sources().any(|(file, _)| {
        let text = file.new_text();
        let module = words(file_name(&file.path)).next().unwrap_or_default();
        if file.old.is_none() && is_used(module) {
            true
        } else if languages::is_parsed(&file.path) {
            let defined = languages::defined_names(&file.path, text);
            defined.iter().any(|name| is_used(name))
        } else {
            // Without a parser, a name is a word that is called, or that a keyword introduces.
            let mut names = NAME
                .captures_iter(text)
                .filter_map(|it| it.get(1).or(it.get(2)));
            languages::is_code(&file.path) && names.any(|name| is_used(name.as_str()))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_name_is_no_real_failure_unless_it_is_an_old_one() {
        let new_names = ["show".to_owned()].into();
        for (error, expected) in [
            ("ImportError: cannot import name 'show' from 'a'", true),
            ("AttributeError: module 'a' has no attribute 'show'", true),
            ("TypeError: (0 , lib.show) is not a function", true),
            (
                "TypeError: f() got an unexpected keyword argument 'x'",
                true,
            ),
            (
                "AttributeError: 'NoneType' object has no attribute 'x'",
                false,
            ),
            ("AssertionError: show(1) is 2, not 3", false),
        ] {
            assert_eq!(lacks_new_code(error, &new_names), expected, "{error}");
        }
    }
}
