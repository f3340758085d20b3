//! What Foreman knows of each model API: its address, its credentials, its usage and its errors.

mod cloud;
mod error_reply;
mod provider;
mod usage;

pub use self::{
    cloud::{Cloud, CloudSwitch, is_key_of_another_provider, names_a_credentials_file},
    error_reply::{error_message, retry_after},
    provider::{ANTHROPIC, GEMINI, MODEL_PROVIDERS, OPENAI, OPENROUTER, Provider, TYPESAFE},
    usage::{Api, Usage},
};
