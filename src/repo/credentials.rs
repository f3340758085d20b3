//! Tells which of git's settings hold a credential, or the way to one.
//!
//! Neither the worker (the coding agent) in the GitHub Action, nor the copy of the repository in
//! which the checks run, is given those. The keys are described in git-config(1).

use std::sync::LazyLock;

use regex::Regex;

/// Matches the keys that are left out whole. A `url.*` rewrite with no login in it is only a
/// mirror, and stays. A password under another name stays too, since a filter such as transcrypt
/// keeps its key in the configuration.
static CREDENTIAL_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi) ^(
            http\.(.*\.)?(extraheader|cookiefile|sslkey|sslcert)
          | (credential|includeif)\..*
          | core\.(sshcommand|askpass)
          | url\..*@.*
          | .*://[^/]*@.*
          | .*token
          | (github|gitlab|hub|sendemail|imap)\..*pass(word)?
        )$",
    )
});

/// Matches the login of a URL. Over HTTP the user's name may be a token. Elsewhere it only names an
/// account, as in `ssh://git@host`, so just the password goes.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?<start>https?://)[^/\s]*@|(?<user>://[^/\s:@]*):[^/\s]*(?<at>@)")
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a tested constant")
}

/// The `value` of the setting `key` with no credential in it, or `None` if the setting has to go.
pub fn without_credentials(key: &str, value: &str) -> Option<String> {
    if CREDENTIAL_KEY.is_match(key) {
        return None;
    }
    Some(LOGIN.replace_all(value, "${start}${user}${at}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_from_any_value_and_an_accounts_name_stays() {
        for (value, expected) in [
            ("https://TOKEN@host/a@b", "https://host/a@b"),
            ("HTTP://me:p@ss@host:80", "HTTP://host:80"),
            ("!curl http://me:pw@host -o x", "!curl http://host -o x"),
            ("ssh://git:pw@host/a", "ssh://git@host/a"),
            ("ssh://git@host:22/a", "ssh://git@host:22/a"),
            ("git@host:a", "git@host:a"),
        ] {
            assert_eq!(without_credentials("lfs.url", value).unwrap(), expected);
        }
    }

    #[test]
    fn only_a_key_that_leads_to_a_credential_goes() {
        let gone = "http.cookiefile lfs.https://me:pw@host/a.access github.oauth-token \
            sendemail.smtppass credential.https://host.helper";
        for key in gone.split_whitespace() {
            assert_eq!(without_credentials(key, "x"), None, "{key}");
        }
        for key in ["transcrypt.password", "branch.token.remote", "user.email"] {
            assert!(without_credentials(key, "x").is_some(), "{key}");
        }
    }
}
