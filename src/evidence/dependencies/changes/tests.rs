//! Tests of the changed packages, with an excerpt of each file as its tool writes it.

use super::*;

/// The changes in files that are each given by a path, an old text and a new one. An empty text
/// means that there is no such file.
fn changes(files: &[(&str, &str, &str)]) -> Vec<String> {
    let mut reader = ListingReader::default();
    let files = files.iter().map(|&(path, old, new)| {
        let ecosystem = manifest::identify(path).unwrap().ecosystem;
        let mut side = |text: &str| {
            (!text.is_empty()).then(|| parse(&mut reader, ecosystem, path, text).unwrap())
        };
        ListingFile {
            path: path.into(),
            is_lockfile: ecosystem.is_lockfile(path),
            old: side(old),
            new: side(new),
        }
    });
    let mut moved = moved_packages(&files.collect::<Vec<_>>());
    moved.sort_by_cached_key(MovedPackage::urgency);
    moved.iter().map(described).collect()
}

fn described(package: &MovedPackage) -> String {
    let side = |side: &Option<VersionSet>| side.as_ref().map_or("none".into(), shown);
    let (before, after) = (side(&package.before), side(&package.after));
    let direct = if package.is_direct { " direct" } else { "" };
    let older = if package.is_older() { " older" } else { "" };
    format!("{} {before} > {after}{direct}{older}", package.name)
}

const TOML_LOCKFILE: &str = "version = 4\n[[package]]\nname = \"a\"\nversion = \"1.9.0\"\n";

/// Each has the package `a` at 1.9.0, and may have that number where it is no package's version.
const FILES: &[(&str, &str)] = &[
    (
        "pyproject.toml",
        "[project]\nversion = '1.9.0'\ndependencies = ['A[x] == 1.9.0 ; os_name == \"nt\"']",
    ),
    (
        "pyproject.toml",
        "[tool.poetry.group.dev.dependencies]\npython = '1.9.0'\na = {version = '1.9.0', optional = true}",
    ),
    (
        "setup.py",
        "setup(version='1.9.0', install_requires=['a==1.9.0'])",
    ),
    (
        "setup.cfg",
        "version = 1.9.0\ninstall_requires =\n    a==1.9.0\n",
    ),
    (
        "requirements.txt",
        "# b==1.9.0\r\n-r c.txt\r\na==1.9.0 \\\r\n    --hash=sha256:00\r\n",
    ),
    (
        "Pipfile",
        "[dev-packages]\na = '==1.9.0'\n[requires]\npython_version = '1.9.0'",
    ),
    (
        "Pipfile.lock",
        r#"{"default": {"a": {"version": "==1.9.0"}}}"#,
    ),
    ("uv.lock", TOML_LOCKFILE),
    ("poetry.lock", TOML_LOCKFILE),
    ("pdm.lock", TOML_LOCKFILE),
    ("pylock.toml", TOML_LOCKFILE),
    (
        "package.json",
        r#"{"version": "1.9.0", "devDependencies": {"a": "1.9.0"}}"#,
    ),
    (
        "package-lock.json",
        r#"{"packages": {"": {"version": "1.9.0"}, "node_modules/@s/b/node_modules/a": {"version": "1.9.0"}}}"#,
    ),
    (
        "npm-shrinkwrap.json",
        r#"{"version": "1.9.0", "dependencies": {"b": {"dependencies": {"a": {"version": "1.9.0"}}}}}"#,
    ),
    (
        "pnpm-lock.yaml",
        "packages:\n  a@1.9.0:\nsnapshots:\n  '@s/b@2.0.0(a@1.9.0)': {}\n",
    ),
    (
        "pnpm-lock.yaml",
        "packages:\n  /a/1.9.0:\n  /@s/b/2.0.0_a@1.9.0:\n",
    ),
    (
        "yarn.lock",
        "a@^1, a@^1.2:\n  version \"1.9.0\"\n  dependencies:\n    b \"1.9.0\"\n",
    ),
    (
        "yarn.lock",
        "\"a@npm:^1\":\n  version: 1.9.0\n  resolution: \"a@npm:1.9.0\"\n",
    ),
    (
        "bun.lock",
        "{\n  \"packages\": {\n    \"b/a\": [\"a@1.9.0\", \"\", {}, \"sha512-\"],\n",
    ),
    (
        "Cargo.toml",
        "[package]\nversion = '1.9.0'\n[target.'cfg(any(a, b))'.dependencies]\na = {features = ['x'], version = '1.9.0'}",
    ),
    ("Cargo.lock", TOML_LOCKFILE),
    ("go.mod", "module m\ngo 1.9.0\nrequire (\n\ta v1.9.0\n)\n"),
    (
        "pom.xml",
        "<project><version>1.9.0</version><dependency><artifactId>a</artifactId><version>1.9.0</version></dependency></project>",
    ),
    (
        "build.gradle",
        "version = '1.9.0'\nimplementation 'org.b:a:1.9.0'\n",
    ),
    (
        "build.gradle.kts",
        "testImplementation(\"org.b:a:1.9.0\")\n",
    ),
    (
        "libs.versions.toml",
        "[versions]\na = '1.9.0'\n[libraries]\nb = { module = 'org.b:b', version.ref = 'a' }",
    ),
    ("libs.versions.toml", "[libraries]\na = 'org.b:a:1.9.0'"),
    (
        "libs.versions.toml",
        "[plugins]\na = { id = 'org.b.a', version = '1.9.0' }",
    ),
    (
        "Gemfile",
        "ruby '1.9.0'\n  gem \"a\", \"1.9.0\", require: false\n",
    ),
    (
        "b.gemspec",
        "s.version = '1.9.0'\ns.add_runtime_dependency('a', '1.9.0')\n",
    ),
    (
        "Gemfile.lock",
        "GEM\n  specs:\n    a (1.9.0-x86_64-linux)\n      b (= 1.9.0)\n",
    ),
    (
        "composer.json",
        r#"{"version": "1.9.0", "require-dev": {"a": "1.9.0"}}"#,
    ),
    (
        "composer.lock",
        r#"{"packages": [{"name": "a", "version": "1.9.0", "authors": [{"name": "b"}]}]}"#,
    ),
    (
        "mix.exs",
        "version: \"1.9.0\",\n[{:a, \"1.9.0\", only: :test}]\n",
    ),
    (
        "mix.lock",
        "%{\n  \"a\": {:hex, :a, \"1.9.0\", \"00\", [:mix], [{:b, \"1.9.0\", []}]},\n}\n",
    ),
];

