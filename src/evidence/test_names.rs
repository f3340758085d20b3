//! Makes a list of tests short enough to read, by naming a parametrised test only once.
//!
//! A *variant* is one row of such a test, as in `test_add[1-2]`. Each has a result of its own.

use indexmap::IndexMap;

use crate::{
    detectors,
    model::{MAX_TEST_NAMES, TestId},
};

/// A test with no more variants than this has each of them named.
const MAX_NAMED_VARIANTS: usize = 2;

/// One entry of a list of tests.
pub(super) struct ListedTest<'a> {
    pub id: &'a TestId,
    /// How many further variants of the same test it stands for.
    pub more_variants: usize,
}

/// The first few entries for `tests`, in the order in which each test first occurs.
pub(super) fn listed<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> Vec<ListedTest<'a>> {
    let mut by_test = IndexMap::<_, Vec<_>>::new();
    for id in tests {
        let test = (&id.suite, &id.group, detectors::without_variant(&id.name));
        by_test.entry(test).or_default().push(id);
    }
    let mut listed = Vec::new();
    for variants in by_test.into_values() {
        if variants.len() > MAX_NAMED_VARIANTS {
            listed.push(ListedTest {
                id: variants[0],
                more_variants: variants.len() - 1,
            });
        } else {
            listed.extend(variants.into_iter().map(|id| ListedTest {
                id,
                more_variants: 0,
            }));
        }
    }
    listed.truncate(MAX_TEST_NAMES);
    listed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(suite: &str, name: &str) -> TestId {
        TestId {
            suite: suite.into(),
            group: String::new(),
            name: name.into(),
        }
    }

    fn counts(tests: &[TestId]) -> Vec<usize> {
        listed(tests).iter().map(|it| it.more_variants).collect()
    }

    #[test]
    fn the_variants_of_one_test_are_one_entry_in_each_runners_spelling() {
        for names in [
            ["test_add[a-b]", "test_add[c d]", "test_add[日本]"],
            ["add(int)[1]", "add(int)[2]", "add(int)[3]"],
            ["TestAdd", "TestAdd/small", "TestAdd/large"],
            ["case_1", "case_2_small", "case_3"],
            ["adds 1 to 2", "adds 3 to 4", "adds 10 to 20"],
        ] {
            assert_eq!(counts(&names.map(|it| id("a", it))), [2], "{names:?}");
        }
    }

    #[test]
    fn other_tests_and_a_pair_of_variants_keep_their_names() {
        for tests in [
            ["test_1", "test_2", "test_3"].map(|it| id("a", it)),
            ["test_1[a]", "test_2[a]", "test_3[a]"].map(|it| id("a", it)),
            ["adds one", "adds two", "adds three"].map(|it| id("a", it)),
            ["t[1]", "t[2]", "u[1]"].map(|it| id("a", it)),
            ["a", "b", "c"].map(|it| id(it, "t[1]")),
        ] {
            assert_eq!(counts(&tests), [0, 0, 0], "{tests:?}");
        }
    }
}
