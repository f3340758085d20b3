//! The ids of trees, commits, runs, turns and the like.
//!
//! Each is a type of its own, so that one cannot be passed for another. They are stored in a run's
//! record as they are: unlike free text, an id is never searched for secrets, so a secret that
//! happens to match part of one cannot damage the record.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! text_id {
    ($(#[$doc:meta])+ $name:ident) => {
        $(#[$doc])+
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! counter_id {
    ($(#[$doc:meta])+ $name:ident) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl $name {
            #[must_use]
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id! {
    /// The hash of a git tree.
    TreeId
}

text_id! {
    /// The hash of a git commit.
    CommitId
}

text_id! {
    /// The name of a run, such as `20261231-021703-9f2c71d0`. Names sort by time.
    RunId
}

text_id! {
    /// An agent's own name for a conversation, by which a later turn resumes it.
    ConversationId
}

text_id! {
    /// The name by which the verifier, which reviews the work, refers to a finding (something
    /// suspect in the change) that it holds to be no fault. An id such as `F1` holds for one state
    /// of the files.
    FindingId
}

counter_id! {
    /// The number of a turn, which lasts from a prompt to its reply. It is counted from 1 over all
    /// the agents that work on a run's job, and is 0 until one starts.
    TurnId
}

counter_id! {
    /// The number of a request for a model's assessment of the run, counted from 1.
    RequestId
}

/// The number of a probe, a script that tests a claim of the verifier's. It is counted from 1, and
/// is written as in `P1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProbeId(pub u32);

impl ProbeId {
    /// Reads an id from the verifier's reply.
    pub fn parse(text: &str) -> Option<Self> {
        let number = text.trim().strip_prefix(['P', 'p'])?;
        Some(Self(number.parse().ok()?))
    }
}

impl fmt::Display for ProbeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "P{}", self.0)
    }
}

impl CommitId {
    /// The first eight digits, for people.
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl RunId {
    /// A new name, from the clock and a random number that keeps apart the runs of one second.
    pub fn generate() -> Self {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let random = uuid::Uuid::new_v4().simple().to_string();
        Self(format!("{time}-{}", &random[..8]))
    }
}

impl FindingId {
    /// The id of the finding at `index` in its list: `F1` for the first.
    pub fn at(index: usize) -> Self {
        Self(format!("F{}", index + 1))
    }

    /// Reads an id from the verifier's reply.
    ///
    /// It is `None` unless `text` has the shape of an id, so that no other text is stored without a
    /// search for secrets.
    pub fn parse(text: &str) -> Option<Self> {
        let number: u16 = text.trim().strip_prefix(['F', 'f'])?.parse().ok()?;
        Some(Self(format!("F{number}")))
    }
}