#[test]
fn each_file_gives_the_versions_of_its_packages_and_nothing_else() {
    for &(path, old) in FILES {
        let ecosystem = manifest::identify(path).unwrap().ecosystem;
        let direct = if ecosystem.is_lockfile(path) {
            ""
        } else {
            " direct"
        };
        let new = old.replace("1.9.0", "1.10.0");
        let up = format!("a 1.9.0 > 1.10.0{direct}");
        assert_eq!(changes(&[(path, old, &new)]), [up], "{path}");
        let down = format!("a 1.10.0 > 1.9.0{direct} older");
        assert_eq!(changes(&[(path, &new, old)]), [down], "{path}");
    }
}

#[test]
fn every_file_of_the_table_has_an_excerpt_above() {
    for file in ECOSYSTEMS.iter().flat_map(|it| it.files()) {
        let is_read = !matches!(file.listing, Listing::Nothing) && file.name != "bun.lockb";
        let has_excerpt = FILES.iter().any(|(path, _)| *path == file.name);
        assert_eq!(has_excerpt, is_read, "{}", file.name);
    }
}

/// A lockfile in TOML, for packages that are written as in `a@1 b@2`.
fn locked(packages: &str) -> String {
    let packages = packages.split(' ').filter_map(|it| it.split_once('@'));
    let entry = |(name, version)| format!("name = \"{name}\"\nversion = \"{version}\"\n");
    packages.map(entry).collect()
}

#[test]
fn the_lockfile_gives_the_versions_and_any_manifest_makes_a_package_direct() {
    let old = "package.name = 'own'\ndependencies = {a = '1', gone = '1'}";
    let new = "package.name = 'own'\ndependencies = {a = '2', new = '1'}";
    let member = "dependencies.b = '1'";
    let old_lockfile = locked("own@1 a@1.1 b@1.1 c@2 d@1 gone@1.1");
    let new_lockfile = locked("own@2 a@2.1 b@1.2 c@1 d@1 d@2 e@1 new@1.1");
    assert_eq!(
        changes(&[
            ("Cargo.toml", old, new),
            ("member/Cargo.toml", member, member),
            ("Cargo.lock", &old_lockfile, &new_lockfile),
        ]),
        [
            "new none > 1.1 direct",
            "c 2 > 1 older",
            "a 1.1 > 2.1 direct",
            "b 1.1 > 1.2 direct",
            "gone 1.1 > none direct",
            "e none > 1",
            "d 1 > 1, 2",
        ]
    );
}

#[test]
fn a_downgrade_shows_although_another_package_keeps_the_later_version() {
    let found = changes(&[
        ("Cargo.toml", "dependencies.a = '2'", "dependencies.a = '1'"),
        ("Cargo.lock", &locked("a@2"), &locked("a@1 a@2")),
    ]);
    assert_eq!(found, ["a 2 > 1 direct older", "a 2 > 1, 2 direct"]);
}

#[test]
fn one_of_several_versions_is_older_only_if_an_earlier_one_replaces_it() {
    let (old, new) = (locked("a@1 a@3 b@2 b@3"), locked("a@1 b@1 b@3"));
    let found = changes(&[("Cargo.lock", &old, &new)]);
    assert_eq!(found, ["b 2, 3 > 1, 3 older", "a 1, 3 > 1"]);
}

#[test]
fn a_package_that_only_moves_to_another_file_is_neither_new_nor_gone() {
    let project = "project.dependencies = ['my-a>=1', 'b>=2']";
    let found = changes(&[
        ("requirements.txt", "My_A>=1\nb>=1\n", ""),
        ("pyproject.toml", "", project),
        ("poetry.lock", &locked("c@1"), ""),
        ("uv.lock", "", &locked("c@1")),
    ]);
    assert_eq!(found, ["b >=1 > >=2 direct"]);
    assert!(changes(&[("uv.lock", "", &locked("c@1"))]).is_empty());
}

#[test]
fn a_manifest_may_give_no_version_or_call_a_package_indirect() {
    let found = changes(&[("requirements.txt", "a\n", "a<2\nb\n")]);
    assert_eq!(found, ["b none > * direct", "a * > <2 direct"]);
    let found = changes(&[("go.mod", "go 1\n", "require a v1.0.0 // indirect\n")]);
    assert_eq!(found, ["a none > 1.0.0"]);
}

#[test]
fn a_binary_or_malformed_file_is_not_taken_for_an_empty_one() {
    for (path, text) in [("bun.lockb", "\0"), ("package-lock.json", "<<<<<<< a")] {
        let ecosystem = manifest::identify(path).unwrap().ecosystem;
        assert_eq!(
            parse(&mut ListingReader::default(), ecosystem, path, text),
            None
        );
    }
}
