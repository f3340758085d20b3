//! Finds the stacks that a project uses, such as Node or Rust, and a recipe for each.
//!
//! A recipe is what `foreman init` puts into the workflow: a `setup` script that installs the
//! project, and a `verify` command that tests it. The commands come from the table of package
//! managers, and `docs/recipes.md` shows the usual ones.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{
    files::{ProjectDir, ProjectFiles},
    python,
};
use crate::package_managers::{
    CiCommands, ECOSYSTEMS, Ecosystem, InCi, NODE, PYTHON, PackageManager,
};

/// How to install and test one stack.
pub struct Recipe {
    pub stack: &'static str,
    /// The lines of the shell script that installs it in the GitHub Action's container.
    pub setup: Vec<String>,
    pub verify: String,
    /// Replaces `setup` in the host action, which runs on the runner itself, where the toolchain is
    /// installed already.
    pub on_the_host: Option<Vec<String>>,
    /// Whether it needs UDP, which only the host action can give an agent whose network is
    /// restricted.
    pub needs_udp: bool,
}

impl Recipe {
    pub(super) fn new(stack: &'static str, setup: Vec<String>, verify: String) -> Self {
        Self {
            stack,
            setup,
            verify,
            on_the_host: None,
            needs_udp: false,
        }
    }

    fn from_table(ecosystem: &Ecosystem, commands: &CiCommands) -> Self {
        Self {
            stack: ecosystem.name,
            setup: lines(commands.setup),
            verify: commands.test.into(),
            on_the_host: commands.setup_on_the_host.map(lines),
            needs_udp: commands.needs_udp,
        }
    }
}

/// The commands of `manager`, if the files in `dir` show that the project uses it. `None` also if the
/// table has no fixed commands for it, as for Python's.
fn commands_of<'m>(dir: ProjectDir, manager: &'m PackageManager) -> Option<&'m CiCommands> {
    let InCi::Commands(commands) = &manager.in_ci else {
        return None;
    };
    let is_used = match commands.if_file {
        Some(name) => dir.has(name),
        None => manager.lockfiles.iter().any(|it| dir.has(it.name)),
    };
    is_used.then_some(commands)
}

/// The nearest directory, `dir` or one further up, with a lockfile of Node's.
fn node_workspace(dir: ProjectDir) -> Option<ProjectDir> {
    dir.with_ancestors().find(|dir| {
        NODE.managers
            .iter()
            .any(|it| commands_of(*dir, it).is_some())
    })
}

/// A recipe for each stack that has tests in the directory `path` of `files`.
pub fn detect(files: &ProjectFiles, path: &Path) -> Result<Vec<Recipe>> {
    let dir = ProjectDir { files, path };
    let mut recipes = Vec::new();
    for &ecosystem in ECOSYSTEMS {
        if *ecosystem == PYTHON {
            recipes.extend(python::recipe(dir)?);
        } else if *ecosystem == NODE {
            recipes.extend(for_node(dir)?);
        } else if let Some(commands) = ecosystem
            .managers
            .iter()
            .find_map(|it| commands_of(dir, it))
        {
            recipes.push(Recipe::from_table(ecosystem, commands));
        }
    }
    // Beside another stack, a Makefile would most likely run the same tests again.
    if recipes.is_empty() {
        recipes.extend(for_make(dir)?);
    }
    Ok(recipes)
}

/// The recipe for a Node package. `None` unless its `package.json` has a script `test`.
fn for_node(dir: ProjectDir) -> Result<Option<Recipe>> {
    if !dir.has(NODE.manifest()) {
        return Ok(None);
    }
    let package: Value = serde_json::from_str(&dir.text(NODE.manifest())?)
        .context("package.json is not valid JSON: correct it, or give `--setup` and `--verify`")?;
    // `npm init` writes a script with these words, which only fails.
    let test = package["scripts"]["test"].as_str();
    if test.is_none_or(|script| script.contains("no test specified")) {
        return Ok(None);
    }

    let workspace = node_workspace(dir).unwrap_or(dir);
    let (npm, others) = NODE.managers.split_at(1);
    // npm is first in the table, and is tried last. Anyone who runs npm leaves its lockfile behind,
    // so another tool's says more.
    for manager in others.iter().chain(npm) {
        let Some(commands) = commands_of(workspace, manager) else {
            continue;
        };
        let mut recipe = Recipe::from_table(&NODE, commands);
        // `package.json` pins a tool's version as in `"packageManager": "pnpm@9.0.0"`.
        let pin = format!("\"{}@", manager.program);
        if let Some(setup) = commands.setup_if_pinned
            && workspace.text(NODE.manifest())?.contains(&pin)
        {
            recipe.setup = lines(setup);
        }
        return Ok(Some(recipe));
    }
    let setup = lines(NODE.plain_install.as_slice());
    Ok(Some(Recipe::new(NODE.name, setup, "npm test".into())))
}

