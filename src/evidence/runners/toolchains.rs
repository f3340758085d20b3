//! Asks the user's Rust and Go toolchains how they are configured.
//!
//! Foreman attaches its test hooks, which record each result, to cargo and Go through environment
//! variables, which override the user's own configuration. So it first has to know what it would
//! displace. `room` is the copy of the project in which the tests run, and `exec` is their
//! environment. The behaviour is that of cargo 1.95 and Go 1.26.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    process::{ExecEnv, reaper},
    text,
};

/// A larger file of cargo's configuration is left out.
const MAX_CONFIG_BYTES: usize = 1 << 20;

static RUNNER_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\brunner\s*=").expect("the pattern is valid"));

/// The flags that Go adds to each command, if Go is installed.
///
/// Setting `GOFLAGS` hides what `go env -w` has stored, so Go is asked and not the environment.
pub(super) fn go_flags(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let flags = ask(exec, dir, "go", &["env", "GOFLAGS"])?;
    Some(flags.trim().to_owned())
}

/// The variable that names the program through which cargo starts test binaries on this machine,
/// if Rust is installed.
pub(super) fn cargo_runner_variable(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let version = ask(exec, dir, "rustc", &["-vV"])?;
    let host = version
        .lines()
        .find_map(|line| line.strip_prefix("host: "))?;
    let host = host.to_uppercase().replace(['-', '.'], "_");
    Some(format!("CARGO_TARGET_{host}_RUNNER"))
}

/// What `program` prints, or `None` if it is not installed or does not start.
fn ask(exec: &ExecEnv, dir: &Path, program: &str, args: &[&str]) -> Option<String> {
    let mut command = exec.command(exec.find(program, dir)?, dir);
    match reaper::output(command.args(args), &[]) {
        Ok(output) => Some(String::from_utf8_lossy(&output.stdout).into_owned()),
        Err(error) => {
            // The user's command still runs. It only gives no result for each test.
            tracing::debug!("`{program}` did not start, and gets no hook: {error}");
            None
        }
    }
}

/// Whether cargo's configuration names a runner (a program that starts test binaries), which the
/// hook would displace.
pub(super) fn cargo_has_own_runner(exec: &ExecEnv, room: &Path) -> bool {
    RUNNER_KEY.is_match(&cargo_configuration(exec, room))
}

/// Whether cargo would build outside the room, where the build of the user's checkout could pass
/// for the room's.
pub fn cargo_builds_elsewhere(exec: &ExecEnv, room: &Path) -> bool {
    let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];
    match variables.iter().find_map(|name| exec.get(name)) {
        Some(dir) => !room.join(dir).starts_with(room),
        None => cargo_configuration(exec, room).contains("target-dir"),
    }
}

/// The text of the user's cargo configuration and of the project's, joined for a search.
fn cargo_configuration(exec: &ExecEnv, room: &Path) -> String {
    let home = exec.get("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(Path::new(exec.get("HOME")?).join(".cargo")));
    let dirs = home.into_iter().chain([room.join(".cargo")]);
    let mut all = String::new();
    for path in dirs.flat_map(|dir| [dir.join("config.toml"), dir.join("config")]) {
        if path.is_file() {
            match text::read_file(&path, MAX_CONFIG_BYTES) {
                Ok(content) => all += &content,
                // A broken configuration is for cargo to report, when the tests run.
                Err(error) => tracing::debug!("cargo's configuration is left out: {error:#}"),
            }
        }
    }
    all
}
