//! The workflow's checkout, and the git work on it that comes before the coding agent starts.
//!
//! git blocks, so each method runs it off the runtime's thread, and a cancel kills it. In the
//! container Foreman is root, and the checkout belongs to the runner's account.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::inputs::Inputs;
use crate::{
    delivery::{
        HiddenRefs, PlannedRoute, Remote, RemoteHistory, RemoteRefs, WorkRoute, require_checkout_of,
    },
    github::GitHubClient,
    model::CommitId,
    process::{Account, interruptible},
    repo::{Checkout, GitError},
    settings::Settings,
    text,
};

/// How long a run waits for history that it could do without.
const HISTORY_TIMEOUT: Duration = Duration::from_secs(30);

/// The checkout together with its remote. A cancel interrupts each of its methods.
#[derive(Clone)]
pub struct Workspace {
    pub checkout: Checkout,
    /// The repository on GitHub, with the tokens to fetch from it and push to it.
    pub remote: Remote,
    cancel: CancellationToken,
}

/// What is checked out.
pub struct Head {
    pub commit: CommitId,
    /// The last commit that came from GitHub: `commit`, or the one before those that earlier steps
    /// of the job have made.
    pub fetched: CommitId,
    /// The branch that is checked out. `None` if `HEAD` is detached.
    pub branch: Option<String>,
}

impl Workspace {
    /// Finds the checkout that holds `dir`, whoever owns it.
    pub async fn find(dir: &Path, remote: Remote, cancel: &CancellationToken) -> Result<Self> {
        let dir = dir.to_owned();
        let checkout = interruptible(cancel, move || {
            ensure!(
                dir.is_dir(),
                "{} is not a directory: check `working-directory`",
                dir.display()
            );
            Checkout::find_with_any_owner(&dir).context(
                "the workflow needs `actions/checkout` before this step, and `working-directory` if that has a `path`",
            )
        });
        Ok(Self {
            checkout: checkout.await?,
            remote,
            cancel: cancel.clone(),
        })
    }

    /// Gives every file in the checkout to the owner of its root directory.
    ///
    /// What root has fetched or checked out would otherwise break the runner's own later fetches
    /// (actions/runner#1282).
    pub fn give_back_to_its_owner(&self) -> Result<()> {
        let owner = Account::owner_of(&self.checkout.root)?;
        // There is nothing to undo if root is the owner, or if Foreman is not root.
        if owner.uid == 0 || !nix::unistd::geteuid().is_root() {
            return Ok(());
        }
        owner.take_over(&self.checkout.root)
    }

    /// Reads what is checked out.
    pub async fn head(&self) -> Result<Head> {
        self.run_git(|checkout, _| {
            let commit = checkout.resolve("HEAD")?;
            Ok(Head {
                fetched: last_fetched(checkout).unwrap_or_else(|| commit.clone()),
                commit,
                branch: checked_out_branch(checkout)?,
            })
        })
        .await
    }

    /// Loads the settings, with their files from `commit` if there is one, and else from the
    /// checkout.
    pub async fn settings(&self, inputs: Inputs, commit: Option<CommitId>) -> Result<Settings> {
        self.run_git(move |checkout, remote| match commit {
            Some(commit) => inputs.settings_at(&commit, checkout, remote),
            None => inputs.settings_in(&checkout.root),
        })
        .await
    }

    /// Refuses a checkout whose work could not be pushed to `repository`, or must not be: it is
    /// another repository's, or an existing branch is in the way of names that begin with `prefix`.
    pub async fn require_pushable(&self, repository: &str, prefix: &str) -> Result<()> {
        let (repository, prefix) = (repository.to_owned(), prefix.to_owned());
        self.run_git(move |checkout, remote| {
            require_checkout_of(&repository, checkout)?;
            remote.require_free_branch_prefix(checkout, &prefix)
        })
        .await
    }

    /// Fails as a push to `branch` would for want of permission, and changes nothing.
    pub async fn probe_push(&self, branch: &str) -> Result<()> {
        let branch = branch.to_owned();
        self.run_git(move |checkout, remote| remote.probe_push(checkout, &branch))
            .await
    }

