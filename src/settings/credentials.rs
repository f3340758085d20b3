//! Lists the keys and tokens that Foreman knows, and says who may have each.
//!
//! A credential comes from an environment variable or from an input of the GitHub Action, and the
//! inputs in `action.yml` are made from this list. Credentials stay out of `Settings`, which is
//! recorded with each run. The *worker* is the agent that does the job, the *judge* answers yes/no
//! questions about the run, and the *writer* words the message that sends a worker back.

/// A key or token, and the two ways to give it.
pub struct Credential {
    /// The name of the action's input.
    pub input: &'static str,
    /// The name of the environment variable.
    pub variable: &'static str,
    holder: Holder,
    /// The description that users read.
    pub help: &'static str,
}

/// Who may have a credential.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    /// It is kept from the worker, in the CLI as in the action.
    Foreman,
    /// An agent reaches its model with it.
    Agent,
}

pub const GITHUB_TOKEN: &str = "GITHUB_TOKEN";
pub const PUSH_TOKEN: &str = "FOREMAN_PUSH_TOKEN";
pub const JUDGE_KEY: &str = "FOREMAN_JUDGE_API_KEY";
pub const TYPESAFE_KEY: &str = "TYPESAFE_API_KEY";
pub const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
pub const CLAUDE_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
pub const OPENAI_KEY: &str = "OPENAI_API_KEY";
pub const GEMINI_KEY: &str = "GEMINI_API_KEY";
pub const OPENROUTER_KEY: &str = "OPENROUTER_API_KEY";

pub const CREDENTIALS: &[Credential] = &[
    Credential {
        input: "github-token",
        variable: GITHUB_TOKEN,
        holder: Holder::Foreman,
        help: "The token for checks, issues, pull requests and pushes. By default the workflow's own.",
    },
    Credential {
        input: "push-token",
        variable: PUSH_TOKEN,
        holder: Holder::Foreman,
        help: "A token for pushes and pull requests alone. It can change workflows, and its pull requests start your CI.",
    },
    Credential {
        input: "anthropic-api-key",
        variable: ANTHROPIC_KEY,
        holder: Holder::Agent,
        help: "The key for Claude Code, and for the `anthropic` judge and writer.",
    },
    Credential {
        input: "claude-code-oauth-token",
        variable: CLAUDE_TOKEN,
        holder: Holder::Agent,
        help: "A Claude subscription token for Claude Code, in place of a key.",
    },
    Credential {
        input: "openai-api-key",
        variable: OPENAI_KEY,
        holder: Holder::Agent,
        help: "The key for Codex, and for the `openai` and `openai-decisions` judges.",
    },
    Credential {
        input: "gemini-api-key",
        variable: GEMINI_KEY,
        holder: Holder::Agent,
        help: "The key for Gemini CLI.",
    },
    Credential {
        input: "openrouter-api-key",
        variable: OPENROUTER_KEY,
        holder: Holder::Agent,
        help: "The key for Pi or OpenCode on OpenRouter, and for a judge there.",
    },
    Credential {
        input: "typesafe-api-key",
        variable: TYPESAFE_KEY,
        holder: Holder::Foreman,
        help: "The key for the `systemone` judge.",
    },
    Credential {
        input: "judge-api-key",
        variable: JUDGE_KEY,
        holder: Holder::Foreman,
        help: "A key for the judge alone, which the worker never sees.",
    },
];

/// Whether only Foreman has any use for this variable, so that the worker must not get it.
pub fn is_foremans_alone(name: &str) -> bool {
    // GitHub's own CLI takes its token from `GH_TOKEN`.
    name == "GH_TOKEN" || holder_of(name) == Some(Holder::Foreman)
}

/// Whether this variable leads an agent to its model: a key, or another of a provider's variables,
/// such as its base URL.
pub fn is_model_variable(name: &str) -> bool {
    const PREFIXES: [&str; 7] = [
        "ANTHROPIC_",
        "CLAUDE_CODE_",
        "OPENAI_",
        "CODEX_",
        "GEMINI_",
        "GOOGLE_GEMINI_",
        "OPENROUTER_",
    ];
    match holder_of(name) {
        Some(holder) => holder == Holder::Agent,
        None => PREFIXES.iter().any(|prefix| name.starts_with(prefix)),
    }
}

fn holder_of(variable: &str) -> Option<Holder> {
    let mut credentials = CREDENTIALS.iter();
    Some(credentials.find(|known| known.variable == variable)?.holder)
}
