//! The recipe for a project with a `package.json`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::recipe::{Files, Recipe};

const LOCKFILES: [&str; 5] = [
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "package-lock.json",
];

/// `None` unless the package has a script `test`.
pub(super) fn recipe(files: Files) -> Result<Option<Recipe>> {
    if !files.has("package.json") {
        return Ok(None);
    }
    let package: Value = serde_json::from_str(&files.text("package.json")?)
        .context("package.json is not valid JSON: correct it, or give `--setup` and `--verify`")?;
    let test = package["scripts"]["test"].as_str();
    if test.is_none_or(|script| script.contains("no test specified")) {
        return Ok(None);
    }
    let lockfiles = LOCKFILES.iter().filter_map(|name| files.find_above(name));
    let nearest = lockfiles.max_by_key(|files| files.0.as_os_str().len());
    let files = nearest.unwrap_or(files);
    let is_pinned = files.text("package.json")?.contains("\"yarn@");
    let (setup, verify): (&[&str], _) = if files.has("pnpm-lock.yaml") {
        // pnpm fetches the version that `packageManager` names by itself.
        (
            &[
                "npm install --global pnpm@10",
                "pnpm install --frozen-lockfile",
            ],
            "pnpm test",
        )
    } else if files.has("yarn.lock") && is_pinned {
        (
            &["corepack enable", "yarn install --frozen-lockfile"],
            "yarn test",
        )
    } else if files.has("yarn.lock") {
        (
            &[
                "npm install --global --force yarn",
                "yarn install --frozen-lockfile",
            ],
            "yarn test",
        )
    } else if files.has("bun.lock") || files.has("bun.lockb") {
        (
            &["npm install --global bun", "bun install --frozen-lockfile"],
            "bun run test",
        )
    } else if files.has("package-lock.json") || files.has("npm-shrinkwrap.json") {
        (&["npm ci"], "npm test")
    } else {
        (&["npm install --no-package-lock"], "npm test")
    };
    Ok(Some(Recipe::new("Node", setup, verify)))
}
