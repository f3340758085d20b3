//! Which of Foreman's environment variables the worker may see.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    process::ExecEnv,
    settings::{
        Variables,
        credentials::{GITHUB_TOKEN, PUSH_TOKEN, is_foremans_alone},
    },
};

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
/// Allowed if they name something in this container. The runner's own toolchains are not here.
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

/// The harmless variables, and those that the user names in `pass_env`.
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

fn is_reserved(name: &str) -> bool {
    is_foremans_alone(name) || name.starts_with("INPUT_") || name.starts_with("ACTIONS_")
}

fn holds_a_token(value: &str, variables: &Variables) -> bool {
    [GITHUB_TOKEN, PUSH_TOKEN]
        .into_iter()
        .filter_map(|name| variables.get(name))
        .any(|token| value.contains(token))
}
