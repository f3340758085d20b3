//! Every sentence that the policy says. Nothing here decides anything.

pub mod attached;
pub mod gates;
pub mod labels;
pub mod messages;
pub mod notices;
pub mod questions;
pub mod reasons;
pub mod reply;
pub mod trouble;
