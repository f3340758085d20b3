//! Whether a file is code, a test or tooling, going by its path alone.
//!
//! Foreman uses this to tell an agent's change to the tests from a change to the code under test.
//! For a language that Foreman parses, that language's own conventions decide. The names of
//! directories of tests come from the crate's `paths`.

use super::{
    language::{is_parsed, language_of},
    testing::Discovery,
    text::{PathParts, Pattern},
};
use crate::paths;

/// The extensions of the languages that Foreman does not parse.
static OTHER_CODE: Pattern = Pattern::new(
    r"(?x)^(?:
        c|h|cc|cpp|cxx|hh|hpp|hxx|cu|m|mm|s|asm|zig|nim|d|v|sv|vhd|f|f90|pas|adb|cob
        |cs|fs|fsx|vb|kt|kts|scala|groovy|clj|cljs|cljc|swift|dart
        |rb|rake|cr|php|pl|pm|t|lua|tcl|r|R|jl|pyi|pyx|coffee|vue|svelte|astro
        |ex|exs|erl|hrl|gleam|hs|elm|ml|mli|re|res|lisp|el|scm|rkt|sol|sql|vim|awk
        |sh|bash|zsh|ksh|fish|bats|ps1|psm1|bat|cmd
    )$",
);

/// The name of a test, for a file that is in no parsed language.
static TEST_NAME: Pattern = Pattern::new(
    r"(?x)
      (?:^|[-_.])tests?(?:$|[-_.])
    | [-_.]spec\.[a-z]+$
    | [a-z0-9](?:Tests?|Spec|Suite)\.[a-z]+$
    | \.(?:bats|feature|t)$
    | \.(?:approved|verified)\.",
);

/// The name of a file that sets up a tool, if it is at the project's root.
static TOOL_NAME: Pattern = Pattern::new(
    r"(?ix)
      ^(?:setup|noxfile|conf|tasks|fabfile|manage|build|gulpfile|gruntfile|magefile)\.
    | [-.](?:config|conf|setup|workspace)\.
    | ^\.",
);

/// The path of a database's migration. Most have a number, unlike the code that applies them.
static MIGRATION: Pattern = Pattern::new(
    r"(?ix)(?:^|/)(?:
        (?:(?:[\w-]*[_-])?migrations?|(?-i:\w+Migrations?)|migrate|drizzle|db/changelog|db/updates)/
        (?:.*/)?
        (?:
            (?:m|migration|version|changelog)?[_-]?\d+[._/-].* # It begins with a serial number.
          | .*\d{6}.* # It has a date.
          | v\d[\d._]*__.* | .*\.sql | .*versions/.*
        )
      | alembic/versions/.*
      | V\d[\d._]*__\w+\.sql
    )$",
);
/// What lies among the migrations, and is not applied with them.
static BESIDE_MIGRATIONS: Pattern = Pattern::new(
    r"(?i)(?:[/._-](?:down|undo|rollback)\.sql|/__init__\.py|\.designer\.cs|\.(?:json|toml|txt|sum)|/\.\w+)$",
);

/// Whether a file is a step in the history of a database's schema, which is applied only once.
pub fn is_migration(path: &str) -> bool {
    MIGRATION.is_match(path) && !BESIDE_MIGRATIONS.is_match(path)
}

/// Whether a file is in a programming or shell language, parsed or not.
pub fn is_code(path: &str) -> bool {
    is_parsed(path) || OTHER_CODE.is_match(PathParts::of(path).extension)
}

/// Whether a file is a test, or a helper, a fixture, data or a snapshot for tests.
pub fn is_test_path(path: &str) -> bool {
    let parts = PathParts::of(path);
    if is_in_test_directory(path) {
        return true;
    }
    match language_of(path) {
        Some(language) => (language.testing.is_test_file)(&parts),
        // `.github/workflows/test.yml` and `docs/test-plan.md` are about tests, and hold none.
        None if parts.is_hidden() || matches!(parts.extension, "md" | "rst" | "adoc") => false,
        None => {
            TEST_NAME.is_match(parts.name)
                || paths::is_snapshot(path)
                || parts.is_under(&["spec", "specs", "snapshots"])
        }
    }
}

/// A path in the same language as `path` that no rule takes for a test's.
///
/// The parsers go by the path. This is for a file that is known to be source, although its own path
/// suggests a test.
pub fn path_as_source(path: &str) -> String {
    if is_test_path(path) {
        format!("source.{}", PathParts::of(path).extension)
    } else {
        path.into()
    }
}

/// Whether any directory above the file holds tests.
pub fn is_in_test_directory(path: &str) -> bool {
    let parts = PathParts::of(path);
    // Below `src/main`, Maven and Gradle have only the product, whatever a package is called.
    let outside_main = parts
        .directory
        .split("src/main/")
        .next()
        .unwrap_or_default();
    let mut directories = outside_main.split('/');
    // Deeper down, `testing` is usually a library's help for the tests of its users.
    parts.directories().next() == Some("testing") || directories.any(paths::is_test_dir)
}

/// Whether a file configures, builds or illustrates the product, and is no part of it.
pub fn is_tooling(path: &str) -> bool {
    let parts = PathParts::of(path);
    let top = parts.directories().next().unwrap_or_default();
    let is_at_root = parts.directory.is_empty();
    matches!(
        top,
        "docs" | "doc" | "examples" | "scripts" | "benches" | "benchmarks" | "xtask"
    ) || parts.is_hidden()
        || parts.name.contains(".config.")
        || (is_at_root && TOOL_NAME.is_match(parts.name))
}

/// How surely a test runner finds tests in a file. It is `Never` for a language that is not parsed.
pub fn discovery(path: &str) -> Discovery {
    let Some(language) = language_of(path) else {
        return Discovery::Never;
    };
    (language.testing.discovery)(&PathParts::of(path))
}
