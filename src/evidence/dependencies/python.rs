//! Finds out what a Python environment has installed, and which of it came from the project.
//!
//! A *distribution* is one installed package. It is *editable* if it points at its source, and is
//! otherwise a copy. The room is the copy of the project in which the checks run.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::manifest::text_of;
use crate::process::{ExecEnv, reaper};

/// A Python interpreter, with all that it can import.
pub(super) struct PythonEnvironment {
    pub python: PathBuf,
    distributions: Vec<Distribution>,
}

/// One installed package.
pub(super) struct Distribution {
    /// Its name, as [`normalized`] spells it.
    name: String,
    version: String,
    /// The directory that it was installed from, if it came from one.
    source: Option<PathBuf>,
    pub is_editable: bool,
    /// The program that installed it, in lower case. Some installers add their version.
    pub installer: String,
}

impl PythonEnvironment {
    /// The interpreters that the checks may use for the project in `dir` of `room`: those of the
    /// virtual environments in or above that directory, and then those that `exec` leads to.
    pub fn interpreters_for(dir: &Path, room: &Path, exec: &ExecEnv) -> Vec<PathBuf> {
        let inside = dir.ancestors().filter_map(|dir| virtual_env_in(room, dir));
        let mut dirs: Vec<_> = inside.map(|dir| room.join(dir)).collect();
        for name in ["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"] {
            dirs.extend(exec.get(name).map(|dir| room.join(dir)));
        }
        let in_dirs = dirs.iter().map(|dir| dir.join("bin/python"));
        let mut found: Vec<PathBuf> = Vec::new();
        for python in in_dirs.chain(exec.find("python3", room)) {
            if !found.iter().any(|it| it.parent() == python.parent()) {
                found.push(python);
            }
        }
        found
    }

    /// `None` if `python` does not start, in which case no check can use it either.
    pub fn of(python: PathBuf, exec: &ExecEnv) -> Option<Self> {
        let mut command = exec.command(&python, Path::new("/"));
        command.args(["-B", "-c", r"import sys; print('\n'.join(sys.path))"]);
        let output = reaper::output(&mut command, &[]).ok()?;
        let mut distributions = Vec::new();
        for dir in String::from_utf8_lossy(&output.stdout).lines() {
            // `sys.path` also names directories that do not exist.
            let entries = Path::new(dir).read_dir().into_iter().flatten().flatten();
            distributions.extend(entries.filter_map(|entry| Distribution::read(&entry.path())));
        }
        Some(Self {
            python,
            distributions,
        })
    }

    /// Whether the package that `requirement` names is installed, in whatever version.
    pub fn has(&self, requirement: &str) -> bool {
        let name = normalized(requirement);
        self.distributions.iter().any(|it| it.name == name)
    }

    /// Whether `requirement` is of the form `name==version`, and just that is installed.
    pub fn has_exactly(&self, requirement: &str) -> bool {
        let name = normalized(requirement);
        let version = requirement.split_once("==").map(|it| it.1);
        let mut all = self.distributions.iter();
        all.any(|it| it.name == name && Some(&*it.version) == version)
    }

    /// Whether it looks as if `requirements` had been installed here, perhaps some time ago.
    ///
    /// One with a condition, as in `colorama; os_name == "nt"`, may rightly be absent.
    pub fn has_most_of(&self, requirements: &[String]) -> bool {
        let (present, absent): (Vec<_>, Vec<_>) = requirements.iter().partition(|it| self.has(it));
        let missing = absent.iter().filter(|it| !it.contains(';'));
        !present.is_empty() && present.len() >= missing.count()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.distributions.iter().map(|it| it.name.as_str())
    }

    /// Its directory, if it is a virtual environment.
    pub fn virtual_dir(&self) -> Option<&Path> {
        let dir = self.python.parent()?.parent()?;
        dir.join("pyvenv.cfg").exists().then_some(dir)
    }

    pub fn is_virtual(&self) -> bool {
        self.virtual_dir().is_some()
    }

    /// The command that installs here what follows it. uv 0.14 makes environments without pip.
    pub fn installer(&self, exec: &ExecEnv) -> String {
        let python = self.python.to_string_lossy();
        let python = shell_words::quote(&python);
        if self.has("pip") || !self.is_virtual() {
            format!("{python} -m pip install")
        } else if exec.find("uv", Path::new("/")).is_some() {
            format!("uv pip install --python {python}")
        } else {
            format!("pip3 --python {python} install")
        }
    }

    /// The distribution that was installed from `project`, a directory in the room.
    pub fn installed_from(&self, project: &Path) -> Option<&Distribution> {
        // An environment that was not copied names the checkout, whose path ends that of the room.
        let is_the_project =
            |source: &Path| project.ends_with(source.strip_prefix("/").unwrap_or(source));
        let mut all = self.distributions.iter();
        all.find(|it| it.source.as_deref().is_some_and(is_the_project))
    }
}

impl Distribution {
    /// Reads an entry of `site-packages`. `None` unless it is the record of a distribution.
    fn read(entry: &Path) -> Option<Self> {
        let stem = entry.file_stem()?.to_str()?;
        let mut distribution = Self {
            name: normalized(stem.split('-').next()?),
            version: stem.split('-').nth(1).unwrap_or_default().into(),
            source: None,
            is_editable: false,
            installer: String::new(),
        };
        match entry.extension().and_then(OsStr::to_str)? {
            // These files are in PyPA's specification "Recording installed projects".
            "dist-info" => {
                let origin = text_of(&entry.join("direct_url.json"));
                let origin: Value = serde_json::from_str(&origin).unwrap_or_default();
                let url = origin["url"]
                    .as_str()
                    .and_then(|it| url::Url::parse(it).ok());
                distribution.source = url.and_then(|url| url.to_file_path().ok());
                distribution.is_editable = origin["dir_info"]["editable"] == true;
                distribution.installer = text_of(&entry.join("INSTALLER")).to_lowercase();
            }
            // `setup.py develop` writes the directory of its metadata, and the way up from there.
            "egg-link" => {
                let text = text_of(entry);
                let (metadata, up) = text.split_once('\n').unwrap_or((&text, ""));
                let source = Path::new(metadata)
                    .ancestors()
                    .nth(up.matches("..").count());
                distribution.source = source.map(PathBuf::from);
                distribution.is_editable = true;
            }
            "egg-info" => {}
            _ => return None,
        }
        Some(distribution)
    }
}

/// The first virtual environment, by name, in `dir` of `root`, as a path from `root`.
fn virtual_env_in(root: &Path, dir: &Path) -> Option<PathBuf> {
    // The directory is absent if the change deleted it.
    let entries = root.join(dir).read_dir().ok()?.flatten();
    let found = entries.filter(|entry| entry.path().join("pyvenv.cfg").exists());
    Some(dir.join(found.map(|entry| entry.file_name()).min()?))
}

/// The package's name at the start of a requirement such as `Old_One>=2`, in one spelling.
pub(super) fn normalized(requirement: &str) -> String {
    let is_in_a_name = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
    let name: String = requirement.chars().take_while(is_in_a_name).collect();
    name.to_lowercase().replace(['_', '.'], "-")
}
