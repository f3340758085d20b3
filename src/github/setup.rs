//! The worker's environment: what it may see, the project's `setup`, and the agent itself.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use super::{Assignment, Boundary, GitHub, history::AUTHOR};
use crate::{
    process::{Account, Child, ExecEnv, reaper},
    repo::Git,
    settings::credentials::{GITHUB_TOKEN, PUSH_TOKEN, is_foremans_alone},
    text,
    text::escape,
    worker::Worker,
};

const ALLOWED: [&str; 11] = [
    "PATH",
    "LANG",
    "TZ",
    "CI",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "ALL_PROXY",
    "GITHUB_REPOSITORY",
    "GITHUB_WORKSPACE",
    "DEBIAN_FRONTEND",
];
/// Allowed if they name something in this container. The runner's own toolchains are not here.
const PLACES: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "GOROOT",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
];
/// No account has it, and it alone may enter Foreman's copy of the repository.
const READER_GROUP: u32 = 10_002;
const SILENCE: Duration = Duration::from_secs(30 * 60);

pub struct Setup {
    /// For the worker and every configured command.
    pub exec: ExecEnv,
    /// For git, as it reads the worker's files.
    pub reader: ExecEnv,
    _dir: TempDir,
}

impl GitHub {
    pub async fn set_up(&self, assignment: &Assignment, boundary: &Boundary) -> Result<Setup> {
        let (settings, root) = (&assignment.settings, &assignment.checkout.root);
        let dir = tempfile::Builder::new()
            .prefix("foreman-")
            .permissions(fs::Permissions::from_mode(0o755))
            .tempdir()?;
        let [home, temp] = ["home", "tmp"].map(|name| dir.path().join(name));
        fs::create_dir(&home)?;
        fs::create_dir(&temp)?;
        fs::write(
            home.join(".gitconfig"),
            format!(
                "[user]\nname = {}\nemail = {}\n[safe]\ndirectory = *\n",
                AUTHOR.0, AUTHOR.1
            ),
        )?;
        let mut exec = self.allowed_environment(&settings.pass_env)?;
        exec.set("HOME", &home);
        if let Some(script) = &settings.setup {
            let [paths, variables] =
                ["GITHUB_PATH", "GITHUB_ENV"].map(|name| dir.path().join(name));
            let mut command =
                exec.command(exec.find("bash", root).unwrap_or("/bin/sh".into()), root);
            command
                .args(["-e", "-c", script])
                .env("GITHUB_PATH", &paths)
                .env("GITHUB_ENV", &variables)
                .env("DEBIAN_FRONTEND", "noninteractive");
            self.run_as_foreman("`setup`", command).await?;
            reaper::keep_as_services();
            let read = |path| text::lossy(&fs::read(path).unwrap_or_default());
            assignments(&read(variables))?
                .into_iter()
                .for_each(|(name, value)| exec.set(&name, value));
            read(paths)
                .lines()
                .filter(|line| !line.is_empty())
                .for_each(|line| prepend_path(&mut exec, line.as_ref()));
        }
        if assignment.has_worker {
            self.install_agent(assignment, &mut exec, &dir.path().join("agent"))
                .await?;
        }
        exec.account = boundary.worker;
        exec.own(&home)?;
        exec.own(&temp)?;
        // Codex installs no helpers in a home that is under the temporary directory.
        exec.set("TMPDIR", &temp);
        boundary.hand_over()?;
        // A change of owner makes every file look changed, and git would read them all each time.
        Git::new(&exec, root)?
            .text(&["update-index", "-q", "--refresh"])
            .ok();
        let mut reader = self.allowed_environment(&[])?;
        reader.account = boundary.worker.map(|worker| Account {
            gid: READER_GROUP,
            ..worker
        });
        Ok(Setup {
            exec,
            reader,
            _dir: dir,
        })
    }

