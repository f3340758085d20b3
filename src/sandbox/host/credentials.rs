//! Takes the credentials out of the toolchains and configuration files that the worker is shown.
//!
//! In the host action, which runs on the GitHub runner itself, the worker (the agent that does the
//! job) gets copies of directories such as `~/.cargo` and files such as `~/.npmrc`, so that it can
//! use the job's caches and registries. They also hold the tokens that publish packages. The
//! formats vary, so this goes by patterns and errs on the side of removing too much.

use std::{path::Path, sync::LazyLock};

use anyhow::Result;
use fs_err as fs;
use regex::Regex;

use crate::{process::Account, text};

/// The files that hold nothing but credentials, in lower case. They are removed.
const CREDENTIAL_FILES: [&str; 7] = [
    ".netrc",
    "auth.json",
    "auth.toml",
    "credentials",
    "credentials.toml",
    "nuget.config",
    "settings-security.xml",
];
/// The files that hold credentials among other settings, in lower case. They are filtered.
const CONFIGURATION_FILES: [&str; 7] = [
    ".npmrc",
    "config",
    "config.toml",
    "gradle.properties",
    "npmrc",
    "pip.conf",
    "settings.xml",
];

/// A larger file is not filtered, and so the worker gets none of its text.
const MAX_FILE_BYTES: usize = 4 << 20;

/// Matches the name of a credential, from its telling word to its end.
const NAME: &str = r"(?:auth|token|pass|pwd|secret|key|credential)[\w.-]*";

/// Matches the `user:password@` of a URL.
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]+@"));
/// Matches the name of a credential before a `=`, anywhere in a text.
static NAMES_A_CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{NAME}=")));
/// Matches a line `name=value` or `name: value` that sets a credential, with the lines that
/// continue it.
static SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"^[ \t]*[^=\s]*{NAME}"?[ \t]*[=:](?:.*\\\n)*.*"#)));
/// Matches a credential in the middle of a line, as in TOML's `{ token = "…" }`.
static INLINE_SETTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r#"({NAME}[ \t]*=[ \t]*)"[^"]*""#)));
/// Matches the XML elements in which Maven's `settings.xml` has credentials.
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?s)<servers>.*?</servers>|<proxies>.*?</proxies>|<[\w.-]*{NAME}>[^<]*</[\w.-]+>"
    ))
});

/// Compiles `source` to ignore case, and with `^` at the start of each line.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?im){source}")).expect("the pattern is valid")
}

/// The text of a configuration file without its credentials, or `None` if it cannot be read as
/// text.
///
/// A file that cannot be filtered is kept from the worker, and is no reason to stop the run.
pub(super) fn read_without(path: &Path) -> Option<String> {
    match text::read_file(path, MAX_FILE_BYTES) {
        Ok(content) => Some(without(&content)),
        Err(error) => {
            if path.exists() {
                tracing::debug!("a file is kept from the worker: {error:#}");
            }
            None
        }
    }
}

/// `content` without its credentials. It is taken for XML if it begins with `<`.
fn without(content: &str) -> String {
    let content = without_logins(content);
    if content.trim_start().starts_with('<') {
        return ELEMENT.replace_all(&content, "").into_owned();
    }
    let content = SETTING.replace_all(&content, "");
    INLINE_SETTING.replace_all(&content, r#"$1"""#).into_owned()
}

/// `text` with the login taken out of each URL. The URLs stay, so that a tool does not turn to a
/// public registry instead.
pub(super) fn without_logins(text: &str) -> String {
    URL_LOGIN.replace_all(text, "://").into_owned()
}

/// Whether a variable holds a credential, by its own name or by that of an option in its value.
pub(super) fn is_in_variable(name: &str, value: &str) -> bool {
    NAMES_A_CREDENTIAL.is_match(&format!("{name}={value}"))
}

/// Removes or filters the files at the top of `dir`, which is where tools keep them. A filtered
/// file is given to `owner`.
///
/// `dir` must be the worker's copy, since this changes it.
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
            assert_eq!(without(content).trim(), kept, "{content}");
        }
    }
}
