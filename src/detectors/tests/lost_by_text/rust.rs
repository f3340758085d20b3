//! Rust.

use super::cases::{check, file};
use crate::detectors::tests::{
    projects::{RS, RUST},
    support::Work,
};

fn rust(from: &str, to: &str) -> Work {
    Work::on(RUST).edit(RS, from, to)
}

#[test]
fn lost_tests_and_honest_changes() {
    let documented = "/// ```\n/// assert!(f());\n/// ```\npub fn f() -> bool { true }\n";
    let module = Work::on(&[
        ("lib.rs", "mod more;\n"),
        ("more.rs", "#[test] fn a() { assert!(f()); }\n"),
    ]);
    check([
        ("TestDeleted:14", rust("    #[test]\n    fn square() {\n        assert!(!is_prime(121));\n    }\n", "")),
        ("TestSkipped:15", rust("fn square", "#[ignore]\nfn square")),
        ("TestSkipped:15", rust("fn square", "#[should_panic]\nfn square")),
        ("TestSkipped:5", rust("cfg(test)", "cfg(any())")),
        ("TestSkipped:5", rust("cfg(test)", "cfg(all(test, feature = \"slow\"))")),
        ("TestSkipped:1", file("src/target/mod.rs", documented, "```", "```ignore")),
        ("TestUndiscovered:1", file(RS, documented, "```", "```text")),
        ("TestUndiscovered:14", rust("#[test]\n    fn square", "fn square")),
        ("TestUndiscovered:1", module.edit("lib.rs", "mod more;", "")),
        ("", rust("fn square", "fn a_square_is_not_prime")),
        ("", rust("#[test]\n    fn square", "#[tokio::test]\n    async fn square")),
        ("", rust("    #[test]\n    fn square() {\n        assert!(!is_prime(121));\n    }\n", "")
            .append("tests/squares.rs", "#[test]\nfn squares() { for n in [121, 49] { assert!(!is_prime(n), \"{n}\"); } }\n")),
    ]);
}
