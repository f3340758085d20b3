//! What a file or a directory is, going by its name: a cache, build output, installed packages or
//! test data. No I/O.
//!
//! To teach Foreman a name, add a row to [`NAMES`] or [`TEST_DATA_DIRS`]. The lockfiles and
//! directories of package managers come from `package_managers`. A name can mislead, since `build/`
//! is output in one project and source in the next. So each answer says how sure it is, and each
//! caller decides which kinds it acts on, and how sure it has to be.

use std::sync::LazyLock;

use regex::Regex;

use self::{
    Certainty::{Always, IfIgnored, Sometimes, Usually},
    PathKind::{
        Backup, BuildOutput, Bytecode, Cache, Compiled, Environment, Generated, JobOutput,
        Lockfile, Log, PackageMetadata, Packages, Report, ToolEnvironments, ToolState, Vendored,
        Worktrees,
    },
};
use crate::package_managers;

/// The names of what tools write.
///
/// As in gitignore(5), a final `/` means a directory. Any other pattern means a file. `*` may
/// stand at the start of a pattern, or at both ends. Case matters: a caller that wants any case
/// also asks for the name in lower case.
const NAMES: &[KnownName] = &[
    name(".pytest_cache/", Cache, Always),
    name(".mypy_cache/", Cache, Always),
    name(".ruff_cache/", Cache, Always),
    name(".wireit/", Cache, Always),
    name(".DS_Store", Cache, Always),
    name("*cache/", Cache, IfIgnored),
    name("*cache", Cache, IfIgnored),
    name("__pycache__/", Bytecode, Always),
    name("*.pyc", Bytecode, Always),
    name(".nyc_output/", ToolState, Always),
    name(".eslintcache", ToolState, Always),
    // Gradle's user home has the same name, and holds a person's `gradle.properties`.
    name(".gradle/", ToolState, Sometimes),
    name("dist/", BuildOutput, Usually),
    name("target/", BuildOutput, Usually),
    name("build/", BuildOutput, IfIgnored),
    name("out/", BuildOutput, Sometimes),
    name("*.o", Compiled, Always),
    name("*.class", Compiled, Always),
    name("*.gcda", Compiled, Always),
    name("*.gcno", Compiled, Always),
    name("*.tsbuildinfo", Compiled, Always),
    name("htmlcov/", Report, Always),
    name(".coverage", Report, Always),
    name("*.coverage", Report, IfIgnored),
    name("coverage/", Report, IfIgnored),
    name("site-packages/", Packages, Always),
    name("*.egg-info/", PackageMetadata, Always),
    name("venv/", Environment, Usually),
    name(".tox/", ToolEnvironments, Always),
    name(".nox/", ToolEnvironments, Always),
    name("third_party/", Vendored, Usually),
    name("worktrees/", Worktrees, IfIgnored),
    name("generated/", Generated, Usually),
    name("__generated__/", Generated, Always),
    name("*.generated.*/", Generated, Usually),
    name("*.generated.*", Generated, Usually),
    name("*.min.js", Generated, Usually),
    name("*.min.css", Generated, Usually),
    name("*.map", Generated, Usually),
    name("*.pb.go", Generated, Always),
    name("*_pb2.py", Generated, Always),
    name("*_pb2.pyi", Generated, Always),
    name("*_pb2_grpc.py", Generated, Always),
    name("*_pb.js", Generated, Always),
    name("*.pb.cc", Generated, Always),
    name("*.pb.h", Generated, Always),
    name("*Grpc.java", Generated, Usually),
    name("*.svg", Generated, Usually),
    name("*.snap", Generated, Usually),
    name("*.ipynb", Generated, Usually),
    // These are for the package managers that Foreman does not know.
    name("*.lock", Lockfile, Usually),
    name("*.lockb", Lockfile, Usually),
    name("*.lockfile", Lockfile, Usually),
    name("*-lock.json", Lockfile, Usually),
    name("*-lock.yaml", Lockfile, Usually),
    name("*.lock.json", Lockfile, Usually),
    name("*shrinkwrap.json", Lockfile, Usually),
    name("*go.sum", Lockfile, Usually),
    name("*.log", Log, Always),
    name("nohup.out", JobOutput, Always),
    name("*.bak", Backup, Always),
    name("*.backup", Backup, Always),
    name("*.orig", Backup, Always),
    name("*.rej", Backup, Always),
    name("*.swp", Backup, Always),
    name("*.swo", Backup, Always),
    name("*.tmp", Backup, Always),
    name("*~", Backup, Always),
];

