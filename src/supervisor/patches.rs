//! Writes one piece of work as a patch in the run directory.

use anyhow::{Result, ensure};
use bstr::BString;
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use crate::{
    model::TreeState,
    repo::{Change, SMALL_FILE_BYTES, secret_scan::SecretScanner},
};

/// How much of the work a patch is to have.
#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    SmallFiles,
    /// It replaces the patch of the small files, unless this cancel comes first.
    Everything(&'a CancellationToken),
}

/// A patch that has been written.
#[derive(Clone)]
pub(super) struct Patch {
    /// In the run directory.
    pub name: String,
    /// The changed files that it leaves out for their size.
    pub large: Vec<BString>,
    /// A commit of the work has a large file, whether or not the patch would.
    pub has_large_commit: bool,
    /// The files in which it has a secret masked.
    pub masked: Vec<BString>,
}

impl Extent<'_> {
    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::Everything(cancel) if cancel.is_cancelled())
    }
}

pub(super) fn write(
    context: &RunContext,
    name: String,
    work: &TreeState,
    extent: Extent,
) -> Result<Patch> {
    let (repo, dir) = (context.repo(), &context.session.dir);
    let scanner = SecretScanner::new(repo, &context.redactor)?;
    let path = dir.join(&name);
    if let Extent::Everything(cancel) = extent {
        let draft = tempfile::NamedTempFile::new_in(dir)?;
        let masked = scanner.write_patch(&repo.start_tree, &work.tree, draft.path())?;
        ensure!(!cancel.is_cancelled(), "the run was cancelled");
        draft
            .as_file()
            .set_permissions(path.metadata()?.permissions())?;
        draft.persist(path)?;
        return Ok(Patch {
            name,
            large: Vec::new(),
            has_large_commit: false,
            masked,
        });
    }
    let large = repo.large_changes(&repo.start_tree, &work.tree, SMALL_FILE_BYTES)?;
    let undone: Vec<_> = large.iter().map(Change::reversed).collect();
    let tree = repo.store.with_changes(&work.tree, &undone)?;
    Ok(Patch {
        name,
        masked: scanner.write_patch(&repo.start_tree, &tree, &path)?,
        large: large.into_iter().map(|change| change.path).collect(),
        has_large_commit: repo.commits_have_a_file_over(
            &repo.base,
            &work.head,
            SMALL_FILE_BYTES,
        )?,
    })
}

/// The store has it without redaction, for as long as the store lasts.
pub(super) fn keep_in_store(context: &RunContext, name: &str, work: &TreeState) -> Result<()> {
    let repo = context.repo();
    let name = format!("{}/{name}", context.session.id);
    repo.store.commit_to(&name, &work.tree, &work.head)?;
    Ok(())
}
