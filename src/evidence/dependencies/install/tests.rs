//! The install that each kind of change gets.

use std::collections::BTreeMap;

use super::*;
use crate::detectors::Tree;

const OLD: &str = r#"{"dependencies": {"a": "1"}}"#;
const NEW: &str = r#"{"dependencies": {"a": "2"}}"#;
const WORKSPACE: &str = r#"{"workspaces": ["packages/*", "!packages/old"]}"#;
const PIP: &str = "ROOT/.venv/bin/python -m pip install";
const PROJECT: &str = "[project]\nname = 'p'\ndependencies = ['a']\n";

/// One version of the tracked files.
struct TrackedFiles {
    paths: Vec<String>,
    texts: BTreeMap<String, String>,
}

impl Tree for TrackedFiles {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn text(&self, path: &str) -> Option<String> {
        self.texts.get(path).cloned()
    }
}

/// A checkout, and a change to it.
#[derive(Default)]
struct InstallCase {
    old: BTreeMap<String, String>,
    new: BTreeMap<String, String>,
    /// A shell script that makes the ignored files.
    ignored: String,
    working_dir: &'static str,
}

impl InstallCase {
    fn file(self, path: &str, text: &str) -> Self {
        self.change(path, text, text)
    }

    fn change(mut self, path: &str, old: &str, new: &str) -> Self {
        self.old.insert(path.into(), old.into());
        self.new.insert(path.into(), new.into());
        self
    }

    fn ignored(mut self, script: &str) -> Self {
        self.ignored = format!("{}\n{script}", self.ignored);
        self
    }

    /// Adds a virtual environment with `packages`, whose Python only says where they are.
    fn installed(self, packages: &str) -> Self {
        self.ignored(&format!(
            "mkdir -p .venv/bin; cd .venv; touch pyvenv.cfg; echo \"#!/bin/sh\necho $PWD\" >bin/python
            chmod +x bin/python; for it in pip-1 {packages}; do mkdir $it.dist-info; done"
        ))
    }

    fn script(self) -> String {
        let dir = tempfile::tempdir().unwrap();
        let (root, mut exec) = (dir.path(), ExecEnv::default());
        exec.set("PATH", "/usr/bin:/bin");
        let mut changes = Vec::new();
        for (path, new) in &self.new {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), new).unwrap();
            let old = self.old[path].clone();
            changes.extend(manifest::change_of(
                path.clone(),
                Some(old),
                Some(new.clone()),
            ));
        }
        assert!(exec.shell(&self.ignored, root).status().unwrap().success());
        exec.set("PATH", "/nowhere");
        let [old, new] = [self.old, self.new].map(|texts| TrackedFiles {
            paths: texts.keys().cloned().collect(),
            texts,
        });
        let site = InstallSite {
            root,
            exec: &exec,
            working_dir: self.working_dir.as_ref(),
            installed_for: &old,
            wanted: &new,
            links: OnceCell::new(),
        };
        if changes.is_empty() {
            changes = uninstalled_manifests(&site);
        }
        let install = Install::plan(&site, &changes, None, true).unwrap();
        install
            .unwrap_or_default()
            .script
            .replace(root.to_str().unwrap(), "ROOT")
    }
}

fn case() -> InstallCase {
    InstallCase::default()
}

fn bump(dir: &str) -> InstallCase {
    case().change(&format!("{dir}package.json"), OLD, NEW)
}

#[test]
fn the_lockfile_in_use_names_the_command() {
    let both = || {
        bump("")
            .file("pnpm-lock.yaml", "x")
            .change("package-lock.json", "x", "y")
    };
    for (case, script) in [
        (bump(""), "npm install --no-package-lock"),
        (both(), "npm ci"),
        (
            both().ignored("mkdir node_modules; touch node_modules/.modules.yaml"),
            "pnpm install --frozen-lockfile",
        ),
        (
            bump("").file("yarn.lock", "x").file(".yarnrc.yml", "x"),
            "yarn install --immutable",
        ),
        (
            bump("").ignored("echo x >bun.lock"),
            "( rm bun.lock && bun install )",
        ),
        (
            case()
                .change("a.gemspec", "x", "y")
                .file("Gemfile", "")
                .file("Gemfile.lock", "x"),
            "BUNDLE_FROZEN=true bundle install",
        ),
        (case().change("go.mod", "x", "y"), ""),
    ] {
        assert_eq!(case.script(), script);
    }
}

