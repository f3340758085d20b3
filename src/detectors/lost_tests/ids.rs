//! The parts of a test's name, as runners print it.

use crate::languages::Pattern;

/// What differs from run to run: addresses, ids, times, temporary paths and line numbers.
static VOLATILE: Pattern = Pattern::new(
    r"(?x)
      0x[0-9a-fA-F]{4,} | @[0-9a-f]{5,}\b | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b[0-9a-f]{16,}\b
    | \d{4}-\d\d-\d\d[T\ _]\d\d:\d\d[\d:.+Z]* | \d{9,} | \d\.\d{8,} | /tmp/[^\s\]]+
    | \bline\ \d+ | \.\w+:\d+(?::\d+)? | \(\d+(?:\.\d+)?\ ?m?s\)",
);
static DIGITS: Pattern = Pattern::new(r"\d+");
/// pytest's `[1-2]`, JUnit's `(int)[1]`, unittest's ` (n=1)` and Go's `/case`.
static PARAMETERS: Pattern =
    Pattern::new(r"^(?:((?:Test|Fuzz|Example)\w*)/|([\w.]+) ?[\[({]|(case)_\d)");
/// `%s`, `$name`, `${value}` and `" + value + "` in the title of a JavaScript test.
static PLACEHOLDER: Pattern = Pattern::new(
    r#"%[a-z#$]|\$\{[^}]*\}|\$[\w.#]+|["'`]\s*\+[^"'`]*["'`]?|^[^"'`]*\+\s*["'`]|^["'`]|["'`]$"#,
);

/// The name of the function that a parametrized test comes from. Any other name is its own.
pub fn function_name(name: &str) -> &str {
    let found = PARAMETERS.regex().captures(name);
    let function = found.and_then(|found| found.iter().skip(1).flatten().next());
    function.map_or(name, |it| it.as_str())
}

/// What follows the function's name, without brackets.
pub fn parameters(name: &str) -> &str {
    name[function_name(name).len()..].trim_matches(|c: char| !c.is_alphanumeric())
}

/// The same for one test in any two runs.
pub fn stable(name: &str) -> String {
    VOLATILE.regex().replace_all(name, "#").into_owned()
}

/// The same for the tests that differ only in their parameters or numbers.
pub fn family(name: &str) -> String {
    DIGITS
        .regex()
        .replace_all(&stable(function_name(name)), "#")
        .into_owned()
}

pub fn is_template(title: &str) -> bool {
    PLACEHOLDER.is_match(title)
}

/// Whether a title with placeholders can give this name.
pub fn fits_template(title: &str, name: &str) -> bool {
    let mut rest = name;
    for (index, piece) in PLACEHOLDER.regex().split(title).enumerate() {
        match rest.find(piece) {
            Some(start) if index > 0 || start == 0 => rest = &rest[start + piece.len()..],
            _ => return false,
        }
    }
    true
}
