//! Reads Python's requirements, such as `attrs>=23`, from the files that list them.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

static WITH_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^\s+|["'])([A-Za-z][\w.-]*(?:\[[\w, -]+\])? *[<>=!~]=? *\d[^"'#\n]*)"#)
        .expect("the pattern is valid")
});
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@#(])").expect("the pattern is valid")
});

/// Those in `setup.py` or `setup.cfg`. One without a version looks like any other word there.
pub(super) fn with_versions(text: &str) -> BTreeSet<String> {
    let found = WITH_VERSION.captures_iter(text);
    let found = found.map(|found| found[1].trim().to_owned());
    // `name=1` is a setting.
    found
        .filter(|it| it.contains(['<', '>', '!', '~']) || it.contains("=="))
        .collect()
}

/// Those in the lists of `pyproject.toml` at these places.
pub(super) fn in_pyproject(text: &str, places: &[&str]) -> BTreeSet<String> {
    let document: Value = toml::from_str(text).unwrap_or_default();
    let mut lists = Vec::new();
    for value in places.iter().filter_map(|place| document.pointer(place)) {
        match value {
            Value::Object(groups) => lists.extend(groups.values()),
            list => lists.push(list),
        }
    }
    let items = lists.into_iter().filter_map(Value::as_array).flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
}

pub(super) fn in_requirements_file(text: &str) -> BTreeSet<String> {
    text.lines().map(|line| line.trim().to_owned()).collect()
}

/// The packages that `requirements` name, each in one spelling.
pub(super) fn names(requirements: &BTreeSet<String>) -> BTreeSet<String> {
    let found = requirements.iter().filter_map(|it| NAME.captures(it));
    found
        .map(|found| found[1].to_lowercase().replace(['_', '.'], "-"))
        .collect()
}
