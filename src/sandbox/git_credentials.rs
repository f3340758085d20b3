//! Finds and removes the tokens that `actions/checkout` leaves in git's configuration.
//!
//! The worker (the agent that does the job) is given the checkout, and could otherwise push with
//! the workflow's token. This runs before it starts. The caller keeps a copy of each file, and puts
//! it back after the run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::{
    repo::{Git, credentials::without_credentials},
    text,
};

/// One line of a git configuration file.
struct ConfigEntry {
    key: String,
    value: String,
}

/// The files that the checkout's configuration names in `includeIf`. `actions/checkout` v6 keeps
/// its token in one.
pub(super) fn included_files(git: &Git) -> Result<Vec<PathBuf>> {
    let entries = git
        .config_entries(&["--local", "--get-regexp", r"^includeif\..*\.path$"])
        .context("cannot read the checkout's git configuration")?;
    Ok(entries.into_iter().map(|(_, path)| path.into()).collect())
}

/// The configuration files of the repositories in `workspace` and of their submodules, at any
/// depth outside the directories `own`. Each may hold a token.
pub(super) fn other_configs(workspace: &Path, own: &[&Path]) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(workspace).into_iter();
    let mut configs = Vec::new();
    for entry in walk.filter_entry(|entry| !own.contains(&entry.path())) {
        match entry {
            Ok(entry) if is_a_config(entry.path()) => configs.push(entry.into_path()),
            Ok(_) => {}
            // What root cannot list, the worker cannot either.
            Err(error) => tracing::debug!("not searched for checkouts: {error}"),
        }
    }
    configs
}

/// Whether `path` is the configuration in a git directory. A submodule's is in `.git/modules/`.
fn is_a_config(path: &Path) -> bool {
    path.ends_with("config")
        && path.iter().any(|name| name == ".git")
        && path.with_file_name("HEAD").is_file()
}

/// Takes every credential out of the configuration file at `path`.
pub(super) fn remove_from(path: &Path) -> Result<()> {
    let mut config = git2::Config::open(path)?;
    for ConfigEntry { key, value } in own_entries(&config)? {
        match without_credentials(&key, &value) {
            // A remote stays, so that the worker's git still knows it.
            Some(clean) if clean != value => {
                config.set_multivar(&key, &exact_pattern(&value), &clean)?;
            }
            Some(_) => {}
            None => match config.remove_multivar(&key, ".*") {
                // The second value of a key went with the first.
                Err(error) if error.code() == git2::ErrorCode::NotFound => {}
                result => result?,
            },
        }
    }
    remove_url_sections_with_login(path)
}

/// The entries of this file alone, and not of those that it includes.
fn own_entries(config: &git2::Config) -> Result<Vec<ConfigEntry>> {
    let mut found = Vec::new();
    config.entries(None)?.for_each(|entry| {
        if entry.include_depth() == 0
            && let Ok(key) = entry.name()
        {
            // A key with no readable value is still listed, since it is removed by its name.
            let value = entry.value().unwrap_or_default();
            found.push(ConfigEntry {
                key: key.into(),
                value: value.into(),
            });
        }
    })?;
    Ok(found)
}

/// A pattern that matches only `value`. libgit2's regular expressions do not allow an escaped
/// hyphen.
fn exact_pattern(value: &str) -> String {
    format!("^{}$", regex::escape(value).replace("\\-", "-"))
}

/// Removes each header such as `[url "https://TOKEN@…"]`. libgit2 leaves the header of an emptied
/// section.
fn remove_url_sections_with_login(path: &Path) -> Result<()> {
    let mut kept = String::new();
    for line in text::lossy(&fs::read(path)?).lines() {
        if !(line.starts_with("[url ") && line.contains('@')) {
            kept.push_str(line);
            kept.push('\n');
        }
    }
    Ok(fs::write(path, kept)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_configuration_of_another_checkout_is_found_at_any_depth() {
        let workspace = tempfile::tempdir().unwrap();
        let others = ["a/b/c/d/e/.git", "tools/.git", "tools/.git/modules/x"];
        for dir in others.iter().chain(&["own/.git", "tools/src"]) {
            let dir = workspace.path().join(dir);
            fs::create_dir_all(&dir).unwrap();
            fs::write(dir.join("HEAD"), "").unwrap();
            fs::write(dir.join("config"), "").unwrap();
        }
        let mut found = other_configs(workspace.path(), &[&workspace.path().join("own")]);
        found.sort();
        let expected = others.map(|dir| workspace.path().join(dir).join("config"));
        assert_eq!(found, expected);
    }

    #[test]
    fn every_kind_of_saved_token_goes_and_the_rest_stays() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("config");
        let config = r#"[remote "origin"]
url = https://x-access-token:SECRET@example.com/octo/my-demo
[remote "ssh"]
url = git@example.com:octo/demo
[http "https://example.com/"]
extraheader = AUTHORIZATION: basic SECRET
extraheader = SECRET
[credential]
	helper =
	helper = !echo SECRET
[includeIf "gitdir:/work/My Demo/.git"]
	path = /missing/SECRET.config
[url "https://SECRET@example.com/"]
insteadOf = https://example.com/
[url "https://mirror.example/"]
insteadOf = https://slow.example/
"#;
        fs::write(&path, config).unwrap();
        remove_from(&path).unwrap();
        let left = fs::read_to_string(&path).unwrap();
        assert!(!left.contains("SECRET"), "{left}");
        for kept in [
            "https://example.com/octo/my-demo",
            "git@example.com",
            "slow.example",
        ] {
            assert!(left.contains(kept), "{kept} in {left}");
        }
    }
}
