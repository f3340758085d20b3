//! Finds the *workspace* that a package belongs to: a package further up, which lists it as a
//! *member* and installs it. The directory of that package is the workspace's *top*.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use super::manifest::text_of;
use crate::package_managers::{Ecosystem, NODE, PYTHON};

/// The top of the package in `dir` of the project at `root`. It is `dir` unless that is a member.
pub(super) fn top_of(ecosystem: &Ecosystem, root: &Path, dir: &Path) -> PathBuf {
    let lists_it = |top: &&Path| {
        let below = dir.strip_prefix(top).unwrap_or(dir);
        is_listed(below, &member_patterns(ecosystem, &root.join(top)))
    };
    dir.ancestors().skip(1).find(lists_it).unwrap_or(dir).into()
}

/// The patterns of the members of the package in `dir`. A leading `!` excludes.
///
/// A manifest that does not parse lists none. Its own install says what is wrong with it.
fn member_patterns(ecosystem: &Ecosystem, dir: &Path) -> Vec<String> {
    let text = text_of(&dir.join(ecosystem.manifest()));
    let mut patterns = Vec::new();
    let mut add = |list: &Value, mark: &str| {
        let items = list.as_array().into_iter().flatten();
        patterns.extend(
            items
                .filter_map(Value::as_str)
                .map(|it| format!("{mark}{it}")),
        );
    };
    if *ecosystem == NODE {
        let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
        add(&manifest["workspaces"], "");
        // Yarn 1 also takes a table, and pnpm has a file of its own.
        add(&manifest["workspaces"]["packages"], "");
        let pnpm = text_of(&dir.join("pnpm-workspace.yaml"));
        let pnpm: Value = yaml_serde::from_str(&pnpm).unwrap_or_default();
        add(&pnpm["packages"], "");
    } else if *ecosystem == PYTHON {
        let manifest = super::pip::parse_toml(&text);
        let workspace = &manifest["tool"]["uv"]["workspace"];
        add(&workspace["members"], "");
        add(&workspace["exclude"], "!");
    }
    patterns
}

fn is_listed(dir: &Path, patterns: &[String]) -> bool {
    let mut exclusions = patterns.iter().filter_map(|it| it.strip_prefix('!'));
    patterns.iter().any(|it| matches(it, dir)) && !exclusions.any(|it| matches(it, dir))
}

/// Whether `pattern` names `dir`. A pattern that is not valid names nothing.
fn matches(pattern: &str, dir: &Path) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(dir))
}
