//! Keeps a run informed of the branch that its work is to be merged into.

use anyhow::Result;

use super::remote::Remote;
use crate::{
    model::CommitId,
    process::ExecEnv,
    repo::{Git, Repo, merging},
};

/// git on the store, as Foreman's own account.
pub(super) fn git_on_store(repo: &Repo) -> Git {
    let exec = ExecEnv::inheriting(|name| name.starts_with("GIT_CONFIG"));
    repo.store.git_as(&exec)
}

/// Fetches what is new on `branch` into the store. The checkout is the worker's by now, so no git
/// with a token may run there.
pub(super) fn follow(remote: &Remote, repo: &Repo, branch: &str) -> Result<()> {
    let git = git_on_store(repo);
    let Some(tip) = remote.tip_of(&git, branch)? else {
        return Ok(());
    };
    if tip != repo.base && Some(&tip) != repo.upstream.tip().as_ref() {
        let fetched = remote.fetch_into_store(&git, &tip);
        repo.store.let_the_reader_write()?;
        fetched?;
    }
    repo.upstream.set_tip(tip);
    Ok(())
}

/// The files in which `commit` conflicts with the branch, as it was last seen.
pub(super) fn conflicts(repo: &Repo, commit: &CommitId) -> Result<Vec<String>> {
    match repo.upstream.tip() {
        Some(tip) if !repo.objects()?.has_in_history(commit, &tip) => {
            merging::conflicts(&repo.store, commit, &tip)
        }
        _ => Ok(Vec::new()),
    }
}

/// Makes `origin/BRANCH` in the checkout that tip, with the `worker`'s own git.
pub(super) fn hand_to_worker(repo: &Repo, branch: &str, worker: &ExecEnv) -> Result<()> {
    let Some(tip) = repo.upstream.tip() else {
        return Ok(());
    };
    let git = Git::new(worker, &repo.checkout.root)?;
    let pack = merging::pack(&repo.store, &tip, &repo.base)?;
    git.run_with_stdin(&["index-pack", "--stdin"], &pack)?;
    git.text(&[
        "update-ref",
        &format!("refs/remotes/origin/{branch}"),
        tip.as_str(),
    ])?;
    Ok(())
}
