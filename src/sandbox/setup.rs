//! Installs what the worker needs: the project's `setup` script, and npm packages.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use tokio_util::sync::CancellationToken;

use super::{env_file, home::WorkerHome};
use crate::{
    logging::terminal::eprint,
    process::{Child, reaper},
    secrets::Redactor,
    settings::Variables,
    text::{self, escape},
};

/// How long a command may print nothing before it counts as stuck.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Runs installation commands as Foreman's own account, but in the worker's environment, which
/// has no token in it.
pub struct SetupRunner<'a> {
    pub redactor: &'a Redactor,
    pub cancel: &'a CancellationToken,
}

impl SetupRunner<'_> {
    /// Runs `script` in `root`, and adds what it writes to `$GITHUB_ENV` and `$GITHUB_PATH` to `home`.
    pub async fn run_script(&self, script: &str, root: &Path, home: &mut WorkerHome) -> Result<()> {
        let path_file = home.beside_home("GITHUB_PATH");
        let env_file = home.beside_home("GITHUB_ENV");
        let shell = home.exec.find("bash", root).unwrap_or("/bin/sh".into());
        let mut command = home.exec.command(shell, root);
        command
            .args(["-e", "-c", script])
            .env("GITHUB_PATH", &path_file)
            .env("GITHUB_ENV", &env_file)
            .env("DEBIAN_FRONTEND", "noninteractive");
        self.run("`setup`", command).await?;
        reaper::keep_as_services();

        for assignment in env_file::parse(&read_if_written(&env_file))? {
            home.exec.set(&assignment.name, assignment.value);
        }
        for dir in read_if_written(&path_file).lines() {
            if !dir.is_empty() {
                home.prepend_to_path(Path::new(dir));
            }
        }
        Ok(())
    }

    /// Puts the programs of `package`, written `name@version`, on the worker's `PATH`.
    pub async fn install_npm_package(
        &self,
        package: &str,
        variables: &Variables,
        home: &mut WorkerHome,
    ) -> Result<()> {
        let prefix = home.beside_home("agent");
        fs::create_dir(&prefix)?;
        let npm_settings = variables
            .iter()
            .filter(|(name, _)| name.to_uppercase().starts_with("NPM_CONFIG_"));
        // Away from the checkout, whose `.npmrc` could choose the registry.
        let mut npm = home.exec.command("npm", &prefix);
        npm.envs(npm_settings)
            .args(["install", "--global", "--no-audit", "--no-fund", "--prefix"])
            .arg(&prefix)
            .arg("--cache")
            .arg(prefix.join("cache"))
            .arg(package);
        self.run(&format!("Installing {package}"), npm).await?;
        home.prepend_to_path(&prefix.join("bin"));
        Ok(())
    }

    async fn run(&self, what: &str, command: Command) -> Result<()> {
        eprint(&format!("{what} …"));
        let mut child = Child::spawn(command).with_context(|| format!("{what} could not start"))?;
        let capture = child.capture("", SILENCE_TIMEOUT);
        let captured = self.cancel.run_until_cancelled(capture).await;
        let captured = captured.context("the run was cancelled")?;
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

fn read_if_written(path: &Path) -> String {
    text::lossy(&fs::read(path).unwrap_or_default())
}
