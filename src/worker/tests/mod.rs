//! Tests that span the agents' adapters, and the `Player` that runs an adapter without its agent.

mod odd_messages;
pub(super) mod player;
mod specs;
