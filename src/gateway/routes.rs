//! The model providers behind the gateway, Foreman's proxy for agents' model calls, and the dummies
//! that stand for their keys.
//!
//! An agent is given a random dummy in place of each real key, and calls the gateway with that.
//! Each role (worker, verifier, judge) has its own dummies, and only for the keys that its agent
//! needs, so a call shows whose tokens it spends. The routes are fixed when the gateway starts.
//!
//! The worker does the job, the verifier reviews the work, and the judge answers yes/no questions
//! about the run.

use anyhow::{Result, ensure};
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::{model::Role, providers::Provider, settings::Variables};

/// The roles that an agent can play. The writer of messages to the worker is never one.
const AGENT_ROLES: [Role; 3] = [Role::Worker, Role::Verifier, Role::Judge];
/// The headers in which agents send a key: as a bearer token, in Anthropic's way, and in Google's.
const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];
/// How the token of a Claude subscription begins. Pi 1.11.0 knows one by this and then sends other
/// headers, so its dummy has to begin the same way.
const SUBSCRIPTION_PREFIX: &str = "sk-ant-oat";

/// One provider, as the user has set it up. Nothing that an agent sends can change it.
pub(super) struct Route {
    pub provider: &'static Provider,
    pub base_url: String,
    pub custom_headers: HeaderMap,
    dummies: Vec<Dummy>,
}

/// What one role is given in place of one key.
pub(super) struct Dummy {
    /// The variable that holds the real key in Foreman's environment, and the dummy in the agent's.
    pub variable: &'static str,
    role: Role,
    pub value: String,
    real: SecretString,
}

/// A dummy that was recognised in a header.
struct KeySwap {
    /// Whose dummy it was.
    role: Role,
    /// The header's value with the real key.
    real: HeaderValue,
}

impl Route {
    /// The route to `provider`, with a dummy for each of its keys that is set and each role that
    /// `uses` it, going by the variable's name. `None` if there is no such key.
    pub fn new(
        provider: &'static Provider,
        variables: &Variables,
        uses: impl Fn(Role, &str) -> bool,
    ) -> Result<Option<Self>> {
        let mut dummies = Vec::new();
        for variable in provider.key_variables {
            let Some(real) = variables.get(variable) else {
                continue;
            };
            for role in AGENT_ROLES.into_iter().filter(|role| uses(*role, variable)) {
                ensure!(
                    real.bytes().all(|byte| byte.is_ascii_graphic()),
                    "{variable} holds a space or a character that no key has: copy it again"
                );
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

    /// The dummies that `role` is given. There are none if its agent does not use this provider.
    pub fn dummies_of(&self, role: Role) -> impl Iterator<Item = &Dummy> {
        self.dummies.iter().filter(move |dummy| dummy.role == role)
    }

    /// Puts the real key in place of each dummy, in the header that the agent chose, and removes
    /// any other credential. Returns whose dummy it was, or `None` if there was none.
    pub fn swap_keys(&self, headers: &mut HeaderMap) -> Option<Role> {
        let mut role = None;
        for name in KEY_HEADERS {
            if let Some(sent) = headers.remove(name)
                && let Some(swap) = self.swap_for(&sent)
            {
                headers.insert(name, swap.real);
                role = Some(swap.role);
            }
        }
        role
    }

    /// What replaces the header value `sent`. `None` unless it is a dummy of this route's.
    fn swap_for(&self, sent: &HeaderValue) -> Option<KeySwap> {
        let sent = sent.to_str().ok()?;
        let (scheme, key) = match sent.strip_prefix("Bearer ") {
            Some(key) => ("Bearer ", key),
            None => ("", sent),
        };
        let dummy = self.dummies.iter().find(|dummy| dummy.value == key)?;
        let real = format!("{scheme}{}", dummy.real.expose_secret());
        // `new` has checked that the key is fit for a header.
        let mut real = HeaderValue::from_str(&real).ok()?;
        real.set_sensitive(true);
        Some(KeySwap {
            role: dummy.role,
            real,
        })
    }

    /// All that the gateway adds to a call, and so must not let a reply repeat.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let keys = self.dummies.iter().map(|it| it.real.expose_secret());
        // A custom header may hold a key after a scheme such as `Bearer`. A short word is too
        // likely to be ordinary text to be masked.
        let words = self
            .custom_headers
            .values()
            .filter_map(|value| value.to_str().ok()?.split_whitespace().last())
            .filter(|word| word.len() >= 8);
        keys.chain(words).map(String::from)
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
