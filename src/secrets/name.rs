//! What a variable's name says about its value.

/// How strongly a name points to a secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameKind {
    /// A person may have chosen the value, so it may be made of words.
    Password,
    Token,
    /// As often a name for something else, such as `SORT_KEY`.
    Hint,
    Neutral,
    /// The value describes something, such as `SECRETS_MANAGER_REGION`.
    Ordinary,
}

const PASSWORD_ENDINGS: [&str; 3] = ["PASSWORD", "PASSWD", "PASSPHRASE"];
const TOKEN_ENDINGS: [&str; 8] = [
    "TOKEN",
    "SECRET",
    "APIKEY",
    "API_KEY",
    "ACCESS_KEY",
    "SECRET_KEY",
    "PRIVATE_KEY",
    "_PAT",
];
const HINT_ENDINGS: [&str; 9] = [
    "KEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "DSN",
    "CUSTOM_HEADERS",
];
/// These are a hint anywhere in a name.
const HINTS: [&str; 8] = [
    "SECRET",
    "PASSWORD",
    "API_KEY",
    "PRIVATE_KEY",
    "BEARER_TOKEN",
    "AUTH_TOKEN",
    "ACCESS_TOKEN",
    "WEBHOOK",
];
const ORDINARY_LAST_WORDS: &str = "ALGORITHM ARGS ARN BACKEND BRANCH BUCKET CHARSET CLASS \
    COLLATION COLOR COLOUR COMMAND COMMIT DIGEST DIR DOMAIN DRIVER EMAIL ENCODING ENGINE FILE FLAGS \
    FORMAT HEADER HELPER HOME HOST HOSTNAME HOSTS IMAGE LOCALE MODEL NAME OPTIONS OPTS ORIGINS PATH \
    PATTERN PORT PREFIX REF REGEX REGION SHA TAG USER USERNAME VERSION ZONE";
/// A key or an id of such a kind opens nothing.
const ORDINARY_KEYS: [&str; 12] = [
    "ACCOUNT_ID",
    "APP_ID",
    "CLIENT_ID",
    "PROJECT_ID",
    "TENANT_ID",
    "CACHE_KEY",
    "PROJECT_KEY",
    "OBJECT_KEY",
    "PUBLIC_KEY",
    "PUBLISHABLE_KEY",
    "SITE_KEY",
    "IDEMPOTENCY_KEY",
];
/// Build tools put the variables that begin so into the pages that they publish.
const PUBLIC_PREFIXES: [&str; 3] = ["PUBLIC_", "NEXT_PUBLIC_", "EXPO_PUBLIC_"];

impl NameKind {
    pub(super) fn of(name: &str) -> Self {
        let name = name.to_ascii_uppercase().replace(['-', '.'], "_");
        // `OPENAI_API_KEY_2` is another of the same.
        let name = name.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
        let last_word = name.rsplit('_').next().unwrap_or_default();
        let ends_with_any = |endings: &[&str]| endings.iter().any(|it| name.ends_with(it));
        // The action's own `key` input is a name, and so is that of a setting for git.
        if matches!(name, "INPUT_KEY" | "GIT_CONFIG_KEY")
            || ORDINARY_LAST_WORDS.split(' ').any(|word| word == last_word)
            || ends_with_any(&ORDINARY_KEYS)
            || PUBLIC_PREFIXES.iter().any(|it| name.starts_with(it))
        {
            Self::Ordinary
        } else if ends_with_any(&PASSWORD_ENDINGS) || matches!(last_word, "PASS" | "PWD" | "PW") {
            Self::Password
        } else if ends_with_any(&TOKEN_ENDINGS) {
            Self::Token
        } else if ends_with_any(&HINT_ENDINGS) || HINTS.iter().any(|it| name.contains(it)) {
            Self::Hint
        } else {
            Self::Neutral
        }
    }
}
