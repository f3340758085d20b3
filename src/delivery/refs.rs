//! What the two ends of a push are: which branches and tags GitHub has, and which repository the
//! checkout is of.
//!
//! The GitHub Action asks both before a run starts: the first to choose the branch that the work is
//! meant for, and the second so that no other repository's history is published.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use url::Url;

use crate::{model::CommitId, repo::Checkout};

/// The branches and tags that GitHub has.
#[derive(Default)]
pub struct RemoteRefs {
    /// The branch that the remote's `HEAD` names.
    pub default_branch: Option<String>,
    /// The commit of each ref, by its full name. An annotated tag has the commit that it points to.
    tips: BTreeMap<String, CommitId>,
}

impl RemoteRefs {
    /// Parses the output of `git ls-remote --symref` (`git-ls-remote(1)`, "Output").
    pub(super) fn parse(listing: &str) -> Self {
        let mut refs = Self::default();
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: refs/heads/") {
                Some(branch) if name == "HEAD" => refs.default_branch = Some(branch.into()),
                // Only the symbolic ref `HEAD` tells the default branch.
                Some(_) => {}
                None => {
                    // An annotated tag is followed by a line `NAME^{}` with its commit, which
                    // replaces the tag object's id.
                    let name = name.trim_end_matches("^{}");
                    refs.tips.insert(name.into(), CommitId::new(value));
                }
            }
        }
        refs
    }

    /// The tip of the branch `name`, if there is such a branch.
    pub fn branch(&self, name: &str) -> Option<&CommitId> {
        self.tips.get(&format!("refs/heads/{name}"))
    }

    /// The tips of the branches whose names begin with `prefix`.
    pub fn tips_under(&self, prefix: &str) -> impl Iterator<Item = &CommitId> {
        self.tips.iter().filter_map(move |(name, tip)| {
            let branch = name.strip_prefix("refs/heads/")?;
            branch.starts_with(prefix).then_some(tip)
        })
    }

    pub fn has_tag(&self, name: &str) -> bool {
        self.tips.contains_key(&format!("refs/tags/{name}"))
    }

    /// Each branch's name with its tip.
    pub(super) fn branches(&self) -> impl Iterator<Item = (&str, &CommitId)> {
        let tips = self.tips.iter();
        tips.filter_map(|(name, tip)| Some((name.strip_prefix("refs/heads/")?, tip)))
    }

    /// The names of the branches whose tip is `commit`.
    pub fn branches_at<'a>(&'a self, commit: &'a CommitId) -> impl Iterator<Item = &'a str> {
        let at_commit = self.branches().filter(move |(_, tip)| *tip == commit);
        at_commit.map(|(name, _)| name)
    }

    /// Whether a branch or a tag is at `commit`.
    pub fn has_tip(&self, commit: &CommitId) -> bool {
        self.tips.values().any(|tip| tip == commit)
    }
}

/// Fails if the checkout's `origin` is not `repository`, which is `owner/name`.
///
/// A push from another repository's checkout would publish that repository's history.
pub fn require_checkout_of(repository: &str, checkout: &Checkout) -> Result<()> {
    // A checkout may have no such remote. With a default, git fails only for a real error.
    let origin = checkout
        .git
        .text(&["config", "--default", "", "--get", "remote.origin.url"])
        .context("cannot read the checkout's `origin`")?;
    ensure!(
        !is_another_repository(&origin, repository),
        "the checkout is of another repository than {repository}, which its history would be pushed to: run the workflow in that repository"
    );
    Ok(())
}

/// Whether the URL `origin` names a repository other than `repository`.
///
/// The host is not compared, since a mirror or an SSH alias may stand for GitHub.
fn is_another_repository(origin: &str, repository: &str) -> bool {
    // A local path, or no `origin` at all, is no sign of another repository.
    let Some(path) = path_on_server(origin) else {
        return false;
    };
    let path = path.to_lowercase();
    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let segments: Vec<&str> = path.split('/').collect();
    let repository = repository.to_lowercase();
    let expected: Vec<&str> = repository.split('/').collect();
    // A mirror may keep the repository under a longer path.
    !segments.ends_with(&expected)
}

/// The path in the URL `origin`. `None` for a local path, which says nothing of the repository's
/// name.
fn path_on_server(origin: &str) -> Option<String> {
    if origin.contains("://") {
        return match Url::parse(origin) {
            Ok(url) if url.scheme() == "file" => None,
            Ok(url) => Some(url.path().to_owned()),
            // An address that cannot be parsed is compared whole, and so does not pass as local.
            Err(_) => Some(origin.to_owned()),
        };
    }
    // `host:path` is an SSH address only if no slash comes before the colon (`git-push(1)`, "Git
    // URLs").
    let (host, path) = origin.split_once(':')?;
    if host.contains('/') {
        return None;
    }
    Some(path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_the_repository_passes() {
        for origin in [
            "https://github.com/octo/demo",
            "https://github.com/Octo/Demo.git",
            "https://github.com/octo/demo.git/",
            "https://x-access-token:abc@github.com/octo/demo/",
            "http://mirror.example:8080/github/octo/demo",
            "ssh://git@github.com:22/octo/demo.git",
            "git@github.com:octo/demo.git",
            "github-alias:/octo/demo",
        ] {
            assert!(!is_another_repository(origin, "octo/Demo"), "{origin}");
        }
    }

    #[test]
    fn a_name_that_only_ends_or_starts_alike_is_another_repository() {
        for origin in [
            "https://github.com/xocto/demo",
            "https://github.com/my-octo/demo.git",
            "https://github.com/octo/demo2",
            "https://github.com/octo/demo.git.git",
            "https://octo/demo",
            "ssh://git@github.com/xocto/demo",
            "git://github.com/xocto/demo",
            "git@github.com:xocto/demo.git",
            "github-alias:xocto/demo",
        ] {
            assert!(is_another_repository(origin, "octo/demo"), "{origin}");
        }
    }

    #[test]
    fn a_local_origin_or_none_passes() {
        for origin in ["", "/srv/cache@2/a:b", "../other", "file:///srv/other.git"] {
            assert!(!is_another_repository(origin, "octo/demo"), "{origin}");
        }
    }
}
