//! The patterns of `protected-paths`.

use anyhow::{Result, anyhow};
use globset::{GlobBuilder, GlobSet};

/// A pattern without a slash matches at any depth, and a directory covers all that is in it.
/// Letter case is ignored, so that it never lets a path through.
pub(super) fn compile(patterns: &[String]) -> Result<GlobSet> {
    let mut globs = GlobSet::builder();
    for written in patterns {
        let pattern = written.trim_end_matches('/');
        let any_depth = if pattern.contains('/') { "" } else { "**/" };
        let path = pattern.trim_start_matches("./").trim_start_matches('/');
        for glob in [
            format!("{any_depth}{path}"),
            format!("{any_depth}{path}/**"),
        ] {
            let glob = GlobBuilder::new(&glob)
                .literal_separator(true)
                .case_insensitive(true)
                .build()
                .map_err(|error| {
                    anyhow!(
                        "`protected-paths` has a bad glob, `{written}`: {}",
                        error.kind()
                    )
                })?;
            globs.add(glob);
        }
    }
    Ok(globs.build()?)
}
