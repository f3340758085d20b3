//! Finds the suites that do not load, and so keep a change from being tested.
//!
//! A *suite* is what a test runner loads as one, such as a file or a package. One that cannot be
//! imported or compiled fails alike on the old code and on the agent's *work*, whatever that does.
//! The setting `allow-failing-baseline` lets old failures stand, but such a suite may stand only if
//! it has nothing to do with the change.

use std::{collections::HashSet, time::Instant};

use anyhow::Result;

use super::{
    project::Project,
    self_check,
    verify::{CheckedWork, Obstacle, VerifyRunner},
};
use crate::{
    languages::{self, file_name, words},
    model::{TestId, TestStatus},
};

/// The names of files that are imported by the name of their directory.
const NAMED_BY_DIRECTORY: [&str; 5] = ["__init__", "index", "lib", "main", "mod"];

/// The suites that did not load on `work`, and may be those that test the change.
pub async fn about_the_change<'a>(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'a>,
    deadline: Instant,
) -> Result<Vec<&'a TestId>, Obstacle> {
    let results = &work.run.results;
    let unloaded: Vec<_> = results.with_status(TestStatus::Unloaded).collect();
    if unloaded.is_empty() || !results.iter().any(|(_, it)| it.status.has_run()) {
        return Ok(unloaded);
    }
    let related = naming_a_changed_file(project, work, &unloaded)?;
    let mut sources = work.diff.sources();
    if !related.is_empty() || !sources.any(|(file, _)| languages::is_code(&file.path)) {
        return Ok(related);
    }
    // A suite may reach the change through other modules. It is taken to do so if none of the
    // tests that did load notices when the changed code is broken.
    match self_check::run(project, runner, work, deadline).await {
        Ok(true) => Ok(Vec::new()),
        Ok(false) => Ok(unloaded),
        Err(obstacle) => {
            tracing::debug!("the suites cannot be shown to be unrelated: {obstacle}");
            Ok(unloaded)
        }
    }
}

/// Those of `suites` that the work has changed, or whose name or text names code that it changed.
fn naming_a_changed_file<'a>(
    project: &Project,
    work: CheckedWork,
    suites: &[&'a TestId],
) -> Result<Vec<&'a TestId>> {
    let objects = project.repo.objects()?;
    let files = objects.files(&work.target.tree)?;
    let mut related = Vec::new();
    for &suite in suites {
        let mut text = String::new();
        for file in files.iter().filter(|it| holds(&it.name(), suite.file())) {
            // A file that is not text names no module.
            text += &objects.text(file.new).unwrap_or_default();
        }
        let in_name = suite.file().split(['/', '.', '_', '-']);
        let named: HashSet<_> = words(&text).chain(in_name).collect();
        let is_related = |path: &str| {
            holds(path, suite.file())
                || (languages::is_code(path) && words(module_of(path)).all(|it| named.contains(it)))
        };
        if work.diff.files.iter().any(|file| is_related(&file.path)) {
            related.push(suite);
        }
    }
    Ok(related)
}

/// Whether the file at `path` is `suite` or a part of it. A runner names a suite by its path, by
/// its Python module, or by its Go package.
fn holds(path: &str, suite: &str) -> bool {
    let ends_with = |whole: &str, end: &str| whole == end || whole.ends_with(&format!("/{end}"));
    let dir = path.rsplit_once('/').map(|(dir, _)| dir);
    ends_with(path, suite)
        || ends_with(path, &format!("{}.py", suite.replace('.', "/")))
        || (path.ends_with(".go") && dir.is_some_and(|dir| ends_with(suite, dir)))
}

/// The name by which other code imports the file at `path`.
fn module_of(path: &str) -> &str {
    let stem = file_name(path).split('.').find(|part| !part.is_empty());
    let stem = stem.unwrap_or(path);
    match path.rsplit('/').nth(1) {
        Some(dir) if NAMED_BY_DIRECTORY.contains(&stem) => dir,
        _ => stem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_is_found_by_its_path_its_module_or_its_package() {
        for (path, suite, expected) in [
            ("web/a.test.js", "a.test.js", true),
            ("web/data.test.js", "a.test.js", false),
            ("tests/test_a.py", "tests.test_a", true),
            ("store/db.go", "example.com/app/store", true),
            ("store/db.go", "example.com/app/restore", false),
        ] {
            assert_eq!(holds(path, suite), expected, "{path} {suite}");
        }
        assert_eq!(module_of("src/cart/__init__.py"), "cart");
        assert_eq!(module_of("src/cart/total.ts"), "total");
    }
}
