//! Finds and removes the tokens that `actions/checkout` leaves in git's configuration.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use url::Url;

use crate::{repo::Git, text};

/// The keys in which a checkout leaves a token, or the way to one.
const CREDENTIAL_KEYS: &str = r"^(http\.(.*\.)?extraheader|includeif\..*|credential\..*|core\.sshcommand|url\..*|remote\..*\.(push)?url)$";

/// One line of a git configuration file.
struct ConfigEntry {
    key: String,
    value: String,
}

/// The files that the checkout's configuration includes. `actions/checkout` v6 keeps its token in one.
pub(super) fn included_files(git: &Git) -> Vec<PathBuf> {
    // git fails when no key matches.
    let entries = git
        .config_entries(&["--local", "--get-regexp", r"^includeif\..*\.path$"])
        .unwrap_or_default();
    entries.into_iter().map(|(_, path)| path.into()).collect()
}

/// The configuration of each checkout in `workspace` that is not in the one at `root`.
pub(super) fn other_configs(workspace: &Path, root: &Path) -> Vec<PathBuf> {
    const MAX_DEPTH: usize = 4;
    let walk = walkdir::WalkDir::new(workspace).max_depth(MAX_DEPTH);
    let entries = walk.into_iter().filter_entry(|entry| entry.path() != root);
    let git_dirs = entries
        .flatten()
        .filter(|entry| entry.file_name() == ".git");
    git_dirs.map(|dir| dir.path().join("config")).collect()
}

/// Takes every credential out of the configuration file at `path`.
pub(super) fn remove_from(path: &Path) -> Result<()> {
    let mut config = git2::Config::open(path)?;
    for ConfigEntry { key, value } in credential_entries(&config)? {
        if key.starts_with("remote.") {
            if let Some(url) = without_login(&value) {
                config.set_multivar(&key, &exact_pattern(&value), url.as_str())?;
            }
        } else if !key.starts_with("url.") || key.contains('@') {
            // This fails for the second value of a key, which went with the first.
            config.remove_multivar(&key, ".*").ok();
        }
    }
    remove_url_sections_with_login(path)
}

/// Those of this file alone, and not of the files that it includes.
fn credential_entries(config: &git2::Config) -> Result<Vec<ConfigEntry>> {
    let mut found = Vec::new();
    config.entries(Some(CREDENTIAL_KEYS))?.for_each(|entry| {
        if entry.include_depth() == 0
            && let Ok(key) = entry.name()
        {
            let value = entry.value().unwrap_or_default();
            found.push(ConfigEntry {
                key: key.into(),
                value: value.into(),
            });
        }
    })?;
    Ok(found)
}

/// `None` unless `url` is an HTTP one.
fn without_login(url: &str) -> Option<Url> {
    let mut url = Url::parse(url).ok()?;
    if !url.scheme().starts_with("http") {
        return None;
    }
    url.set_password(None).ok()?;
    url.set_username("").ok()?;
    Some(url)
}

/// libgit2's regular expressions do not allow an escaped hyphen.
fn exact_pattern(value: &str) -> String {
    format!("^{}$", regex::escape(value).replace("\\-", "-"))
}

/// libgit2 leaves the header of an emptied section, and `[url "https://TOKEN@…"]` has a token in it.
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
            assert!(left.contains(kept), "{left}");
        }
    }
}
