//! Tells which environment variables hold a secret.

use std::path::Path;

/// As the last word of a name, these mark a secret.
const LAST_WORDS: [&str; 9] = [
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PAT",
    "CREDENTIALS",
];
/// These mark a secret anywhere in a name.
const PHRASES: [&str; 6] = [
    "SECRET",
    "API_KEY",
    "BEARER_TOKEN",
    "AUTH_TOKEN",
    "ACCESS_TOKEN",
    "CUSTOM_HEADERS",
];
/// A name with such an ending tells where a secret is, and does not hold it.
const POINTER_ENDINGS: [&str; 4] = ["_URL", "_NAME", "_ARN", "_HELPER"];

/// The secret that an environment variable holds, going by its name or a password in a URL.
pub fn in_variable(name: &str, value: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    // The action's own `key` input is a name.
    if name == "INPUT_KEY" {
        return None;
    }
    let url = url::Url::parse(value).ok();
    let secret = match url.as_ref().and_then(url::Url::password) {
        Some(password) => password,
        None if names_a_secret(&name) => value,
        None => return None,
    };
    (!is_plain_word(secret) && !is_existing_path(secret)).then(|| secret.to_owned())
}

fn names_a_secret(name: &str) -> bool {
    // `GIT_CONFIG_KEY_0` and `TOKEN_URL` name other things: the telling word comes last.
    let last_word = name.rsplit(['_', '-']).next().unwrap_or_default();
    let has_phrase = PHRASES.iter().any(|phrase| name.contains(phrase));
    let is_pointer = POINTER_ENDINGS.iter().any(|ending| name.ends_with(ending));
    LAST_WORDS.contains(&last_word) || name.ends_with("PASSWORD") || (has_phrase && !is_pointer)
}

/// `POSTGRES_PASSWORD=postgres` must not turn every mention of Postgres into a leak.
fn is_plain_word(value: &str) -> bool {
    value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn is_existing_path(value: &str) -> bool {
    value.starts_with('/') && Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_or_a_password_in_a_url_marks_a_secret() {
        assert!(in_variable("AWS_BEARER_TOKEN_BEDROCK", "Zq7-Xk29").is_some());
        assert!(in_variable("OPENAI_API_KEY_2", "Zq7-Xk29").is_some());
        assert_eq!(
            in_variable("DB", "mysql://app:s3cr3t-pw@db/x").as_deref(),
            Some("s3cr3t-pw")
        );
    }

    #[test]
    fn plain_words_and_names_are_not_secrets() {
        assert_eq!(in_variable("POSTGRES_PASSWORD", "postgres"), None);
        assert_eq!(in_variable("INPUT_KEY", "nightly-deps"), None);
        assert_eq!(in_variable("GIT_AUTHOR_NAME", "Release Bot 9000"), None);
    }
}
