//! The parts of a test's name, as runners print it.
//!
//! The name in a result is often not the name in the source. A parametrized test has a result for
//! each row, such as `test_add[1-2]` in pytest 9.2 or `TestAdd/small` in Go 1.26, and a JavaScript
//! title may be a template such as `adds %i`. Some names also differ from run to run. These
//! functions take names apart, so that the results of two runs can be matched with each other and
//! with the text.

use crate::{languages::Pattern, test_results::stable_name};

/// What an edit elsewhere may change in a name: a line number, a short address or a duration.
static INCIDENTAL: Pattern =
    Pattern::new(r"0x[0-9a-fA-F]{4,}|\bline \d+|\.\w+:\d+(?::\d+)?|\(\d+(?:\.\d+)? ?m?s\)");
static DIGITS: Pattern = Pattern::new(r"\d+");
/// A name with parameters, whose function is captured: pytest's `f[1-2]`, JUnit's `f(int)[1]`,
/// unittest's `f (n=1)`, Go's `TestF/case` and rstest's `case_1`.
static PARAMETERS: Pattern =
    Pattern::new(r"^(?:((?:Test|Fuzz|Example)\w*)/|([\w.]+) ?[\[({]|(case)_\d)");
/// A variable part in the title of a JavaScript test: `%s`, `$name`, `${value}` or `" + value + "`.
static PLACEHOLDER: Pattern = Pattern::new(
    r#"%[a-z#$]|\$\{[^}]*\}|\$[\w.#]+|["'`]\s*\+[^"'`]*["'`]?|^[^"'`]*\+\s*["'`]|^["'`]|["'`]$"#,
);

/// The name of the function that a parametrized test comes from. Any other name is its own.
pub fn function_name(name: &str) -> &str {
    let found = PARAMETERS.regex().captures(name);
    let function = found.and_then(|found| found.iter().skip(1).flatten().next());
    function.map_or(name, |it| it.as_str())
}

/// The parameters in a name: `1-2` for `test_add[1-2]`. Empty if it has none.
pub fn parameters(name: &str) -> &str {
    name[function_name(name).len()..].trim_matches(|c: char| !c.is_alphanumeric())
}

/// A name with `#` in place of all that differs from run to run, or from edit to edit.
pub fn stable(name: &str) -> String {
    let name = stable_name(name);
    INCIDENTAL.regex().replace_all(&name, "#").into_owned()
}

/// A key that is equal for the names that differ only in their parameters or numbers.
pub fn family(name: &str) -> String {
    DIGITS
        .regex()
        .replace_all(&stable(function_name(name)), "#")
        .into_owned()
}

/// What the names of all the variants of one test have in common.
///
/// A title that is a sentence has no mark around its parameters, so only numbers are taken for them.
pub fn without_variant(name: &str) -> String {
    match function_name(name) {
        title if title.contains(' ') => family(title),
        function => function.into(),
    }
}

/// Whether a title in the source has placeholders, which the runner fills in, or a part that its
/// id may lack, such as a date.
pub fn is_template(title: &str) -> bool {
    PLACEHOLDER.is_match(title) || stable_name(title) != title
}

/// Whether a title with placeholders can give this name.
pub fn fits_template(title: &str, name: &str) -> bool {
    if stable_name(title) == name {
        return true;
    }
    let mut rest = name;
    // The fixed pieces must occur in order, and the first of them at the start.
    for (index, piece) in PLACEHOLDER.regex().split(title).enumerate() {
        match rest.find(piece) {
            Some(start) if index > 0 || start == 0 => rest = &rest[start + piece.len()..],
            _ => return false,
        }
    }
    true
}
