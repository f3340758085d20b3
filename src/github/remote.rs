//! Fetches from and pushes to GitHub, by a URL and a token of Foreman's own.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use base64::{Engine, engine::general_purpose::STANDARD};
use tokio_util::sync::CancellationToken;

use super::GitHub;
use crate::model::CommitId;
use crate::{
    repo::{Checkout, Git},
    settings::credentials::{GITHUB_TOKEN, PUSH_TOKEN},
};

#[derive(Clone)]
pub struct Remote {
    server: String,
    url: String,
    token: Option<String>,
    /// An app's `push-token` lasts an hour, and a run may last longer.
    push_token: Option<String>,
    cancel: CancellationToken,
}

impl Remote {
    pub fn new(github: &GitHub) -> Self {
        let workflow = &github.workflow;
        Self {
            server: workflow.server_url.clone(),
            url: format!("{}/{}.git", workflow.server_url, workflow.repository),
            token: github.variables.get(GITHUB_TOKEN).map(String::from),
            push_token: github.variables.get(PUSH_TOKEN).map(String::from),
            cancel: github.cancel.clone(),
        }
    }

    pub fn connect(&self, git: &Git) -> Git {
        let header = format!("http.{}/.extraheader", self.server);
        let settings = [
            ("core.hooksPath", "/dev/null"),
            ("credential.helper", ""),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "120"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
        ];
        // The empty value drops the header that the checkout saved: GitHub refuses two.
        let git = settings
            .iter()
            .fold(git.clone(), |git, (key, value)| git.config(key, value));
        match self.push_token.as_ref().or(self.token.as_ref()) {
            Some(token) => git.config(&header, "").config(
                &header,
                &format!(
                    "AUTHORIZATION: basic {}",
                    STANDARD.encode(format!("x-access-token:{token}"))
                ),
            ),
            None => git,
        }
    }

