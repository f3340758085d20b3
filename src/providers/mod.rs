//! What Foreman knows of each model API: its address, its credentials, its usage and its errors.
//!
//! The agents' adapters, the gateway and the judges all take it from here. Nothing in this module
//! makes a call.

mod provider;
mod reply;

pub use self::{
    provider::{
        ANTHROPIC, Cloud, CloudSwitch, GEMINI, MODEL_PROVIDERS, OPENAI, OPENROUTER, Provider,
        TYPESAFE, is_key_of_another_provider, names_a_credentials_file,
    },
    reply::{Api, ReplyUsage, error_message, retry_after},
};
