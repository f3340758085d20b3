//! Runs the git commands that talk to GitHub: the fetches before a run, and the push after it.
//!
//! The URL and the token are Foreman's own, and never those of the checkout's `origin`, which the
//! worker (the coding agent) can edit. Methods that take the checkout are for the time before the
//! worker starts. Later ones take the store, Foreman's own git directory for the run.
//!
//! There may be two tokens: the action's input `push-token` is tried first, and the workflow's own
//! if that is rejected. The *base* is the commit that the work is measured from.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use base64::{Engine, engine::general_purpose::STANDARD};
use bstr::ByteSlice;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;

use super::{error::RemoteError, refs::RemoteRefs};
use crate::{
    clock,
    github::{Server, Tokens},
    model::CommitId,
    repo::{Checkout, Git},
};

/// Configuration for every command that has a token (`git-config(1)`). No hook, credential helper
/// or background maintenance may run beside the token, and a transfer that stays below 1 byte a
/// second for 120 seconds is ended.
const GIT_SETTINGS: [(&str, &str); 6] = [
    ("core.hooksPath", "/dev/null"),
    ("credential.helper", ""),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];
/// How every fetch begins.
const FETCH: [&str; 4] = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
/// How many commits a shallow checkout fetches first, in search of the base. Each further try takes
/// eight times as many, until one has gone beyond `MAX_DEPTH`.
const FIRST_DEPTH: u32 = 16;
const MAX_DEPTH: u32 = 10_000;
/// How many more commits a shallow checkout gets for the agents to read, in steps. The first is
/// small, so that a repository too large for the second has some history.
const DEEPENINGS: [u32; 2] = [50, 950];
/// For how many of the latest commits a partial clone gets the files that they change.
const COMMITS_WITH_FILES: u32 = 50;
/// How many ids go on one command line of `git lfs push`.
const LFS_OBJECTS_PER_CALL: usize = 100;

/// The repository on GitHub, as git reaches it. Every method blocks, so call it off the runtime's
/// thread.
#[derive(Clone)]
pub struct Remote {
    /// The address of the server, such as `https://github.com`.
    server_url: String,
    /// The address of the repository on it.
    pub(super) url: String,
    tokens: Tokens,
    push_token_was_rejected: Arc<AtomicBool>,
    /// Cancelled with the run. No command is retried after that.
    cancel: CancellationToken,
}

impl Remote {
    /// `repository` is `owner/name`. Nothing is sent yet.
    pub fn new(
        server: &Server,
        repository: &str,
        tokens: &Tokens,
        cancel: &CancellationToken,
    ) -> Self {
        Self {
            server_url: server.web_url.clone(),
            url: format!("{}/{repository}.git", server.web_url),
            tokens: tokens.clone(),
            push_token_was_rejected: Arc::default(),
            cancel: cancel.clone(),
        }
    }

    /// Whether any command so far had to use the workflow's token in place of `push-token`.
    pub fn push_token_was_rejected(&self) -> bool {
        self.push_token_was_rejected.load(Ordering::Relaxed)
    }

    /// Fetches `commit`, unless the checkout has it already.
    pub fn fetch_commit(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        let id = commit.as_str();
        // The id comes from outside and goes on git's command line, where it must not be an option.
        ensure!(
            !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "the event names no commit to work from"
        );
        if checkout.resolve(id).is_err() {
            // A depth of 1 takes the commit without its history.
            self.fetch(checkout, id, 1)?;
        }
        Ok(())
    }

    /// Fetches `tip`, a commit or a full ref, with its history back to `base`. Returns its commit.
    pub fn fetch_history(
        &self,
        checkout: &Checkout,
        base: &CommitId,
        tip: &str,
    ) -> Result<CommitId> {
        self.fetch_commit(checkout, base)?;
        let mut depth = FIRST_DEPTH;
        loop {
            let commit = self.fetch(checkout, tip, depth)?;
            // History that ends before it joins the base's would count as new commits.
            if !checkout.is_shallow() || depth > MAX_DEPTH || joins(checkout, base, &commit)? {
                return Ok(commit);
            }
            depth *= 8;
        }
    }

