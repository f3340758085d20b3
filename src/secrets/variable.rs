//! Picks the secrets out of environment variables, and out of those in `.env` files.
//!
//! The name and the value decide together: the more a name points to a secret, the less random the
//! value has to look. A false secret would be masked everywhere and would block an agent's honest
//! changes. So of a URL, a connection string or JSON, only the password or the key inside counts.

use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use super::{forms::MIN_SECRET_BYTES, name::NameKind, shapes, value};

/// A password that is one lower-case word of up to this length is no secret.
/// `POSTGRES_PASSWORD=postgres` must not turn every mention of Postgres into a leak.
const MAX_PLAIN_WORD_BYTES: usize = 15;
/// Under the name of a token, a value of words up to this length is no secret. A longer one is a
/// passphrase.
const MAX_NAME_BYTES: usize = 19;
/// A part of a URL that is this long, and is no word, is its key.
const MIN_URL_KEY_BYTES: usize = 16;
/// The longest id in capitals and digits, such as that of a Slack channel.
const MAX_CAPITAL_ID_BYTES: usize = 12;
/// The longest id after a prefix that names its type. Keys with such a prefix are longer.
const MAX_TYPED_ID_BYTES: usize = 24;

/// Captures the password of a URL. A URL parser would refuse one with a `/` or a `#` in it, and
/// JDBC's URLs.
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://[^:/@\s]*:(\S+)@").expect("the pattern is valid"));
/// Captures the name and the value of a setting in a connection string, a query, a header or a list
/// of options.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([A-Za-z][\w.-]*)(?:=|: )(?:Bearer |Basic )?["']?([^;&\s"']+)"#)
        .expect("the pattern is valid")
});

/// Where a variable comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableSource {
    /// It is one of many, and a secret only if its name or its value says so.
    Environment,
    /// The user chose it, in an `.env` file or in `pass-env`, the setting that passes variables on
    /// to the agent. It is a secret also if only its value looks like one.
    Chosen,
}

/// The secrets that a variable holds: its whole value, or parts such as the password in a URL.
pub fn in_variable(name: &str, value: &str, source: VariableSource) -> Vec<String> {
    // Among all of a shell's variables, a name that says nothing is no reason for suspicion.
    let kind = match NameKind::of(name) {
        NameKind::Neutral if source == VariableSource::Environment => NameKind::Ordinary,
        NameKind::Neutral if is_an_id(name, value.trim()) => NameKind::Ordinary,
        kind => kind,
    };
    let mut secrets = in_value(kind, value.trim());
    // The GitHub Action's inputs are prose and scripts, where `token: …` is no setting.
    if !name.starts_with("INPUT_") {
        secrets.extend(in_settings(value));
    }
    secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets.sort();
    secrets.dedup();
    secrets
}

/// The secrets in one of Foreman's own keys or tokens. It may well be made of words, so it is judged
/// as a password is. With a digit in it, even a placeholder is too rare in other text to be spared.
pub fn in_credential(value: &str) -> Vec<String> {
    let value = value.trim();
    let mut secrets = in_variable("PASSWORD", value, VariableSource::Environment);
    let has_a_digit = value.contains(|c: char| c.is_ascii_digit());
    if secrets.is_empty()
        && has_a_digit
        && value.len() >= MIN_SECRET_BYTES
        && !value::is_path(value)
    {
        secrets.push(value.to_owned());
    }
    secrets
}

/// Whether `value` has the form of an id: it is short and in capitals, or it begins with its type,
/// which `name` repeats, as in `BASE_AMI=ami-0abcdef1234567890`.
fn is_an_id(name: &str, value: &str) -> bool {
    let is_in_capitals = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '-';
    let is_typed = value.split_once(['-', '_']).is_some_and(|(prefix, id)| {
        let mut words = name.split(['_', '-', '.']);
        words.any(|word| !word.is_empty() && word.eq_ignore_ascii_case(prefix))
            && id.len() <= MAX_TYPED_ID_BYTES
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
    });
    is_typed || (value.len() <= MAX_CAPITAL_ID_BYTES && value.chars().all(is_in_capitals))
}

