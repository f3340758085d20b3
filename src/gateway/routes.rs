//! The providers behind the gateway, and the dummies that stand for their keys.

use anyhow::{Result, ensure};
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::{model::Role, providers::Provider, settings::Variables};

const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];
/// Pi knows a Claude subscription token by this, and then sends other headers.
const SUBSCRIPTION_PREFIX: &str = "sk-ant-oat";

/// One provider, as the user has set it up. Nothing that an agent sends can change it.
pub(super) struct Route {
    pub provider: &'static Provider,
    pub base_url: String,
    pub custom_headers: HeaderMap,
    pub dummies: Vec<Dummy>,
}

/// What one role is given in place of one key.
pub(super) struct Dummy {
    pub variable: &'static str,
    pub role: Role,
    pub value: String,
    real: SecretString,
}

impl Route {
    /// `None` if none of the provider's keys is set and `is_used`.
    pub fn new(
        provider: &'static Provider,
        variables: &Variables,
        is_used: impl Fn(&str) -> bool,
    ) -> Result<Option<Self>> {
        let mut dummies = Vec::new();
        for variable in provider.key_variables.iter().filter(|name| is_used(name)) {
            let Some(real) = variables.get(variable) else {
                continue;
            };
            ensure!(
                real.bytes().all(|byte| byte.is_ascii_graphic()),
                "{variable} holds a space or a character that no key has: copy it again"
            );
            for role in [Role::Worker, Role::Verifier, Role::Judge] {
                dummies.push(Dummy::new(variable, role, real));
            }
        }
        if dummies.is_empty() {
            return Ok(None);
        }
        let base_url = provider.base_url(variables);
        ensure!(
            url::Url::parse(base_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")),
            "{} is not a valid URL: give one that starts with https:// or http://",
            provider.url_variable
        );
        Ok(Some(Self {
            provider,
            base_url: base_url.into(),
            custom_headers: provider.custom_headers(variables)?,
            dummies,
        }))
    }

    /// Puts the real key in place of each dummy, in the header that the agent chose, and removes any
    /// other credential. Returns whose dummy it was, or `None` if there was none.
    pub fn swap_keys(&self, headers: &mut HeaderMap) -> Option<Role> {
        let mut role = None;
        for name in KEY_HEADERS {
            let sent = headers.remove(name);
            if let Some((dummy, real)) = sent.and_then(|sent| self.real_value(&sent)) {
                headers.insert(name, real);
                role = Some(dummy.role);
            }
        }
        role
    }

    fn real_value(&self, sent: &HeaderValue) -> Option<(&Dummy, HeaderValue)> {
        let sent = sent.to_str().ok()?;
        let (scheme, key) = match sent.strip_prefix("Bearer ") {
            Some(key) => ("Bearer ", key),
            None => ("", sent),
        };
        let dummy = self.dummies.iter().find(|dummy| dummy.value == key)?;
        let real = format!("{scheme}{}", dummy.real.expose_secret());
        let mut real = HeaderValue::from_str(&real).ok()?;
        real.set_sensitive(true);
        Some((dummy, real))
    }

    /// All that the gateway adds to a call, and so must not let a reply repeat.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let keys = self.dummies.iter().map(|it| it.real.expose_secret());
        let headers = self.custom_headers.values();
        let headers = headers.filter_map(|value| value.to_str().ok());
        let words = headers.filter_map(|value| value.split_whitespace().last());
        keys.chain(words.filter(|word| word.len() >= 8))
            .map(String::from)
    }
}

impl Dummy {
    fn new(variable: &'static str, role: Role, real: &str) -> Self {
        let prefix = if real.starts_with(SUBSCRIPTION_PREFIX) {
            "sk-ant-oat01-"
        } else {
            ""
        };
        Self {
            variable,
            role,
            value: format!("{prefix}foreman-{role}-{}", uuid::Uuid::new_v4().simple()),
            real: real.into(),
        }
    }
}