    /// Adds to the history of `tip` in a shallow or partial checkout, until `stop` is cancelled.
    ///
    /// Nothing is retried, since a run can do without it.
    pub fn fetch_recent_history(
        &self,
        checkout: &Checkout,
        tip: &CommitId,
        stop: &CancellationToken,
    ) -> Result<()> {
        let git = checkout.git.clone().until(stop);
        for commits in DEEPENINGS {
            if checkout.is_shallow() {
                let deepen = format!("--deepen={commits}");
                let args = [&FETCH[..], &[&deepen, &self.url, tip.as_str()]].concat();
                self.run(&git, &args)?;
            }
        }
        if checkout.is_partial() {
            // To count the changed lines, git fetches both versions of each file.
            let count = format!("--max-count={COMMITS_WITH_FILES}");
            self.run(
                &git,
                &[
                    "log",
                    &count,
                    "--shortstat",
                    "--format=",
                    tip.as_str(),
                    "--",
                ],
            )?;
        }
        Ok(())
    }

    /// Fetches `what`, a commit or a full ref, and returns its commit.
    ///
    /// `depth` applies only to a shallow checkout: a full clone must not become a shallow one.
    fn fetch(&self, checkout: &Checkout, what: &str, depth: u32) -> Result<CommitId> {
        let depth = format!("--depth={depth}");
        let mut args = FETCH.to_vec();
        if checkout.is_shallow() {
            args.push(&depth);
        }
        args.extend([&self.url, what]);
        self.run_with_retries(&checkout.git, &args, RemoteError::is_worth_retrying)
            .map_err(RemoteError::with_fetch_advice)
            .with_context(|| format!("cannot fetch {what}"))?;
        checkout.resolve("FETCH_HEAD")
    }

    /// The file at `path` in `commit`, if there is one. A partial clone fetches it now.
    pub fn read_file(
        &self,
        checkout: &Checkout,
        commit: &CommitId,
        path: &str,
    ) -> Result<Option<Vec<u8>>> {
        // Listing first tells a file that is absent from one that cannot be read.
        let listed = self.run_locally(checkout, &["ls-tree", commit.as_str(), "--", path])?;
        if listed.is_empty() {
            return Ok(None);
        }
        let object = format!("{commit}:./{path}");
        Ok(Some(
            self.run_locally(checkout, &["cat-file", "blob", &object])?,
        ))
    }

    /// Checks out `commit` and its submodules, with `HEAD` detached. Does nothing if `HEAD` is
    /// there already.
    pub fn check_out(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        if checkout.resolve("HEAD")? == *commit {
            return Ok(());
        }
        let args = ["checkout", "--quiet", "--detach", commit.as_str()];
        match self.run_locally(checkout, &args) {
            Ok(_) => {}
            Err(error @ RemoteError::Other(_)) => return Err(error).context(
                "cannot check out the commit to work from: an earlier step may have changed its files",
            ),
            Err(error) => {
                return Err(error.with_fetch_advice().context("cannot check out the commit to work from"));
            }
        }
        self.update_submodules(checkout)
    }

    /// Moves the checkout to `commit`, after the user's `setup` script has run on another.
    ///
    /// What the script changed is kept, except in the files that `commit` changes too. A plain
    /// `git checkout` would refuse to overwrite those.
    pub fn check_out_after_setup(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        if checkout.resolve("HEAD")? == *commit {
            return Ok(());
        }
        let id = commit.as_str();
        // Deleted files (`D`) go before all others (`d`), since a file may take the place of a
        // directory, or the reverse.
        for filter in ["--diff-filter=D", "--diff-filter=d"] {
            let diff = ["diff", "--name-only", "-z", "--no-renames", filter];
            let differing = self.run_locally(checkout, &[&diff[..], &["HEAD", id]].concat())?;
            if differing.is_empty() {
                continue;
            }
            let list = tempfile::NamedTempFile::new()?;
            fs_err::write(&list, differing)?;
            let paths = format!("--pathspec-from-file={}", list.path().display());
            let restore = ["restore", "--staged", "--worktree", "--source", id];
            self.run_locally(
                checkout,
                &[&restore[..], &[&paths, "--pathspec-file-nul"]].concat(),
            )?;
        }
        // The files are in place, so only `HEAD` is left to move, detached.
        self.run_locally(checkout, &["update-ref", "--no-deref", "HEAD", id])?;
        self.update_submodules(checkout)
    }