#[test]
fn only_a_package_that_is_in_use_is_installed() {
    let below = |dir: &str| {
        bump(dir)
            .file("package.json", WORKSPACE)
            .file("package-lock.json", "x")
    };
    let in_web = "(cd ./web && { npm install --no-package-lock; })";
    for (case, script) in [
        (below("packages/a/"), "npm ci"),
        (below("packages/old/"), ""),
        (below("web/"), ""),
        (below("web/").ignored("mkdir web/node_modules"), in_web),
        (below("web/").change("web/package.json", "{}", NEW), in_web),
        (
            below("examples/a/").change("examples/a/package.json", "{}", NEW),
            "",
        ),
        (
            below("lib/").file("package.json", r#"{"dependencies": {"b": "file:./lib"}}"#),
            "npm ci",
        ),
        (
            below("web/").change("patches/a+1.patch", "x", "y"),
            "npm ci",
        ),
        (
            InstallCase {
                working_dir: "web",
                ..bump("web/")
            },
            in_web,
        ),
        (
            InstallCase {
                working_dir: "web",
                ..case().file("web/package.json", OLD)
            },
            in_web,
        ),
        (case().change("docs/Gemfile", "x", "y"), ""),
    ] {
        assert_eq!(case.script(), script);
    }
}

#[test]
fn pip_installs_what_the_environment_had() {
    let requirements = |path: &str, old: &str| {
        case()
            .installed("a-1 b-1")
            .change(path, old, &old.replace('1', "2"))
    };
    let extras = format!("{PROJECT}[project.optional-dependencies]\nx = ['b>1']\ny = ['c>1']\n");
    for (case, arguments) in [
        (
            requirements("requirements.txt", "c==1"),
            "-r requirements.txt",
        ),
        (requirements("docs/requirements.txt", "a==1\nc"), ""),
        (
            requirements("docs/requirements.txt", "a==1\nb"),
            "-r docs/requirements.txt",
        ),
        (requirements("lambda/requirements.txt", "c==1"), ""),
        (
            requirements("lambda/requirements.txt", "a==1\nc\nd"),
            "-r lambda/requirements.txt",
        ),
        (
            requirements("system-requirements.txt", "You need 1 GB."),
            "",
        ),
        (
            requirements("constraints.txt", "a==1\nc==1"),
            "-c constraints.txt a",
        ),
        (requirements("pyproject.toml", &extras), "a 'b>2'"),
    ] {
        let script = case.script();
        assert_eq!(script.trim_start_matches(PIP).trim(), arguments);
    }
}

#[test]
fn a_package_that_is_no_longer_declared_is_removed() {
    let case = case()
        .installed("a-1 old_one-1 b-1")
        .file("requirements-dev.txt", "b");
    assert_eq!(
        case.change("requirements.txt", "a\nb\nOld_One==1", "a")
            .script(),
        format!("{PIP} -r requirements.txt\nROOT/.venv/bin/python -m foreman_uninstall old-one")
    );
}

#[test]
fn a_package_that_an_include_or_an_extra_may_need_is_kept() {
    let script = case()
        .installed("a-1 b-1 redis-1")
        .file("requirements/base.txt", "-r ../common.in\na")
        .file("common.in", "b")
        .change("requirements/dev.txt", "a\nb\nredis", "celery[redis]>5")
        .script();
    let removal = "foreman_uninstall redis --keep 'celery[redis]'";
    assert!(script.ends_with(removal), "{script}");
}

#[test]
fn pip_installs_the_versions_that_changed_in_a_pylock() {
    let old = r#"packages = [
        {name = "a", version = "1"},
        {name = "b", version = "1", marker = "os_name == 'posix' and 'dev' in dependency_groups"},
        {name = "own", version = "1", directory = {path = "."}},
        {name = "same", version = "3"},
    ]"#;
    let script = case()
        .change("pylock.toml", old, &old.replace("\"1\"", "\"2\""))
        .script();
    assert_eq!(
        shell_words::split(&script).unwrap()[4..],
        ["a==2", "b==2; os_name == 'posix' and os_name != ''"]
    );
}

#[test]
fn uv_gets_the_one_of_two_conflicting_extras_that_was_installed() {
    let lock = r#"conflicts = [[{package = "p", extra = "cpu"}, {package = "p", extra = "gpu"}]]
        package = [{name = "a", version = "7"}, {name = "b"}, {name = "p", source = {virtual = "."}, optional-dependencies = {cpu = [{name = "b", version = "1"}], gpu = [{name = "b", version = "2"}], docs = [{name = "c"}]}}]"#;
    let sync = |packages: &str| {
        let case = case().installed(packages).file("pyproject.toml", PROJECT);
        let script = case
            .change("uv.lock", lock, &lock.replace('7', "8"))
            .script();
        script
            .split_once("--locked")
            .unwrap()
            .1
            .replace(['\'', ')'], "")
    };
    assert_eq!(sync("a-7 b-2"), " --extra=gpu");
    assert_eq!(sync("a-7 b-1 pytest-1"), " --extra=cpu --inexact");
    assert_eq!(sync("a-7"), "");
}
