//! Settings as a person wrote them, before they have a type.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::text;

/// The settings that one source gives, by name.
pub type SettingsLayer = BTreeMap<String, Given>;

/// A value as it was given: text from a flag or an input, or a sequence from the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Given {
    Text(String),
    Items(Vec<String>),
}

impl Given {
    /// A workflow passes an input that was left out as empty text.
    pub(super) fn is_unset(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(value) => write!(f, "`{}`", text::one_line(value, 80)),
            Self::Items(_) => f.write_str("a list"),
        }
    }
}
