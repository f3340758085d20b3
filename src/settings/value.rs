//! The types that a setting can have, and how each is parsed from text.
//!
//! Flags and action inputs are always text, and the settings files are turned into text too. So one
//! parser for each type serves them all. Empty text leaves a setting as a source of lower
//! precedence has set it, and the word `none` is how to clear a list or a limit.

use std::str::FromStr;

use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use super::given::Given;
use crate::{
    model::{JudgeKind, Seconds, WorkerKind},
    secrets::Redactor,
};

/// What a setting takes, for flags, the JSON Schema and the reference page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingKind {
    Text,
    Switch,
    Count,
    Number,
    List,
    Choice(&'static [&'static str]),
}

/// A type that a setting can have. An error is the end of the sentence "NAME must be …".
pub trait SettingValue: Sized {
    /// What flags and documents say that this type takes.
    const KIND: SettingKind;

    /// Parses text that has been trimmed.
    fn from_text(text: &str) -> Result<Self, String>;

    /// Parses a value as the user wrote it: text, or a YAML sequence if the type is a list.
    fn from_given(given: &Given) -> Result<Self, String> {
        match given {
            Given::Text(text) => Self::from_text(text.trim()),
            Given::Items(_) => Err("one value".into()),
        }
    }

    /// Masks the secrets in free text. A number or a choice holds none.
    fn redact(&mut self, _redactor: &Redactor) {}
}

impl SettingValue for String {
    const KIND: SettingKind = SettingKind::Text;
    fn from_text(text: &str) -> Result<Self, String> {
        Ok(text.replace("\r\n", "\n"))
    }

    fn redact(&mut self, redactor: &Redactor) {
        *self = redactor.redact(self).into();
    }
}

impl<T: SettingValue> SettingValue for Option<T> {
    const KIND: SettingKind = T::KIND;
    fn from_text(text: &str) -> Result<Self, String> {
        // In free text, `none` may be meant as it stands. For a list it is the empty one.
        let takes_none = matches!(T::KIND, SettingKind::Text | SettingKind::List);
        let unset = text.is_empty() || (!takes_none && text.eq_ignore_ascii_case("none"));
        if unset {
            Ok(None)
        } else {
            T::from_text(text).map(Some)
        }
    }

    fn from_given(given: &Given) -> Result<Self, String> {
        match given {
            Given::Text(text) => Self::from_text(text.trim()),
            Given::Items(_) => T::from_given(given).map(Some),
        }
    }

    fn redact(&mut self, redactor: &Redactor) {
        if let Some(value) = self {
            value.redact(redactor);
        }
    }
}

impl SettingValue for bool {
    const KIND: SettingKind = SettingKind::Switch;
    fn from_text(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err("true or false".into()),
        }
    }
}

impl SettingValue for u64 {
    const KIND: SettingKind = SettingKind::Count;
    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "a whole number, in digits".into())
    }
}

impl SettingValue for f64 {
    const KIND: SettingKind = SettingKind::Number;
    fn from_text(text: &str) -> Result<Self, String> {
        // The ceiling keeps every sum of times far from overflow.
        let number = text
            .parse()
            .ok()
            .filter(|number| (0.0..=1e7).contains(number));
        number.ok_or_else(|| "a number from 0 to 10000000, such as 20 or 0.5".into())
    }
}

impl SettingValue for Seconds {
    const KIND: SettingKind = SettingKind::Number;
    fn from_text(text: &str) -> Result<Self, String> {
        f64::from_text(text).map(Self)
    }
}

impl SettingValue for Vec<String> {
    const KIND: SettingKind = SettingKind::List;

    fn from_text(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Vec::new());
        }
        Ok(split_list(text))
    }

    fn from_given(given: &Given) -> Result<Self, String> {
        match given {
            Given::Text(text) => Self::from_text(text.trim()),
            Given::Items(items) => Ok(items.clone()),
        }
    }

    fn redact(&mut self, redactor: &Redactor) {
        for item in self {
            item.redact(redactor);
        }
    }
}

/// Splits a list at newlines and commas, and drops blank items. A glob's `{a,b}` stays whole.
pub fn split_list(text: &str) -> Vec<String> {
    let mut depth = 0;
    let items = text.split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '\n' || (c == ',' && depth <= 0)
    });
    let items = items.map(str::trim).filter(|item| !item.is_empty());
    items.map(String::from).collect()
}

/// Arguments for a program, split as a shell would.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Words(pub Vec<String>);

impl SettingValue for Words {
    const KIND: SettingKind = SettingKind::List;

    fn from_text(text: &str) -> Result<Self, String> {
        let text = if text == "none" { "" } else { text };
        let words = shell_words::split(&text.replace("\r\n", "\n"));
        words
            .map(Self)
            .map_err(|_| "arguments with matching quotes".into())
    }

    fn from_given(given: &Given) -> Result<Self, String> {
        match given {
            Given::Text(text) => Self::from_text(text.trim()),
            Given::Items(items) => Ok(Self(items.clone())),
        }
    }

    fn redact(&mut self, redactor: &Redactor) {
        self.0.redact(redactor);
    }
}

/// The values of the setting `writer`: who writes the message that sends an agent back to work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WriterKind {
    Auto,
    Anthropic,
    OpenAi,
    Template,
}

/// The values of the setting `writer-effort`: how hard the writer's model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
}

/// The values of the setting `network`: whether the agent reaches only the allowed hosts, or any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NetworkMode {
    Restricted,
    Open,
}

/// An enum that a setting takes by the name of a variant.
trait NamedChoice: FromStr + VariantNames {}

impl NamedChoice for WorkerKind {}
impl NamedChoice for JudgeKind {}
impl NamedChoice for WriterKind {}
impl NamedChoice for Effort {}
impl NamedChoice for NetworkMode {}

impl<T: NamedChoice> SettingValue for T {
    const KIND: SettingKind = SettingKind::Choice(T::VARIANTS);

    fn from_text(text: &str) -> Result<Self, String> {
        let choice = text.to_ascii_lowercase().parse();
        choice.map_err(|_| format!("one of {}", T::VARIANTS.join(", ")))
    }
}
