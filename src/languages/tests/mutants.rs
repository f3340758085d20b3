//! Which deliberate faults are made in a piece of code, and in which order.
//!
//! Every mutant must still parse, and a file with Windows line ends must give the same ones.

use std::collections::BTreeSet;

use crate::languages::{Source, mutants};

/// The descriptions of the mutants of some lines. Each mutant must still parse.
fn described(path: &str, text: &str, lines: impl IntoIterator<Item = usize>) -> Vec<String> {
    let lines: BTreeSet<_> = lines.into_iter().collect();
    let on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let plain = descriptions(path, text, &lines);
    assert_eq!(plain, descriptions(path, &on_windows, &lines), "{text}");
    plain
}

fn descriptions(path: &str, text: &str, lines: &BTreeSet<usize>) -> Vec<String> {
    let mut descriptions = Vec::new();
    for mutant in mutants(path, text, lines) {
        let mut broken = text.to_owned();
        broken.replace_range(mutant.range, &mutant.replacement);
        assert!(
            !Source::parse(path, &broken).unwrap().has_errors(),
            "{broken}"
        );
        descriptions.push(mutant.description);
    }
    descriptions
}

#[test]
fn each_function_is_covered_before_any_is_covered_twice() {
    let text = "import a\ndef f(x: Literal['a']):\n    '''Docs.'''\n    log.info('größe')\n    if x < 2:\n        raise Bad('no')\ndef g(x):\n    return 'é' if x else x + y\ndef h():\n    return None\n";
    let expected = [
        "emptied `f`, to return `None`",
        "emptied `g`, to return `None`",
        "changed `<` to `>=`",
        "negated `x`",
        "changed `+` to `-`",
        "changed `2` to `3`",
        "changed `'é'` to `'éXX'`",
    ];
    assert_eq!(described("a.py", text, 1..=10), expected);
    assert_eq!(described("a.py", text, [1, 10]), [""; 0]);
}

#[test]
fn each_language_returns_its_own_default() {
    let cases: [(&str, &str, &[&str]); 5] = [
        (
            "a.ts",
            "const f = (a: 1): boolean => a === b;",
            &[
                "emptied `f`, to return `undefined`",
                "changed `===` to `!==`",
            ],
        ),
        (
            "a.rs",
            "fn f(a: A) -> Result<Vec<u8>> { g(a.0, 255u8) }\n#[test] fn t() { g(1) }",
            &[
                "emptied `f`, to return `Ok(Vec::new())`",
                "changed `255u8` to `254u8`",
            ],
        ),
        (
            "a.rs",
            "fn f() -> Unknown { g(true) }",
            &["changed `true` to `false`"],
        ),
        (
            "a.go",
            "package a\nfunc F() (T, error) { return g(a && b) }\n",
            &[
                "emptied `F`, to return `*new(T),nil`",
                "changed `&&` to `||`",
            ],
        ),
        (
            "A.java",
            "class A { @Max(3) int f() { return a * b; } boolean g() { return false; } }",
            &[
                "emptied `f`, to return `0`",
                "changed `false` to `true`",
                "changed `*` to `/`",
            ],
        ),
    ];
    for (path, text, expected) in cases {
        assert_eq!(described(path, text, 1..=2), expected, "{text}");
    }
}

#[test]
fn tests_and_other_languages_have_none() {
    assert_eq!(
        described("test_a.py", "def test_a():\n    assert f() == 1\n", 1..=2),
        [""; 0]
    );
    assert_eq!(described("a.rb", "def f = 1\n", [1]), [""; 0]);
}
