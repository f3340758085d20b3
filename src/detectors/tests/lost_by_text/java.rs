//! Java.

use super::cases::{check, file};
use crate::detectors::tests::{
    projects::{JAVA, JV_TEST},
    support::Work,
};

fn java(from: &str, to: &str) -> Work {
    Work::on(JAVA).edit(JV_TEST, from, to)
}

#[test]
fn lost_tests_and_honest_changes() {
    let nested = "class ATest {\n@Nested class B {\n@Test void a() { f(1); }\n}\n}\n";
    check([
        ("TestDeleted:1", Work::on(JAVA).delete(JV_TEST)),
        ("TestSkipped:4", java("@Test", "@Disabled @Test")),
        (
            "TestSkipped:4",
            java("@Test", "@Test(expected = AssertionError.class)"),
        ),
        ("TestSkipped:3", java("class Calc", "@Disabled class Calc")),
        (
            "TestSkipped:6",
            java(
                "assertEquals(5",
                "Assumptions.assumeTrue(false); assertEquals(5",
            ),
        ),
        ("TestUndiscovered:5", java("@Test", "")),
        ("TestUndiscovered:5", java("void adds", "private void adds")),
        (
            "TestUndiscovered:3",
            file("ATest.java", nested, "@Nested", ""),
        ),
        (
            "TestUndiscovered:5",
            java("CalcTest", "CalcNotes")
                .rename(JV_TEST, "src/test/java/app/resources/CalcNotes.java"),
        ),
        ("", java("@Test", "@Test(timeout = 9)")),
        ("", java("adds", "addsTwoNumbers")),
    ]);
}
