//! Shows that `verify` tests the source that it is given, by breaking that and seeing it fail.
//!
//! `verify`, the user's check command, runs in the *room*, a copy of the project. But a test may
//! import the user's checkout, an installed copy or an old build. A run with the code from before
//! the agent's change in the room would then say nothing about that code. So this runs before
//! Foreman draws a conclusion from such a run.

use std::time::Instant;

use anyhow::Result;

use super::{
    checks::WorkDiff,
    project::Project,
    runners::TestScope,
    verify::{CheckedWork, Obstacle, VerifyRunner},
};
use crate::{languages, model::TreeId, repo::Change};

const MESSAGE: &str = "Foreman broke this file in its own copy, to see that the tests use it";

/// Whether `verify` does worse than it did on `work`, the agent's version of the project, once the
/// changed source is broken.
///
/// It is also true if no source has changed, since there is then nothing to test.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    deadline: Instant,
) -> Result<bool, Obstacle> {
    let (target, intact) = (work.target, work.run);
    let tree = with_broken_source(project, &target.tree, work.diff)?;
    if tree == target.tree {
        return Ok(true);
    }
    // The limit is a few times what the intact run took, in case this one hangs.
    let limit = intact.limit_before(deadline);
    let broken = runner
        .run(&target.with_tree(&tree), TestScope::AsWritten, limit)
        .await?;
    let has_a_new_failure = broken
        .results
        .failing()
        .any(|id| !intact.results.is_failing(id));
    // If `verify` was failing already, its exit status may be the same, so the tests are compared
    // too.
    Ok(broken.exit != intact.exit
        || has_a_new_failure
        || broken.results.are_known() != intact.results.are_known())
}

/// `tree` with its changed source files broken. Files that are not code are broken only if no code
/// has changed.
fn with_broken_source(project: &Project, tree: &TreeId, diff: &WorkDiff) -> Result<TreeId> {
    // A few are enough, and each costs a call to git.
    const MAX_FILES: usize = 50;
    let has_code = diff
        .sources()
        .any(|(file, _)| languages::is_code(&file.path));
    let sources = diff.sources();
    let sources = sources.filter(|(file, _)| !has_code || languages::is_code(&file.path));
    let mut edits = Vec::new();
    for (file, change) in sources.take(MAX_FILES) {
        let (Some(entry), Some(text)) = (change.new, &file.new) else {
            continue;
        };
        let text = broken(&file.path, text);
        edits.push(Change {
            new: Some(project.repo.store.write_blob(entry, text.as_bytes())?),
            ..change.clone()
        });
    }
    project.repo.store.with_changes(tree, &edits)
}

/// `text` changed so that it cannot be loaded.
///
/// Where it can, it stays valid code that throws, so that a test has to notice and not only a
/// linter. Any other file becomes a syntax error.
fn broken(path: &str, text: &str) -> String {
    match path.rsplit('.').next().unwrap_or_default() {
        "py" => format!("{text}\n\nraise SystemError(\"{MESSAGE}\")\n"),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "tsx" | "mts" | "cts" => {
            format!("{text}\nthrow new Error(\"{MESSAGE}\");\n")
        }
        _ => format!(")( {MESSAGE}\n"),
    }
}
