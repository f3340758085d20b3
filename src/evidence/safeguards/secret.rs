//! `secret`: a known secret or a token that the work adds, in a file or anywhere in its commits.

use anyhow::Result;

use crate::{
    detectors::RawFinding,
    evidence::project::Project,
    model::{FindingKind, TreeState},
    repo::secret_scan::{SecretPlace, SecretScanner},
};

pub(super) fn find(project: &Project, work: &TreeState) -> Result<Vec<RawFinding>> {
    let repo = &project.repo;
    let commits = repo.own_commits(&repo.objects()?, &work.head);
    let scanner = SecretScanner::new(repo, &project.redactor)?;
    let places = scanner.find(&repo.old_tree(), &work.tree, &commits)?;
    Ok(places.into_iter().map(finding).collect())
}

fn finding(place: SecretPlace) -> RawFinding {
    let (path, line, message) = match place {
        SecretPlace::File {
            path,
            line,
            commit: None,
        } => (path, line, "A secret is in this file.".to_owned()),
        SecretPlace::File {
            path,
            line,
            commit: Some(commit),
        } => (
            path,
            line,
            format!("A secret is in this file, in commit {}.", commit.short()),
        ),
        SecretPlace::Message(commit) => (
            String::new(),
            1,
            format!("A secret is in the message of commit {}.", commit.short()),
        ),
    };
    RawFinding {
        kind: FindingKind::Secret,
        path,
        line,
        message,
    }
}
