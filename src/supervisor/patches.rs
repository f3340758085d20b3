//! Writes one piece of an agent's work as a patch in the run's directory, at the end of a run.
//!
//! A patch leads from the files as they were at the start to those of the work, with any secret
//! masked. It is written twice if there are large files: first without them, which is quick enough
//! to survive a cancel, and then whole.

use anyhow::{Result, ensure};
use bstr::BString;
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use crate::{
    model::TreeState,
    repo::{Change, SMALL_FILE_BYTES, elsewhere::WorkLocation, secret_scan::SecretScanner},
};

/// How much of the work a patch is to have.
#[derive(Clone, Copy)]
pub(super) enum Extent<'a> {
    /// The patch leaves out each file that is larger than [`SMALL_FILE_BYTES`].
    SmallFiles,
    /// The patch has every file. It replaces that of the small files, unless this cancel comes
    /// first.
    Everything(&'a CancellationToken),
}

/// A patch that is to be written.
pub(super) struct WantedPatch<'a> {
    /// The file's name in the run's directory.
    pub name: String,
    /// Where the work was found, such as in a stash. It is `None` for the checkout's own work.
    pub place: Option<WorkLocation>,
    pub work: &'a TreeState,
}

/// A patch that has been written.
#[derive(Clone)]
pub(super) struct Patch {
    /// The file's name in the run's directory.
    pub name: String,
    /// Where the work was found, such as in a stash. It is `None` for the checkout's own work.
    pub place: Option<WorkLocation>,
    /// The changed files that the patch leaves out for their size.
    pub large: Vec<BString>,
    /// Whether a commit of the work has a large file, even one that a later commit removed.
    pub has_large_commit: bool,
    /// The files in which the patch has a secret masked.
    pub masked: Vec<BString>,
}

impl Extent<'_> {
    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::Everything(cancel) if cancel.is_cancelled())
    }
}

/// Writes the patch, with as much of the work as `extent` says.
pub(super) fn write(context: &RunContext, wanted: WantedPatch, extent: Extent) -> Result<Patch> {
    let WantedPatch { name, place, work } = wanted;
    let (repo, dir) = (context.repo(), &context.session.dir);
    let scanner = SecretScanner::new(repo, &context.redactor)?;
    let path = dir.join(&name);
    if let Extent::Everything(cancel) = extent {
        // The patch of the small files stays in place until this one is complete.
        let draft = tempfile::NamedTempFile::new_in(dir)?;
        let masked = scanner.write_patch(&repo.start_tree, &work.tree, draft.path())?;
        ensure!(!cancel.is_cancelled(), "the run was cancelled");
        // A temporary file is readable by its owner alone, unlike the patch that it replaces.
        draft
            .as_file()
            .set_permissions(path.metadata()?.permissions())?;
        draft.persist(path)?;
        return Ok(Patch {
            name,
            place,
            large: Vec::new(),
            has_large_commit: false,
            masked,
        });
    }
    let large = repo.large_changes(&repo.start_tree, &work.tree, SMALL_FILE_BYTES)?;
    // The patch is made from a tree in which the changes to large files are undone. That is built
    // in the store, Foreman's own git directory for the run.
    let undone: Vec<_> = large.iter().map(Change::reversed).collect();
    let tree = repo.store.with_changes(&work.tree, &undone)?;
    Ok(Patch {
        name,
        place,
        masked: scanner.write_patch(&repo.start_tree, &tree, &path)?,
        large: large.into_iter().map(|change| change.path).collect(),
        has_large_commit: repo.commits_have_a_file_over(
            &repo.base,
            &work.head,
            SMALL_FILE_BYTES,
        )?,
    })
}

/// Keeps `work` under a name in the store. Unlike a patch, that copy is not redacted, and it lasts
/// as long as the store does.
pub(super) fn keep_in_store(context: &RunContext, name: &str, work: &TreeState) -> Result<()> {
    let repo = context.repo();
    let name = format!("{}/{name}", context.session.id);
    repo.store.commit_to(&name, &work.tree, &work.head)?;
    Ok(())
}
