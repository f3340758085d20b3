//! What Foreman knows of each model API: its address, its credentials, its usage and its errors.
//!
//! It serves the code that starts each agent, the gateway that proxies their model calls, and the
//! judges that ask a model about a run. Nothing in this module makes a call.

mod provider;
mod reply;

pub use self::{
    provider::{
        ANTHROPIC, Cloud, CloudSwitch, GEMINI, MODEL_PROVIDERS, OPENAI, OPENROUTER, Provider,
        TYPESAFE, is_key_of_another_provider, names_a_credentials_file,
    },
    reply::{Api, ReplyUsage, error_message, retry_after},
};
