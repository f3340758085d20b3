//! What is read from one or two versions of a file.
//!
//! These tests cover whether two texts are the same code, which names a file defines, and how the
//! inline tests of one version of a Rust file are put into another.

use crate::languages::{defined_names, same_code, with_inline_tests_of};

#[test]
fn layout_and_ordinary_comments_do_not_count() {
    for (path, old, new) in [
        (
            "a.py",
            "f('a', [1])\n",
            "\u{feff}# größe\r\nf(\r\n  \"a\",\r\n  [1,],\r\n)\r\n",
        ),
        ("a.py", "if a:\n  b()\n", "if a:\n\n    b()  # why\n"),
        ("a.js", "f('a');\ng();", "/** Docs. */\nf(\"a\")\ng()\n"),
        (
            "a.rs",
            "fn a() { f(1, 2); }",
            "/// Docs.\nfn a() {\n    f(\n1,\n2,\n);\n}\n",
        ),
        (
            "a.go",
            "package a\nfunc A() { f(); g() }\n",
            "package a\n\n// A does.\nfunc A() {\n\tf()\n\tg()\n}\n",
        ),
        (
            "A.java",
            "class A { int a; }",
            "/* A. */\nclass A {\n    int a;\n}\n",
        ),
        ("a.sh", "a\nb\n", "a  \r\n\r\nb"),
    ] {
        assert!(same_code(path, old, new), "{path}: {old:?} => {new:?}");
    }
}

#[test]
fn everything_else_does() {
    for (path, old, new) in [
        ("a.py", "assert a == 5", "assert a == \"5\""),
        ("a.py", "a = (2 + 3) * 4", "a = 2 + 3 * 4"),
        ("a.py", "a = (1,)", "a = (1)"),
        ("a.py", "a = 'x y'", "a = 'x  y'"),
        ("a.py", "if a:\n  b()\nc()\n", "if a:\n  b()\n  c()\n"),
        ("a.py", "a = b", "a = b  # noqa"),
        ("a.py", "'''>>> f()\n1'''", "'''>>> f()\n2'''"),
        (
            "a.js",
            "function f() { return a }",
            "function f() { return\na }",
        ),
        ("a.ts", "f()", "// @ts-ignore\nf()"),
        (
            "a.rs",
            "/// ```\n/// f(1);\n/// ```\nfn f() {}",
            "/// ```\n/// f(2);\n/// ```\nfn f() {}",
        ),
        ("a.go", "package a\n", "//go:build never\n\npackage a\n"),
        (
            "a.go",
            "package a\nfunc E() {\n// Output:\n// 1\n}\n",
            "package a\nfunc E() {\n// Output:\n// 2\n}\n",
        ),
        ("a.sh", "grep 3.14", "grep 2.71"),
        ("a.yml", "a:\n  b: 1", "a:\nb: 1"),
    ] {
        assert!(!same_code(path, old, new), "{path}: {old:?} => {new:?}");
    }
}

#[test]
fn the_names_that_the_product_defines() {
    for (path, text, expected) in [
        (
            "a.py",
            "import os\nA = 1\nclass B:\n  c = 2\n  def d(self, x):\n    y = 1\n    self.e = y\n",
            "A B c d e",
        ),
        (
            "a.js",
            "const fs = require('fs');\nexports.a = () => { let x; };\nclass B { c = 1; d() {} }\nmodule.exports = { e, f: 1 };",
            "B a c d e f",
        ),
        (
            "a.ts",
            "export interface A { b: string }\nexport enum C { D }\nexport const e = 1;\nexport { x as f };",
            "A C D b e f",
        ),
        (
            "a.rs",
            "const A: u8 = 1;\nstruct B { c: u8 }\nenum D { E }\nfn f() { let x = 1; }\n#[cfg(test)]\nfn g() {}",
            "A B D E c f",
        ),
        (
            "a.go",
            "package a\nconst A = 1\ntype B struct{ C int }\nfunc (b B) D() { x := 1 }\n",
            "A B C D",
        ),
        (
            "A.java",
            "class A { int b; void c() { int x; } enum D { E } }",
            "A D E b c",
        ),
        ("test_a.py", "def helper(): pass\n", ""),
    ] {
        let names: Vec<_> = defined_names(path, text).into_iter().collect();
        assert_eq!(names.join(" "), expected, "{path}");
    }
}

/// Checks that `code` with the inline tests of `tests` is `expected`, apart from layout.
fn assert_spliced(code: &str, tests: &str, expected: &str) {
    let spliced = with_inline_tests_of("src/lib.rs", code, tests).unwrap();
    assert!(same_code("src/lib.rs", &spliced, expected), "{spliced}");
}

#[test]
fn the_tests_of_one_version_go_with_the_code_of_the_other() {
    assert_spliced(
        "fn new() {}\n/// Tests.\n#[cfg(test)]\nmod tests { fn new_test() {} }\n",
        "fn old() {}\n#[cfg(test)]\nmod old_tests;\n#[tokio::test]\nasync fn a() {}\n",
        "fn new() {}\n#[cfg(test)]\nmod old_tests;\n#[tokio::test]\nasync fn a() {}\n",
    );
    assert_spliced("fn a() {}\n#[test]\nfn b() {}", "fn c() {}", "fn a() {}");
}

#[test]
fn a_nested_test_stays_in_its_module_or_impl() {
    assert_spliced(
        "pub mod a { fn new() {} }\nimpl B { fn new() {} }\n",
        "mod a { #[test] fn t() {} }\nimpl B { #[cfg(all(test, unix))] fn u() {} }\nmod gone { #[test] fn v() {} }",
        "pub mod a { fn new() {} #[test] fn t() {} }\nimpl B { fn new() {} #[cfg(all(test, unix))] fn u() {} }\n",
    );
}

#[test]
fn the_same_tests_leave_the_code_as_it_is() {
    let code = "\u{feff}#[test]\r\nfn t() {}\r\nfn new() {}\r\n";
    let spliced = with_inline_tests_of("a.rs", code, "fn old() {}\n#[test]\nfn t() {}\n");
    assert_eq!(spliced.as_deref(), Some(code));
}

#[test]
fn without_inline_tests_there_is_nothing_to_splice() {
    assert_eq!(
        with_inline_tests_of("a.rs", "#[cfg(not(test))] fn a() {}", "fn b() {}"),
        None
    );
    assert_eq!(with_inline_tests_of("a.py", "def test_a(): pass", ""), None);
}
