//! Reads the names and versions of the packages in a manifest or a lockfile, whatever its format.
//!
//! The table gives each file a [`Listing`]: a few patterns that are tried on each of its lines. A
//! document whose layout is free is first *flattened* to a line for each value, with the keys that
//! lead to it. So `{"dependencies": {"a": "^1"}}` becomes `dependencies a = ^1`.
//!
//! | Group in a pattern | Captures |
//! | --- | --- |
//! | `name` | A package |
//! | `version` | The version of the package named last, on this line or an earlier one |
//! | `indirect` | A mark that only another package needs this one |
//! | `own` | The name of the package that the file itself describes |

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::Regex;
use serde_json::Value;

/// A pattern sees only this much of a line, which keeps the time linear in the size of the file.
const MAX_LINE_BYTES: usize = 1000;

/// How a file lists packages, with the patterns that find them.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    /// It lists none, or none that another file does not list better.
    Nothing,
    InText(&'static [&'static str]),
    InJson(&'static [&'static str]),
    InToml(&'static [&'static str]),
    InXml(&'static [&'static str]),
}

/// What one file lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ListedPackages {
    /// The versions of each package, or ranges of them. There are none if the file gives none.
    pub versions: BTreeMap<String, BTreeSet<String>>,
    pub indirect: BTreeSet<String>,
    pub own: BTreeSet<String>,
}

/// Reads files by their listings, and compiles each pattern only once.
#[derive(Default)]
pub struct ListingReader {
    compiled: HashMap<&'static [&'static str], Vec<Regex>>,
}

impl ListingReader {
    /// The packages in `text`. `None` if it is a document that does not parse.
    pub fn read(&mut self, listing: Listing, text: &str) -> Option<ListedPackages> {
        let mut found = ListedPackages::default();
        let (Listing::InText(patterns)
        | Listing::InJson(patterns)
        | Listing::InToml(patterns)
        | Listing::InXml(patterns)) = listing
        else {
            return Some(found);
        };
        let patterns = self.compiled.entry(patterns).or_insert_with(|| {
            let compile = |it: &&str| Regex::new(it).expect("the table's pattern is valid");
            patterns.iter().map(compile).collect()
        });
        let mut named_last = None;
        let mut visit = |line: &str| {
            let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
            for pattern in patterns.iter() {
                found.add_matches(pattern, line, &mut named_last);
            }
        };
        match listing {
            Listing::InJson(_) => flatten(&serde_json::from_str(text).ok()?, "", &mut visit),
            Listing::InToml(_) => flatten(&toml::from_str(text).ok()?, "", &mut visit),
            Listing::InXml(_) => flatten_xml(&roxmltree::Document::parse(text).ok()?, &mut visit),
            Listing::InText(_) | Listing::Nothing => text.lines().for_each(visit),
        }
        Some(found)
    }
}

impl ListedPackages {
    /// Adds what `pattern` finds in `line`. `named_last` is the package that awaits its version.
    fn add_matches(&mut self, pattern: &Regex, line: &str, named_last: &mut Option<String>) {
        for found in pattern.captures_iter(line) {
            let group = |name| Some(found.name(name)?.as_str().trim().to_owned());
            self.own.extend(group("own"));
            if let Some(name) = group("name") {
                self.versions.entry(name.clone()).or_default();
                self.indirect
                    .extend(group("indirect").map(|_| name.clone()));
                *named_last = Some(name);
            }
            if let Some(version) = group("version")
                && let Some(name) = named_last.take()
            {
                // `==1.0` and `1.0` are two spellings of one version.
                let version = version.trim_start_matches(['=', '@', ' ']).to_owned();
                self.versions.entry(name).or_default().insert(version);
            }
        }
    }
}

/// Shows `visit` a line for each value in `value`. `keys` lead to it, each with a space after it.
fn flatten(value: &Value, keys: &str, visit: &mut impl FnMut(&str)) {
    if keys.len() > MAX_LINE_BYTES {
        return;
    }
    match value {
        Value::Object(table) => {
            for (key, inner) in table {
                flatten(inner, &format!("{keys}{key} "), visit);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(item, keys, visit)),
        Value::String(text) => visit(&format!("{keys}= {text}")),
        other => visit(&format!("{keys}= {other}")),
    }
}

/// Shows `visit` a line for each element that holds text. Its keys are its parent's name and its own.
fn flatten_xml(document: &roxmltree::Document, visit: &mut impl FnMut(&str)) {
    for element in document.descendants().filter(|node| node.is_element()) {
        if let (Some(parent), Some(text)) = (element.parent_element(), element.text()) {
            let (parent, name) = (parent.tag_name().name(), element.tag_name().name());
            let parent = &parent[..parent.floor_char_boundary(MAX_LINE_BYTES)];
            visit(&format!("{parent} {name} = {}", text.trim()));
        }
    }
}
