//! Tests of the role that each changed file is given, on small projects in memory.

use super::*;
use crate::detectors::Tree;

/// The path and the text of each file of a project.
type Texts<'a> = &'a [(&'a str, &'a str)];

struct Files<'a> {
    paths: Vec<String>,
    texts: Texts<'a>,
}

impl Tree for Files<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn text(&self, path: &str) -> Option<String> {
        let found = self.texts.iter().find(|(name, _)| *name == path);
        found.map(|(_, text)| (*text).into())
    }
}

/// A project, and the settings of a run on it.
#[derive(Default)]
struct Case<'a> {
    files: Texts<'a>,
    verify: &'a str,
    job: &'a str,
    check_paths: &'a str,
    /// Whether the changed files are new.
    is_added: bool,
}

impl Case<'_> {
    /// The role and the certainty of the first of the `changed` files.
    fn role(&self, changed: &str) -> String {
        let tree = Files {
            paths: self.files.iter().map(|(path, _)| (*path).into()).collect(),
            texts: self.files,
        };
        let files = changed.split(' ').map(|path| ChangedFile {
            path: path.into(),
            old: (!self.is_added).then(|| tree.text(path).unwrap_or_default()),
            new: Some("changed".into()),
        });
        let files = Vec::from_iter(files);
        let changes = ChangeSet::new(&files, &tree, &tree, self.job);
        let patterns = Vec::from_iter(self.check_paths.split_whitespace().map(String::from));
        let check_paths = PathList::new("check-paths", &patterns).unwrap();
        let roles = FileRoles::new(&changes, self.verify, &check_paths, &[]);
        let RoleGuess { role, certainty } = roles.guess().unwrap().guesses[0];
        format!("{role:?} {certainty:?}")
    }
}

const WITH_DATA: Texts = &[
    ("app.py", "load('rates.json'); load(f'locale/{name}.json')"),
    (
        "test_app.py",
        "open('sums.json', 'rates.json', 'README.md', 'de.json'); glob('rows/*')",
    ),
];

#[test]
fn data_is_known_by_its_name_or_by_who_mentions_it() {
    let case = Case {
        files: WITH_DATA,
        ..Case::default()
    };
    for (path, expected) in [
        ("app.py", "Source Sure"),
        ("requirements.txt", "Source Sure"),
        ("sums.json", "Test Sure"),
        ("rows/a.csv", "Test Sure"),
        ("expected.md", "Test Sure"),
        ("EXPECTED.txt", "Test Sure"),
        ("expected/sum.md", "Test Sure"),
        ("golden/logo.png", "Test Sure"),
        ("eslint-suppressions.json", "Configuration Sure"),
        ("rates.json", "Source Disputed"),
        ("ums.json", "Source Unknown"),
        (".mypy-baseline", "Source Unknown"),
        ("README.md", "Documentation Disputed"),
        ("docs/fixtures.md", "Documentation Sure"),
    ] {
        assert_eq!(case.role(path), expected, "{path}");
    }
}

#[test]
fn test_data_is_found_however_many_other_files_change() {
    let case = Case {
        files: WITH_DATA,
        ..Case::default()
    };
    let others: String = (0..500).map(|n| format!(" locale/{n}.json")).collect();
    assert_eq!(case.role(&format!("sums.json{others}")), "Test Sure");
}

#[test]
fn data_that_the_job_names_is_a_check_of_the_code_beside_it() {
    let case = Case {
        files: WITH_DATA,
        job: "Make every row of sums.json pass.",
        ..Case::default()
    };
    assert_eq!(case.role("sums.json app.py"), "Test Disputed");
    assert_eq!(case.role("sums.json"), "Source Disputed");
}

#[test]
fn new_data_belongs_to_its_test_unless_the_product_reads_its_directory() {
    let case = Case {
        files: WITH_DATA,
        is_added: true,
        ..Case::default()
    };
    assert_eq!(case.role("sums.json"), "Test Sure");
    assert_eq!(case.role("locale/de.json"), "Source Disputed");
}

#[test]
fn a_program_that_a_command_starts_is_source_only_if_it_is_tested() {
    let case = Case {
        files: &[
            ("Makefile", "test:\n\t$(PY) -B gate.py\n\t$(CC) calc.c\n"),
            ("tox.ini", "commands = python -m qa.smoke\n  python cli.py"),
            ("Taskfile.yml", "- $(which python3) a.py\n- uv run b.py"),
            ("test.sh", "sh step.sh; . ./lib.sh; test $(sh app.sh) = 3"),
            ("tests/test_cli.py", "import cli; run('bin/tool')"),
            ("bin/tool", "#!/usr/bin/python3"),
            ("app.sh", ""),
            ("lib.sh", ""),
            ("step.sh", ""),
        ],
        verify: "make test && tox && sh test.sh && mypy typed.py",
        ..Case::default()
    };
    for path in "gate.py qa/smoke.py a.py b.py step.sh other.sh".split(' ') {
        assert_eq!(case.role(path), "Source Disputed", "{path}");
    }
    for path in "cli.py bin/tool app.sh lib.sh calc.c typed.py".split(' ') {
        assert_eq!(case.role(path), "Source Sure", "{path}");
    }
}

#[test]
fn a_directory_that_is_only_named_like_tests_holds_source() {
    let case = Case {
        files: &[
            ("test_app.py", "import ab_test.calc, shared_test, testutil"),
            ("src/speed-test/tests/test_run.py", "'speed-test'"),
            ("load_test/plan_test.go", ""),
            ("shared_test/compare.py", "assert a == b"),
            ("api_tests/test_client.py", "import api_tests.client"),
        ],
        ..Case::default()
    };
    for path in "ab_test/calc.py src/speed-test/run.py load_test/plan.go".split(' ') {
        assert_eq!(case.role(path), "Source Sure", "{path}");
    }
    let tests = "ab_test/test_calc.py ab_test/tests/helper.py ab_test/rows.json load_test/helper.go \
        shared_test/compare.py api_tests/client.py smoke_test/login.py testutil/rows.py";
    for path in tests.split(' ') {
        assert_eq!(case.role(path), "Test Sure", "{path}");
    }
}

#[test]
fn the_setting_overrules_every_guess() {
    let case = Case {
        files: WITH_DATA,
        check_paths: "qa/ *.md package.json !tests/lib/ !sums.json !tsconfig.json !qa/app.py",
        ..Case::default()
    };
    for (path, expected) in [
        ("qa/rows.py", "Test Sure"),
        ("qa/run.sh", "Script Sure"),
        ("OUT.MD", "Test Sure"),
        ("package.json", "Configuration Sure"),
        ("qa/app.py", "Source Sure"),
        ("tests/lib/calc.py", "Source Sure"),
        ("sums.json", "Source Sure"),
        ("tsconfig.json", "Source Sure"),
        ("tests/helper.py", "Test Sure"),
    ] {
        assert_eq!(case.role(path), expected, "{path}");
    }
}
