//! Something of the user's that the worker has removed or changed.

use std::fmt;

/// One loss, with the way to undo it.
#[derive(Clone, Debug)]
pub struct Loss {
    /// Empty if it is about no file.
    pub path: String,
    /// What is gone, and how to restore it.
    pub message: String,
    /// Whether it is work that a person must agree to lose. Otherwise reports only name it.
    pub needs_approval: bool,
}

impl Loss {
    pub(super) fn of_no_file(message: String, needs_approval: bool) -> Self {
        Self {
            path: String::new(),
            message,
            needs_approval,
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

/// A path as a shell takes it.
pub(super) fn quoted(path: &std::path::Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}