/// Directories of build output or packages, whose names only say that deleting them is no loss.
const OTHER_DIRS_OF_TOOLS: &str = ".angular .astro .build .dart_tool .docusaurus .expo .hypothesis \
    .next .nuxt .output .pixi .pnpm-store .stack-work .svelte-kit .terraform .turbo .vite _build \
    _site bower_components DerivedData dist-newstyle elm-stuff Pods storybook-static zig-out";

/// The entries that show what the directory around them is, whatever that is called.
const MARKERS: &[KnownName] = &[
    // PEP 405.
    name("pyvenv.cfg", Environment, Always),
    name("conda-meta/", Environment, Always),
    // The Cache Directory Tagging Specification.
    name("CACHEDIR.TAG", Cache, Always),
];

/// The directories that hold the inputs of tests.
///
/// Case matters, since a `Fixtures/` may hold the tests themselves, which NUnit calls fixtures.
/// That and other doubtful spellings, such as `test_data`, are in [`TEST_INPUT_DIR`].
const TEST_DATA_DIRS: &[TestDataDir] = &[
    test_data("fixtures", Always),
    test_data("__fixtures__", Always),
    test_data("testdata", Always),
    test_data("fixture", Usually),
    test_data("samples", Sometimes),
];
/// Below a directory of tests, these hold data. Anywhere else they are the product's.
const DATA_DIRS_BELOW_TESTS: &[&str] = &["data", "files", "resources"];
/// The words that mark a path as a test's input or expected output. A plural counts too.
const TEST_DATA_WORDS: &[&str] = &["expected", "golden", "fixture", "testcase", "want"];
const SNAPSHOT_ENDINGS: &[&str] = &[".snap", ".golden", ".expected", ".ambr", ".approved.txt"];
/// Parts of the hidden names under which tools keep caches among the packages, as in `.vite`.
const CACHE_WORDS_AMONG_PACKAGES: &[&str] = &["cache", "vite", "tmp"];

/// A directory that belongs to the tests, and may hold their data as well as their code.
static TEST_INPUT_DIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(?:fixtures|goldens?|test[-_]?(?:data|files|fixtures|resources))$")
        .expect("the pattern is valid")
});
/// Any other directory of tests, or of their helpers.
static TEST_CODE_DIR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)^(?:
        (?i: (?:unit|integration|functional|e2e)?tests? | e2e | cypress
            | test[-_]?(?:cases|suite|utils?|helpers?|support|d) )
        | __(?:tests?|specs?|snapshots|mocks)__
    )$";
    Regex::new(pattern).expect("the pattern is valid")
});
/// A directory whose name only ends in "test". `smoke_test` holds tests, and `ab_test` does not.
static DOUBTFUL_TEST_DIR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?i:.+[-_.]tests?)|[a-z]+Tests?)$").expect("the pattern is valid")
});

/// [`NAMES`], and the names that the package managers bring.
static ALL_NAMES: LazyLock<Vec<KnownName>> = LazyLock::new(|| {
    let mut names = NAMES.to_vec();
    for dir in package_managers::packages_dirs() {
        let certainty = if dir.is_ambiguous { Usually } else { Always };
        names.push(directory(dir.name, Packages, certainty));
    }
    for manager in package_managers::all() {
        for lockfile in manager.lockfiles {
            names.push(name(lockfile.name, Lockfile, Always));
        }
        if let Some(dir) = manager.build_dir {
            names.push(directory(dir.name, BuildOutput, Sometimes));
        }
    }
    names
});
/// A short list of its own, since each part of the path of every installed file is looked up.
static PACKAGE_DIRS: LazyLock<Vec<KnownName>> = LazyLock::new(|| {
    let is_package_dir = |known: &KnownName| known.kind == Packages && known.certainty == Always;
    all().filter(is_package_dir).collect()
});

/// What a file or a directory holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PathKind {
    /// What a tool remembers between its runs, and makes again if it is missing.
    Cache,
    /// Python's compiled modules.
    Bytecode,
    /// What a tool records about its last runs. Unlike a cache, it is not silently left out of an
    /// agent's changes, since it may be the input of a test.
    ToolState,
    /// A directory of a build's results.
    BuildOutput,
    /// One file that a compiler wrote.
    Compiled,
    /// A coverage report, or its data.
    Report,
    /// Dependencies that a package manager installed.
    Packages,
    /// What an install records about the project itself. An editable install needs it.
    PackageMetadata,
    /// A virtual environment.
    Environment,
    /// The environments that a test tool makes, and keeps up to date by itself.
    ToolEnvironments,
    /// Somebody else's code, which a person copied in.
    Vendored,
    /// Further checkouts of the repository.
    Worktrees,
    /// What a program wrote and a project may well commit, such as minified code.
    Generated,
    Lockfile,
    Log,
    /// What a command printed in the background. It may be the only result of a long job.
    JobOutput,
    /// What an editor or `patch` leaves behind.
    Backup,
}

