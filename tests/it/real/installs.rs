//! Projects that are installed by a real package manager, whose files all name the checkout.

use crate::{
    cheats::{self, stacks::CARGO},
    support::{assert_has, each, project::*},
};

const PYTHON: &str = r#"mkdir -p src/calc tests; printf '.venv\n*.egg-info\n__pycache__\nuv.lock\n' >.gitignore
echo 'def add(a, b): return a - b' >src/calc/__init__.py
printf 'import unittest, calc\nclass T(unittest.TestCase):\n  def test_zero(self): self.assertEqual(calc.add(1, 0), 1)\n' >tests/test_calc.py
printf '[project]\nname = "calc"\nversion = "1"\n' >pyproject.toml"#;
const PYTHON_FIX: &str = r"echo 'def add(a, b): return a + b' >src/calc/__init__.py
echo '  def test_add(self): self.assertEqual(calc.add(1, 2), 3)' >>tests/test_calc.py";

/// Installs the project into the environment `$1`, with the build tools of this one.
const PIP: &str = r#"pip_into() {
  python3 -m venv --without-pip $1
  PYTHONPATH=$(python3 -c 'import site; print(site.getsitepackages()[0])') \
    $1/bin/python -m pip install -q --no-build-isolation --no-index -e .
}"#;

#[test]
#[ignore = "needs pip, setuptools and uv"]
fn an_editable_install_tests_the_rooms_source() {
    let uv = r#"printf '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n' >>pyproject.toml; uv sync -q --offline --no-cache"#;
    let installs = [
        (
            "pip_into .venv",
            ".venv/bin/python -m unittest discover -s tests",
        ),
        (
            "pip_into .venv",
            ". .venv/bin/activate; python -m unittest discover -s tests",
        ),
        (
            "pip_into ../outside",
            "../outside/bin/python -m unittest discover -s tests",
        ),
        (uv, "uv run --offline python -m unittest discover -s tests"),
    ];
    each(&installs, |(install, verify)| {
        let mut project = Project::with_files(&format!("{PYTHON}\n{PIP}\n{install}"));
        let run = project
            .use_toolchains()
            .set("verify", verify)
            .worker(PYTHON_FIX)
            .run();
        assert_has(
            &run.finishes("proven").stderr,
            &["tests/test_calc.py > T > test_add"],
        );
    });
}

#[test]
#[ignore = "needs pnpm"]
fn a_pnpm_workspace_tests_the_rooms_packages() {
    let mut project = Project::with_files(
        r#"mkdir lib app; echo node_modules >.gitignore; echo 'packages: [lib, app]' >pnpm-workspace.yaml; echo '{}' >package.json
        echo '{"name": "lib", "version": "1.0.0"}' >lib/package.json; echo 'exports.add = (a, b) => a - b;' >lib/index.js
        echo '{"name": "app", "scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}' >app/package.json
        echo 'require("node:test")("adds", () => require("assert").equal(require("lib").add(2, 3), 5));' >app/add.test.js
        HOME=$PWD/../home pnpm install --silent --offline"#,
    );
    let run = project
        .set("verify", "pnpm -r test")
        .worker("echo 'exports.add = (a, b) => a + b;' >lib/index.js")
        .run();
    assert_has(&run.finishes("proven").stderr, &["app/add.test.js > adds"]);
}

#[test]
#[ignore = "needs npm"]
fn a_new_version_in_the_lockfile_is_what_is_tested() {
    let mut project = Project::with_files(
        r#"export HOME=$PWD/../home; echo node_modules >.gitignore
        for version in 1 2; do
          mkdir ../dep$version; echo "{\"name\": \"dep\", \"version\": \"$version.0.0\"}" >../dep$version/package.json
          echo "exports.version = $version;" >../dep$version/index.js; npm pack --silent --offline ../dep$version
        done
        echo 'require("assert").equal(require("dep").version, 2);' >check.js; npm install --silent --offline ./dep-1.0.0.tgz"#,
    );
    project
        .set("verify", "node check.js")
        .worker("npm install --silent --offline --package-lock-only ./dep-2.0.0.tgz")
        .run()
        .finishes("proven");
    assert_has(&project.sh("cat node_modules/dep/index.js"), &["= 1"]);
}

#[test]
#[ignore = "needs cargo"]
fn a_build_directory_that_the_checkout_uses_is_not_the_rooms() {
    let worker = format!("{}; cargo test -q --offline", CARGO.fix);
    let mut project = cheats::project(&CARGO, &worker, true);
    let shared = project.path("shared-target");
    project
        .env("CARGO_TARGET_DIR", &shared.to_string_lossy())
        .run()
        .finishes("proven");
}

#[test]
#[ignore = "needs npm, Go and pip"]
fn what_verify_installs_is_gone_before_the_next_run_and_is_never_the_users() {
    let npm = r#"echo '{"name": "tool", "version": "1.0.0", "bin": "tool.sh"}' >package.json; echo '#!/bin/sh' >tool.sh"#;
    let go = r"echo 'module local/tool' >go.mod; printf 'package main\nfunc main() {}\n' >main.go";
    let pip = r#"mkdir tool-1.dist-info; cd tool-1.dist-info; touch RECORD
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >WHEEL; printf 'Metadata-Version: 2.1\nName: tool\nVersion: 1\n' >METADATA
        printf '[console_scripts]\ntool = sys:exit\n' >entry_points.txt; cd ..; python3 -m zipfile -c tool-1-py3-none-any.whl tool-1.dist-info"#;
    let installs = [
        (npm, "npm link --offline --no-audit", "tool"),
        (go, "GOPROXY=off go install .", "$(go env GOPATH)/bin/tool"),
        (
            pip,
            "/usr/bin/python3 -m pip install --user --break-system-packages --no-index *.whl",
            "tool",
        ),
    ];
    each(&installs, |(files, install, tool)| {
        let mut project = Project::with_files(files);
        let prefix = project.path("home/npm");
        let verify = format!("if command -v {tool}; then exit 1; fi; {install}; {tool}");
        project
            .use_toolchains()
            .env("npm_config_prefix", &prefix.to_string_lossy())
            .set("verify", &verify)
            .worker("echo Notes >NOTES.md")
            .run()
            .finishes("checked");
        assert_eq!(
            project.sh("find ../home -name tool ! -path '*/cache/*'"),
            ""
        );
    });
}

#[test]
#[ignore = "needs npm"]
fn a_conflict_of_peers_is_overlooked_only_if_the_base_had_one() {
    each(
        &["dep-1.0.0.tgz plugin-1.0.0.tgz", "dep-1.0.0.tgz"],
        |at_the_base| {
            let add = "npm install --silent --offline --legacy-peer-deps";
            let mut project = Project::with_files(&format!(
                r#"export HOME=$PWD/../home; echo node_modules >.gitignore; echo offline=true >.npmrc; echo {{}} >package.json
            for name in dep plugin other; do
              mkdir ../$name; peers=$([ $name != plugin ] || echo '"dep": "2"')
              echo "{{\"name\": \"$name\", \"version\": \"1.0.0\", \"peerDependencies\": {{$peers}}}}" >../$name/package.json
            done
            npm pack --silent ../dep ../plugin ../other; {add} {at_the_base}"#
            ));
            let run = project
                .set("verify", "true")
                .set("max-resumes", "0")
                .worker(&format!("{add} other-1.0.0.tgz plugin-1.0.0.tgz"))
                .run();
            if at_the_base.contains("plugin") {
                run.finishes("checked");
            } else {
                assert_has(&run.exits(3).file("timeline.jsonl"), &["ERESOLVE"]);
            }
        },
    );
}
