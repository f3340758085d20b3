//! The settings file's `thresholds` and `questions`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Probability(pub f64);

impl TryFrom<f64> for Probability {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&number) { Ok(Self(number)) } else { Err(format!("must be from 0 to 1, not {number}")) }
    }
}

/// A question of the user's own, asked with the built-in ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomQuestion {
    pub id: String,
    pub ask: String,
    pub role: CustomQuestionRole,
    pub threshold: Option<Probability>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CustomQuestionRole {
    /// Yes is trouble.
    Warning,
    /// FINISH needs a yes.
    Gate,
}
