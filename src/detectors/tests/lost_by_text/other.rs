//! Languages that are not parsed, and the wording.

use super::cases::check;
use crate::detectors::tests::{
    projects::{PY_TEST, PYTHON},
    support::Work,
};

#[test]
fn tests_in_other_languages() {
    let script = Work::on(&[
        ("tests/sum_test.sh", "./sum 1 2 | grep -qx 3\n"),
        ("tests/helper.sh", "cd ..\n"),
    ]);
    check([
        ("TestDeleted:1", script.clone().delete("tests/sum_test.sh")),
        (
            "",
            script
                .clone()
                .rename("tests/sum_test.sh", "tests/add_test.sh"),
        ),
        ("", script.delete("tests/helper.sh")),
    ]);
}

#[test]
fn tests_that_are_lost_together_are_one_finding() {
    let findings = Work::on(PYTHON).delete(PY_TEST).lost_tests(&[], &[]);
    let message =
        "2 tests are gone, with no test found in their place: `test_simple`, `test_compound`.";
    assert_eq!(findings[0].message, message);
}
