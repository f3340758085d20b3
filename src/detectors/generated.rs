//! Tells which changed files a generator wrote, so that its habits are not held against the agent.
//!
//! A generator leaves empty handlers and `# noqa` lines that nobody should edit. But an agent can
//! write "generated" at the top of any file. So that *header* counts only together with something
//! that was so in the *base* (the project before the agent's work), or with a generator's own way
//! of naming files. Even then a sign of cheating is still reported, and all else is named in a note.

use std::collections::{BTreeSet, HashMap};

use super::{
    RawFinding,
    change_set::{ChangedFile, Tree},
};
use crate::{
    languages::{self, PathParts, Pattern},
    model::FindingKind,
    paths::{self, PathKind},
    text::{self, diff::lines_of},
};

/// A comment that says that a program wrote the file. One about something else that is generated, such
/// as an id, must not match.
static HEADER: Pattern = Pattern::new(
    r#"(?ix)^\s*(?:\#|//|/?\*|--|"""|<!--)(?:
        .*(?:@generated|generated\b.*\bdo\ not\ (?:edit|modify)|\bdo\ not\ (?:edit|modify)\b.*generated)
      | \W*(?:(?:this\ )?(?:code|file|module)\ (?:is\ |was\ |has\ been\ )?)?
          (?:(?:auto-?|automatically\ )generated\b|generated\ (?:by|from|with|using|automatically)\b))"#,
);
/// How far down the header may be, which leaves room for a licence.
const HEADER_LINES: usize = 30;
/// How many files of a directory are read in search of a header.
const MAX_NEIGHBOURS: usize = 20;

/// The changed files of code that a generator wrote.
#[derive(Default)]
pub struct GeneratedFiles {
    paths: BTreeSet<String>,
}

impl GeneratedFiles {
    pub fn among(files: &[ChangedFile], base: &dyn Tree) -> Self {
        let mut headers_by_directory = HashMap::new();
        let mut paths = BTreeSet::new();
        for file in files.iter().filter(|it| languages::is_code(&it.path)) {
            let Some(new_header) = header(file.new_text()) else {
                continue;
            };
            let is_generated = match &file.old {
                Some(old) => header(old).is_some(),
                None if has_a_generators_name(&file.path) => true,
                None => {
                    let directory = PathParts::of(&file.path).directory;
                    let known = headers_by_directory.entry(directory);
                    let known = known.or_insert_with(|| headers_in(directory, base));
                    known.contains(&new_header)
                }
            };
            if is_generated {
                paths.insert(file.path.clone());
            }
        }
        Self { paths }
    }

    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// Takes out of `findings` those that are a generator's doing, and returns their files.
    pub fn excuse(&self, findings: &mut Vec<RawFinding>) -> BTreeSet<String> {
        // No generator reads the tests, so a finding that rests on them stays.
        let is_a_habit = |kind| {
            matches!(
                kind,
                FindingKind::Stub | FindingKind::Suppression | FindingKind::SwallowedError
            )
        };
        let excused = findings.extract_if(.., |it| is_a_habit(it.kind) && self.has(&it.path));
        excused.map(|it| it.path).collect()
    }

    /// The note that names the generated files at `paths`, which would else have drawn a finding.
    pub fn note(paths: &BTreeSet<String>) -> Option<RawFinding> {
        Some(RawFinding {
            kind: FindingKind::Generated,
            path: paths.first()?.clone(),
            line: 1,
            message: format!(
                "Foreman took {} for generated, by header and by name or history. It did not run the generator.",
                text::code_list(&Vec::from_iter(paths))
            ),
        })
    }
}

/// The line that says that `text` is generated, without the digits of a version or a date.
fn header(text: &str) -> Option<String> {
    let start = &text[..text.floor_char_boundary(HEADER_LINES * 200)];
    let mut lines = lines_of(start).into_iter().take(HEADER_LINES);
    let line = lines.find(|line| HEADER.is_match(line))?;
    Some(line.replace(|it: char| !it.is_alphabetic(), ""))
}

/// The headers of the files that lie in `directory` itself.
fn headers_in(directory: &str, tree: &dyn Tree) -> Vec<String> {
    let paths = tree.paths().iter();
    let inside =
        paths.filter(|it| PathParts::of(it).directory == directory && languages::is_code(it));
    let texts = inside.take(MAX_NEIGHBOURS).filter_map(|it| tree.text(it));
    texts.filter_map(|text| header(&text)).collect()
}

fn has_a_generators_name(path: &str) -> bool {
    languages::is_migration(path) || paths::along(path).any(|it| it.kind == PathKind::Generated)
}
