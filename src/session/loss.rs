//! A *loss*: something of the user's that the worker (the coding agent) has removed or changed.
//!
//! A local run shares the user's checkout, and a worker may run `git reset --hard` or drop a stash.
//! Foreman undoes nothing. It keeps copies, and the report at the end of every run names each loss
//! with the way to restore it. This is the type in which the searches for lost files, lines and
//! branches all report.

use std::fmt;

/// One loss, with the way to undo it.
#[derive(Clone, Debug)]
pub struct Loss {
    /// The file that was harmed. It is empty for a loss of another kind, such as a branch.
    pub path: String,
    /// What is gone, and how to restore it.
    pub message: String,
    /// Whether it is work that a person must agree to lose before the run can end as done.
    /// Otherwise reports only name it.
    pub needs_approval: bool,
}

impl Loss {
    /// The loss of a branch, a stash or a worktree.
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

/// Quotes `path` for a command that the user can paste into a shell.
pub(super) fn quoted(path: &std::path::Path) -> String {
    shell_words::quote(&path.to_string_lossy()).into_owned()
}
