//! The gates to FINISH, as a pure function of the facts about one tree. `wording/gates.rs` puts
//! the results into words.

mod evaluate;
mod facts;
mod results;
#[cfg(test)]
mod tests;

pub(super) use self::{
    evaluate::{evaluate, waiver},
    facts::{Facts, OpenFindings},
    results::{Gap, GateResult, GateResults, VerifierNeed, Why},
};
