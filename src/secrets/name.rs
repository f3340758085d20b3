//! Classifies an environment variable's name by how strongly it points to a secret.
//!
//! A name alone never decides. A value that is wrongly taken for a secret blocks honest work, since
//! Foreman delivers no change that holds one. So the [`NameKind`] only sets how random the value
//! has to look, in `variable.rs`.

/// How strongly a name points to a secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameKind {
    /// A password, such as `DB_PASSWORD`. A person may have chosen it, so it may be made of words.
    Password,
    /// A token or a key that a service has issued, such as `NPM_TOKEN`.
    Token,
    /// It may be a secret, but is as often something else, such as `SORT_KEY`.
    Hint,
    /// The name says nothing either way.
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
/// These make a name a [`NameKind::Hint`] at its end.
const HINT_ENDINGS: [&str; 15] = [
    "SESSION",
    "SALT",
    "KEYS",
    "TOKENS",
    "PEPPER",
    "HOOK_URL",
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
/// These make a name a [`NameKind::Hint`] wherever they stand in it.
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
/// A name whose last word is one of these is [`NameKind::Ordinary`], whatever comes before.
const ORDINARY_LAST_WORDS: &str = "ADDRESS ALGORITHM ARGS ARN BACKEND BRANCH BUCKET CHARSET CLASS \
    COLLATION COLOR COLOUR COMMAND COMMIT DEPLOYMENT DIGEST DIR DOMAIN DRIVER EMAIL ENCODING ENGINE FILE FLAGS \
    FORMAT HEADER HELPER HOME HOST HOSTNAME HOSTS IMAGE LOCALE MODEL NAME OPTIONS OPTS ORIGINS PATH \
    PATTERN PORT PREFIX REF REGEX REGION REVISION SHA TAG USER USERNAME VERSION ZONE";
/// The endings of keys and ids that give access to nothing.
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
    /// Classifies `name`, in any letter case and with `-` or `.` for `_`.
    pub(super) fn of(name: &str) -> Self {
        let name = name.to_ascii_uppercase().replace(['-', '.'], "_");
        // A numbered name, such as `OPENAI_API_KEY_2`, is of the same kind as the plain one.
        let name = name.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
        let last_word = name.rsplit('_').next().unwrap_or_default();
        let ends_with_any = |endings: &[&str]| endings.iter().any(|it| name.ends_with(it));
        // The ordinary names come first, since many of them also have a secret's word. The GitHub
        // Action's input `key` names a job, and `GIT_CONFIG_KEY_0` names a setting of git's.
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
        } else if matches!(last_word, "ID" | "IDS" | "UUID" | "GUID") {
            // This comes after the hints, since Vault's `SECRET_ID` is a password.
            Self::Ordinary
        } else {
            Self::Neutral
        }
    }
}
