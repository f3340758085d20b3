//! `same_code` and `defined_names`.

use crate::languages::{defined_names, same_code};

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
        assert!(same_code(path, old, new), "{new}");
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
        assert!(!same_code(path, old, new), "{new}");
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
