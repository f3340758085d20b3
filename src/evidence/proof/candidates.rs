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
    evidence::checks::WorkDiff,
    languages::{self, file_name, words},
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

/// The tests that pass on the work and are new, changed or were failing.
///
/// `base` has the results from before the agent started. Without it, any test may be new.
pub(super) fn likely(
    diff: &WorkDiff,
    on_work: &TestResults,
    base: Option<&TestResults>,
) -> Vec<TestId> {
    let edited: Vec<_> = diff.edited_checks().collect();
    let paths: HashSet<_> = edited.iter().map(|file| file.path.as_str()).collect();
    let texts = edited.iter().filter_map(|file| file.new.as_deref());
    // Not every runner names a test's file, so a test also counts if an edited file has its name.
    let words: HashSet<_> = texts.flat_map(words).collect();
    let likely = reliable(on_work, base).filter(|id| {
        base.is_none_or(|base| base.status(id) != Some(TestStatus::Passed))
            || paths.contains(id.file())
            || words.contains(id.function_name())
    });
    likely.cloned().collect()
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
        let new = file.new.as_deref().unwrap_or_default();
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
