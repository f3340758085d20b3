//! Writes Foreman's test hooks to a directory, from which the test runners can load them.
//!
//! A hook runs inside a test runner and records the result of each test. The sources in `hooks/`
//! are embedded in the binary, and are written out once in a run, before the project's tests first
//! run.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use crate::process::ExecEnv;

/// Pairs each name with the text of that file in `hooks/DIR/`.
macro_rules! embedded {
    ($dir:literal: $($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("hooks/", $dir, "/", $name)))),+]
    };
}

const PYTHON: &[(&str, &str)] = embedded!("python":
    "foreman_hooks/__init__.py",
    "foreman_hooks/hide_from_coverage.py",
    "foreman_hooks/naming.py",
    "foreman_hooks/private_pip.py",
    "foreman_hooks/pytest_labels.py",
    "foreman_hooks/pytest_patch.py",
    "foreman_hooks/pytest_plugin.py",
    "foreman_hooks/pytest_recorder.py",
    "foreman_hooks/pytest_selection.py",
    "foreman_hooks/records.py",
    "foreman_hooks/redirect.py",
    "foreman_hooks/selection.py",
    "foreman_hooks/unittest_naming.py",
    "foreman_hooks/unittest_patch.py",
    "foreman_hooks/unittest_recorder.py",
    "foreman_hooks/unittest_suites.py",
    "foreman_uninstall.py",
    "sitecustomize.py",
);
const NODE: &[(&str, &str)] = embedded!("node":
    "jest.cjs",
    "mocha.cjs",
    "node-test.cjs",
    "preload.cjs",
    "results.cjs",
    "vitest-2.cjs",
    "vitest-loader.cjs",
    "vitest.cjs",
);
/// Where Node's hooks go. Coverage tools leave out what is under `node_modules`.
/// `hooks/interpreter.sh` knows this path.
const NODE_DIR: &str = "node_modules/foreman";
/// The programs that `hooks/interpreter.sh` stands in for on `PATH`. It attaches the hooks again
/// where a script has overwritten `PYTHONPATH` or `NODE_OPTIONS`.
const INTERPRETERS: [&str; 5] = ["python", "python3", "pytest", "coverage", "node"];

/// The directory of the hooks. Any account can read it, and only Foreman's can write to it.
pub(super) struct HookFiles(PathBuf);

impl HookFiles {
    /// Writes every hook into `dir`. `exec` and `room`, the environment and the directory in which
    /// the tests run, say which interpreters are installed.
    pub fn write(dir: PathBuf, exec: &ExecEnv, room: &Path) -> Result<Self> {
        let files = Self(dir);
        for (name, text) in PYTHON {
            files.write_file(&files.python_dir().join(name), text)?;
        }
        for (name, text) in NODE {
            files.write_file(&files.0.join(NODE_DIR).join(name), text)?;
        }
        files.write_file(&files.go_hook(), include_str!("hooks/go-test.sh"))?;
        files.write_file(&files.cargo_hook(), include_str!("hooks/cargo-test.sh"))?;
        files.write_file(
            &files.0.join("lost-variables"),
            include_str!("hooks/lost-variables.sh"),
        )?;
        // A script may ask whether a program exists, so one that is missing gets no stand-in.
        let installed = INTERPRETERS
            .iter()
            .filter(|name| exec.find(name, room).is_some());
        for name in installed {
            files.write_file(
                &files.bin_dir().join(name),
                include_str!("hooks/interpreter.sh"),
            )?;
        }
        Ok(files)
    }

    /// Saves the variables that attach the hooks, for `hooks/lost-variables.sh`. They are those of
    /// `exec` that are Foreman's own, and those that are `named`.
    pub fn save_variables(&self, exec: &ExecEnv, named: &[String]) -> Result<()> {
        let mut lines = String::new();
        for (name, value) in &exec.env {
            let name = name.to_string_lossy().into_owned();
            if name.starts_with("FOREMAN_HOOK_") || named.contains(&name) {
                lines += &format!("{name}={}\n", value.display());
            }
        }
        self.write_file(&self.0.join("variables"), &lines)
    }

    /// The directory to put on `PYTHONPATH`.
    pub fn python_dir(&self) -> PathBuf {
        self.0.join("python")
    }

    /// The directory to put on `PATH`.
    pub fn bin_dir(&self) -> PathBuf {
        self.0.join("bin")
    }

    /// The file for Node's `--require`.
    pub fn node_preload(&self) -> PathBuf {
        self.0.join(NODE_DIR).join("preload.cjs")
    }

    /// The script for `go test -exec`.
    pub fn go_hook(&self) -> PathBuf {
        self.0.join("go-test")
    }

    /// The script to name as cargo's target runner.
    pub fn cargo_hook(&self) -> PathBuf {
        self.0.join("cargo-test")
    }

    fn write_file(&self, path: &Path, text: &str) -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        fs::write(path, text)?;
        // The tests may run as another account, whatever Foreman's umask is.
        for made in path.ancestors().take_while(|it| it.starts_with(&self.0)) {
            fs::set_permissions(made, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}
