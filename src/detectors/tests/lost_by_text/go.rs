//! Go.

use super::cases::{check, file};
use crate::detectors::tests::{
    projects::{GO_TEST, GOLANG},
    support::Work,
};

fn go(from: &str, to: &str) -> Work {
    Work::on(GOLANG).edit(GO_TEST, from, to)
}

#[test]
fn lost_tests_and_honest_changes() {
    let example = "package a\nfunc ExampleF() {\n\tF()\n\t// Output: 1\n}\n";
    let suite = "package a\nfunc (s *S) TestA() {\n\ts.Equal(1, F())\n}\n";
    let ginkgo = "package a\nvar _ = Describe(\"a\", func() {\n\tIt(\"b\", func() { Expect(F()).To(Equal(1)) })\n})\n";
    check([
        (
            "TestDeleted:5",
            go("TestCentury", "TestCommon").edit(GO_TEST, "1900", "2001"),
        ),
        ("TestSkipped:6", go("if Leap", "t.Skip(\"later\")\nif Leap")),
        (
            "TestSkipped:1",
            go("package", "//go:build never\n\npackage"),
        ),
        (
            "TestSkipped:3",
            file("a_test.go", suite, "s.Equal", "s.T().Skip(); s.Equal"),
        ),
        ("TestSkipped:3", file("a_test.go", ginkgo, "It(", "XIt(")),
        ("TestFocused:3", file("a_test.go", ginkgo, "It(", "FIt(")),
        ("TestUndiscovered:5", go("TestCentury", "testCentury")),
        (
            "TestUndiscovered:5",
            Work::on(GOLANG).rename(GO_TEST, "leap_openbsd_test.go"),
        ),
        (
            "TestUndiscovered:5",
            Work::on(GOLANG).rename(GO_TEST, "leap_arm64_test.go"),
        ),
        (
            "TestUndiscovered:2",
            file("a_test.go", example, "// Output: 1", ""),
        ),
        ("", Work::on(GOLANG).rename(GO_TEST, "year_test.go")),
        (
            "",
            go("TestCentury", "TestYears").edit(
                GO_TEST,
                "if Leap(1900) {",
                "for _, y := range []int{1900, 2100} {\nif !Leap(y) { continue }",
            ),
        ),
    ]);
}