    /// Fetching and pushing can both be repeated safely. A refusal will not change.
    fn retrying(&self, git: &Git, args: &[&str]) -> Result<String> {
        let refusals = [
            "rejected",
            "error: 40",
            "denied",
            "not found",
            "couldn't find",
            "not our ref",
            "could not read username",
        ];
        let may_pass = |error: &anyhow::Error| {
            let said = error.to_string().to_lowercase();
            !self.cancel.is_cancelled()
                && (said.contains("timeout")
                    || !refusals.iter().any(|refusal| said.contains(refusal)))
        };
        let back_off = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(500))
            .with_max_times(4);
        (|| Ok(git.text(args)?))
            .retry(back_off)
            .sleep(std::thread::sleep)
            .when(may_pass)
            .call()
    }

    pub fn fetch_commit(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        ensure!(
            !commit.as_str().is_empty()
                && commit.as_str().bytes().all(|byte| byte.is_ascii_hexdigit()),
            "the event names no commit to work from"
        );
        if checkout.resolve(commit.as_str()).is_err() {
            // A full clone must not become a shallow one.
            let depth = checkout
                .common_dir
                .join("shallow")
                .exists()
                .then_some("--depth=1");
            self.fetch(checkout, depth, commit.as_str())?;
        }
        Ok(())
    }

    /// Fetches `tip` with its history back to `base`, and returns its commit.
    pub fn fetch_history(
        &self,
        checkout: &Checkout,
        base: &CommitId,
        tip: &str,
    ) -> Result<CommitId> {
        self.fetch_commit(checkout, base)?;
        let mut depth = 16;
        loop {
            let is_shallow = checkout.common_dir.join("shallow").exists();
            let commit = self.fetch(
                checkout,
                is_shallow.then_some(&format!("--depth={depth}")),
                tip,
            )?;
            // History that is cut short before it joins the base's would count as new commits.
            let cut_short = || {
                checkout
                    .git
                    .text(&["rev-list", "--max-parents=0", &format!("{base}..{commit}")])
                    .is_ok_and(|ends| !ends.is_empty())
            };
            if !is_shallow || depth > 10_000 || !cut_short() {
                return Ok(commit);
            }
            depth *= 8;
        }
    }

    fn fetch(&self, checkout: &Checkout, depth: Option<&str>, what: &str) -> Result<CommitId> {
        let args = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]
            .into_iter()
            .chain(depth)
            .chain([self.url.as_str(), what]);
        self.retrying(&self.connect(&checkout.git), &args.collect::<Vec<_>>())
            .with_context(|| format!("cannot fetch {what}"))?;
        checkout.resolve("FETCH_HEAD")
    }

    pub fn check_out(&self, checkout: &Checkout, commit: &CommitId) -> Result<()> {
        if checkout.resolve("HEAD")? != *commit {
            let checked_out = self.connect(&checkout.git).text(&[
                "checkout",
                "--quiet",
                "--detach",
                commit.as_str(),
            ]);
            checked_out
                .context("cannot check out the commit to work from: an earlier step may have changed its files")?;
            if checkout.root.join(".gitmodules").exists() {
                let updated = self.connect(&checkout.git).text(&[
                    "submodule",
                    "--quiet",
                    "update",
                    "--recursive",
                ]);
                updated.context("cannot check out that commit's submodules")?;
            }
        }
        Ok(())
    }

    /// Refuses a checkout whose work could not be pushed, or must not be.
    pub fn check(&self, checkout: &Checkout, repository: &str) -> Result<()> {
        let origin = checkout
            .git
            .text(&["config", "remote.origin.url"])
            .unwrap_or_default()
            .to_lowercase();
        let is_elsewhere = origin.starts_with("http") || origin.contains('@');
        ensure!(
            !is_elsewhere
                || origin
                    .trim_end_matches('/')
                    .trim_end_matches(".git")
                    .ends_with(&repository.to_lowercase()),
            "the checkout is of another repository than {repository}, which its history would be pushed to: run the workflow in that repository"
        );
        let in_the_way = self
            .connect(&checkout.git)
            .text(&["ls-remote", &self.url, "refs/heads/foreman"])
            .unwrap_or_default();
        ensure!(
            in_the_way.is_empty(),
            "the branch `foreman` keeps git from making `foreman/…` branches: rename or delete it"
        );
        Ok(())
    }

    /// Fails as a push would for want of permission, and changes nothing.
    pub fn probe(&self, checkout: &Checkout, branch: &str) -> Result<()> {
        explained(
            self.connect(&checkout.git)
                .text(&[
                    "push",
                    "--dry-run",
                    "--no-verify",
                    &self.url,
                    &format!("HEAD:refs/heads/{branch}-probe"),
                ])
                .map_err(Into::into),
        )
    }

    /// Never forced.
    pub fn push(
        &self,
        store: &Git,
        commit: &CommitId,
        branch: &str,
        lfs_objects: &[String],
    ) -> Result<()> {
        let push = |remote: &Self| remote.push_with_one_token(store, commit, branch, lfs_objects);
        let has_expired = |error: &anyhow::Error| {
            self.push_token.is_some() && format!("{error:#}").contains("could not read Username")
        };
        push(self).or_else(|error| {
            if has_expired(&error) {
                push(&Self {
                    push_token: None,
                    ..self.clone()
                })
            } else {
                Err(error)
            }
        })
    }

    fn push_with_one_token(
        &self,
        store: &Git,
        commit: &CommitId,
        branch: &str,
        lfs_objects: &[String],
    ) -> Result<()> {
        // Negotiating finds the base on the server, so that a partial clone need not send it.
        let git = self.connect(store).config("push.negotiate", "true");
        for objects in lfs_objects.chunks(100) {
            let args = ["lfs", "push", "--object-id", &self.url]
                .into_iter()
                .chain(objects.iter().map(String::as_str));
            self.retrying(
                &git.clone().config("lfs.locksverify", "false"),
                &args.collect::<Vec<_>>(),
            )
            .context("cannot upload the Git LFS files")?;
        }
        let branch = format!("refs/heads/{branch}");
        let pushed = self.retrying(
            &git,
            &[
                "push",
                "--no-verify",
                "--no-thin",
                &self.url,
                &format!("{commit}:{branch}"),
            ],
        );
        // After a lost reply git sends the push again by itself, and is then refused for its own success.
        let has_arrived = || {
            git.text(&["ls-remote", &self.url, &branch])
                .is_ok_and(|tip| tip.starts_with(commit.as_str()))
        };
        if pushed.is_err() && has_arrived() {
            Ok(())
        } else {
            explained(pushed)
        }
    }
}

fn explained(pushed: Result<String>) -> Result<()> {
    pushed.map(drop).map_err(|error| match error.to_string() {
        said if said.contains("error: 403") || said.contains("denied") => {
            error.context("add `contents: write` to the workflow's `permissions`")
        }
        said if said.contains("could not read Username") => {
            error.context("the token was rejected, so check `github-token` and `push-token`")
        }
        said if said.contains("remote rejected") => error.context(
            "GitHub refused the push, so check the repository's rulesets and `push-token`",
        ),
        _ => error,
    })
}
