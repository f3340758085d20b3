//! Installs what the worker (the agent that does the job) needs in a GitHub Action, before it
//! starts.
//!
//! That is the user's `setup` script, and each agent's own npm package. Like a step of a workflow,
//! the script can set variables through the files `$GITHUB_ENV` and `$GITHUB_PATH`. Foreman gives
//! it files of its own, so that they reach the worker and no later step.

use std::{
    fs::Permissions, io::Read, os::unix::fs::PermissionsExt, path::Path, process::Command,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use tokio_util::sync::CancellationToken;

use super::home::WorkerHome;
use crate::{
    logging::terminal::eprint,
    process::{Child, reaper},
    repo::EnvSecrets,
    secrets::Redactor,
    settings::Variables,
    text::{self, escape},
};

/// How long a command may print nothing before it counts as stuck.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// An npm package to install.
pub struct NpmPackage {
    pub name: &'static str,
    pub version: String,
    /// The program that it installs.
    pub program: &'static str,
}

/// Runs installation commands in the worker's environment, which has no token in it: as root in the
/// container, and as the runner's account on the host, which is the GitHub runner itself.
pub struct SetupRunner<'a> {
    pub redactor: &'a Redactor,
    /// The root of the checkout.
    pub root: &'a Path,
    pub cancel: &'a CancellationToken,
}

impl SetupRunner<'_> {
    /// Runs `script` in the directory `root`. What it writes to `$GITHUB_ENV` and `$GITHUB_PATH`
    /// goes into `home`, the worker's environment.
    pub async fn run_script(&self, script: &str, root: &Path, home: &mut WorkerHome) -> Result<()> {
        let path_file = home.beside_home("GITHUB_PATH");
        let env_file = home.beside_home("GITHUB_ENV");
        let shell = home.exec.find("bash", root).unwrap_or("/bin/sh".into());
        let mut exec = home.as_for_setup();
        // A restricted network has a proxy. While `learning` lives, that lets every host through,
        // and those that the script reaches stay allowed for the worker.
        let mut learning = None;
        if let Some(proxy) = home.boundary.proxy.as_deref() {
            proxy.point_at(&mut exec);
            proxy.point_all_java_at(&mut exec);
            learning = Some(proxy.learn());
        }
        let mut command = exec.command(shell, root);
        if let Some(job) = &home.boundary.host {
            // The runner's account could not create them in Foreman's directory.
            for file in [&path_file, &env_file] {
                fs::write(file, "")?;
                job.runner.take_over(file)?;
            }
        }
        command
            .args(["-e", "-c", script])
            .env("GITHUB_PATH", &path_file)
            .env("GITHUB_ENV", &env_file)
            .env("DEBIAN_FRONTEND", "noninteractive");
        self.run("`setup`", command).await?;
        drop(learning);
        // What the script has left running, such as a database, must be spared when Foreman ends
        // the worker's stray processes.
        reaper::keep_as_services();

        for assignment in parse_env_file(&read_if_written(&env_file)?)? {
            home.exec.set(&assignment.name, assignment.value);
        }
        for dir in read_if_written(&path_file)?.lines() {
            if !dir.is_empty() {
                home.prepend_to_path(Path::new(dir));
            }
        }
        Ok(())
    }

    /// Installs `package`, and puts its program on the worker's `PATH`.
    ///
    /// It is installed and run with the Node on the step's own `PATH`, since the one that `setup`
    /// chose may be too old or too new.
    pub async fn install_npm_package(
        &self,
        package: &NpmPackage,
        variables: &Variables,
        home: &mut WorkerHome,
    ) -> Result<()> {
        let NpmPackage {
            name,
            version,
            program,
        } = package;
        let prefix = home.beside_home(&format!("agent-{program}"));
        fs::create_dir(&prefix)?;
        let mut exec = home.as_for_setup();
        exec.set("PATH", variables.get("PATH").unwrap_or_default());
        exec.unset("NODE_OPTIONS");
        exec.set("NPM_CONFIG_CACHE", prefix.join("cache"));
        let npm_settings = variables
            .iter()
            .filter(|(name, _)| name.to_uppercase().starts_with("NPM_CONFIG_"));
        // npm runs away from the checkout, whose `.npmrc` could choose the registry.
        let mut npm = exec.command("npm", &prefix);
        if let Some(job) = &home.boundary.host {
            ensure!(
                exec.find("npm", &prefix).is_some(),
                "npm is not on PATH: add `actions/setup-node` before this step"
            );
            job.runner.take_over(&prefix)?;
        }
        npm.envs(npm_settings)
            .args(["install", "--global", "--no-audit", "--no-fund", "--prefix"])
            .arg(&prefix)
            // Without its script the program may be a stub, and npm 12 skips scripts in silence.
            .args(["--ignore-scripts=false", &format!("--allow-scripts={name}")])
            .arg(format!("{name}@{version}"));
        self.run(&format!("Installing {name}@{version}"), npm)
            .await?;
        if let Some(node) = exec.find("node", &prefix) {
            pin_to_node(&prefix.join("bin").join(program), &node)?;
        }
        home.prepend_to_path(&prefix.join("bin"));
        Ok(())
    }

    /// Runs `command`, and prints its output without secrets. `what` names it in the log and in
    /// errors.
    async fn run(&self, what: &str, command: Command) -> Result<()> {
        eprint(&format!("{what} …"));
        let mut child = Child::spawn(command).with_context(|| format!("{what} could not start"))?;
        // The command gets empty input.
        let capture = child.capture("", SILENCE_TIMEOUT);
        let captured = self.cancel.run_until_cancelled(capture).await;
        let captured = captured.context("the run was cancelled")?;
        // The command may have written an `.env` file, and printed from it.
        let secrets = EnvSecrets::of_folder(self.root).learn(EnvSecrets::WHOLE);
        self.redactor.learn(secrets);
        let output = self.redactor.clean(&captured.all.text());
        eprint(&escape::log(output.trim_end()));
        ensure!(
            captured.exit.passed(),
            "{what} {}. Its output ends:\n{}",
            captured.exit,
            output.trimmed().tail(1500)
        );
        // A service that it started may go on printing, and must not meet a closed pipe.
        tokio::spawn(child.discard_output());
        Ok(())
    }
}

