//! Settings as a person wrote them, before they have a type, and the message for a misspelt name.
//!
//! Flags, the GitHub Action's inputs and the settings files each give a [`SettingsLayer`]. The
//! layers are laid over the defaults one by one, and only then is each value parsed.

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
    /// Whether this is blank text, which sets nothing. A workflow passes an input that was left out
    /// as empty text.
    pub fn is_unset(&self) -> bool {
        matches!(self, Self::Text(text) if text.trim().is_empty())
    }
}

// This is the end of the message "NAME must be …, not GIVEN".
impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(value) => write!(f, "`{}`", text::one_line(value, 80)),
            Self::Items(_) => f.write_str("a list"),
        }
    }
}

/// Says that `name` is unknown, and which of the `known` names is nearest.
pub fn unknown_name<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let typed = name.to_lowercase();
    let scored = known.map(|candidate| (candidate, strsim::jaro_winkler(&typed, candidate)));
    let (nearest, _) = scored
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .unwrap_or_default();
    format!(
        "unknown setting `{}`: did you mean `{nearest}`?",
        text::one_line(name, 80)
    )
}
