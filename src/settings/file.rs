//! Reads a settings file: the repository's, or the user's own.

use std::{collections::BTreeMap, fmt, path::Path};

use anyhow::{Result, anyhow, ensure};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    credentials::CREDENTIALS,
    given::{Given, SettingsLayer},
    questions::{CustomQuestion, Probability},
    suggestion::unknown_name,
    table::{Settings, Spec},
    user_dirs,
};
use crate::text;

pub const FILE: &str = ".github/foreman.yml";
pub const FILE_LIMIT: usize = 1024 * 1024;
const USER_FILE: &str = "config.yml";
const FILE_ONLY: [&str; 2] = ["thresholds", "questions"];

/// The content of the file.
#[derive(Default)]
pub struct Parsed {
    pub layer: SettingsLayer,
    pub thresholds: BTreeMap<String, Probability>,
    pub questions: Vec<CustomQuestion>,
}

/// Whose settings file it is.
#[derive(Clone, Copy)]
pub enum Owner {
    Repository,
    /// Only they can edit it, so it takes all that a flag does.
    User,
}

impl Owner {
    fn may_set(self, spec: &Spec) -> bool {
        match self {
            Self::Repository => spec.scope.in_file(),
            Self::User => spec.scope.has_flag(),
        }
    }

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

pub(super) fn read_user_file() -> Result<Option<String>> {
    user_dirs::config_dir().map_or(Ok(None), |dir| read(&dir.join(USER_FILE), Owner::User))
}

fn read(path: &Path, owner: Owner) -> Result<Option<String>> {
    let misnamed = path.with_extension("yaml");
    ensure!(
        !misnamed.exists(),
        "{} would not be read: rename it to {}",
        misnamed.display(),
        owner.file_name()
    );
    path.exists()
        .then(|| text::read_file(path, FILE_LIMIT))
        .transpose()
}

pub fn parse(text: &str, owner: Owner) -> Result<Parsed> {
    let parsed = yaml_serde::Deserializer::from_str(text).deserialize_any(Document(owner));
    parsed.map_err(|error| explain(&error, &owner.file_name()))
}

/// Puts the line first, and adds advice to an error of YAML's syntax.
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

    fn visit_none<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::default())
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let mut parsed = Parsed::default();
        let mut seen = Vec::new();
        while let Some(name) = map.next_key_seed(Key(&seen, self.0))? {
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

/// Reads a key. It holds the keys that came before.
struct Key<'a>(&'a [String], Owner);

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
        if self.0.iter().any(|seen| seen == name) {
            Err(E::custom(format!("`{name}` is set twice: keep one")))
        } else if FILE_ONLY.contains(&name) || spec.is_some_and(|spec| self.1.may_set(spec)) {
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

/// Reads the value of the setting with this name.
struct ValueOf<'a>(&'a str);

impl ValueOf<'_> {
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
