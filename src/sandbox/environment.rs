//! Chooses which of Foreman's environment variables the worker (the agent that does the job) may
//! see in a GitHub Action.
//!
//! Foreman's own environment holds the tokens and whatever secrets the workflow has set. So the
//! worker's starts empty, and gets only an allow-list and the names in the `pass-env` setting.

use std::path::Path;

use anyhow::{Result, ensure};

use super::passwd;
use crate::{
    process::ExecEnv,
    settings::{
        Variables,
        credentials::{GITHUB_TOKEN, PUSH_TOKEN, is_foremans_alone},
    },
};

/// The variables that always pass, in either letter case.
const ALLOWED: [&str; 9] = [
    "PATH",
    "LANG",
    "TZ",
    "CI",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "ALL_PROXY",
    "DEBIAN_FRONTEND",
];
/// The runner's variables that only describe the workflow run and the machine. Tests and build
/// scripts read them to tell that they are in CI, and on which branch.
#[rustfmt::skip]
const ABOUT_THE_RUN: [&str; 25] = [
    "GITHUB_ACTIONS", "GITHUB_ACTOR", "GITHUB_API_URL", "GITHUB_BASE_REF", "GITHUB_EVENT_NAME",
    "GITHUB_GRAPHQL_URL", "GITHUB_HEAD_REF", "GITHUB_JOB", "GITHUB_REF", "GITHUB_REF_NAME",
    "GITHUB_REF_TYPE", "GITHUB_REPOSITORY", "GITHUB_REPOSITORY_OWNER", "GITHUB_RUN_ATTEMPT",
    "GITHUB_RUN_ID", "GITHUB_RUN_NUMBER", "GITHUB_SERVER_URL", "GITHUB_SHA", "GITHUB_WORKFLOW",
    "GITHUB_WORKSPACE", "ImageOS", "ImageVersion", "RUNNER_ARCH", "RUNNER_ENVIRONMENT", "RUNNER_OS",
];
/// The variables that name the files through which a step talks to the runner.
const FILES_FOR_THE_RUNNER: [&str; 4] = [
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STEP_SUMMARY",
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

/// Adds what a login and the runner give to any step, for the account of `exec`.
pub(super) fn as_in_a_step(exec: &mut ExecEnv) {
    let name = passwd::name_of(exec.account);
    exec.set_default("USER", &name);
    exec.set_default("LOGNAME", &name);
    exec.set_default("SHELL", passwd::SHELL);
    // A script that finds itself in GitHub Actions may write to these. No later step gets to see it.
    for name in FILES_FOR_THE_RUNNER {
        exec.set_default(name, "/dev/null");
    }
}

/// Makes `dir` the place for the temporary files of `exec`'s programs.
pub(super) fn use_temp_dir(exec: &mut ExecEnv, dir: &Path) {
    exec.set("TMPDIR", dir);
    exec.set("RUNNER_TEMP", dir);
}

fn is_harmless(name: &str, value: &str) -> bool {
    ALLOWED.contains(&name.to_uppercase().as_str())
        || ABOUT_THE_RUN.contains(&name)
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
