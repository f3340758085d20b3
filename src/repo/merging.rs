//! What it takes to merge newer commits into the work.

use anyhow::Result;

use super::{git::GitError, store::Store};
use crate::model::CommitId;

/// The files in which a merge of the two commits has a conflict.
pub fn conflicts(store: &Store, one: &CommitId, other: &CommitId) -> Result<Vec<String>> {
    let options = [
        "merge-tree",
        "--write-tree",
        "--name-only",
        "--no-messages",
        "-z",
    ];
    match store
        .git
        .bytes(&[&options[..], &[one.as_str(), other.as_str()]].concat())
    {
        Ok(_) => Ok(Vec::new()),
        // It then prints a tree, and the files.
        Err(GitError::Failed { stdout, .. }) if !stdout.is_empty() => {
            let paths = stdout.split('\0').skip(1).filter(|path| !path.is_empty());
            Ok(paths.map(String::from).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// A pack of all that `tip` has beyond `known`.
pub fn pack(store: &Store, tip: &CommitId, known: &CommitId) -> Result<Vec<u8>> {
    let revisions = format!("{tip}\n^{known}\n");
    let args = ["pack-objects", "--quiet", "--revs", "--stdout"];
    Ok(store.git.run_with_stdin(&args, revisions.as_bytes())?)
}
