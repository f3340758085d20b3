//! Sets the environment variables that keep a task runner from standing between Foreman and the
//! tests.
//!
//! A *task runner*, such as Turborepo or Nx, starts the test runners of a project's packages. It
//! may replay a task's output from its cache and run nothing, although the cache's key knows
//! neither the state of a database nor which tests Foreman has selected.

use crate::process::ExecEnv;

/// What makes each task runner run every task, and store the outcome nowhere but in the project.
const NO_CACHE: [(&str, &str); 7] = [
    // Turborepo 2.11 refuses `TURBO_CACHE` beside the options `--no-cache` and `--remote-only`.
    ("TURBO_FORCE", "true"),
    ("TURBO_CACHE_DIR", ".turbo/cache"),
    // Nx, seen in 24.2, and Lerna through it. Its daemon is off in CI too.
    ("NX_SKIP_NX_CACHE", "true"),
    ("NX_DAEMON", "false"),
    // moon, Rush and Wireit, whose manuals list these among their environment variables.
    ("MOON_CACHE", "off"),
    ("RUSH_BUILD_CACHE_ENABLED", "0"),
    ("WIREIT_CACHE", "none"),
];

/// Makes the task runners in `exec` run every task.
pub fn turn_off_task_caches(exec: &mut ExecEnv) {
    for (name, value) in NO_CACHE {
        exec.set(name, value);
    }
}

/// Keeps a pass of a few selected tests out of the cache that the project's CI shares, where it
/// would stand for the whole task.
///
/// This is not for a run whose exit status counts, since Turborepo 2.11 refuses it beside `--cache`.
pub(super) fn protect_remote_cache(exec: &mut ExecEnv) {
    exec.set("TURBO_REMOTE_CACHE_READ_ONLY", "true");
}
