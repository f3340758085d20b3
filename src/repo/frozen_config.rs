//! Gives the store the git settings, ignore rules and attributes of the run's start.
//!
//! The *store* is Foreman's own git directory, through which it reads the checkout's files. It has
//! to turn them into the same blobs as the user's git would, so it needs some of the user's
//! settings. They are copied once, when the store is made. What a worker (the coding agent) writes
//! to the checkout's `.git` afterwards is never read, so it can neither hide a file nor have
//! Foreman run a command.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::checkout::Checkout;
use crate::{
    package_managers,
    paths::{self, Certainty, PathKind},
};

/// The settings that decide how a working file becomes a blob, or when it counts as changed
/// (git-config(1)). They are in lower case, as `git config --list` prints them.
const CARRIED_OVER: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.checkstat",
];

/// Claude Code keeps these in a checkout. Untracked, they are nobody's work.
const AGENT_EXCLUDES: &str = "\
/.claude/worktrees/
/.claude/settings.local.json
";

/// Writes `config`, `info/exclude` and `info/attributes` in the new git directory `store`.
pub(super) fn write(checkout: &Checkout, store: &Path) -> Result<()> {
    let users = checkout.git.config_entries(&["--list"])?;
    write_config(checkout, &users, &store.join("config"))?;

    // In each of these two files the last match decides, so the sources go from the weakest to the
    // strongest (gitignore(5), gitattributes(5)).
    let excludes = [
        user_file(checkout, &users, "core.excludesfile", "ignore"),
        checkout.common_dir.join("info/exclude"),
    ];
    let built_in = tool_excludes() + AGENT_EXCLUDES + &own_logs(&checkout.root);
    fs_err::write(
        store.join("info/exclude"),
        [built_in.into_bytes(), concatenate(&excludes)].concat(),
    )?;

    let attributes = [
        user_file(checkout, &users, "core.attributesfile", "attributes"),
        checkout.common_dir.join("info/attributes"),
    ];
    Ok(fs_err::write(
        store.join("info/attributes"),
        concatenate(&attributes),
    )?)
}

/// The ignore rules for what installing and running tests leave behind, from Foreman's tables of
/// well-known names.
///
/// An untracked file that matches is never saved, so no doubtful name is among them.
pub(super) fn tool_excludes() -> String {
    let mut rules = String::new();
    for known in paths::all().filter(|it| it.certainty == Certainty::Always) {
        if matches!(known.kind, PathKind::Cache | PathKind::Bytecode) {
            rules += known.pattern;
            rules += if known.is_dir { "/\n" } else { "\n" };
        }
    }
    for dir in package_managers::packages_dirs().filter(|it| !it.is_ambiguous) {
        rules += &format!("{}/\n", dir.name);
    }
    // A test may need such a thing as its input. What Python caches there is in `__pycache__`.
    for data in paths::sure_test_data_dirs() {
        rules += &format!("!**/{data}/**/*.pyc\n");
        for dir in package_managers::packages_dirs().filter(|it| !it.is_ambiguous) {
            rules += &format!("!**/{data}/**/{}/\n", dir.name);
        }
    }
    rules
}

/// Makes an existing `store` ignore the files that this process's output goes to.
///
/// They may differ from those of the process that made the store.
pub(super) fn ignore_own_logs(checkout: &Checkout, store: &Path) -> Result<()> {
    add_excludes(store, &own_logs(&checkout.root))
}

/// Makes an existing `store` ignore the untracked files at or below `paths`.
pub(super) fn ignore_paths<'a>(
    store: &Path,
    paths: impl Iterator<Item = &'a String>,
) -> Result<()> {
    add_excludes(store, &paths.map(|path| rule_for(path)).collect::<String>())
}

fn add_excludes(store: &Path, rules: &str) -> Result<()> {
    let mut file = fs_err::OpenOptions::new()
        .append(true)
        .open(store.join("info/exclude"))?;
    Ok(file.write_all(rules.as_bytes())?)
}

/// The ignore rule that matches `path` alone.
fn rule_for(path: &str) -> String {
    format!("/{}\n", globset::escape(path))
}