    fn update_submodules(&self, checkout: &Checkout) -> Result<()> {
        if checkout.root.join(".gitmodules").exists() {
            self.run_locally(checkout, &["submodule", "--quiet", "update", "--recursive"])
                .context("cannot check out that commit's submodules")?;
        }
        Ok(())
    }

    /// Fails if a branch on GitHub is in the way of those that begin with `prefix`.
    ///
    /// git cannot have a branch `foreman` beside branches named `foreman/…`.
    pub fn require_free_branch_prefix(&self, checkout: &Checkout, prefix: &str) -> Result<()> {
        for (end, _) in prefix.match_indices('/') {
            let name = &prefix[..end];
            // If GitHub cannot say, the run goes on: the push reports its own failure.
            let tip = self.tip_of(&checkout.git, name).unwrap_or_else(|error| {
                tracing::debug!("cannot tell whether the branch {name} exists: {error}");
                None
            });
            ensure!(
                tip.is_none(),
                "the branch `{name}` keeps git from making `{prefix}…` branches: rename or delete it, or set `branch-prefix`"
            );
        }
        Ok(())
    }

    /// Lists GitHub's branches and tags, and which branch is the default.
    pub fn list_refs(&self, git: &Git) -> Result<RemoteRefs> {
        let args = [
            "ls-remote",
            "--symref",
            &self.url,
            "HEAD",
            "refs/heads/*",
            "refs/tags/*",
        ];
        let listed = self.run_with_retries(git, &args, RemoteError::is_worth_retrying);
        let listed = listed.map_err(RemoteError::with_fetch_advice)?;
        Ok(RemoteRefs::parse(&listed.to_str_lossy()))
    }

    /// Fetches `commit` into the store, with its history as far as the store lacks that.
    pub(super) fn fetch_into_store(&self, store: &Git, commit: &CommitId) -> Result<()> {
        self.fetch_with(store, &[commit], &[])
    }

    /// Fetches `commit` with `git`. A shallow clone gets none of its history.
    pub(super) fn fetch_files_of(&self, git: &Git, commit: &CommitId) -> Result<()> {
        self.fetch_to_depth(git, &[commit], 1)
    }

    /// Fetches `commits` in one go. A shallow clone gets only `depth` commits of the history of each.
    pub(super) fn fetch_to_depth(
        &self,
        git: &Git,
        commits: &[&CommitId],
        depth: u32,
    ) -> Result<()> {
        let is_shallow = git.text(&["rev-parse", "--is-shallow-repository"])? == "true";
        let depth = format!("--depth={depth}");
        self.fetch_with(
            git,
            commits,
            is_shallow.then_some(depth.as_str()).as_slice(),
        )
    }

    fn fetch_with(&self, git: &Git, commits: &[&CommitId], more_options: &[&str]) -> Result<()> {
        // The store borrows the checkout's objects. git would run `for-each-ref` there to list its
        // tips (`git-config(1)`), under a configuration that is the worker's. The command `true`
        // lists none.
        let git = git.clone().config("core.alternateRefsCommand", "true");
        let mut args = [&FETCH, more_options, &["--", &self.url]].concat();
        args.extend(commits.iter().map(|it| it.as_str()));
        self.run_with_retries(&git, &args, RemoteError::is_outage)?;
        Ok(())
    }

