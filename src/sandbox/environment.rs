//! Chooses which of Foreman's environment variables the worker (the agent that does the job) may
//! see in a GitHub Action.
//!
//! Foreman's own environment holds the tokens and whatever secrets the workflow has set. So the
//! worker's starts empty, and gets only an allow-list and the names in the `pass-env` setting.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    process::ExecEnv,
    settings::{
        Variables,
        credentials::{GITHUB_TOKEN, PUSH_TOKEN, is_foremans_alone},
    },
};

/// The variables that always pass, in either letter case.
const ALLOWED: [&str; 11] = [
    "PATH",
    "LANG",
    "TZ",
    "CI",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "ALL_PROXY",
    "GITHUB_REPOSITORY",
    "GITHUB_WORKSPACE",
    "DEBIAN_FRONTEND",
];
/// The variables that pass if the path in them exists. A container is given the job's variables,
/// but not the runner's toolchains that they name.
const ALLOWED_PATHS: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
];

/// An environment with the harmless variables, and those that the user names in `pass_env`.
///
/// It fails if the user names one that would give the worker a token.
pub(super) fn allowed(variables: &Variables, pass_env: &[String]) -> Result<ExecEnv> {
    let mut exec = ExecEnv::default();
    for (name, value) in variables.iter() {
        if pass_env.iter().any(|passed| passed == name) {
            ensure!(
                !is_reserved(name) && !holds_a_token(value, variables),
                "the worker must not have {name}: take it out of `pass-env`"
            );
            exec.set(name, value);
        } else if is_harmless(name, value) {
            exec.set(name, value);
        }
    }
    Ok(exec)
}

fn is_harmless(name: &str, value: &str) -> bool {
    ALLOWED.contains(&name.to_uppercase().as_str())
        || name.starts_with("LC_")
        || (ALLOWED_PATHS.contains(&name) && Path::new(value).exists())
}

/// Whether not even `pass-env` may pass this on. The runner puts the action's inputs in `INPUT_*`,
/// and its own tokens in `ACTIONS_*`.
fn is_reserved(name: &str) -> bool {
    is_foremans_alone(name) || name.starts_with("INPUT_") || name.starts_with("ACTIONS_")
}

/// Whether `value` has one of Foreman's GitHub tokens in it, under whatever name.
fn holds_a_token(value: &str, variables: &Variables) -> bool {
    [GITHUB_TOKEN, PUSH_TOKEN]
        .into_iter()
        .filter_map(|name| variables.get(name))
        .any(|token| value.contains(token))
}
