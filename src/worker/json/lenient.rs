//! Keeps an error in one part of a message from failing the whole.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use super::{error::ParseError, skip_log::SkipLog};

/// A part of a message that may be missing, null or unreadable. It always deserializes.
#[derive(Debug, Default)]
pub enum Lenient<T> {
    #[default]
    Missing,
    Read(T),
    Unreadable(ParseError),
}

impl<T> Lenient<T> {
    /// Looks at the part without logging.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            Self::Missing | Self::Unreadable(_) => None,
        }
    }

    /// For a part that the turn can do without. An unreadable one is logged under `name`.
    pub fn optional(self, name: &'static str, log: &mut SkipLog) -> Option<T> {
        match self {
            Self::Missing => None,
            Self::Read(value) => Some(value),
            Self::Unreadable(error) => {
                log.skip(name, error);
                None
            }
        }
    }

    /// For a part that turns out to be needed.
    pub fn required(self, field: &'static str) -> Result<T, ParseError> {
        match self {
            Self::Missing => Err(ParseError::missing_field(field)),
            Self::Read(value) => Ok(value),
            Self::Unreadable(error) => Err(error),
        }
    }
}

impl<T: Default> Lenient<T> {
    /// As [`Self::optional`], with the default in place of `None`.
    pub fn or_default(self, name: &'static str, log: &mut SkipLog) -> T {
        self.optional(name, log).unwrap_or_default()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde lets a field be missing if its type asks for an `Option`.
        let Some(value) = Option::<Value>::deserialize(deserializer)? else {
            return Ok(Self::Missing);
        };
        Ok(match T::deserialize(value) {
            Ok(value) => Self::Read(value),
            Err(error) => Self::Unreadable(error.into()),
        })
    }
}