    /// Fails as a push to `branch` would for want of permission, and changes nothing.
    pub fn probe_push(&self, checkout: &Checkout, branch: &str) -> Result<()> {
        // Under another name, what `branch` has already cannot make the dry run fail.
        let refspec = format!("HEAD:refs/heads/{branch}-probe");
        let args = [
            "push",
            "--porcelain",
            "--dry-run",
            "--no-verify",
            &self.url,
            &refspec,
        ];
        self.run(&checkout.git, &args)
            .map_err(RemoteError::with_push_advice)?;
        Ok(())
    }

    /// Uploads the Git LFS objects with these `ids`. Git LFS would do so from its `pre-push` hook,
    /// but no hook runs here.
    pub(super) fn upload_lfs_objects(
        &self,
        store: &Git,
        ids: &[String],
    ) -> Result<(), RemoteError> {
        let git = for_lfs(store);
        for batch in ids.chunks(LFS_OBJECTS_PER_CALL) {
            let mut args = vec!["lfs", "push", "--object-id", &self.url];
            args.extend(batch.iter().map(String::as_str));
            self.run_with_retries(&git, &args, RemoteError::is_worth_retrying)?;
        }
        Ok(())
    }

    /// Tries once to upload one Git LFS object, and returns whether that worked.
    pub(super) fn takes_lfs_object(&self, store: &Git, id: &str) -> bool {
        let git = for_lfs(store);
        let args = ["lfs", "push", "--object-id", &self.url, id];
        // A cancel leaves no time for an upload of each object.
        if self.cancel.is_cancelled() {
            return false;
        }
        self.run(&git, &args)
            .inspect_err(|error| tracing::debug!("Git LFS did not take {id}: {error}"))
            .is_ok()
    }

    /// Pushes `commit` from the store to `branch`. The push is never forced.
    pub(super) fn push(
        &self,
        store: &Git,
        commit: &CommitId,
        branch: &str,
    ) -> Result<(), RemoteError> {
        // Negotiating finds the commits that the server has (`git-config(1)`), so that a partial
        // clone need not send the base. With `--no-thin`, nothing is sent as a delta against an
        // object outside the pack.
        let mut git = store.clone().config("push.negotiate", "true");
        // After a cancel, half of the time for packing is worth a tenth more bytes.
        if self.cancel.is_cancelled() {
            git = git
                .config("pack.window", "1")
                .config("pack.compression", "1");
        }
        let refspec = format!("{commit}:refs/heads/{branch}");
        let args = [
            "push",
            "--porcelain",
            "--no-verify",
            "--no-thin",
            &self.url,
            &refspec,
        ];
        let push = |git: &Git| self.run_with_retries(git, &args, RemoteError::is_worth_retrying);
        let pushed = match push(&git) {
            Err(RemoteError::ShallowBase(_)) => push(&as_if_complete(&git)),
            pushed => pushed,
        };
        let Err(error) = pushed else {
            return Ok(());
        };
        // After a lost reply git sends the push again by itself, and is then refused for its own
        // success. So the branch decides. If it cannot be read, the push's error stands.
        match self.tip_of(&git, branch) {
            Ok(Some(tip)) if tip == *commit => Ok(()),
            _ => Err(error),
        }
    }

    /// The commit that `branch` has on GitHub. `None` if there is no such branch.
    pub(super) fn tip_of(&self, git: &Git, branch: &str) -> Result<Option<CommitId>, RemoteError> {
        let listed = self.run(
            git,
            &["ls-remote", &self.url, &format!("refs/heads/{branch}")],
        )?;
        Ok(listed
            .to_str_lossy()
            .split_whitespace()
            .next()
            .map(CommitId::new))
    }

    /// Runs a command that needs GitHub only for what a partial clone, Git LFS or a submodule
    /// lacks. An unknown failure is then a local one, so only an outage is retried.
    fn run_locally(&self, checkout: &Checkout, args: &[&str]) -> Result<Vec<u8>, RemoteError> {
        self.run_with_retries(&checkout.git, args, RemoteError::is_outage)
    }

