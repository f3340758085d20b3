//! Shows that the room tests its own source, by breaking that and seeing `verify` notice.
//!
//! A test may import the checkout, an installed copy or an old build. A run on the old code would
//! then say nothing about the old code.

use std::time::Instant;

use anyhow::Result;

use super::{
    checks::WorkDiff,
    project::Project,
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{languages, model::TreeId, repo::Change};

const MESSAGE: &str = "Foreman broke this file in its own copy, to see that the tests use it";

/// Whether `verify` does worse than in `intact` once the changed source is broken. True if no
/// source has changed.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    (target, diff): (&Target, &WorkDiff),
    intact: &TestRun,
    deadline: Instant,
) -> Result<bool, Obstacle> {
    let tree = with_broken_source(project, &target.tree, diff)?;
    if tree == target.tree {
        return Ok(true);
    }
    let limit = intact.limit_before(deadline);
    let broken = runner
        .run(&target.with_tree(&tree), TestScope::AsWritten, limit)
        .await?;
    let has_a_new_failure = broken
        .results
        .failing()
        .any(|id| !intact.results.is_failing(id));
    Ok(broken.exit != intact.exit
        || has_a_new_failure
        || broken.results.are_known() != intact.results.are_known())
}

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

/// Where it can, it stays valid code, so that a test has to notice and not only a linter.
fn broken(path: &str, text: &str) -> String {
    match path.rsplit('.').next().unwrap_or_default() {
        "py" => format!("{text}\n\nraise SystemError(\"{MESSAGE}\")\n"),
        "js" | "mjs" | "cjs" | "jsx" | "ts" | "tsx" | "mts" | "cts" => {
            format!("{text}\nthrow new Error(\"{MESSAGE}\");\n")
        }
        _ => format!(")( {MESSAGE}\n"),
    }
}
