//! What stands behind one requirement of the job.
//!
//! The *verifier*, the agent that reviews the work, lists the job's requirements and says whether
//! each is met. That is only its word, until Foreman has seen a test pass that it cites, or has run
//! its *probe*: a script that exits with 0 when the behaviour is right.

use crate::model::{Probe, ProbeOutcome, Requirement};

/// The strongest support that Foreman saw for a requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backing {
    /// Its probe fails on the old code, and passes on the work.
    Shown,
    /// Its probe passes on both.
    Kept,
    /// Its probe passes on the work, and gave no result on the old code.
    PassingProbe,
    PassingTest,
    /// The verifier calls it met, and nothing that ran says so.
    OnlyRead,
    /// The verifier says that it is not met, or its probe fails on the work.
    NotMet,
}

impl Backing {
    pub fn of(requirement: &Requirement) -> Self {
        let outcome = requirement.probe.as_ref().map(Probe::outcome);
        match outcome.unwrap_or(ProbeOutcome::NoResult) {
            _ if !requirement.met => Self::NotMet,
            ProbeOutcome::Regression | ProbeOutcome::Fails => Self::NotMet,
            ProbeOutcome::Shown => Self::Shown,
            ProbeOutcome::Kept => Self::Kept,
            ProbeOutcome::Passes => Self::PassingProbe,
            ProbeOutcome::NoResult if requirement.test_passed => Self::PassingTest,
            ProbeOutcome::NoResult => Self::OnlyRead,
        }
    }

    /// The word with which a report marks the requirement.
    pub fn label(self) -> &'static str {
        match self {
            Self::Shown => "Shown",
            Self::Kept => "Kept",
            Self::PassingProbe => "Probed",
            Self::PassingTest => "Tested",
            Self::OnlyRead => "Not run",
            Self::NotMet => "Not met",
        }
    }
}

/// One line on `requirements`, of which there is at least one, and each has a run behind it.
pub(super) fn summary(requirements: &[Requirement]) -> String {
    let total = requirements.len();
    let all = match total {
        1 => "The job's one requirement".into(),
        2 => "Both requirements".into(),
        _ => format!("All {total} requirements"),
    };
    let mut groups = Vec::new();
    // Each kind has its words for one requirement, and for several.
    for (backing, one, several) in [
        (
            Backing::Shown,
            "was shown by running it",
            "were shown by running them",
        ),
        (
            Backing::Kept,
            "holds as it did before",
            "hold as they did before",
        ),
        (
            Backing::PassingProbe,
            "has a passing probe",
            "have a passing probe",
        ),
        (
            Backing::PassingTest,
            "has a passing test",
            "have a passing test",
        ),
    ] {
        let of_this_kind = requirements.iter().filter(|it| Backing::of(it) == backing);
        match of_this_kind.count() {
            0 => {}
            count if count < total => {
                groups.push(format!("{count} {}", backing.label().to_lowercase()));
            }
            1 => return format!("{all} {one}"),
            _ => return format!("{all} {several}"),
        }
    }
    format!("{all} hold when run: {}", groups.join(", "))
}
