//! Installs what the worker needs: the project's `setup` script, and npm packages.

use std::{
    fs::Permissions, io::Read, os::unix::fs::PermissionsExt, path::Path, process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use tokio_util::sync::CancellationToken;

use super::{env_file, home::WorkerHome};
use crate::{
    logging::terminal::eprint,
    network::Proxy,
    process::{Child, reaper},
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
/// container, and as the runner's account on the host.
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
        let mut exec = home.as_for_setup();
        let proxy = home.boundary.proxy.as_deref();
        let learning = proxy
            .inspect(|proxy| proxy.point_at(&mut exec))
            .map(Proxy::learn);
        let mut command = exec.command(shell, root);
        if let Some(job) = &home.boundary.host {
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

    /// Puts the package's program on the worker's `PATH`. It is installed and run with
    /// the Node on the step's own `PATH`, since the one that `setup` chose may be too old or too new.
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
        let prefix = home.beside_home("agent");
        fs::create_dir(&prefix)?;
        let mut exec = home.as_for_setup();
        exec.set("PATH", variables.get("PATH").unwrap_or_default());
        exec.unset("NODE_OPTIONS");
        exec.set("NPM_CONFIG_CACHE", prefix.join("cache"));
        let npm_settings = variables
            .iter()
            .filter(|(name, _)| name.to_uppercase().starts_with("NPM_CONFIG_"));
        // Away from the checkout, whose `.npmrc` could choose the registry.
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

/// If `link` leads to a script that would take `node` from `PATH`, puts a launcher in its place.
fn pin_to_node(link: &Path, node: &Path) -> Result<()> {
    let script = fs::canonicalize(link)?;
    let mut start = Vec::new();
    fs::File::open(&script)?.take(200).read_to_end(&mut start)?;
    let start = text::lossy(&start);
    let shebang = start.lines().next().and_then(|it| it.strip_prefix("#!"));
    let Some((_, options)) = shebang.and_then(|line| line.split_once(" node")) else {
        return Ok(());
    };
    let [node, script] = [node, &script].map(|path| shell_words::join([path.to_string_lossy()]));
    fs::remove_file(link)?;
    fs::write(
        link,
        format!("#!/bin/sh\nexec {node}{options} {script} \"$@\"\n"),
    )?;
    Ok(fs::set_permissions(link, Permissions::from_mode(0o755))?)
}

fn read_if_written(path: &Path) -> String {
    text::lossy(&fs::read(path).unwrap_or_default())
}