/// The recipe for a Makefile with the target `test` or `check`.
fn for_make(dir: ProjectDir) -> Result<Option<Recipe>> {
    let makefile = dir.text("Makefile")? + "\n" + &dir.text("makefile")?;
    for target in ["test", "check"] {
        let mut rules = makefile.lines().filter_map(|line| line.split_once(':'));
        if rules.any(|(name, _)| name.trim_end() == target) {
            let verify = format!("make {target}");
            return Ok(Some(Recipe::new("Make", Vec::new(), verify)));
        }
    }
    Ok(None)
}

fn lines(script: &[&str]) -> Vec<String> {
    script.iter().map(ToString::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The one recipe for the directory `inner` of a repository with these files. Each `.json` file
    /// has a test script and pins Yarn, and the others are empty.
    fn recipe(files: &[&str], inner: &str) -> Recipe {
        let root = tempfile::tempdir().unwrap();
        fs_err::create_dir(root.path().join(".git")).unwrap();
        fs_err::create_dir_all(root.path().join(inner)).unwrap();
        let package = r#"{"scripts": {"test": "jest"}, "packageManager": "yarn@4.0.0"}"#;
        for name in files {
            let text = if name.ends_with(".json") { package } else { "" };
            fs_err::write(root.path().join(name), text).unwrap();
        }
        let mut recipes = detect(&ProjectFiles::OnDisk(root.path()), inner.as_ref()).unwrap();
        assert_eq!(recipes.len(), 1, "{files:?}");
        recipes.remove(0)
    }

    #[test]
    fn every_package_manager_with_a_recipe_gets_it() {
        for ecosystem in ECOSYSTEMS {
            for manager in ecosystem.managers {
                let lockfiles = manager.lockfiles.iter().map(|it| it.name);
                match &manager.in_ci {
                    InCi::NoRecipe => {}
                    InCi::Commands(commands) => {
                        for sign in commands.if_file.map_or(lockfiles.collect(), |it| vec![it]) {
                            let manifest = commands.if_file.unwrap_or(ecosystem.manifest());
                            let found = recipe(&[manifest, sign], "");
                            assert_eq!(found.verify, commands.test, "{sign}");
                        }
                    }
                    InCi::Python(commands) => {
                        for lockfile in lockfiles {
                            let found = recipe(&[lockfile, "test_a.py"], "");
                            let setup = [commands.install_tool, commands.sync, commands.add_pytest];
                            assert_eq!(found.setup, setup, "{lockfile}");
                            assert!(found.verify.starts_with(commands.run), "{lockfile}");
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn pdm_and_pipenv_are_used_for_their_lockfiles() {
        for (lockfile, tool, install) in [
            ("pdm.lock", "pdm", "pip install pdm 'hishel<2'"),
            ("Pipfile.lock", "pipenv", "pip install pipenv"),
        ] {
            let found = recipe(&[lockfile, "test_a.py"], "");
            assert_eq!(found.setup[0], install, "{lockfile}");
            assert_eq!(found.verify, format!("{tool} run python -m pytest"));
        }
    }

    #[test]
    fn a_node_package_goes_by_the_lockfile_of_its_workspace() {
        for (files, first_line) in [
            ("a/package.json", "npm install --no-package-lock"),
            ("a/package.json npm-shrinkwrap.json", "npm ci"),
            ("a/package.json a/package-lock.json yarn.lock", "npm ci"),
            (
                "a/package.json package.json package-lock.json yarn.lock",
                "corepack enable",
            ),
        ] {
            let found = recipe(&Vec::from_iter(files.split(' ')), "a");
            assert_eq!(found.setup[0], first_line, "{files}");
        }
    }
}
