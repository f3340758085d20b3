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

/// The words in the name of a credential.
const NAME: &str = r"(?:auth|token|pass|pwd|secret|key|credential)[\w.-]*";

static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]+@"));
static NAMES_A_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{NAME}=")));
/// With the lines that continue it.
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"^[ \t]*[^=\s]*{NAME}"?[ \t]*[=:](?:.*\\\n)*.*"#)));
static INLINE_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"({NAME}[ \t]*=[ \t]*)"[^"]*""#)));
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?s)<servers>.*?</servers>|<proxies>.*?</proxies>|<[\w.-]*{NAME}>[^<]*</[\w.-]+>"
    ))
});

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?im){source}")).expect("the pattern is valid")
}

/// The text of a configuration file, without its credentials.
pub(super) fn read_without(path: &Path) -> Option<String> {
    let content = text::read_file(path, 4 << 20).ok()?;
    Some(without(&content))
}

fn without(content: &str) -> String {
    let content = without_logins(content);
    if content.trim_start().starts_with('<') {
        return ELEMENT.replace_all(&content, "").into_owned();
    }
    let content = SETTING.replace_all(&content, "");
    INLINE_SETTING.replace_all(&content, r#"$1"""#).into_owned()
}

/// Its URLs stay, so that a tool does not turn to a public registry instead.
pub(super) fn without_logins(text: &str) -> String {
    URL_LOGIN.replace_all(text, "://").into_owned()
}

/// By the variable's name, or by that of an option in its value.
pub(super) fn is_in_variable(name: &str, value: &str) -> bool {
    NAMES_A_CREDENTIAL.is_match(&format!("{name}={value}"))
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
        for (content, kept) in [
            ("a=1\n//r.test:80/:_authToken=hidden", "a=1"),
            (
                "nexusPass : hidden\nsigningKey=hidden\\\n hidden\na=1",
                "a=1",
            ),
            (
                "npmRegistryServer: https://auth.test:80",
                "npmRegistryServer: https://auth.test:80",
            ),
            (
                "url = \"https://me:hidden@r.test\"",
                "url = \"https://r.test\"",
            ),
            ("own = { token = \"hidden\" }", "own = { token = \"\" }"),
            (
                "<a><servers>\n<b>hidden</b></servers><gpg.passphrase>hidden</gpg.passphrase></a>",
                "<a></a>",
            ),
        ] {
            assert_eq!(without(content).trim(), kept);
        }
    }
}
