//! How to install and test one kind of project.

use std::path::Path;

use crate::text;

const MAX_FILE_BYTES: usize = 4 << 20;

/// The `setup` and the `verify` for one stack.
pub struct Recipe {
    pub stack: &'static str,
    /// Lines of a shell script.
    pub setup: Vec<String>,
    pub verify: String,
    /// The `setup` for the host action, if the runner has what `setup` installs.
    pub on_the_host: Option<Vec<String>>,
    /// A restricted network has UDP only on the host.
    pub needs_udp: bool,
}

impl Recipe {
    pub(super) fn new(stack: &'static str, setup: &[&str], verify: &str) -> Self {
        Self {
            stack,
            setup: setup.iter().map(ToString::to_string).collect(),
            verify: verify.into(),
            on_the_host: None,
            needs_udp: false,
        }
    }

    pub(super) fn on_the_host(self, setup: &[&str]) -> Self {
        let on_the_host = Some(setup.iter().map(ToString::to_string).collect());
        Self {
            on_the_host,
            ..self
        }
    }
}

/// The project's directory.
#[derive(Clone, Copy)]
pub(super) struct Files<'a>(pub &'a Path);

impl Files<'_> {
    pub fn has(self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Here, or further up in the same repository, as a workspace has its lockfile.
    pub fn find_above(self, name: &str) -> Option<Self> {
        let root = self.0.ancestors().find(|dir| dir.join(".git").exists())?;
        let mut dirs = self.0.ancestors().take_while(|dir| dir.starts_with(root));
        dirs.find(|dir| dir.join(name).exists()).map(Files)
    }

    /// Empty if there is no such file.
    pub fn text(self, name: &str) -> anyhow::Result<String> {
        if !self.0.join(name).is_file() {
            return Ok(String::new());
        }
        text::read_file(&self.0.join(name), MAX_FILE_BYTES)
    }
}