    /// Lists GitHub's branches and tags.
    pub async fn refs(&self) -> Result<RemoteRefs> {
        self.run_git(|checkout, remote| remote.list_refs(&checkout.git))
            .await
    }

    /// Where work goes now that was `planned` to go somewhere.
    pub async fn route(
        &self,
        client: &Arc<GitHubClient>,
        planned: PlannedRoute,
    ) -> Result<WorkRoute> {
        self.ask_history(client, move |history| planned.now(history))
            .await
    }

    /// Runs `ask`, which may block, on the repository's history as GitHub has it.
    pub async fn ask_history<T: Send + 'static>(
        &self,
        client: &Arc<GitHubClient>,
        ask: impl FnOnce(&RemoteHistory) -> T + Send + 'static,
    ) -> Result<T> {
        let client = client.clone();
        self.run_git(move |checkout, remote| {
            Ok(ask(&RemoteHistory {
                remote,
                client: &client,
                git: checkout.git.clone(),
                objects: checkout.objects()?,
            }))
        })
        .await
    }

    /// Fetches those of `commits` that the checkout lacks.
    pub async fn fetch_commits(&self, commits: [CommitId; 2]) -> Result<()> {
        self.run_git(move |checkout, remote| {
            commits
                .iter()
                .try_for_each(|it| remote.fetch_commit(checkout, it))
        })
        .await
    }

    /// Makes `origin/BRANCH` that branch as it is now, with the history that merging it into `base`
    /// takes. `base` is the commit that the agent's work is measured from.
    pub async fn fetch_upstream(
        &self,
        branch: &str,
        base: &CommitId,
        client: &GitHubClient,
    ) -> Result<()> {
        // A shallow checkout cannot find the merge base by itself. Both sides are fetched back to
        // it.
        let fork = client.merge_base(branch, base).await?;
        let (branch, base) = (branch.to_owned(), base.clone());
        self.run_git(move |checkout, remote| {
            if fork != base {
                remote.fetch_history(checkout, &fork, base.as_str())?;
            }
            let tip = remote.fetch_history(checkout, &fork, &format!("refs/heads/{branch}"))?;
            let name = format!("refs/remotes/origin/{branch}");
            checkout.git.text(&["update-ref", &name, tip.as_str()])?;
            Ok(())
        })
        .await
    }

    /// Fetches `tip` with its history back to its ancestor `base`, and returns `tip`.
    pub async fn fetch_history(&self, base: &CommitId, tip: &CommitId) -> Result<CommitId> {
        let (base, tip) = (base.clone(), tip.clone());
        self.run_git(move |checkout, remote| remote.fetch_history(checkout, &base, tip.as_str()))
            .await
    }

    /// Fetches the recent history of `tip` into a shallow or partial checkout, since the agents have
    /// no token to do so. What has arrived stays if time runs out.
    pub async fn fetch_recent_history(&self, tip: &CommitId) -> Result<()> {
        let tip = tip.clone();
        let too_late = CancellationToken::new();
        let stop = too_late.clone();
        let fetching = self
            .run_git(move |checkout, remote| remote.fetch_recent_history(checkout, &tip, &stop));
        let mut fetching = std::pin::pin!(fetching);
        if let Ok(result) = tokio::time::timeout(HISTORY_TIMEOUT, &mut fetching).await {
            return result;
        }
        // git removes its locks as it ends, which the run has to wait for.
        too_late.cancel();
        fetching.await
    }

    /// Checks out `commit`, which must have been fetched.
    pub async fn check_out(&self, commit: &CommitId) -> Result<()> {
        let commit = commit.clone();
        self.run_git(move |checkout, remote| remote.check_out(checkout, &commit))
            .await
    }

    /// Checks out `commit` over what the user's `setup` script has changed, and keeps those changes
    /// where it can.
    pub async fn check_out_after_setup(&self, commit: &CommitId) -> Result<()> {
        let commit = commit.clone();
        self.run_git(move |checkout, remote| remote.check_out_after_setup(checkout, &commit))
            .await
            .context("cannot check out the work after `setup`")
    }

    /// Runs `work` on the refs in which Foreman keeps data on GitHub. This is safe after the coding
    /// agent has run, too.
    pub async fn with_hidden_refs<T: Send + 'static>(
        &self,
        work: impl FnOnce(&HiddenRefs) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_git(move |checkout, remote| work(&HiddenRefs::open(checkout, remote)?))
            .await
    }

    /// Runs `work`, which may block, off the runtime's thread. A cancel kills the programs that it
    /// has started.
    pub async fn run_git<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Checkout, &Remote) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        interruptible(&self.cancel, move || work(&this.checkout, &this.remote)).await
    }
}

