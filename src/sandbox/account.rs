//! Chooses the account that the worker (the agent that does the job) runs as in a GitHub Action.
//!
//! Foreman holds the tokens as root. An account that is neither root nor the runner's cannot read
//! the environment or the files of either.

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User, geteuid};

use super::host::HostJob;
use crate::process::Account;

/// The accounts to try in a container, in order. Foreman's image has `agent`.
const DEFAULT_ACCOUNTS: [&str; 2] = ["agent", "nobody"];
/// The ids for a worker on the host: above those of accounts, and below those that systems set
/// aside for containers.
const FREE_IDS: std::ops::Range<u32> = 70_000..100_000;

/// The worker's account, or `None` when Foreman is not root and so cannot start a program as anyone
/// else.
///
/// `chosen` is the `worker-user` setting, and `host` is the workflow job if Foreman runs on the
/// runner itself, or `None` in a container. An account that shares a user or a group with root or
/// the runner is refused.
pub fn worker_account(chosen: Option<&str>, host: Option<&HostJob>) -> Result<Option<Account>> {
    if !geteuid().is_root() {
        ensure!(
            chosen.is_none(),
            "`worker-user` needs Foreman to be root: use the container action"
        );
        return Ok(None);
    }
    let account = match chosen {
        Some(name) => find(name),
        None if host.is_some() => unused(),
        None => DEFAULT_ACCOUNTS.into_iter().find_map(find),
    };
    let account = account.context("there is no such account: correct `worker-user`")?;
    ensure!(
        account.uid != 0 && account.gid != 0,
        "root could reach the tokens: choose another `worker-user`"
    );
    ensure!(
        host.is_none_or(|job| job.runner.uid != account.uid && job.runner.gid != account.gid),
        "the runner's account could reach the tokens: choose another `worker-user`"
    );
    Ok(Some(account))
}

/// An id that no account has.
///
/// The search starts at a place that depends on Foreman's process id, so that the workers of two
/// jobs on one machine get different ids and cannot reach each other.
fn unused() -> Option<Account> {
    let first = std::process::id() as usize % FREE_IDS.len();
    let mut ids = FREE_IDS.skip(first).chain(FREE_IDS);
    let id = ids.find(|id| matches!(User::from_uid(Uid::from_raw(*id)), Ok(None)))?;
    Some(Account { uid: id, gid: id })
}

/// The account with this name or number. A number needs no entry in the system's list of users.
fn find(name_or_uid: &str) -> Option<Account> {
    if let Ok(uid) = name_or_uid.parse() {
        let user = found(User::from_uid(Uid::from_raw(uid)));
        let gid = user.map_or(uid, |user| user.gid.as_raw());
        return Some(Account { uid, gid });
    }
    let user = found(User::from_name(name_or_uid))?;
    Some(Account {
        uid: user.uid.as_raw(),
        gid: user.gid.as_raw(),
    })
}

/// Treats a failed look-up as a missing user, since some systems report one with an error
/// (`getpwnam(3)`, under ERRORS).
fn found(lookup: nix::Result<Option<User>>) -> Option<User> {
    lookup.unwrap_or_else(|error| {
        tracing::debug!("cannot look up an account: {error}");
        None
    })
}
