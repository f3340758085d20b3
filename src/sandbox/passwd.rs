//! Gives the account of the worker (the agent that does the job) a name, a home and a shell in the
//! system's list of users (`passwd(5)`).
//!
//! Many programs refuse to run for an account that has no entry, and Java and ssh take the home
//! directory from there and not from `HOME`. In the host action the worker is shown a changed copy
//! of the list. In Foreman's container the list itself is changed, and goes with the container.

use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use nix::unistd::User;

use crate::process::Account;

pub(super) const USERS: &str = "/etc/passwd";
pub(super) const GROUPS: &str = "/etc/group";
pub(super) const SHELL: &str = "/bin/bash";
/// The name of an account that the system does not know.
const NEW_NAME: &str = "agent";
/// A file that only Foreman's own image has. The `Dockerfile` makes it.
const MARK_OF_THE_IMAGE: &str = "/usr/local/bin/foreman-post";

/// The name of `account`, or of Foreman's own if that is `None`.
pub(super) fn name_of(account: Option<Account>) -> String {
    let uid = account.map_or(nix::unistd::geteuid(), |it| it.uid.into());
    match User::from_uid(uid) {
        Ok(Some(user)) => user.name,
        // Some systems report a missing user with an error (`getpwnam(3)`).
        Ok(None) | Err(_) => NEW_NAME.into(),
    }
}

/// Writes the worker's entries, and returns whether it did. It does so only in Foreman's own image,
/// since any other system outlasts the run.
pub(super) fn write_in_the_image(worker: Account, home: &Path) -> Result<bool> {
    if !Path::new(MARK_OF_THE_IMAGE).exists() {
        return Ok(false);
    }
    let users = with_user(&fs::read_to_string(USERS)?, worker, home);
    let groups = with_group(&fs::read_to_string(GROUPS)?, worker);
    let written = fs::write(USERS, users).and_then(|()| fs::write(GROUPS, groups));
    written.context("cannot give the worker's account a home")?;
    Ok(true)
}

/// The list of `users`, in which one entry for `worker` replaces any with its name.
pub(super) fn with_user(users: &str, worker: Account, home: &Path) -> String {
    let (name, Account { uid, gid }) = (name_of(Some(worker)), worker);
    let entry = format!("{name}:x:{uid}:{gid}::{}:{SHELL}", home.display());
    let is_another = |line: &&str| line.split(':').next() != Some(&name);
    let lines = users.lines().filter(is_another).chain([entry.as_str()]);
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The list of `groups` (`group(5)`), with that of `worker` added if it is missing.
pub(super) fn with_group(groups: &str, worker: Account) -> String {
    let gid = worker.gid.to_string();
    if groups.lines().any(|it| it.split(':').nth(2) == Some(&gid)) {
        return groups.into();
    }
    format!("{}\n{NEW_NAME}:x:{gid}:\n", groups.trim_end())
}
