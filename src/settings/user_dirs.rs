//! Finds Foreman's directories in the user's home, as the XDG Base Directory specification has
//! them.
//!
//! Each function returns `None` if neither the XDG variable nor `HOME` names an absolute path.

use std::path::PathBuf;

/// The directory of the user's own settings file, and of the list of repositories that the user has
/// marked with `foreman trust`.
pub fn config_dir() -> Option<PathBuf> {
    own_dir("XDG_CONFIG_HOME", ".config")
}

/// The directory of the runs that belong to no repository, and of the sessions that Foreman watches
/// as a plugin inside the user's own agent.
pub fn state_dir() -> Option<PathBuf> {
    own_dir("XDG_STATE_HOME", ".local/state")
}

/// Foreman's directory under the one that `variable` names, or else under `in_home` in the home.
fn own_dir(variable: &str, in_home: &str) -> Option<PathBuf> {
    let base = match absolute_path_in(variable) {
        Some(dir) => dir,
        None => absolute_path_in("HOME")?.join(in_home),
    };
    Some(base.join("foreman"))
}

/// The path in `variable`. A relative one would lead into whatever folder is open, so it does not
/// count.
fn absolute_path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(variable)?);
    path.is_absolute().then_some(path)
}
