//! Asks the user's Rust and Go toolchains how they are configured.
//!
//! Foreman attaches its test hooks, which record each result, to cargo and Go through environment
//! variables, which override the user's own configuration. So it first has to know what it would
//! displace. `dir` is where the tests run, and `exec` is their
//! environment. The behaviour is that of cargo 1.95 and Go 1.26.

use std::path::Path;

use crate::process::{ExecEnv, reaper};

/// The flags that Go adds to each command, if Go is installed.
///
/// Setting `GOFLAGS` hides what `go env -w` has stored, so Go is asked and not the environment.
pub(super) fn go_flags(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let flags = ask(exec, dir, "go", &["env", "GOFLAGS"])?;
    Some(flags.trim().to_owned())
}

/// Rust's name for this machine, such as `x86_64-unknown-linux-gnu`, if Rust is installed.
pub(super) fn rust_host(exec: &ExecEnv, dir: &Path) -> Option<String> {
    let version = ask(exec, dir, "rustc", &["-vV"])?;
    let mut lines = version.lines();
    lines.find_map(|line| Some(line.strip_prefix("host: ")?.to_owned()))
}

/// What `cfg(...)` can test of `target`, with a line such as `unix` for each fact. Without rustc
/// there are none, and no tests to run either.
pub(super) fn rust_cfg(exec: &ExecEnv, dir: &Path, target: &str) -> String {
    ask(exec, dir, "rustc", &["--print=cfg", "--target", target]).unwrap_or_default()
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