    /// Runs git, and again after a growing wait while `should_retry` says so and the run is not
    /// cancelled. Fetching and pushing can both be repeated safely.
    pub(super) fn run_with_retries(
        &self,
        git: &Git,
        args: &[&str],
        should_retry: fn(&RemoteError) -> bool,
    ) -> Result<Vec<u8>, RemoteError> {
        let back_off = ExponentialBuilder::new()
            .with_min_delay(clock::first_back_off())
            .with_max_times(4);
        let cancel = self.cancel.clone();
        (|| self.run(git, args))
            .retry(back_off)
            .sleep(move |wait| sleep_unless_cancelled(wait, &cancel))
            .when(|error| should_retry(error) && !self.cancel.is_cancelled())
            .notify(|error, wait| tracing::debug!(?wait, "will retry: {error}"))
            .call()
    }

    /// Runs git once with `push-token`, and with the workflow's token if that is absent or
    /// rejected.
    fn run(&self, git: &Git, args: &[&str]) -> Result<Vec<u8>, RemoteError> {
        if let Some(token) = &self.tokens.push {
            let result = self.authenticated(git, Some(token)).bytes(args);
            match result.map_err(RemoteError::from) {
                Err(RemoteError::TokenRejected(_)) => {
                    tracing::debug!("`push-token` was rejected, so the workflow's token is tried");
                    self.push_token_was_rejected.store(true, Ordering::Relaxed);
                }
                result => return result,
            }
        }
        Ok(self
            .authenticated(git, self.tokens.workflow.as_ref())
            .bytes(args)?)
    }

    /// `git`, set up to send `token` in the header that actions/checkout uses (its
    /// `git-auth-helper.ts`).
    fn authenticated(&self, git: &Git, token: Option<&SecretString>) -> Git {
        let mut git = git.clone();
        for (key, value) in GIT_SETTINGS {
            git = git.config(key, value);
        }
        let Some(token) = token else {
            return git;
        };
        let key = format!("http.{}/.extraheader", self.server_url);
        let login = STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
        // The empty value drops the header that the checkout saved (`git-config(1)`,
        // `http.extraHeader`). GitHub refuses two, with "Duplicate header".
        git.config(&key, "")
            .config(&key, &format!("AUTHORIZATION: basic {login}"))
    }
}

/// The git of a shallow store, set up to push without saying that it is shallow.
///
/// A server takes a shallow push only if one of its refs leads to the commit where the history is
/// cut off. None may once that branch is deleted or rewritten, although the server still has the
/// commits. As grafts, the same lines end the history for the local git alone
/// (`gitrepository-layout(5)`), and the server checks for itself that nothing is missing.
fn as_if_complete(store: &Git) -> Git {
    store
        .clone()
        .env("GIT_SHALLOW_FILE", "")
        .env("GIT_GRAFT_FILE", store.dir().join("shallow"))
        .config("advice.graftFileDeprecated", "false")
}

/// The store's git, set up for uploads. By default Git LFS would try a refused upload for most of a
/// minute, inside each of Foreman's own tries. Its check for files that others have locked is off
/// too.
fn for_lfs(store: &Git) -> Git {
    store
        .clone()
        .config("lfs.locksverify", "false")
        .config("lfs.transfer.maxretries", "1")
}

/// Whether every line of `tip`'s history leads into that of `base`.
fn joins(checkout: &Checkout, base: &CommitId, tip: &CommitId) -> Result<bool> {
    let range = format!("{base}..{tip}");
    // Where a shallow history is cut off, a commit appears to have no parents.
    let loose_ends = checkout
        .git
        .text(&["rev-list", "--max-parents=0", &range])
        .with_context(|| format!("cannot read the history of {}", tip.short()))?;
    Ok(loose_ends.is_empty())
}

fn sleep_unless_cancelled(wait: Duration, cancel: &CancellationToken) {
    let sleep = cancel.run_until_cancelled(tokio::time::sleep(wait));
    tokio::runtime::Handle::current().block_on(sleep);
}
