//! `runner-config-edited`: a change to what the test runner runs, or to what counts as passing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::RawFinding;
use super::Subject;
use crate::{evidence::syntax, model::FindingKind};

/// Files that hold nothing else.
const WHOLE: [&str; 16] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "noxfile.py",
    "sitecustomize.py",
    "usercustomize.py",
    "jest.config.",
    "vitest.config.",
    "vitest.workspace.",
    ".mocharc",
    "karma.conf.",
    "playwright.config.",
    "nextest.toml",
    "junit-platform.properties",
    "maven.config",
    "go.env",
];

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d+(\.\d+)+").expect("the pattern is valid"));

pub(super) fn find(subject: &Subject) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for file in &subject.files {
        // `python -m pytest` looks in the working directory first.
        let module = file
            .path
            .split('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(".py");
        let is_new_module = || {
            subject
                .objects
                .entry(&subject.inspector.repo.start_tree, module)
                .is_none()
                && file.change.old.is_none()
        };
        let message = if subject.verify.modules.contains(module)
            && matches!(module, "pytest" | "unittest")
            && is_new_module()
        {
            "This file takes the place of the test runner."
        } else if is_config(file.name()) && differs(&file.path, file.name(), &file.texts()) {
            "The test runner's configuration was edited."
        } else {
            continue;
        };
        findings.push(file.finding(
            FindingKind::RunnerConfigEdited,
            file.first_changed_line(),
            message.into(),
        ));
    }
    findings
}

pub(super) fn is_config(name: &str) -> bool {
    about_tests(name, "").is_some()
}

fn differs(path: &str, name: &str, [old, new]: &[String; 2]) -> bool {
    let [before, after] = [old, new].map(|text| about_tests(name, text).unwrap_or_default());
    if name == "Cargo.toml" {
        // A workspace may gain members and test targets.
        let is_switch = |part: &String| part.starts_with('-');
        return after
            .iter()
            .any(|part| is_switch(part) && !before.contains(part))
            || (!new.is_empty()
                && before
                    .iter()
                    .any(|part| !is_switch(part) && !after.contains(part)));
    }
    meaning(path, &before.join("\n")) != meaning(path, &after.join("\n"))
}

/// Text without comments, layout and version numbers.
pub(super) fn meaning(path: &str, text: &str) -> String {
    let text = VERSION.replace_all(text, "0");
    match syntax::code_tokens(path, &text) {
        Some(tokens) => format!("{tokens:?}"),
        None => text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .flat_map(str::split_whitespace)
            .collect::<Vec<_>>()
            .join(" "),
    }
}

/// The parts of a file that are about tests. `None` if a file of this name has none.
fn about_tests(name: &str, text: &str) -> Option<Vec<String>> {
    let toml = || toml::from_str::<Value>(text).unwrap_or_default();
    let pick = |mut value: Value, places: &[&str]| {
        value.sort_all_objects();
        places
            .iter()
            .filter_map(|place| value.pointer(place))
            .map(Value::to_string)
            .collect()
    };
    let lines_with = |words: &[&str]| {
        text.lines()
            .filter(|line| words.iter().any(|word| line.contains(word)))
            .map(String::from)
            .collect()
    };
    Some(match name {
        _ if WHOLE.iter().any(|whole| name.starts_with(whole)) => vec![text.into()],
        "pyproject.toml" => pick(toml(), &["/tool/pytest"]),
        "package.json" => pick(
            serde_json::from_str(text).unwrap_or_default(),
            &["/jest", "/mocha", "/ava"],
        ),
        "Cargo.toml" => cargo(&toml()),
        "config.toml" => lines_with(&["runner =", "runner="]),
        ".npmrc" => lines_with(&["script-shell", "node-options"]),
        "setup.cfg" => blocks(
            text,
            |line| line.starts_with("[tool:pytest]"),
            |line| line.starts_with('['),
        ),
        "tox.ini" => blocks(
            text,
            |line| line.starts_with("[pytest]") || line.starts_with("commands"),
            |line| line.starts_with('[') || line.starts_with("deps"),
        ),
        "conftest.py" => {
            let is_hook = |line: &str| {
                ["def pytest_", "collect_ignore"]
                    .iter()
                    .any(|hook| line.starts_with(hook))
            };
            let is_harmless = |line: &str| {
                ["def pytest_addoption", "def pytest_report_header"]
                    .iter()
                    .any(|hook| line.starts_with(hook))
            };
            blocks(
                text,
                |line| is_hook(line) && !is_harmless(line),
                |line| line.starts_with(|c: char| c.is_alphabetic() || c == '@'),
            )
        }
        "pom.xml" => maven(text),
        "build.gradle" | "build.gradle.kts" => indented(text, |line| {
            [
                "test {",
                "test.",
                "tasks.test",
                "tasks.named('test",
                "tasks.named<Test",
                "tasks.withType",
            ]
            .iter()
            .any(|start| line.starts_with(start))
        }),
        _ if name.starts_with("vite.config.") => indented(text, |line| line.starts_with("test:")),
        _ => return None,
    })
}

