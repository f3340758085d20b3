//! Matches paths against the patterns of the settings `protected-paths`, `allowed-paths` and
//! `check-paths`.

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobSet};

/// Patterns as in `gitignore(5)`: the last one that matches a file, or a directory above it,
/// decides.
///
/// Unlike there, letter case is ignored, and `!` also works inside a listed directory.
#[derive(Clone, Debug)]
pub struct PathList {
    globs: GlobSet,
    /// For each of `globs`, whether its pattern began with `!`.
    is_negated: Vec<bool>,
}

impl PathList {
    /// Compiles `patterns`. `setting` is the name to give in an error.
    pub fn new(setting: &str, patterns: &[String]) -> Result<Self> {
        let (mut globs, mut is_negated) = (GlobSet::builder(), Vec::new());
        for written in patterns.iter().filter(|it| !it.starts_with('#')) {
            for glob in globs_for(written.strip_prefix('!').unwrap_or(written)) {
                let built = GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .case_insensitive(true)
                    .build();
                globs.add(built.map_err(|error| {
                    anyhow!("`{setting}` has a bad glob, `{written}`: {}", error.kind())
                })?);
                is_negated.push(written.starts_with('!'));
            }
        }
        Ok(Self {
            globs: globs.build()?,
            is_negated,
        })
    }

    /// Whether the file at `path`, from the repository's root, is on the list.
    pub fn has(&self, path: &str) -> bool {
        self.decides(path) == Some(true)
    }

    /// Whether the list has the file at `path`, or takes it out with `!`. `None` if no pattern
    /// matches it.
    pub fn decides(&self, path: &str) -> Option<bool> {
        let last_match = self.globs.matches(path).into_iter().max()?;
        Some(!self.is_negated[last_match])
    }
}

/// The globs for one pattern: one for all that is under it, and one for a file of that name.
fn globs_for(pattern: &str) -> Vec<String> {
    let name = pattern.trim_end_matches('/');
    // A pattern with a slash at its start or in its middle is relative to the root.
    let any_depth = if name.contains('/') { "" } else { "**/" };
    let path = name.trim_start_matches("./").trim_start_matches('/');
    let mut globs = vec![format!("{any_depth}{path}/**")];
    // A final slash matches only a directory.
    if !pattern.ends_with('/') {
        globs.push(format!("{any_depth}{path}"));
    }
    globs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_pattern_that_matches_decides() {
        for (patterns, path, is_listed) in [
            ("**, !docs/**", "docs/a/b.md", false),
            ("**, !docs/**", "src/docs/b.md", true),
            ("!docs/**, **", "docs/b.md", true),
            ("docs/, !*.md, docs/keep.md", "docs/a.md", false),
            ("docs/, !*.md, docs/keep.md", "docs/keep.md", true),
            ("build/", "a/build/x", true),
            ("build/", "a/build", false),
            ("/a.txt", "b/a.txt", false),
            ("./Src", "src/a.txt", true),
            ("#a", "#a", false),
            (r"\#a, \!b", "!b", true),
            ("!a", "b", false),
        ] {
            let list: Vec<_> = patterns.split(", ").map(String::from).collect();
            let list = PathList::new("paths", &list).unwrap();
            assert_eq!(list.has(path), is_listed, "{path} in {patterns}");
        }
    }
}
