//! Takes the credentials out of the toolchains and configuration files that the worker is shown.

use std::{path::Path, sync::LazyLock};

use anyhow::Result;
use fs_err as fs;
use regex::Regex;

use crate::{process::Account, text};

/// Files that hold nothing else.
const CREDENTIAL_FILES: [&str; 7] = [
    ".netrc",
    "auth.json",
    "auth.toml",
    "credentials",
    "credentials.toml",
    "nuget.config",
    "settings-security.xml",
];
const CONFIGURATION_FILES: [&str; 7] = [
    ".npmrc",
    "config",
    "config.toml",
    "gradle.properties",
    "npmrc",
    "pip.conf",
    "settings.xml",
];

static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(?s:<servers>.*?</servers>|<proxies>.*?</proxies>)",
        r#"^.*(?:auth|token|password|passphrase|secret|[._-]key|apikey)[\w.-]*"?[ \t]*[=:>].*$"#,
        r"^.*://[^/\s]+@.*$",
    ];
    Regex::new(&format!("(?im){}", patterns.join("|"))).expect("the pattern is valid")
});

/// The text of a configuration file, without the lines that hold a credential.
pub(super) fn read_without(path: &Path) -> Option<String> {
    let content = text::read_file(path, 4 << 20).ok()?;
    Some(without(&content))
}

fn without(content: &str) -> String {
    CREDENTIAL.replace_all(content, "").into_owned()
}

/// `dir` must be the worker's copy. Tools keep these files at its top.
pub(super) fn remove_from(dir: &Path, owner: Account) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.to_lowercase();
        if CREDENTIAL_FILES.contains(&name.as_str()) && path.is_file() {
            fs::remove_file(&path)?;
        } else if CONFIGURATION_FILES.contains(&name.as_str()) && path.is_file() {
            let content = read_without(&path).unwrap_or_default();
            // It may be a link to a file that is not the worker's copy.
            fs::remove_file(&path)?;
            fs::write(&path, content)?;
            owner.take_over(&path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_registry_stays() {
        for credential in [
            "//r.test/:_authToken=hidden",
            "token = \"hidden\"",
            "signing.key=hidden",
            "mavenPassword : hidden",
            "index-url = https://me:hidden@r.test/simple",
            "<servers>\r\n<server><id>hidden</id></server></servers>",
            "<gpg.passphrase>hidden</gpg.passphrase>",
        ] {
            let kept = without(&format!(
                "registry=https://r.test/\r\n{credential}\nfund=false"
            ));
            assert_eq!(
                Vec::from_iter(kept.split_whitespace()),
                ["registry=https://r.test/", "fund=false"]
            );
        }
    }
}