/// Writes the store's configuration to `path`. `users` has the keys and values of the user's own.
fn write_config(checkout: &Checkout, users: &[(String, String)], path: &Path) -> Result<()> {
    let mut config = git2::Config::open(path)?;
    // `extensions.objectFormat` is valid only in version 1 (git-config(1)).
    config.set_i32("core.repositoryformatversion", 1)?;
    config.set_str("extensions.objectformat", &checkout.object_format)?;
    // The user's own two files have been copied, and a worker may be able to edit the originals.
    config.set_str("core.excludesfile", "/dev/null")?;
    config.set_str("core.attributesfile", "/dev/null")?;
    // The store's copies of the index are written whole, and with no cache of untracked files.
    config.set_bool("core.splitindex", false)?;
    config.set_bool("core.untrackedcache", false)?;
    // A checksum of the index would only slow down each reading of the files.
    config.set_bool("index.skiphash", true)?;
    // Foreman treats each ref and each new object of the store as a file, so git must not pack
    // them.
    config.set_i32("gc.auto", 0)?;
    // Git LFS keeps its large files in the checkout's `.git`, and not in the store.
    config.set_str(
        "lfs.storage",
        &checkout.common_dir.join("lfs").to_string_lossy(),
    )?;
    for (key, value) in users {
        if is_filter_command(key) && !value.is_empty() {
            // A filter such as git-crypt keeps its state in the checkout's git directory. In a
            // filter's command `%` begins a placeholder (gitattributes(5)), so it is doubled.
            let git_dir = checkout.git_dir.to_string_lossy().replace('%', "%%");
            config.set_str(
                key,
                &format!("export GIT_DIR={}; {value}", shell_words::quote(&git_dir)),
            )?;
        } else if key.starts_with("filter.") || CARRIED_OVER.contains(&key.as_str()) {
            config.set_str(key, value)?;
        }
    }
    Ok(())
}

/// Whether `key` names the command of a filter other than Git LFS.
fn is_filter_command(key: &str) -> bool {
    key.starts_with("filter.") && !key.starts_with("filter.lfs.") && !key.ends_with(".required")
}

/// The file that the user's setting `key` names, or else git's default for it, which is
/// `$XDG_CONFIG_HOME/git/NAME` (gitignore(5), gitattributes(5)).
fn user_file(checkout: &Checkout, users: &[(String, String)], key: &str, name: &str) -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    let Some((_, path)) = users.iter().rfind(|(other, _)| other == key) else {
        let config_home =
            std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        return config_home.join("git").join(name);
    };
    match path.strip_prefix("~/") {
        Some(in_home) => home.join(in_home),
        None => checkout.root.join(path),
    }
}

/// The lines of all of `files` that can be read.
fn concatenate(files: &[PathBuf]) -> Vec<u8> {
    let mut lines = Vec::new();
    for file in files {
        match fs_err::read(file) {
            Ok(content) => {
                lines.extend(content);
                lines.push(b'\n');
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            // These files are optional, so one that is closed to the user does not end the run.
            Err(error) => tracing::debug!("passed over a file of git's settings: {error}"),
        }
    }
    lines
}

/// Ignore rules for Foreman's own output, which `nohup` or a redirection may put in the checkout.
fn own_logs(root: &Path) -> String {
    let mut rules = String::new();
    // These links name the open files (proc(5)). A system without them gets no rule.
    for log in ["/proc/self/fd/1", "/proc/self/fd/2"]
        .into_iter()
        .flat_map(std::fs::read_link)
    {
        if let Some(inside) = log.strip_prefix(root).ok().and_then(Path::to_str) {
            rules += &rule_for(inside);
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_and_installed_packages_are_excluded_and_possible_source_is_not() {
        let excludes = tool_excludes();
        let has = |rule: &str| excludes.lines().any(|line| line == rule);
        for rule in ["__pycache__/", "*.pyc", ".DS_Store"] {
            assert!(has(rule), "{rule}");
        }
        for dir in package_managers::packages_dirs() {
            assert_eq!(has(&format!("{}/", dir.name)), !dir.is_ambiguous, "{dir:?}");
        }
        let kept = "build/ dist/ target/ out/ site-packages/ .gradle/ *cache/ *.log \
            .eslintcache .nyc_output/";
        for rule in kept.split_whitespace() {
            assert!(!has(rule), "{rule}");
        }
    }
}
