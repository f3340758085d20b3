//! The line between Foreman, which is root and holds the tokens, and the worker's account.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User, geteuid};
use serde::{Deserialize, Serialize};

use super::{Assignment, GitHub, git_controls::GitControls};
use crate::process::Account;

const USUAL_ACCOUNTS: [&str; 2] = ["agent", "nobody"];
const MOUNTS: [&str; 5] = [
    "/github/home",
    "/github/workflow",
    "/github/file_commands",
    "/github/runner_temp",
    "/var/run/docker.sock",
];
const COMMAND_FILES: [&str; 6] = [
    "GITHUB_OUTPUT",
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "GITHUB_EVENT_PATH",
];
/// The keys in which a checkout leaves a token, or the way to one.
const CREDENTIAL_KEYS: &str = r"^(http\.(.*\.)?extraheader|includeif\..*|credential\..*|core\.sshcommand|url\..*|remote\..*\.(push)?url)$";

/// All that was changed to draw the line, and how it was before.
#[derive(Serialize, Deserialize)]
pub struct Boundary {
    /// `None` when Foreman is not root, and so cannot be anyone else.
    pub(super) worker: Option<Account>,
    roots: Vec<PathBuf>,
    owner: Account,
    controls: GitControls,
    modes: Vec<(PathBuf, u32)>,
    /// Where the post step finds this.
    record: PathBuf,
}

impl GitHub {
    /// Changes nothing yet, so that [`Boundary::restore`] is at hand before anything needs it.
    pub fn boundary(&self, assignment: &Assignment) -> Result<Boundary> {
        let checkout = &assignment.checkout;
        let roots: Vec<_> = [&checkout.root]
            .into_iter()
            .chain(Some(&checkout.common_dir).filter(|dir| !dir.starts_with(&checkout.root)))
            .cloned()
            .collect();
        let worker = worker_account(assignment.settings.worker_user.as_deref())?;
        let runner_temp = self.variables.get("RUNNER_TEMP").map(PathBuf::from);
        let saved_tokens = checkout
            .git
            .text(&[
                "config",
                "--local",
                "--get-regexp",
                r"^includeif\..*\.path$",
            ])
            .unwrap_or_default();
        let named = COMMAND_FILES
            .iter()
            .filter_map(|name| self.variables.get(name))
            .chain(
                saved_tokens
                    .lines()
                    .filter_map(|line| Some(line.split_once(".path ")?.1)),
            );
        let mut modes = Vec::new();
        for path in MOUNTS
            .into_iter()
            .chain(named)
            .map(PathBuf::from)
            .chain(runner_temp.clone())
        {
            let is_on_the_way =
                checkout.root.starts_with(&path) || std::env::temp_dir().starts_with(&path);
            let Some((worker, file)) = worker.zip(path.metadata().ok()).filter(|_| !is_on_the_way)
            else {
                continue;
            };
            ensure!(
                file.uid() != worker.uid && file.gid() != worker.gid,
                "`worker-user` owns {}, which it must not reach: choose another account",
                path.display()
            );
            modes.push((path, file.mode()));
        }
        let record = runner_temp
            .filter(|dir| dir.is_dir())
            .unwrap_or_else(std::env::temp_dir)
            .join(format!("foreman-{}.json", assignment.run()));
        let boundary = Boundary {
            worker,
            owner: Account::owner_of(&checkout.root)?,
            controls: GitControls::record(&roots)?,
            roots,
            modes,
            record,
        };
        let file = std::os::unix::fs::OpenOptionsExt::mode(
            fs::File::options().write(true).create_new(true),
            0o600,
        )
        .open(&boundary.record);
        file.and_then(|mut file| {
            std::io::Write::write_all(&mut file, &serde_json::to_vec(&boundary)?)
        })
        .context("cannot record the state of the checkout")?;
        self.remember("boundary", &boundary.record);
        Ok(boundary)
    }
}

