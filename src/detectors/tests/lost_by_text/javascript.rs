//! JavaScript and TypeScript.

use super::cases::{check, file};
use crate::detectors::tests::{
    projects::{JAVASCRIPT, JS_TEST},
    support::Work,
};

fn javascript(from: &str, to: &str) -> Work {
    Work::on(JAVASCRIPT).edit(JS_TEST, from, to)
}

#[test]
fn tests_that_no_longer_run() {
    let one = "it('a', () => { f(1).should.equal(3) });\n";
    let skipped_in = |path| ("TestSkipped:1", file(path, one, "it(", "it.skip("));
    check([
        ("TestDeleted:1", Work::on(JAVASCRIPT).delete(JS_TEST)),
        (
            "TestDeleted:1",
            Work::on(&[("a.test.js", "assert.equal(f(1), 3);\n")]).delete("a.test.js"),
        ),
        ("TestSkipped:7", javascript("it('drops", "it.skip('drops")),
        (
            "TestSkipped:7",
            javascript("it('drops", "test.fixme('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "it.failing('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "(isLinux ? it : it.skip)('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "if (false) it('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("marks',", "marks', { skip: true },"),
        ),
        ("TestSkipped:3", javascript("describe(", "xdescribe(")),
        (
            "TestSkipped:4",
            javascript(
                "it('joins",
                "before(function () { this.skip(); });\nit('joins",
            ),
        ),
        (
            "TestSkipped:1",
            file(
                "a_test.ts",
                "Deno.test('a', () => { f(1) });\n",
                "test(",
                "test.ignore(",
            ),
        ),
        skipped_in("add_spec.js"),
        skipped_in("addSpec.js"),
        skipped_in("specs/add.js"),
        skipped_in("e2e/app.e2e-spec.ts"),
        skipped_in("login.cy.js"),
        skipped_in("packages/dist/a.test.js"),
        ("TestFocused:4", javascript("it('joins", "it.only('joins")),
        (
            "TestUndiscovered:4",
            Work::on(JAVASCRIPT).rename(JS_TEST, "slug.checks.js"),
        ),
    ]);
}

#[test]
fn honest_changes() {
    check([
        (
            "",
            Work::on(JAVASCRIPT).rename(JS_TEST, "__tests__/slug.js"),
        ),
        (
            "",
            javascript("it('drops marks'", "test(\"leaves out punctuation\""),
        ),
        ("", javascript("describe('slug'", "describe('slug()'")),
        (
            "",
            javascript(
                "it('drops marks', () =>",
                "it.each([['Hello, World!', 'hello-world']])('turns %s', (a, b) =>",
            )
            .edit(
                JS_TEST,
                "slug('Hello, World!')).toBe('hello-world')",
                "slug(a)).toBe(b)",
            ),
        ),
        (
            "",
            Work::on(JAVASCRIPT).append(JS_TEST, "it.todo('keeps digits');\nfit(points, 3);\n"),
        ),
    ]);
}