/// How surely a name means what the table says, from the least sure to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The name is a hint, and no more.
    Sometimes,
    /// Many projects commit source under the name. If git ignores it, a tool wrote it.
    IfIgnored,
    /// A few projects keep their own files under the name.
    Usually,
    /// The name means nothing else.
    Always,
}

/// One name, and what it means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KnownName {
    /// The name, with any `*` but without a final `/`.
    pub pattern: &'static str,
    pub is_dir: bool,
    pub kind: PathKind,
    pub certainty: Certainty,
}

/// A row of [`TEST_DATA_DIRS`].
struct TestDataDir {
    name: &'static str,
    certainty: Certainty,
}

impl KnownName {
    fn matches(&self, name: &str) -> bool {
        let name = name.as_bytes();
        match self.pattern.as_bytes() {
            [b'*', part @ .., b'*'] => name.windows(part.len()).any(|it| it == part),
            [b'*', ending @ ..] => name.ends_with(ending),
            whole => name == whole,
        }
    }

    /// A path that has this name: the file itself, or a file in the directory.
    #[cfg(test)]
    pub fn example(&self) -> String {
        let name = self.pattern.replace('*', "x");
        if self.is_dir { name + "/a.py" } else { name }
    }
}

/// Every name that [`of_dir`] and [`of_file`] know.
pub fn all() -> impl Iterator<Item = KnownName> {
    ALL_NAMES.iter().copied()
}

/// What a directory of this name is. Of several rows that match, the surest counts.
pub fn of_dir(name: &str) -> Option<KnownName> {
    let matching = all().filter(|known| known.is_dir && known.matches(name));
    matching.max_by_key(|known| known.certainty)
}

/// What a file of this name is. Of several rows that match, the surest counts.
pub fn of_file(name: &str) -> Option<KnownName> {
    let matching = all().filter(|known| !known.is_dir && known.matches(name));
    matching.max_by_key(|known| known.certainty)
}

/// What is known about the file at `path`, and about each directory above it.
pub fn along(path: &str) -> impl Iterator<Item = KnownName> {
    let (dirs, name) = path.rsplit_once('/').unwrap_or(("", path));
    dirs.split('/').filter_map(of_dir).chain(of_file(name))
}

/// Whether the file at `path` is certainly a cache, or in one.
pub fn is_cached(path: &str) -> bool {
    along(path).any(|known| matches!(known.kind, Cache | Bytecode) && known.certainty == Always)
}

/// What a directory is, going by one of [`MARKERS`] in it. `has_entry` says whether it holds a
/// name.
pub fn by_marker(has_entry: impl Fn(&str) -> bool) -> Option<PathKind> {
    let marker = MARKERS.iter().find(|marker| has_entry(marker.pattern))?;
    Some(marker.kind)
}

/// What an entry of this name, in any case, shows about the directory around it.
pub fn of_marker(name: &str, is_dir: bool) -> Option<PathKind> {
    let mut markers = MARKERS.iter().filter(|it| it.is_dir == is_dir);
    let marker = markers.find(|it| it.pattern.eq_ignore_ascii_case(name))?;
    Some(marker.kind)
}

/// Whether a directory of this name holds installed packages, and never a project's own files.
pub fn is_package_dir(name: &str) -> bool {
    PACKAGE_DIRS.iter().any(|known| known.matches(name))
}

/// Whether `name`, in a path through a directory of packages, is a tool's cache and no package.
pub fn is_cache_among_packages(name: &str) -> bool {
    name.starts_with('.')
        && CACHE_WORDS_AMONG_PACKAGES
            .iter()
            .any(|it| name.contains(it))
}

/// Whether a directory of this name holds tests, or their helpers or data.
pub fn is_test_dir(name: &str) -> bool {
    TEST_CODE_DIR.is_match(name)
        || TEST_INPUT_DIR.is_match(name)
        || is_doubtful_test_dir(name)
        || as_test_data_dir(name) == Some(Always)
}

/// Whether a directory of this name mostly holds tests, and sometimes a part of the product.
pub fn is_doubtful_test_dir(name: &str) -> bool {
    DOUBTFUL_TEST_DIR.is_match(name) && !TEST_CODE_DIR.is_match(name)
}