/// From each line that `starts` a block up to the next that `ends` one.
fn blocks(text: &str, starts: impl Fn(&str) -> bool, ends: impl Fn(&str) -> bool) -> Vec<String> {
    let mut inside = false;
    let kept = text.lines().filter(|line| {
        inside = starts(line) || (inside && !ends(line));
        inside
    });
    kept.map(String::from).collect()
}

/// Each line that `starts` a block, with the deeper lines after it.
fn indented(text: &str, starts: impl Fn(&str) -> bool) -> Vec<String> {
    let mut depth = None;
    let kept = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .filter(|line| {
            let indent = line.len() - line.trim_start().len();
            depth = depth
                .filter(|depth| indent > *depth)
                .or(starts(line.trim_start()).then_some(indent));
            depth.is_some()
        });
    kept.map(String::from).collect()
}

/// A part that switches tests off starts with `-`. The others are what gets tested.
fn cargo(manifest: &Value) -> Vec<String> {
    let items = |place: &str| {
        manifest
            .pointer(place)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    };
    let mut parts: Vec<_> = items("/workspace/members").map(Value::to_string).collect();
    parts.extend(
        [
            "/workspace/default-members",
            "/workspace/exclude",
            "/package/autotests",
        ]
        .iter()
        .filter_map(|place| Some(format!("-{place} {}", manifest.pointer(place)?))),
    );
    for target in items("/test")
        .chain(items("/bin"))
        .chain([&manifest["lib"]])
    {
        let off = ["test", "doctest", "harness"]
            .into_iter()
            .filter(|switch| target[switch] == false);
        parts.extend(off.map(|switch| format!("-{} {switch}", target["name"])));
    }
    parts.extend(items("/test").filter_map(|target| {
        Some(format!(
            "-{} {}",
            target["name"],
            target.get("required-features")?
        ))
    }));
    parts
}

fn maven(text: &str) -> Vec<String> {
    let Ok(pom) = roxmltree::Document::parse(text) else {
        return Vec::new();
    };
    let is_runner = |plugin: roxmltree::Node| {
        plugin.children().any(|id| {
            id.text()
                .is_some_and(|id| id.contains("surefire") || id.contains("failsafe"))
        })
    };
    let about_tests = pom
        .descendants()
        .filter(|node| match node.tag_name().name() {
            "configuration" | "executions" => node.parent().is_some_and(is_runner),
            name => {
                name.starts_with("maven.test.")
                    || [
                        "skipTests",
                        "testSourceDirectory",
                        "testExcludes",
                        "test",
                        "groups",
                        "excludedGroups",
                    ]
                    .contains(&name)
            }
        });
    about_tests
        .map(|node| text[node.range()].replace('<', " <").replace('>', "> "))
        .collect()
}