    fn allowed_environment(&self, passed: &[String]) -> Result<ExecEnv> {
        let tokens = [GITHUB_TOKEN, PUSH_TOKEN].map(|name| self.variables.get(name));
        let mut exec = ExecEnv::default();
        for (name, value) in self.variables.iter() {
            let is_passed = passed.iter().any(|wanted| wanted == name);
            let is_foremans = is_foremans_alone(name)
                || name.starts_with("INPUT_")
                || name.starts_with("ACTIONS_")
                || tokens.iter().flatten().any(|token| value.contains(token));
            ensure!(
                !(is_passed && is_foremans),
                "the worker must not have {name}: take it out of `pass-env`"
            );
            let is_usual = ALLOWED.contains(&name.to_uppercase().as_str())
                || name.starts_with("LC_")
                || (PLACES.contains(&name) && Path::new(value).exists());
            if is_passed || is_usual {
                exec.set(name, value);
            }
        }
        Ok(exec)
    }

    async fn install_agent(
        &self,
        assignment: &Assignment,
        exec: &mut ExecEnv,
        prefix: &Path,
    ) -> Result<()> {
        let (settings, root) = (&assignment.settings, &assignment.checkout.root);
        let worker = Worker::new(settings, exec, &self.variables);
        let package = if settings.worker_version.is_some() {
            worker.package()
        } else {
            worker.missing_package(root)
        };
        let Some(package) = package else {
            return Ok(());
        };
        let version = settings
            .worker_version
            .as_deref()
            .unwrap_or(package.version);
        ensure!(
            version
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
                && !version.starts_with('.'),
            "`worker-version` must be a version, such as {}",
            package.version
        );
        fs::create_dir(prefix)?;
        // Away from the checkout, whose `.npmrc` could choose the registry.
        let mut npm = exec.command("npm", prefix);
        npm.envs(
            self.variables
                .iter()
                .filter(|(name, _)| name.to_uppercase().starts_with("NPM_CONFIG_")),
        );
        npm.args(["install", "--global", "--no-audit", "--no-fund", "--prefix"])
            .arg(prefix)
            .arg("--cache")
            .arg(prefix.join("cache"));
        npm.arg(format!("{}@{version}", package.name));
        let installed = self
            .run_as_foreman(&format!("Installing {}@{version}", package.name), npm)
            .await;
        installed.context("the agent is missing: check `worker-version` and the network, or install it in `setup`")?;
        prepend_path(exec, &prefix.join("bin"));
        Ok(())
    }

    async fn run_as_foreman(&self, what: &str, command: Command) -> Result<()> {
        eprintln!("{what} …");
        let mut child = Child::spawn(command).with_context(|| format!("{what} could not start"))?;
        let Some(captured) = self
            .cancel
            .run_until_cancelled(child.capture("", SILENCE))
            .await
        else {
            bail!("the run was cancelled")
        };
        let output = self.redactor.clean(&captured.all.text());
        eprintln!("{}", escape::log(output.trim_end()));
        ensure!(
            captured.exit.passed(),
            "{what} {}. Its output ends:\n{}",
            captured.exit,
            text::tail(output.trim(), 1500)
        );
        // A service that it started may go on printing, and must not meet a closed pipe.
        tokio::spawn(child.discard_output());
        Ok(())
    }
}

fn prepend_path(exec: &mut ExecEnv, dir: &Path) {
    let mut path = dir.as_os_str().to_owned();
    path.extend([":".as_ref(), exec.get("PATH").unwrap_or_default()]);
    exec.set("PATH", path);
}

/// The runner's format: `NAME=value`, or `NAME<<END` with lines up to `END`.
fn assignments(text: &str) -> Result<Vec<(String, String)>> {
    let mut lines = text.lines();
    let mut found = Vec::new();
    while let Some(line) = lines.find(|line| !line.is_empty()) {
        found.push(match (line.split_once('='), line.split_once("<<")) {
            (_, Some((name, end))) if !name.contains('=') => (
                name.into(),
                lines
                    .by_ref()
                    .take_while(|line| *line != end)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            (Some((name, value)), _) => (name.into(), value.into()),
            _ => bail!("`setup` wrote a line to GITHUB_ENV that is not NAME=value: correct it"),
        });
    }
    Ok(found)
}