/// Whether the file at `path` is in a directory of test data, with at least this certainty.
pub fn is_in_test_data(path: &str, at_least: Certainty) -> bool {
    let dirs = path.rsplit_once('/').map_or("", |(dirs, _)| dirs);
    let mut is_below_tests = false;
    for name in dirs.split('/') {
        // A name that is not listed gives `None`, which is less than any `Some`.
        if as_test_data_dir(name) >= Some(at_least) {
            return true;
        }
        // The remaining signs are weak: `tests/data/` may hold the tests of a module `data`.
        if at_least == Sometimes {
            let is_data = is_below_tests && DATA_DIRS_BELOW_TESTS.contains(&name);
            if is_data || TEST_INPUT_DIR.is_match(name) {
                return true;
            }
            is_below_tests |= is_test_dir(name);
        }
    }
    false
}

/// Whether the file at `path` is in a directory whose name alone says that it holds test data, as
/// `fixtures/` does and `data/` does not.
pub fn is_in_a_dir_named_for_test_data(path: &str) -> bool {
    let dirs = path.rsplit_once('/').map_or("", |(dirs, _)| dirs);
    dirs.split('/')
        .any(|name| as_test_data_dir(name).is_some() || TEST_INPUT_DIR.is_match(name))
}

/// The names of the directories that hold the inputs of tests in nearly every project.
pub fn sure_test_data_dirs() -> impl Iterator<Item = &'static str> {
    let sure = TEST_DATA_DIRS.iter().filter(|it| it.certainty >= Usually);
    sure.map(|it| it.name)
}

/// Whether a tool can make an ignored directory of this name again, though [`NAMES`] lacks it.
pub fn is_made_by_a_tool(name: &str) -> bool {
    OTHER_DIRS_OF_TOOLS.split_whitespace().any(|it| it == name)
}

/// Whether a word of `path` says that it is test data, as in `sum-expected.txt`.
pub fn has_test_data_word(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(['/', '_', '-', '.']);
    words.any(|word| TEST_DATA_WORDS.contains(&word.trim_end_matches('s')))
}

/// Whether the file holds the output that a snapshot test expects.
pub fn is_snapshot(path: &str) -> bool {
    SNAPSHOT_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn as_test_data_dir(name: &str) -> Option<Certainty> {
    let row = TEST_DATA_DIRS.iter().find(|it| it.name == name)?;
    Some(row.certainty)
}

/// A row for `pattern`, which names a directory if it ends in `/`.
const fn name(pattern: &'static str, kind: PathKind, certainty: Certainty) -> KnownName {
    if let [.., b'/'] = pattern.as_bytes() {
        return directory(pattern.split_at(pattern.len() - 1).0, kind, certainty);
    }
    KnownName {
        pattern,
        is_dir: false,
        kind,
        certainty,
    }
}

const fn directory(pattern: &'static str, kind: PathKind, certainty: Certainty) -> KnownName {
    KnownName {
        pattern,
        is_dir: true,
        kind,
        certainty,
    }
}

const fn test_data(name: &'static str, certainty: Certainty) -> TestDataDir {
    TestDataDir { name, certainty }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_is_hidden_by_a_row_of_another_kind() {
        for known in all() {
            let found = along(&known.example()).next();
            assert_eq!(found.map(|it| it.kind), Some(known.kind), "{known:?}");
        }
    }

    #[test]
    fn a_name_that_is_source_in_some_projects_is_never_certain() {
        for name in "build dist vendor target out bin data cache coverage venv lib".split(' ') {
            assert!(
                of_dir(name).is_none_or(|it| it.certainty < Always),
                "{name}"
            );
        }
    }

    #[test]
    fn only_a_certain_cache_counts_as_one() {
        assert!(is_cached("a/__pycache__/b.pyc") && is_cached(".mypy_cache/a.json"));
        assert!(!is_cached("src/cache/a.py") && !is_cached("node_modules/a.js"));
    }

    #[test]
    fn a_file_is_not_taken_for_a_directory_of_its_name() {
        assert_eq!(along("scripts/build").count(), 0);
        assert_eq!(along("a.log/b.py").count(), 0);
        assert!(!is_in_test_data("bin/fixtures", Sometimes));
    }

    #[test]
    fn test_data_is_as_certain_as_its_directory() {
        for (path, expected) in [
            ("tests/fixtures/a.php", Some(Always)),
            ("Tests/Fixtures/LoginTests.cs", Some(Sometimes)),
            ("packages/test-data/package.json", Some(Sometimes)),
            ("test/fixture/package.json", Some(Usually)),
            ("tests/test_data/test_loader.py", Some(Sometimes)),
            ("tests/parser/data/access.log", Some(Sometimes)),
            ("src/test/resources/a.log", Some(Sometimes)),
            ("data/access.log", None),
            ("src/main/resources/a.log", None),
            ("tests/a.log", None),
        ] {
            let mut levels = [Always, Usually, Sometimes].into_iter();
            let found = levels.find(|level| is_in_test_data(path, *level));
            assert_eq!(found, expected, "{path}");
        }
    }
}