/// Makes the program at `link` run with this `node`. If it is a script that would take `node` from
/// `PATH`, a launcher takes the link's place.
fn pin_to_node(link: &Path, node: &Path) -> Result<()> {
    let script = fs::canonicalize(link)?;
    let mut start = Vec::new();
    // Only the `#!` line is needed, so the first 200 bytes will do.
    fs::File::open(&script)?.take(200).read_to_end(&mut start)?;
    let start = text::lossy(&start);
    let shebang = start.lines().next().and_then(|it| it.strip_prefix("#!"));
    let Some((_, options)) = shebang.and_then(|line| line.split_once(" node")) else {
        return Ok(());
    };
    let node = shell_words::join([node.to_string_lossy()]);
    let script = shell_words::join([script.to_string_lossy()]);
    fs::remove_file(link)?;
    fs::write(
        link,
        format!("#!/bin/sh\nexec {node}{options} {script} \"$@\"\n"),
    )?;
    Ok(fs::set_permissions(link, Permissions::from_mode(0o755))?)
}

/// The text of a file that the script may have written, which is empty if it did not.
fn read_if_written(path: &Path) -> Result<String> {
    text::read_if_present(path).context("cannot read the variables that `setup` has set")
}

/// A variable that the script set.
#[derive(Debug, PartialEq)]
struct Assignment {
    name: String,
    value: String,
}

/// Parses `$GITHUB_ENV` as the runner does: `NAME=value`, or `NAME<<END` followed by lines up to
/// `END`.
fn parse_env_file(text: &str) -> Result<Vec<Assignment>> {
    let mut lines = text.lines();
    let mut assignments = Vec::new();
    while let Some(line) = lines.find(|line| !line.is_empty()) {
        // Whichever of `<<` and `=` comes first decides, since a value may hold the other.
        if let Some((name, end)) = line.split_once("<<")
            && !name.contains('=')
        {
            let value: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
            assignments.push(Assignment {
                name: name.into(),
                value: value.join("\n"),
            });
        } else if let Some((name, value)) = line.split_once('=') {
            assignments.push(Assignment {
                name: name.into(),
                value: value.into(),
            });
        } else {
            bail!("`setup` wrote a line to GITHUB_ENV that is not NAME=value: correct it");
        }
    }
    Ok(assignments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_one_line_or_end_at_their_delimiter() {
        let parsed = parse_env_file("SHIFT=1<<2\n\nTEXT<<END\na=b\n\nc\nEND\n").unwrap();
        let expected = [
            Assignment {
                name: "SHIFT".into(),
                value: "1<<2".into(),
            },
            Assignment {
                name: "TEXT".into(),
                value: "a=b\n\nc".into(),
            },
        ];
        assert_eq!(parsed, expected);
    }

    #[test]
    fn a_line_that_sets_nothing_is_refused() {
        assert!(parse_env_file("export PATH").is_err());
    }
}
