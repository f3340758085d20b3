//! Writes the hooks, which are part of Foreman's binary, to a directory.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use crate::process::ExecEnv;

/// Each name with the text of that file in `hooks/DIR/`.
macro_rules! embedded {
    ($dir:literal: $($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("hooks/", $dir, "/", $name)))),+]
    };
}

const PYTHON: &[(&str, &str)] = embedded!("python":
    "foreman_hooks/__init__.py",
    "foreman_hooks/hide_from_coverage.py",
    "foreman_hooks/naming.py",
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
/// Coverage tools leave out what is under `node_modules`. `hooks/interpreter.sh` knows this path.
const NODE_DIR: &str = "node_modules/foreman";
/// The programs that `hooks/interpreter.sh` stands in for.
const INTERPRETERS: [&str; 5] = ["python", "python3", "pytest", "coverage", "node"];

/// The directory of the hooks. Any account can read it, and only Foreman's can write to it.
pub(super) struct HookFiles(PathBuf);

impl HookFiles {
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
        // A script may ask whether a program exists.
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

    pub fn python_dir(&self) -> PathBuf {
        self.0.join("python")
    }

    pub fn bin_dir(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub fn node_preload(&self) -> PathBuf {
        self.0.join(NODE_DIR).join("preload.cjs")
    }

    pub fn go_hook(&self) -> PathBuf {
        self.0.join("go-test")
    }

    pub fn cargo_hook(&self) -> PathBuf {
        self.0.join("cargo-test")
    }

    fn write_file(&self, path: &Path, text: &str) -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        fs::write(path, text)?;
        for made in path.ancestors().take_while(|it| it.starts_with(&self.0)) {
            fs::set_permissions(made, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}
