//! `with_inline_tests_of`.

use crate::languages::{same_code, with_inline_tests_of};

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