/// The branch that is checked out. `None` if `HEAD` is detached.
fn checked_out_branch(checkout: &Checkout) -> Result<Option<String>> {
    // `rev-parse --abbrev-ref` would print nothing if a tag is named `HEAD` too (seen in git 2.47).
    match checkout
        .git
        .text(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    {
        Ok(name) => Ok(Some(name)),
        // This status means a detached `HEAD`, and an error has 128 (`git-symbolic-ref(1)`).
        Err(GitError::Failed { code: Some(1), .. }) => Ok(None),
        Err(error) => Err(error).context("cannot tell which branch is checked out"),
    }
}

/// The commit that `HEAD` was at before any was made in this checkout, if the reflog says.
fn last_fetched(checkout: &Checkout) -> Option<CommitId> {
    let moves = match checkout.git.text(&["reflog", "--format=%H %gs"]) {
        Ok(moves) => moves,
        // A checkout need not have a reflog, and the caller then goes by `HEAD` itself.
        Err(error) => {
            tracing::debug!("the reflog cannot be read: {error}");
            return None;
        }
    };
    // The latest move comes first, with the command that made it: `commit: …` or `checkout: …`.
    let (id, _) = moves
        .lines()
        .filter_map(|line| line.split_once(' '))
        .find(|(_, how)| !how.starts_with("commit"))?;
    Some(CommitId::new(id))
}

/// Where a template for pull requests may be (GitHub docs, "Creating a pull request template for
/// your repository"). The first that has one counts.
const TEMPLATE_DIRS: [&str; 3] = [".github/", "./", "docs/"];
const TEMPLATE_NAME: &str = "pull_request_template";
const MAX_TEMPLATE_BYTES: usize = 12_000;

/// The repository's template for pull requests, as it is in `commit`. Empty if there is none.
pub fn read_template(checkout: &Checkout, remote: &Remote, commit: &CommitId) -> Result<String> {
    for dir in TEMPLATE_DIRS {
        let listing = checkout
            .git
            .text(&["ls-tree", "--name-only", "-z", commit.as_str(), dir])?;
        let Some(path) = listing.split('\0').find(|path| is_a_template(path)) else {
            continue;
        };
        let bytes = remote
            .read_file(checkout, commit, path)?
            .unwrap_or_default();
        return Ok(text::head(&text::lossy(&bytes), MAX_TEMPLATE_BYTES).into_owned());
    }
    Ok(String::new())
}

/// Whether `path` is the one template. A directory of that name holds several, of which GitHub
/// applies none by itself.
fn is_a_template(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    matches!(name.strip_prefix(TEMPLATE_NAME), Some(".md" | ".txt"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_plain_checkout_with_no_origin_passes_and_names_its_branch() {
        let tag = "git update-ref refs/tags/HEAD main";
        let detach = "git checkout -q --detach";
        for (script, expected) in [
            ("true".to_owned(), Some("main")),
            (detach.to_owned(), None),
            (tag.to_owned(), Some("main")),
            (format!("{detach}; {tag}"), None),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let init = "git init -qb main
                git -c user.name=Ann -c user.email=ann@a.example commit -q --allow-empty -m First";
            let output = Command::new("sh")
                .args(["-ec", &format!("{init}; {script}")])
                .current_dir(dir.path())
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env("GIT_CONFIG_NOSYSTEM", "1")
                .output()
                .unwrap();
            assert!(output.status.success(), "{script}: {output:?}");

            let checkout = Checkout::find(dir.path()).unwrap();
            require_checkout_of("octo/demo", &checkout).expect(&script);
            let branch = checked_out_branch(&checkout).expect(&script);
            assert_eq!(branch.as_deref(), expected, "{script}");
        }
    }
}
