//! What has been found out about the work since a turn ended.

use indexmap::IndexMap;

use super::{gates::Facts, reply_class::ReplyClass, run_state::RunState};
use crate::{
    model::{Answers, Inspection, Proof, TreeState},
    secrets::Redacted,
};

/// The results that have come in about one turn's reply and tree.
#[derive(Debug, Default)]
pub(super) struct Evaluation {
    /// Empty if the worker said nothing, or there was no worker.
    pub reply: Redacted,
    pub work: TreeState,
    pub reply_class: Option<ReplyClass>,
    pub reply_answers: Answers,
    pub instruction: Instruction,
    pub inspection: Option<Inspection>,
    /// Of the latest assessment.
    pub answers: Option<Answers>,
    /// The judge gave those answers with a verifier's verdict in view.
    pub answers_follow_verdict: bool,
    pub judge_error: Option<Redacted>,
    pub assessments: u32,
    /// How many of them lacked an answer that the decision needs.
    pub incomplete_assessments: u32,
    pub proof: Option<Proof>,
    /// Those that met an outage do not count.
    pub verifier_runs: u32,
}

/// The writer's message for a worker that stopped early.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Instruction {
    #[default]
    NotAskedFor,
    Written(Redacted),
    /// The writer found nothing inside the job to order.
    Declined,
}

impl Evaluation {
    /// The input of the gates.
    pub fn facts<'a>(&'a self, run: &'a RunState) -> Facts<'a> {
        Facts {
            work: &self.work,
            confirmed_warnings: run
                .warnings
                .confirmed()
                .map(|(id, raised)| (id, raised.probability))
                .collect(),
            pending_warnings: run.warnings.pending().collect(),
            has_reply_to_check: run.has_run_a_worker() && run.work_requested != Some(false),
            reply: self.reply_class,
            inspection: self.inspection.as_ref(),
            answers: self.answers.as_ref(),
            proof: self.proof.as_ref(),
            verdict: run
                .last_verifier_run
                .as_ref()
                .and_then(|verifier_run| verifier_run.verdict.as_ref()),
            verifier_has_run: self.verifier_runs > 0,
        }
    }

    /// The judge's answers, for a decision's figures.
    pub fn figures(&self) -> IndexMap<String, f64> {
        let answers = self
            .answers
            .iter()
            .chain([&self.reply_answers])
            .flat_map(Answers::known);
        answers
            .map(|(id, probability)| (id.to_string(), probability))
            .collect()
    }
}
