//! The user's own directories, as the XDG Base Directory specification has them.

use std::path::PathBuf;

/// Holds the settings file and the list of trusted repositories.
pub fn config_dir() -> Option<PathBuf> {
    own_dir("XDG_CONFIG_HOME", ".config")
}

/// Holds the state of attached sessions, and the runs that belong to no repository.
pub fn state_dir() -> Option<PathBuf> {
    own_dir("XDG_STATE_HOME", ".local/state")
}

/// A relative path would lead into whatever folder is open, so it does not count.
fn own_dir(variable: &str, in_home: &str) -> Option<PathBuf> {
    let absolute =
        |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|it| it.is_absolute());
    let base = absolute(variable).or_else(|| Some(absolute("HOME")?.join(in_home)))?;
    Some(base.join("foreman"))
}