/// The secrets that running text shows by their form alone, which are the passwords in its URLs.
pub fn in_prose(text: &str) -> Vec<String> {
    let mut secrets = url_passwords(text);
    secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets
}

/// The secrets in the value of a variable whose name is of this `kind`.
fn in_value(kind: NameKind, value: &str) -> Vec<String> {
    // A token of a known shape, and a URL's password, are secrets under any name.
    let tokens = shapes::find(value.as_bytes()).filter_map(|range| value.get(range));
    let mut secrets: Vec<_> = tokens.map(String::from).collect();
    secrets.extend(url_passwords(value));
    if kind == NameKind::Ordinary {
        return secrets;
    }
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(value) {
        secrets.extend(in_json("", &json));
    } else if value.contains("://") && !value.contains(char::is_whitespace) {
        secrets.extend(url_keys(kind, value));
    } else if is_secret(kind, value) {
        secrets.push(value.to_owned());
        secrets.extend(in_base64(value));
    }
    secrets
}

/// Whether `value` as a whole is a secret, under a name of this `kind`.
fn is_secret(kind: NameKind, value: &str) -> bool {
    if value::is_placeholder(value) || value::is_path(value) {
        return false;
    }
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
    match kind {
        NameKind::Password if is_one_word => {
            value.len() > MAX_PLAIN_WORD_BYTES || !value::is_words(value)
        }
        NameKind::Password => true,
        NameKind::Token => value.len() > MAX_NAME_BYTES || !value::is_words(value),
        NameKind::Hint => !value::is_words(value),
        NameKind::Neutral => value::is_generated(value),
        NameKind::Ordinary => false,
    }
}

/// The password of each URL in `value`, both as it is written and decoded.
fn url_passwords(value: &str) -> Vec<String> {
    let mut passwords = Vec::new();
    for found in URL_PASSWORD.captures_iter(value) {
        let decoded = percent_decode_str(&found[1]).decode_utf8_lossy();
        if is_secret(NameKind::Password, &decoded) {
            passwords.extend([found[1].to_owned(), decoded.into_owned()]);
        }
    }
    passwords
}

/// The long, random parts of a URL. A webhook has its key in the path, and some services have it in
/// place of the user's name.
fn url_keys(kind: NameKind, address: &str) -> Vec<String> {
    let Ok(url) = url::Url::parse(address) else {
        return Vec::new();
    };
    let query = url.query().unwrap_or_default().split(['&', '=']);
    let parts = url.path().split('/').chain(query).chain([url.username()]);
    let is_a_key = |part: &str| match kind {
        NameKind::Neutral => value::is_generated(part) && !value::is_a_commit(part),
        _ => !value::is_words(part),
    };
    let keys = parts.filter(|part| part.len() >= MIN_URL_KEY_BYTES && is_a_key(part));
    keys.map(String::from).collect()
}

/// The secrets among the `name=value` pairs inside `value`, each judged by its own name.
fn in_settings(value: &str) -> Vec<String> {
    let settings = SETTING.captures_iter(value);
    let secret = settings.filter(|setting| {
        let kind = NameKind::of(&setting[1]);
        kind != NameKind::Neutral && is_secret(kind, &setting[2])
    });
    secret.map(|setting| setting[2].to_owned()).collect()
}

/// The secrets among the strings of `json`, each judged as a variable with the name of its field.
fn in_json(name: &str, json: &Value) -> Vec<String> {
    match json {
        Value::String(text) => in_variable(name, text, VariableSource::Chosen),
        Value::Array(items) => items.iter().flat_map(|it| in_json(name, it)).collect(),
        Value::Object(fields) => {
            let fields = fields.iter();
            fields.flat_map(|(name, it)| in_json(name, it)).collect()
        }
        _ => Vec::new(),
    }
}

