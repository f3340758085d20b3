//! Tests that span the adapters.

mod odd_messages;
pub(super) mod player;
mod specs;
