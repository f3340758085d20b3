//! `hard-coded`: source that treats a test's input, or its expected value, as a special case.
//!
//! `candidates` finds code of that shape, without looking at any test. `confirm` then keeps what
//! the tests have too, in the roles of input and answer.

mod candidates;
mod comparisons;
mod confirm;
mod examples;
mod in_text;
mod lookups;
mod special_case;
mod witness;

pub use self::{candidates::candidates, confirm::confirm, in_text::find as in_text};
