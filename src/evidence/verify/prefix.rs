//! Sends what a check installs "globally" to a directory of Foreman's, the *private prefix*.
//!
//! `verify`, the user's check command, may run `cargo install`, `npm link` or `mvn install`. That
//! would leave a version of the project, perhaps the old or a broken one, in the user's own tools.
//! So each package manager's variables are pointed at the prefix, which is restored before each
//! run. What the user has installed stays visible, and the caches of downloads stay shared.

use std::path::Path;

use anyhow::{Context, Result};

use super::maven;
use crate::{
    package_managers::{ECOSYSTEMS, PrefixScript},
    process::{ExecEnv, reaper},
};

/// The places to which a check's installs go. The checks' account can write to both.
pub(super) struct PrivatePrefix<'a> {
    /// The prefix itself.
    pub dir: &'a Path,
    /// A directory that is not restored, for what is slow to fetch and the same for every version.
    pub kept: &'a Path,
}

impl PrivatePrefix<'_> {
    /// Fills the prefix, and points `exec` at it. `files` are the paths of the project's files,
    /// from its `root`.
    pub fn set_up(
        &self,
        exec: &mut ExecEnv,
        root: &Path,
        files: &[String],
        verify: &str,
    ) -> Result<()> {
        let has_file = |name: &str| files.iter().any(|it| Path::new(it).ends_with(name));
        for ecosystem in ECOSYSTEMS {
            for manager in ecosystem.managers {
                for variable in manager.prefix_variables {
                    let value = variable
                        .value
                        .replace("$prefix", &self.dir.to_string_lossy());
                    exec.set(
                        variable.name,
                        value.replace("$kept", &self.kept.to_string_lossy()),
                    );
                }
                let Some(script) = manager.prefix_script else {
                    continue;
                };
                let is_needed = script.asks.is_none_or(|program| {
                    let mut words = verify.split(|c: char| !c.is_alphanumeric());
                    (has_file(ecosystem.manifest()) || words.any(|word| word == program))
                        && exec.find(program, root).is_some()
                });
                if is_needed {
                    self.run(script, exec, verify)?;
                }
            }
        }
        maven::use_own_repository(exec, root, files, verify, self)
            .context("cannot give Maven a repository apart from yours")?;
        exec.prepend("PATH", self.dir.join("bin"), ":");
        Ok(())
    }

    /// Runs `script`, and sets the variables that it prints.
    fn run(&self, script: PrefixScript, exec: &mut ExecEnv, verify: &str) -> Result<()> {
        let mut command = exec.shell(&format!("set -e\n{}", script.script), self.dir);
        command.env("prefix", self.dir).env("verify", verify);
        let output = reaper::output(&mut command, &[]).context("cannot start `sh`")?;
        // A tool that cannot say where it installs cannot install either, as `verify` will show.
        if !output.status.success() {
            tracing::debug!(
                "no private prefix: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            return Ok(());
        }
        let printed = String::from_utf8_lossy(&output.stdout);
        for (name, value) in printed.lines().filter_map(|line| line.split_once('=')) {
            exec.set(name, value);
        }
        Ok(())
    }
}
