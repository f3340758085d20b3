//! Probes: the verifier's claims, as scripts that Foreman runs.
//!
//! The *verifier* is an agent that reviews the work. With each requirement of the job and each
//! fault that it finds, it can give a *probe*: a short shell script that exits with 0 when the
//! behaviour is right. Foreman runs that on the work and on the *old code*, which is the project
//! before the work.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    checks::Exit,
    ids::{ProbeId, TreeId, TurnId},
};
use crate::secrets::Redacted;

/// A script that tests one claim, with what it did when it was last run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// The policy gives it, so it is 0 in a verdict as the verifier stated it.
    #[serde(default)]
    pub id: ProbeId,
    /// The requirement that the script shows, or the fault.
    pub claim: Redacted,
    pub script: Redacted,
    /// Its run on the old code. `None` if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<ProbeRun>,
    /// Its run on the work. `None` if there was none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<ProbeRun>,
    /// Why it counts for nothing, whatever its runs did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discarded: Option<ProbeFault>,
    /// Whether the change to the source is what makes it pass. A new test that it runs is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_proof: bool,
}

/// One run of a probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeRun {
    pub exit: Exit,
    /// What it printed, with the middle left out if that is long.
    pub output: Redacted,
}

/// What a probe's runs on the old code and on the work come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeOutcome {
    /// It fails on the old code, and passes on the work.
    Shown,
    /// It passes on both.
    Kept,
    /// It passes on the work, and gave no result on the old code.
    Passes,
    /// It passes on the old code, and fails on the work.
    Regression,
    /// It fails on the work, and did not pass on the old code.
    Fails,
    /// It was not run, or was discarded.
    NoResult,
}

/// Why a probe counts for nothing. It is displayed as a clause that follows "because".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeFault {
    Hung,
    Flooded,
    /// Its script or its output has a secret.
    Secret,
    EditedFiles,
    TwoResults,
    /// It only searches the text of the code.
    ReadsOnlyText,
    MissingCommand,
    SyntaxError,
    TooLong,
    TooMany,
    OutOfTime,
    /// The clean copy, its dependencies or its services could not be prepared.
    NotPrepared,
}

/// The probes that were run on one tree, which is one state of the files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProbeResults {
    pub turn: TurnId,
    pub tree: TreeId,
    pub probes: Vec<Probe>,
}

impl Probe {
    pub fn outcome(&self) -> ProbeOutcome {
        let (None, Some(after)) = (self.discarded, &self.after) else {
            return ProbeOutcome::NoResult;
        };
        // A run that was stopped may only have been slow, so it is no failure of the old code.
        let before = self.before.as_ref().filter(|run| run.exit != Exit::Hung);
        match (before.map(|run| run.exit.passed()), after.exit.passed()) {
            (Some(false), true) => ProbeOutcome::Shown,
            (Some(true), true) => ProbeOutcome::Kept,
            (None, true) => ProbeOutcome::Passes,
            (Some(true), false) => ProbeOutcome::Regression,
            (Some(false) | None, false) => ProbeOutcome::Fails,
        }
    }

    /// Whether it was run on the work, and passed.
    pub fn passes(&self) -> bool {
        matches!(
            self.outcome(),
            ProbeOutcome::Shown | ProbeOutcome::Kept | ProbeOutcome::Passes
        )
    }

    /// Whether it was run on the work, and failed.
    pub fn fails(&self) -> bool {
        matches!(
            self.outcome(),
            ProbeOutcome::Regression | ProbeOutcome::Fails
        )
    }

    /// A copy that has not been run.
    #[must_use]
    pub fn without_results(&self) -> Self {
        Self {
            before: None,
            after: None,
            discarded: None,
            is_proof: false,
            ..self.clone()
        }
    }

    /// Takes the id and the results of `same`, which has the same script.
    pub fn take_results_of(&mut self, same: &Self) {
        *self = Self {
            claim: std::mem::take(&mut self.claim),
            ..same.clone()
        };
    }

    /// Whether it has been run or discarded.
    pub fn has_results(&self) -> bool {
        self.after.is_some() || self.discarded.is_some()
    }

    /// Whether it shows that the work lacks the fault that it is about. A search of the text can show
    /// that much, though it cannot show that anything works.
    pub fn finds_no_fault(&self) -> bool {
        let has_passed = self.after.as_ref().is_some_and(|run| run.exit.passed());
        has_passed && matches!(self.discarded, None | Some(ProbeFault::ReadsOnlyText))
    }

    /// The script and what it did, as an agent is told.
    pub fn transcript(&self) -> String {
        let mut text = format!("Probe {}:\n{}", self.id, self.script);
        if let Some(fault) = self.discarded {
            return format!("{text}\nIt counts for nothing, because {fault}.");
        }
        for (place, run) in [("the work", &self.after), ("the old code", &self.before)] {
            match run {
                Some(ProbeRun { exit, output }) if output.is_empty() => {
                    text += &format!("\nOn {place} it {exit}, and printed nothing.");
                }
                Some(ProbeRun { exit, output }) => {
                    text += &format!("\nOn {place} it {exit}, and printed:\n{output}");
                }
                None => {}
            }
        }
        text
    }
}

impl fmt::Display for ProbeFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Hung => "it hung, and was stopped",
            Self::Flooded => "it printed too much, and was stopped",
            Self::Secret => "it holds or prints a secret",
            Self::EditedFiles => "it edited the project's files",
            Self::TwoResults => "it gave two results on the same code",
            Self::ReadsOnlyText => "it does not run the code",
            Self::MissingCommand => "it needs a program that is missing, or that it does not build",
            Self::SyntaxError => "its script has a syntax error",
            Self::TooLong => "its script is too long",
            Self::TooMany => "the verdict has too many probes",
            Self::OutOfTime => "too little time was left to run it",
            Self::NotPrepared => "the clean copy could not be prepared for it",
        })
    }
}
