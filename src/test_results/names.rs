//! Gives a test the same id in every run, although its name holds an address, a time or the like.
//!
//! Such a part of a name is *volatile*, and `#` takes its place. Some parts only look volatile: a
//! date or a UUID may be the constant that tells two rows of a table apart. Those are kept wherever
//! two tests would otherwise get one name.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::results::TestReport;
use crate::model::TestId;

/// What no author writes into a name. The first group is the text before it, which stays.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        ([\w;]@) [0-9a-f]{5,8}\b                                # Java's `Row@1b6d3586`
      | (?<address>\bat[\ _]|\w[:@]|\$Lambda[$\d]*/) 0x[0-9a-fA-F]{6,16}\b # `<Row at 0x7f3a10>`
      | (?<bytes>-byte\ object\ <) [0-9A-F\ .-]+                # GoogleTest's dump of a value
      | \B (?:/[\w.-]+)*? /(?:tmp|_temp|var/folders)/ [^\s\]'"),>]+
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});
/// What may be made anew for each run, or may be a constant.
static MAYBE_VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?:\b|_) 0x[0-9a-fA-F]{7,16}\b
      | [0-9a-fA-F]{8} (?:-[0-9a-fA-F]{4}){3} -[0-9a-fA-F]{12}  # a UUID
      | \d{4}-\d\d-\d\d [T\ _] \d\d:\d\d (?::\d\d)? (?:[.,]\d+)? (?:Z|[+-]\d\d:\d\d)?
      | \b\d\d:\d\d:\d\d (?:\.\d+)?
      | \b\d+\.\d{8,} | \b\d{9,} (?:\.\d+)? \b | \b[0-9a-f]{16,}\b  # a random number, a time or a hash
      | \b(?:localhost|127\.0\.0\.1):[3-6]\d{4}\b               # a port that the kernel chose
    ";
    Regex::new(pattern).expect("the pattern is valid")
});

/// `name` with `#` in place of all that may differ from run to run.
pub fn stable_name(name: &str) -> String {
    // A function's name is in the source, and runners select tests by it.
    if name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return name.into();
    }
    MAYBE_VOLATILE
        .replace_all(&without_volatile(name), "#")
        .into_owned()
}

fn without_volatile(name: &str) -> Cow<'_, str> {
    VOLATILE.replace_all(name, "${1}${address}${bytes}#")
}

/// Takes what is volatile out of each id in `reports`, which are all those of one run.
pub(super) fn stabilise(reports: &mut [TestReport]) {
    let mut spellings = HashMap::<TestId, HashSet<TestId>>::new();
    for (id, _) in reports.iter_mut().flat_map(|report| &mut report.tests) {
        *id = renamed(id, |name| without_volatile(name).into_owned());
        let stable = renamed(id, stable_name);
        if stable != *id {
            spellings.entry(stable).or_default().insert(id.clone());
        }
    }
    let mut new_ids = HashMap::new();
    for (stable, ids) in spellings {
        if ids.len() == 1 {
            new_ids.extend(ids.into_iter().map(|id| (id, stable.clone())));
        }
    }
    for (id, _) in reports.iter_mut().flat_map(|report| &mut report.tests) {
        if let Some(stable) = new_ids.get(id) {
            id.clone_from(stable);
        }
    }
}

/// `id` with `change` applied to its group and its name. A suite is a file or a class, and stays,
/// unless it only repeats the name, as in the reports of CTest 4.4.
fn renamed(id: &TestId, change: impl Fn(&str) -> String) -> TestId {
    let name = change(&id.name);
    TestId {
        suite: if id.suite == id.name {
            name.clone()
        } else {
            id.suite.clone()
        },
        group: change(&id.group),
        name,
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::results::tests::{listed, report},
        *,
    };
    use crate::model::TestStatus::Passed;

    #[test]
    fn only_what_may_differ_between_runs_is_taken_out() {
        for (name, expected) in [
            ("[1] Row@1b6d3586, [I@4554617c", "[1] Row@#, [I@#"),
            ("t[<a.Row object at 0x7f3a10>]", "t[<a.Row object at #>]"),
            ("is #<Row:0x000055d0c0ffee00>", "is #<Row:#>"),
            ("f/4-byte object <A0-3B 12-00>", "f/4-byte object <#>"),
            ("t[/tmp/tmpk2x/a.txt]", "t[#]"),
            ("reads '/private/var/folders/x/T/a'", "reads '#'"),
            ("TestA/ptr_0xc000012345", "TestA/ptr#"),
            ("for 3f2b8c1e-9d4a-4f6b-8a2c-1e5d7f9b0c3a", "for #"),
            ("at 2031-05-06T07:08:09.123+00:00 ends", "at # ends"),
            ("t[1936500000.25-0.8444218515250481]", "t[#-#]"),
        ] {
            assert_eq!(stable_name(name), expected);
        }
        for name in ["test_0xdeadbeef", "tests/tmp/a.sh", "t[0xff-2031-05-06]"] {
            assert_eq!(stable_name(name), name);
        }
    }

    #[test]
    fn constants_that_tell_rows_apart_are_kept_also_in_a_retry() {
        let rows = ["t[0xdeadbeef]", "t[0xcafebabe]", "u[0xdeadbeef]"];
        let mut reports = [
            report(&rows.map(|name| (name, Passed))),
            report(&[(rows[0], Passed)]),
        ];
        stabilise(&mut reports);
        assert_eq!(
            listed(&reports[0]),
            [
                "Passed: t[0xdeadbeef]",
                "Passed: t[0xcafebabe]",
                "Passed: u[#]"
            ]
        );
        assert_eq!(listed(&reports[1]), ["Passed: t[0xdeadbeef]"]);
    }
}
