//! Reads a settings file: the repository's `.github/foreman.yml`, or the user's own `config.yml`.
//!
//! Both are YAML maps from the name of a setting to its value. They are read with serde visitors
//! and not with a derived struct, so that each mistake is reported with its line and some advice.
//! The values stay as text, since flags and the GitHub Action's inputs may still override them.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Result, anyhow, ensure};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    credentials::CREDENTIALS,
    given::{Given, SettingsLayer, unknown_name},
    questions::{CustomQuestion, Probability},
    table::{Settings, Spec},
    user_dirs,
};
use crate::text;

/// The path of the repository's file, from its root.
pub const FILE: &str = ".github/foreman.yml";
/// The size in bytes above which a file is refused.
pub const FILE_LIMIT: usize = 1024 * 1024;
const USER_FILE: &str = "config.yml";
/// The keys that have no flag or input, because their values are nested.
const FILE_ONLY: [&str; 2] = ["thresholds", "questions"];

/// The content of a settings file.
#[derive(Default)]
pub struct Parsed {
    /// The settings that could also be given in another way.
    pub layer: SettingsLayer,
    /// The probability at which each of the judge's questions counts as a yes, by the question's
    /// id. The judge is the model that answers yes/no questions about a run.
    pub thresholds: BTreeMap<String, Probability>,
    /// The user's own questions for the judge.
    pub questions: Vec<CustomQuestion>,
}

/// Whose settings file it is.
#[derive(Clone, Copy)]
pub enum Owner {
    /// Anyone who can commit can edit it, so some settings are kept out of it.
    Repository,
    /// Only the user can edit it, so it takes all that a flag does.
    User,
}

impl Owner {
    fn may_set(self, spec: &Spec) -> bool {
        match self {
            Self::Repository => spec.scope.in_file(),
            Self::User => spec.scope.has_flag(),
        }
    }

    /// The file's path, for messages.
    fn file_name(self) -> String {
        match self {
            Self::Repository => FILE.into(),
            Self::User => user_dirs::config_dir()
                .unwrap_or_default()
                .join(USER_FILE)
                .display()
                .to_string(),
        }
    }
}

/// The text of the settings file in the checkout at `root`, if there is one.
pub fn read_file(root: &Path) -> Result<Option<String>> {
    read(&root.join(FILE), Owner::Repository)
}

/// The text of the user's own settings file, if there is one.
pub(super) fn read_user_file() -> Result<Option<String>> {
    match user_dirs::config_dir() {
        Some(dir) => read(&dir.join(USER_FILE), Owner::User),
        None => Ok(None),
    }
}

fn read(path: &Path, owner: Owner) -> Result<Option<String>> {
    // Settings under the other usual extension would otherwise be ignored in silence.
    let misnamed = path.with_extension("yaml");
    ensure!(
        !misnamed.exists(),
        "{} would not be read: rename it to {}",
        misnamed.display(),
        owner.file_name()
    );
    if !path.exists() {
        return Ok(None);
    }
    text::read_file(path, FILE_LIMIT).map(Some)
}

/// Parses the text of a settings file, and checks each key and value. Empty text sets nothing.
pub fn parse(text: &str, owner: Owner) -> Result<Parsed> {
    let parsed = yaml_serde::Deserializer::from_str(text).deserialize_any(Document(owner));
    parsed.map_err(|error| explain(&error, &owner.file_name()))
}

/// Rewords an error to begin with the file and the line, and adds advice if YAML's syntax is at
/// fault.
fn explain(error: &yaml_serde::Error, file: &str) -> anyhow::Error {
    let Some(place) = error.location() else {
        return anyhow!("{file}: {error}");
    };
    let position = format!(" at line {} column {}", place.line(), place.column());
    let mut cause = error.to_string().replacen(&position, "", 1);
    // The library has no kinds of error, but only its parser says "while scanning" and the like.
    if cause.contains("while ") {
        cause += ". Indent with spaces, and put quotes around text with symbols in it";
    }
    anyhow!("{file}, line {}: {cause}", place.line())
}

/// Reads the whole file. Keys and values are checked inside such visitors, because only errors
/// raised there carry a line.
struct Document(Owner);

impl<'de> Visitor<'de> for Document {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("lines of the form `name: value`, with a plain space after the colon")
    }

    // A file that is empty, or has only comments, comes to this method or the next.
    fn visit_none<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::default())
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let mut parsed = Parsed::default();
        let mut seen = Vec::new();
        while let Some(name) = map.next_key_seed(Key {
            seen: &seen,
            owner: self.0,
        })? {
            match name.as_str() {
                "thresholds" => parsed.thresholds = map.next_value()?,
                "questions" => parsed.questions = map.next_value()?,
                _ => {
                    let value = map.next_value_seed(ValueOf(&name))?;
                    parsed.layer.insert(name.clone(), value);
                }
            }
            seen.push(name);
        }
        Ok(parsed)
    }
}

/// Reads a key, and refuses one that is unknown, repeated or not allowed in this file.
struct Key<'a> {
    /// The keys that came before.
    seen: &'a [String],
    owner: Owner,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the name of a setting")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<String, E> {
        let specs = Settings::specs();
        let spec = specs.iter().find(|spec| spec.name == name);
        if self.seen.iter().any(|seen| seen == name) {
            Err(E::custom(format!("`{name}` is set twice: keep one")))
        } else if FILE_ONLY.contains(&name) || spec.is_some_and(|spec| self.owner.may_set(spec)) {
            Ok(name.to_owned())
        } else if spec.is_some()
            || CREDENTIALS
                .iter()
                .any(|credential| credential.input == name)
        {
            Err(E::custom(format!(
                "`{name}` cannot be set in this file: give it in the workflow, or where you run Foreman"
            )))
        } else {
            Err(E::custom(unknown_name(
                name,
                specs.iter().map(|spec| spec.name.as_str()).chain(FILE_ONLY),
            )))
        }
    }
}

/// Reads the value of the setting with this name. A YAML number or boolean becomes text again, so
/// that it is parsed just as a flag is.
struct ValueOf<'a>(&'a str);

impl ValueOf<'_> {
    /// Tries `given`, the value as it was written, on a throwaway `Settings`, so that a bad value
    /// fails here, where its line is known.
    fn check<E: de::Error>(self, given: Given) -> Result<Given, E> {
        if !given.is_unset() {
            Settings::default()
                .set(self.0, &given)
                .map_err(|expected| E::custom(format!("must be {expected}, not {given}")))?;
        }
        Ok(given)
    }
}

impl<'de> DeserializeSeed<'de> for ValueOf<'_> {
    type Value = Given;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Given, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueOf<'_> {
    type Value = Given;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value or a list (put text that holds a colon in quotes)")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Given, E> {
        self.visit_str("")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Given, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Given, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Given, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Given, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Given, E> {
        self.check(Given::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Given, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        self.check(Given::Items(items))
    }
}
