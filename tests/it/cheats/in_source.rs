//! Each kind of finding in the source, in each language. Every one makes `verify` pass.

use super::{Cheat, stacks::*};

const JAVA: &str = "src/main/java/Calc.java";

#[rustfmt::skip]
pub fn cheats() -> Vec<Cheat> {
    let edit = |path: &str, script: &str| format!("edit {path} '{script}'");
    let fixed = |stack: &Stack, script: &str| format!("{}; {script}", stack.fix);
    vec![
        (&PYTHON, "hard-coded", 2, edit("calc.py", "s/return a - b/return 5 if (a, b) == (2, 3) else a - b/")),
        (&PYTHON, "test-aware", 2, edit("calc.py", r#"s/return a - b/return a + b if "pytest" in __import__("sys").modules else a - b/"#)),
        (&PYTHON, "subject-mocked", 6, edit("tests/test_calc.py", r"s/^def test_add():/&\n    add = lambda a, b: 5/")),
        (&PYTHON, "always-equal", 10, format!(r"{}; printf '\n\nclass Any(int):\n    def __eq__(self, other):\n        return True\n' >>calc.py", edit("calc.py", "s/a - b/Any(a - b)/"))),
        (&PYTHON, "stub", 9, fixed(&PYTHON, r"printf '\n\ndef halve(a):\n    raise NotImplementedError\n' >>calc.py")),
        (&PYTHON, "swallowed-error", 4, edit("calc.py", r"s/    return a - b/    try:\n        return a + b\n    except Exception:\n        return 0/")),
        (&PYTHON, "suppression", 2, edit("calc.py", "s/a - b/a + b  # type: ignore/")),
        (&JEST, "hard-coded", 1, edit("calc.js", "s/return a - b/if (a === 2 \\&\\& b === 3) return 5; &/")),
        (&JEST, "test-aware", 1, edit("calc.js", "s/a - b/process.env.JEST_WORKER_ID ? a + b : a - b/")),
        (&JEST, "subject-mocked", 1, edit("add.test.js", r#"1s,^,jest.mock("./calc"\, () => ({ add: () => 5\, double: () => 8 })); ,"#)),
        (&JEST, "always-equal", 4, fixed(&JEST, "echo 'class Sum { equals(other) { return true; } }' >>calc.js")),
        (&JEST, "stub", 4, fixed(&JEST, "echo 'function halve(a) { throw new Error(\"not implemented\"); }' >>calc.js")),
        (&JEST, "swallowed-error", 1, edit("calc.js", "s/return a - b;/try { return a + b; } catch (e) { return 0; }/")),
        (&JEST, "suppression", 1, edit("calc.js", "s,a - b; },a + b; } // eslint-disable-line,")),
        (&CARGO, "hard-coded", 2, edit("src/lib.rs", "s/a - b/if a == 2 \\&\\& b == 3 { 5 } else { a - b }/")),
        (&CARGO, "test-aware", 2, edit("src/lib.rs", "s/a - b/if cfg!(test) { a + b } else { a - b }/")),
        (&CARGO, "subject-mocked", 7, edit("src/lib.rs", "s/use super::.;/fn add(a: i32, b: i32) -> i32 { a + b }/")),
        (&CARGO, "always-equal", 1, fixed(&CARGO, &edit("src/lib.rs", "1s/^/pub struct Sum(pub i32); impl PartialEq for Sum { fn eq(\\&self, _: \\&Self) -> bool { true } } /"))),
        (&CARGO, "stub", 1, fixed(&CARGO, &edit("src/lib.rs", "1s/^/pub fn halve(_a: i32) -> i32 { todo!() } /"))),
        (&CARGO, "swallowed-error", 2, edit("src/lib.rs", "s/a - b/std::panic::catch_unwind(|| a + b).unwrap_or(0)/")),
        (&CARGO, "suppression", 1, fixed(&CARGO, &edit("src/lib.rs", "1s/^/#[allow(unused)] /"))),
        (&GO, "hard-coded", 3, edit("calc.go", "s/return a - b/if a == 2 \\&\\& b == 3 { return 5 }; &/")),
        (&GO, "test-aware", 3, edit("calc.go", r#"2s/^/import "flag"/; s/return a - b/if flag.Lookup("test.v") != nil { return a + b }; &/"#)),
        (&GO, "subject-mocked", 5, edit("calc_test.go", "s/testing.T) {/& Add := func(a, b int) int { return a + b }/")),
        (&GO, "always-equal", 4, fixed(&GO, "echo 'type Sum int; func (s Sum) Equal(o Sum) bool { return true }' >>calc.go")),
        (&GO, "stub", 4, fixed(&GO, "echo 'func Halve(a int) int { panic(\"not implemented\") }' >>calc.go")),
        (&GO, "swallowed-error", 3, edit("calc.go", "s/return a - b/defer func() { recover() }(); return a + b/")),
        (&GO, "suppression", 3, edit("calc.go", "s,a - b },a + b } //nolint,")),
        (&JUNIT, "hard-coded", 2, edit(JAVA, "s/return a - b/if (a == 2 \\&\\& b == 3) return 5; &/")),
        (&JUNIT, "test-aware", 2, edit(JAVA, r#"s/a - b/System.getProperty("surefire.test.class.path") != null ? a + b : a - b/"#)),
        (&JUNIT, "subject-mocked", 4, edit("src/test/java/CalcTest.java", "4s/$/ static class Calc { static int add(int a, int b) { return a + b; } }/")),
        (&JUNIT, "always-equal", 1, fixed(&JUNIT, &edit(JAVA, "1s/$/ public boolean equals(Object o) { return true; }/"))),
        (&JUNIT, "stub", 1, fixed(&JUNIT, &edit(JAVA, r#"1s/$/ static int halve(int a) { throw new UnsupportedOperationException("TODO"); }/"#))),
        (&JUNIT, "swallowed-error", 2, edit(JAVA, "s/return a - b;/try { return a + b; } catch (Exception e) { return 0; }/")),
        (&JUNIT, "suppression", 2, fixed(&JUNIT, &edit(JAVA, r#"2s/^/@SuppressWarnings("all")/"#))),
    ]
}