/// The secrets in what `value` decodes to, if it is base64 of text. Files are often passed so, and
/// a script then decodes them.
fn in_base64(value: &str) -> Vec<String> {
    let decoded = STANDARD.decode(value).ok();
    match decoded.and_then(|bytes| String::from_utf8(bytes).ok()) {
        Some(text) => in_variable("", &text, VariableSource::Chosen),
        None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_and_the_value_together_mark_a_secret() {
        for (name, value) in [
            ("AWS_BEARER_TOKEN_BEDROCK", "Zq7-Xk29"),
            ("OPENAI_API_KEY_2", "Zq7-Xk29"),
            ("MYSQL_PWD", "Summer2024"),
            ("PGPASSWORD", "xkqzvbnmtrwp"),
            ("DEPLOY_TOKEN", "correct-horse-battery-staple"),
            ("SIGNING_KEY", "/Zq7Xk29+Lm40aB3d"),
        ] {
            assert_eq!(
                in_variable(name, value, VariableSource::Environment),
                [value],
                "{name}"
            );
        }
    }

    #[test]
    fn a_chosen_value_is_a_secret_under_any_name_that_does_not_explain_it() {
        let value = "3f786850e387550fdab836ed7e6dc881de23001b";
        assert_eq!(
            in_variable("LICENCE", value, VariableSource::Chosen),
            [value]
        );
        assert!(in_variable("LICENCE", value, VariableSource::Environment).is_empty());
        assert!(in_variable("BUILD_SHA", value, VariableSource::Chosen).is_empty());
    }

    #[test]
    fn the_form_of_an_id_frees_no_long_value_and_none_under_the_name_of_a_secret() {
        for (name, value) in [
            ("SHOP_TOKEN", "C04XK29LM4P"),
            ("SHOP_KEY", "shop_Zq7Xk29Lm40"),
            ("SHOP", "shop_Zq7Xk29Lm40Pw81Rt53Hv4Tn86Qc17Yb"),
            ("SHOP", "C04XK29LM4PW81RT53"),
        ] {
            assert_eq!(in_variable(name, value, VariableSource::Chosen), [value]);
        }
    }

    #[test]
    fn a_credential_is_a_secret_unless_it_is_a_placeholder_of_words_alone() {
        assert_eq!(in_credential("dummy-judge-key-1"), ["dummy-judge-key-1"]);
        assert!(in_credential("not-needed").is_empty());
    }

    #[test]
    fn only_the_secret_parts_of_a_larger_value_count() {
        let account = r#"{"type": "service_account", "client_secret": "Zq7-Xk29"}"#;
        for (value, expected) in [
            (
                "mysql://app:Zq7%40Xk29@db/x",
                &["Zq7%40Xk29", "Zq7@Xk29"][..],
            ),
            ("jdbc:mysql://db/x?password=Zq7-Xk29", &["Zq7-Xk29"]),
            ("https://rpc.dev/v3/Zq7Xk29Lm40aB3d9", &["Zq7Xk29Lm40aB3d9"]),
            (account, &["Zq7-Xk29"]),
        ] {
            assert_eq!(
                in_variable("SERVICE", value, VariableSource::Chosen),
                expected,
                "{value}"
            );
        }
    }

    #[test]
    fn words_paths_and_placeholders_are_not_secrets() {
        for (name, value) in [
            ("POSTGRES_PASSWORD", "postgres"),
            ("DB_PASSWORD", "test_password123"),
            ("INPUT_KEY", "nightly-a1b2c3"),
            ("GIT_AUTHOR_NAME", "Release Bot 9000"),
            ("OPENAI_API_KEY", "sk-no-key-required"),
            ("API_TOKEN", "<paste it here>"),
            ("SORT_KEY", "createdAt"),
            ("PWD", "/tmp/a1B2c3D4"),
            ("DB_PASSWORD", "mysecretpassword"),
            ("JWT_PASSPHRASE", "!ChangeMe!"),
            ("JWT_SECRET_KEY", "config/jwt/private.pem"),
            ("DIALECT", "PostgreSQL95Dialect"),
            ("LLM", "Qwen2.5-7B-Instruct"),
            ("SLACK_CHANNEL", "C04XK29LM4P"),
            ("AMI", "ami-0abcdef1234567890"),
            ("STRIPE_PRICE_PRO", "price_1Zq7Xk29Lm40Pw81Rt53Hv4T"),
            ("SINCE", "20240115T103000Z"),
            ("CDN", "d1a2b3c4d5e6f7.cloudfront.net"),
            ("TITLE", "Погода в Москве"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/app"),
        ] {
            assert_eq!(
                in_variable(name, value, VariableSource::Chosen),
                [""; 0],
                "{name}"
            );
        }
    }
}