fn worker_account(chosen: Option<&str>) -> Result<Option<Account>> {
    if !geteuid().is_root() {
        ensure!(
            chosen.is_none(),
            "`worker-user` needs Foreman to be root: use the container action"
        );
        super::commands::annotate(
            "warning",
            &[],
            "Foreman is not root here, so the worker shares its account, and can reach the runner's files.",
        );
        return Ok(None);
    }
    let find = |name: &str| match name.parse() {
        Ok(uid) => Some(Account {
            uid,
            gid: User::from_uid(Uid::from_raw(uid))
                .ok()
                .flatten()
                .map_or(uid, |user| user.gid.as_raw()),
        }),
        Err(_) => User::from_name(name).ok().flatten().map(|user| Account {
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
        }),
    };
    let account = chosen
        .map_or_else(|| USUAL_ACCOUNTS.into_iter().find_map(find), find)
        .context("there is no such account: correct `worker-user`")?;
    ensure!(
        account.uid != 0 && account.gid != 0,
        "root could reach the tokens: choose another `worker-user`"
    );
    Ok(Some(account))
}

impl Boundary {
    /// Puts the tokens and the runner's files out of reach.
    pub fn hide_secrets(&self) -> Result<()> {
        for (path, mode) in &self.modes {
            fs::set_permissions(path, Permissions::from_mode(mode & !0o007))
                .with_context(|| format!("cannot protect {}", path.display()))?;
        }
        self.controls.configurations().try_for_each(|path| {
            strip_credentials(path)
                .with_context(|| format!("cannot take the token out of {}", path.display()))
        })
    }

    pub(super) fn hand_over(&self) -> Result<()> {
        self.worker.iter().try_for_each(|worker| {
            self.roots
                .iter()
                .try_for_each(|root| worker.take_over(root))
        })
    }

    /// Tries every part, whatever becomes of the others. No process of the worker's may be alive.
    pub fn restore(&self) -> Result<()> {
        let controls = self.controls.restore(&self.roots);
        let owner = self
            .roots
            .iter()
            .filter(|_| self.worker.is_some())
            .try_for_each(|root| self.owner.take_over(root));
        let modes = self
            .modes
            .iter()
            .map(|(path, mode)| fs::set_permissions(path, Permissions::from_mode(*mode)));
        // The post step's container has other command files.
        let modes: Vec<_> = modes
            .filter(|result| {
                !result
                    .as_ref()
                    .is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
            })
            .collect();
        controls
            .and(owner)
            .and_then(|()| Ok(modes.into_iter().collect::<std::io::Result<()>>()?))
            .context("cannot restore the checkout")?;
        Ok(fs::remove_file(&self.record)?)
    }

    pub(super) fn restore_from(record: &Path) -> Result<()> {
        match fs::read(record) {
            Ok(bytes) => serde_json::from_slice::<Self>(&bytes)?.restore(),
            // The main step got that far itself.
            Err(_) => Ok(()),
        }
    }
}

fn strip_credentials(path: &Path) -> Result<()> {
    let mut config = git2::Config::open(path)?;
    let mut found = Vec::new();
    config.entries(Some(CREDENTIAL_KEYS))?.for_each(|entry| {
        if let (0, Ok(name)) = (entry.include_depth(), entry.name()) {
            found.push((
                name.to_owned(),
                entry.value().unwrap_or_default().to_owned(),
            ));
        }
    })?;
    for (name, value) in found {
        match url::Url::parse(&value) {
            Ok(mut url) if name.starts_with("remote.") && url.scheme().starts_with("http") => {
                url.set_password(None).and(url.set_username("")).ok();
                config.set_multivar(
                    &name,
                    &format!("^{}$", regex::escape(&value).replace("\\-", "-")),
                    url.as_str(),
                )?;
            }
            _ if name.starts_with("remote.")
                || (name.starts_with("url.") && !name.contains('@')) => {}
            _ => drop(config.remove_multivar(&name, ".*")),
        }
    }
    // An emptied section may hold a token in its very name.
    let text = crate::text::lossy(&fs::read(path)?);
    let kept = text
        .lines()
        .filter(|line| !(line.starts_with("[url ") && line.contains('@')));
    Ok(fs::write(
        path,
        kept.fold(String::new(), |all, line| all + line + "\n"),
    )?)
}
