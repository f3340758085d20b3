//! Finds the repository's template for pull requests.

use anyhow::Result;

use crate::{delivery::Remote, model::CommitId, repo::Checkout, text};

/// In the order in which GitHub looks.
const DIRS: [&str; 3] = [".github/", "./", "docs/"];
const NAME: &str = "pull_request_template";
const MAX_BYTES: usize = 12_000;

/// Its text in `commit`. Empty if there is none.
pub fn read(checkout: &Checkout, remote: &Remote, commit: &CommitId) -> Result<String> {
    for dir in DIRS {
        let listing = checkout
            .git
            .text(&["ls-tree", "--name-only", "-z", commit.as_str(), dir])?;
        let Some(path) = listing.split('\0').find(|path| is_a_template(path)) else {
            continue;
        };
        let bytes = remote
            .read_file(checkout, commit, path)?
            .unwrap_or_default();
        return Ok(text::head(&text::lossy(&bytes), MAX_BYTES).into_owned());
    }
    Ok(String::new())
}

/// A directory of that name has several, of which GitHub applies none by itself.
fn is_a_template(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    matches!(name.strip_prefix(NAME), Some(".md" | ".txt"))
}
