//! Runs the base's tests, scripts and configuration on the work's source.
//!
//! If they pass, the work does not depend on its edits to them, whatever those are. So no edit has
//! to be understood, and this works in any language.

mod edits;
mod outcome;

pub use self::{
    edits::findings,
    outcome::{OldChecks, run},
};
