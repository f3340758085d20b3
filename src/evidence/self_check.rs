//! The *self-check*: finds out whether `verify`, the user's check command, runs the changed files.
//!
//! A pass says nothing about a file that no test loads, that the tests take from an old build, or
//! about a migration that the database has had already. So Foreman breaks those files in the
//! *room*, its copy of the project, and sees whether `verify` notices. Where the language allows,
//! the fault is a *tripwire*, which only fails when it is executed. The *work* is the agent's
//! version of the project.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    path::Path,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Result;
use regex::Regex;

use super::{
    checks::WorkDiff,
    git_tree::GitTree,
    output_places,
    project::Project,
    runners::TestScope,
    verify::{CheckedWork, Obstacle, TestRun, VerifyRunner},
};
use crate::{
    clock,
    detectors::{ChangedFile, Tree},
    languages::{self, PathParts, TRIPPED, Tripwire},
    model::{TestId, TestStatus, UnrunFiles},
    package_managers,
    repo::Change,
    secrets::Redacted,
    text,
};

/// The most files that are broken for one run. Each costs a call to git.
const MAX_FILES: usize = 200;
/// The most migrations that are tried. Each takes a run, since the first to fail hides the others.
const MAX_MIGRATIONS: usize = 8;
/// The most runs that are made to tell which files `verify` leaves out, once it is known to run some.
const MAX_FURTHER_RUNS: usize = 4;
/// None of those starts once they have taken this long, and as long as the suite does.
const TIME_FOR_FURTHER_RUNS: Duration = Duration::from_secs(30);

/// Captures a file that is followed by a line number, as in a stack trace or a compiler's error. A
/// table of coverage also names the files that never ran, but not in this way.
static PLACE_OF_AN_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([^\s"'():]+)(?::[ \[]?|\(|(?:",|:| on)? line )\d"#)
        .expect("the pattern is valid")
});

/// The self-check of one tree.
pub struct SelfCheck<'a> {
    pub project: &'a Project,
    pub runner: &'a mut VerifyRunner,
    pub work: CheckedWork<'a>,
    pub deadline: Instant,
}

/// What a self-check could not see `verify` run.
#[derive(Default)]
pub struct Unseen {
    /// Set if that keeps the work from counting as checked.
    pub files: Option<UnrunFiles>,
    /// The sentence for the report. There is one too if only some of the source was not run.
    pub gap: Option<Redacted>,
    /// Whether the experiment could not be made, so that `verify` may well run the files.
    pub is_untried: bool,
    /// The files that could be broken without `verify` noticing.
    pub not_run: Vec<String>,
    /// The files that `verify` is known to run, and that need no experiment.
    pub run: BTreeSet<String>,
}

impl Unseen {
    /// What is known once `verify` has told the work, whose change is `diff`, from the old code.
    pub fn after_a_difference(diff: &WorkDiff) -> Self {
        let mut run: BTreeSet<_> = diff.sources().map(|(it, _)| it.path.clone()).collect();
        // Of several files, any one may have made the difference.
        if run.len() > 1 {
            run.clear();
        }
        Self {
            run,
            ..Self::default()
        }
    }
}

/// Why it is not known whether `verify` runs some files.
#[derive(PartialEq)]
enum SelfCheckDoubt {
    Obstructed(Obstacle),
    /// It failed on the harmless edit too.
    RefusesAnyEdit,
    TooManyFiles,
    TooManyMigrations,
}

/// A changed file, with the fault that it is given.
struct BrokenFile<'a> {
    change: &'a Change,
    broken: String,
    /// The same edit without its effect, if the fault is a tripwire.
    harmless: Option<String>,
}

/// What `verify` made of some edited files.
#[derive(PartialEq)]
enum VerifyReaction {
    /// It did as well as on the work.
    None,
    /// It printed a tripwire's error.
    Tripped,
    Failed,
    /// It failed without a result for any test, although it gave results on the work.
    FailedBeforeTheTests,
}

/// One run of `verify` on edited files.
struct SelfCheckRun {
    reaction: VerifyReaction,
    /// The edited files that its errors point to.
    blamed: Vec<String>,
}

/// Whether `verify` notices when the changed code of `work` is broken, or there is none to break.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    deadline: Instant,
) -> Result<bool, Obstacle> {
    let mut check = SelfCheck {
        project,
        runner,
        work,
        deadline,
    };
    let groups = broken_sources(work.diff, &[]);
    let Some(files) = groups.first() else {
        return Ok(true);
    };
    match check.runs_any(files, &mut BTreeSet::new()).await {
        Err(SelfCheckDoubt::Obstructed(obstacle)) => Err(obstacle),
        result => Ok(result == Ok(true)),
    }
}

impl<'a> SelfCheck<'a> {
    /// Looks whether `verify` applies each changed migration. `None` if it does, or there are none.
    pub async fn of_migrations(&mut self) -> Option<Unseen> {
        let mut migrations = self.migrations();
        // On a fresh database, a tool that applies the first and the last applies those between.
        if self.project.settings.reset.is_some() && migrations.len() > MAX_MIGRATIONS {
            let at_each_end = MAX_MIGRATIONS / 2;
            migrations.drain(at_each_end..migrations.len() - at_each_end);
        }
        for (index, (file, change)) in migrations.iter().enumerate() {
            let is_run = match Tripwire::in_migration(&file.path, file.new_text()) {
                _ if index >= MAX_MIGRATIONS => Err(SelfCheckDoubt::TooManyMigrations),
                Some(tripwire) => {
                    let files = [BrokenFile::with(change, tripwire)];
                    self.runs_any(&files, &mut BTreeSet::new()).await
                }
                None => Ok(false),
            };
            // One is enough to call for a fresh database, on which all of them will be tried.
            if is_run != Ok(true) {
                let paths = migrations[index..].iter().map(|(it, _)| it.path.clone());
                return Some(Unseen {
                    not_run: Vec::from_iter(is_run.is_ok().then(|| file.path.clone())),
                    ..self.unseen(paths.collect(), true, is_run.err())
                });
            }
        }
        None
    }

    /// Looks whether `verify` runs any of the changed source, apart from the migrations.
    pub async fn of_sources(&mut self) -> Unseen {
        let (mut paths, mut doubt) = (Vec::new(), None);
        let (mut run, mut not_run) = (BTreeSet::new(), Vec::new());
        let mut runs_some = false;
        for files in self.broken_sources() {
            match self.runs_any(&files, &mut run).await {
                Ok(true) => {
                    runs_some = true;
                    break;
                }
                Ok(false) => {
                    not_run.extend(files.iter().take(MAX_FILES).map(BrokenFile::path));
                    if files.len() > MAX_FILES {
                        doubt.get_or_insert(SelfCheckDoubt::TooManyFiles);
                    }
                }
                Err(met) => doubt = Some(met),
            }
            paths.extend(files.iter().map(BrokenFile::path));
        }
        let unseen = self.unseen(paths, false, doubt);
        Unseen {
            files: unseen.files.filter(|_| !runs_some),
            not_run,
            run,
            ..unseen
        }
    }

    /// Adds to what is `known` the files of code that `verify` leaves out, although it runs others.
    ///
    /// All that are in doubt are broken at once. A run that fails mostly does so at its start, and
    /// its errors clear some of them. A run that passes shows that the rest are not run. If a few
    /// runs do not get that far, the rest are named as untried. `relevant` are tests about the change.
    pub async fn of_each_file(&mut self, mut known: Unseen, relevant: &[TestId]) -> Unseen {
        if known.files.is_some() {
            return known;
        }
        let stop = clock::now() + self.work.run.took.max(TIME_FOR_FURTHER_RUNS);
        self.note_files_loaded_by(relevant, &mut known, stop).await;
        let mut groups = self.files_in_doubt(&known);

        for _ in 0..MAX_FURTHER_RUNS {
            groups.retain(|files| !files.is_empty());
            let Some(mut files) = groups.pop_front_if(|_| clock::now() < stop) else {
                break;
            };
            let seen = match self
                .react(&files, TestScope::All, |file| &file.broken)
                .await
            {
                Ok(seen) => seen,
                Err(obstacle) => {
                    tracing::debug!("not every changed file was seen to run: {obstacle}");
                    groups.push_back(files);
                    break;
                }
            };
            if seen.reaction == VerifyReaction::None {
                known.not_run.extend(files.iter().map(BrokenFile::path));
                known.gap = self.unseen(known.not_run.clone(), false, None).gap;
                continue;
            }
            if seen.blamed.is_empty() {
                groups.push_back(files.split_off(files.len() / 2));
            }
            files.retain(|file| !seen.blamed.contains(&file.path()));
            groups.push_back(files);
        }
        let untried = Vec::from_iter(groups.iter().flatten().map(BrokenFile::path));
        if !untried.is_empty() {
            let earlier = known.gap.as_ref().map_or("", Redacted::as_str);
            let gap = format!(
                "{earlier} Foreman stopped before it knew whether `verify` runs {}.",
                text::code_list(&untried)
            );
            known.gap = Some(self.project.sentence(gap.trim_start()));
        }
        known
    }

    /// Adds to what is `known` the files in doubt whose tripwire these `tests` set off, until `stop`.
    ///
    /// The tests of a change mostly load all of it, and take far less time than the whole suite.
    async fn note_files_loaded_by(&mut self, tests: &[TestId], known: &mut Unseen, stop: Instant) {
        if tests.is_empty() || !self.runner.can_narrow() {
            return;
        }
        for _ in 0..MAX_FURTHER_RUNS {
            let in_doubt = self.files_in_doubt(known).into_iter().flatten();
            let files = Vec::from_iter(in_doubt.filter(|file| file.harmless.is_some()));
            if files.is_empty() || clock::now() >= stop {
                return;
            }
            // Any other failure may come from running so few tests, as too low a coverage does.
            match self
                .react(&files, TestScope::Only(tests), |file| &file.broken)
                .await
            {
                Ok(SelfCheckRun {
                    reaction: VerifyReaction::Tripped,
                    blamed,
                }) if !blamed.is_empty() => known.run.extend(blamed),
                _ => return,
            }
        }
    }

    /// Whether `verify` executes one of the changed files at `paths`. Reading or compiling it does
    /// not count, so the answer is no for a language without a tripwire.
    pub async fn executes_any(&mut self, paths: &[&str]) -> Result<bool, Obstacle> {
        let mut files: Vec<_> = self.broken_sources().into_iter().flatten().collect();
        files.retain(|file| file.harmless.is_some() && paths.contains(&file.path().as_str()));
        if files.is_empty() {
            return Ok(false);
        }
        match self.runs_any(&files, &mut BTreeSet::new()).await {
            Err(SelfCheckDoubt::Obstructed(obstacle)) => Err(obstacle),
            result => Ok(result == Ok(true)),
        }
    }

    /// The changed source apart from the migrations, in groups that are broken together.
    fn broken_sources(&self) -> Vec<Vec<BrokenFile<'a>>> {
        let migrations = self.migrations().into_iter();
        let migrations: Vec<_> = migrations.map(|(file, _)| file.path.as_str()).collect();
        broken_sources(self.work.diff, &migrations)
    }

    /// The groups of files with new code of which it is not `known` whether `verify` runs them.
    fn files_in_doubt(&self, known: &Unseen) -> VecDeque<Vec<BrokenFile<'a>>> {
        let diff = self.work.diff;
        let moved: HashSet<_> = diff.moves().into_values().collect();
        let in_doubt = diff.sources().map(|(file, _)| file).filter(|file| {
            !known.run.contains(&file.path)
                && !known.not_run.contains(&file.path)
                && !moved.contains(file.path.as_str())
                && has_new_code(file)
        });
        let in_doubt: HashSet<_> = in_doubt.take(MAX_FILES).map(|it| &it.path).collect();
        if in_doubt.is_empty() {
            return VecDeque::new();
        }
        let mut groups = VecDeque::from(self.broken_sources());
        for files in &mut groups {
            files.retain(|file| in_doubt.contains(&file.path()));
        }
        groups
    }

    /// The changed migrations that have to be seen running.
    fn migrations(&self) -> Vec<(&'a ChangedFile, &'a Change)> {
        // After `reset` the database is fresh. A migration that can take no tripwire is then source
        // like any other.
        let has_reset = self.project.settings.reset.is_some();
        let sources = self.work.diff.sources();
        let migrations = sources.filter(|(file, _)| {
            languages::is_migration(&file.path)
                && (!has_reset || Tripwire::in_migration(&file.path, file.new_text()).is_some())
        });
        migrations.collect()
    }

    /// Whether `verify` runs at least one of the files of `files`, which are all of one kind.
    /// Those that it is seen to run are added to `run`.
    async fn runs_any(
        &mut self,
        files: &[BrokenFile<'_>],
        run: &mut BTreeSet<String>,
    ) -> Result<bool, SelfCheckDoubt> {
        let files = &files[..files.len().min(MAX_FILES)];
        let seen = self.react(files, TestScope::All, |file| &file.broken).await;
        let seen = seen.map_err(SelfCheckDoubt::Obstructed)?;
        let runs_any = match seen.reaction {
            VerifyReaction::None => false,
            VerifyReaction::Tripped => true,
            // A linter or a checksum may refuse any edit, and would refuse the harmless one too.
            _ if files[0].harmless.is_some() => {
                let to_harmless = self
                    .react(files, TestScope::All, BrokenFile::harmless_text)
                    .await;
                if to_harmless.map_err(SelfCheckDoubt::Obstructed)?.reaction != VerifyReaction::None
                {
                    return Err(SelfCheckDoubt::RefusesAnyEdit);
                }
                true
            }
            VerifyReaction::Failed => true,
            // For code, that is its compiler. For a template or data, it may be a mere linter.
            VerifyReaction::FailedBeforeTheTests => languages::is_code(&files[0].change.name()),
        };
        if runs_any {
            run.extend(seen.blamed);
        }
        Ok(runs_any)
    }

    /// Runs the tests in `scope` on the work, with the `text` of each of `files` in place of its file.
    async fn react<'p>(
        &mut self,
        files: &[BrokenFile<'p>],
        scope: TestScope<'_>,
        text: impl for<'t> Fn(&'t BrokenFile<'p>) -> &'t str,
    ) -> Result<SelfCheckRun, Obstacle> {
        let store = &self.project.repo.store;
        let mut edits = Vec::new();
        for file in files {
            let mut edit = file.change.clone();
            if let Some(entry) = edit.new {
                edit.new = Some(store.write_blob(entry, text(file).as_bytes())?);
            }
            edits.push(edit);
        }
        let tree = store.with_changes(&self.work.target.tree, &edits)?;
        let target = self.work.target.with_tree(&tree);
        // The limit is a few times what the intact run took, in case this one hangs.
        let limit = self.work.run.limit_before(self.deadline);
        let (reaction, output) = match self.runner.run(&target, scope, limit).await {
            Ok(run) => (reaction_in(&run, self.work.run), run.output),
            // These steps passed on the work. They may compile it, or apply its migrations.
            Err(Obstacle::Install { output, .. } | Obstacle::Reset { output, .. }) => {
                if output.contains(TRIPPED) {
                    (VerifyReaction::Tripped, output)
                } else {
                    (VerifyReaction::Failed, output)
                }
            }
            Err(obstacle) => return Err(obstacle),
        };
        let mut blamed = Vec::from_iter(files.iter().map(BrokenFile::path));
        if blamed.len() > 1 {
            let (objects, root) = (
                self.project.repo.objects()?,
                &self.project.repo.checkout.root,
            );
            let all = GitTree::new(&objects, &tree);
            let named = files_with_errors(&output, root, all.paths());
            all.finish()?;
            blamed.retain(|path| named.contains(path));
        }
        Ok(SelfCheckRun { reaction, blamed })
    }

    /// The result for `paths`, which were not seen to run, perhaps only because of `doubt`.
    fn unseen(
        &self,
        paths: Vec<String>,
        are_migrations: bool,
        doubt: Option<SelfCheckDoubt>,
    ) -> Unseen {
        if paths.is_empty() {
            return Unseen::default();
        }
        let why = match &doubt {
            Some(SelfCheckDoubt::Obstructed(obstacle)) => {
                format!("It could not try, because {}.", obstacle.in_own_words())
            }
            Some(SelfCheckDoubt::RefusesAnyEdit) => {
                "It could not tell, because `verify` refuses even a harmless edit there.".into()
            }
            Some(SelfCheckDoubt::TooManyFiles) => format!("Only the first {MAX_FILES} were tried."),
            Some(SelfCheckDoubt::TooManyMigrations) => {
                format!("Without `reset`, no migration after the first {MAX_MIGRATIONS} is tried.")
            }
            None if are_migrations && self.project.settings.reset.is_none() => {
                "The database may have been migrated already: set `reset` to start afresh.".into()
            }
            None => {
                "Either no test uses the change, or the tests use a build of it from elsewhere."
                    .into()
            }
        };
        let gap = format!(
            "Foreman did not see `verify` run {}. {why}",
            text::code_list(&paths)
        );
        let recorded = paths.iter().take(MAX_FILES);
        Unseen {
            files: Some(UnrunFiles {
                paths: recorded.map(|path| self.project.sentence(path)).collect(),
                are_migrations,
            }),
            gap: Some(self.project.sentence(&gap)),
            is_untried: matches!(doubt, Some(SelfCheckDoubt::Obstructed(_))),
            ..Unseen::default()
        }
    }
}

impl<'a> BrokenFile<'a> {
    fn with(change: &'a Change, tripwire: Tripwire) -> Self {
        Self {
            change,
            broken: tripwire.armed,
            harmless: Some(tripwire.disarmed),
        }
    }

    fn path(&self) -> String {
        self.change.name().into_owned()
    }

    fn harmless_text(&self) -> &str {
        self.harmless.as_ref().unwrap_or(&self.broken)
    }
}

/// The changed source but for `migrations`, in groups that are broken together: the files with a
/// tripwire, and other code. They are kept apart because a file that does not parse would hide a
/// tripwire. If no code has changed, the one group is the templates and the data.
fn broken_sources<'a>(diff: &'a WorkDiff, migrations: &[&str]) -> Vec<Vec<BrokenFile<'a>>> {
    let (mut with_tripwire, mut code, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (file, change) in diff.sources().filter(|(it, _)| is_to_be_run(&it.path)) {
        if migrations.contains(&file.path.as_str()) {
            continue;
        }
        if let Some(tripwire) = Tripwire::on_load(&file.path, file.new_text()) {
            with_tripwire.push(BrokenFile::with(change, tripwire));
            continue;
        }
        let group = if languages::is_code(&file.path) {
            &mut code
        } else {
            &mut others
        };
        group.push(BrokenFile {
            change,
            broken: languages::unreadable(&file.path, file.new_text()),
            harmless: None,
        });
    }
    let mut groups = vec![with_tripwire, code];
    groups.retain(|group| !group.is_empty());
    // That a test reads some data says nothing about the code that changed with it.
    if groups.is_empty() && migrations.is_empty() && !others.is_empty() {
        groups.push(others);
    }
    groups
}

/// Whether a test could run the file. A manifest has its effect through the install, and the text
/// under `docs/` has none. A workflow is for GitHub to run.
fn is_to_be_run(path: &str) -> bool {
    let parts = PathParts::of(path);
    let is_for_others = parts.is_under(&["doc", "docs", ".github"]) && !languages::is_code(path);
    !package_managers::declares_dependencies(path) && !is_for_others
}

/// Whether the change to `file` is one to code that can run. Declarations of types cannot.
fn has_new_code(file: &ChangedFile) -> bool {
    let parts = PathParts::of(&file.path);
    let declares_types = parts.extension == "pyi" || parts.stem.ends_with(".d");
    let (old, new) = (file.old.as_deref().unwrap_or_default(), file.new_text());
    (languages::is_code(&file.path) || new.starts_with("#!"))
        && !declares_types
        && !languages::same_code(&file.path, old, new)
}

/// Those of `paths`, the files of the project at `root`, that an error in `output` points to.
fn files_with_errors(output: &str, root: &Path, paths: &[String]) -> HashSet<String> {
    let places = PLACE_OF_AN_ERROR.captures_iter(output);
    let names: HashSet<_> = places.filter_map(|it| Some(it.get(1)?.as_str())).collect();
    let files = names.into_iter();
    files
        .filter_map(|name| output_places::file_named(name, root, paths))
        .collect()
}

/// How `run`, on edited files, differs from the run on the `intact` work.
fn reaction_in(run: &TestRun, intact: &TestRun) -> VerifyReaction {
    let (results, before) = (&run.results, &intact.results);
    if run.output.contains(TRIPPED) || results.iter().any(|(_, it)| it.error.contains(TRIPPED)) {
        return VerifyReaction::Tripped;
    }
    if results.is_empty() && before.are_known() {
        return VerifyReaction::FailedBeforeTheTests;
    }
    // A test may skip itself if its import fails.
    let is_worse = results.iter().any(|(id, now)| match before.get(id) {
        Some(was) => was.status == TestStatus::Passed && !was.is_flaky && now.status != was.status,
        None => results.is_failing(id) && intact.exit.passed(),
    });
    let has_a_new_unloaded = results
        .with_status(TestStatus::Unloaded)
        .any(|id| !before.is_failing(id));
    // If `verify` was failing already, its exit status shows nothing.
    let has_failed = intact.exit.passed() && !run.exit.passed();
    if is_worse || has_a_new_unloaded || has_failed || results.has_died != before.has_died {
        VerifyReaction::Failed
    } else {
        VerifyReaction::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_blamed_only_where_an_error_points_to_a_line_of_it() {
        for (output, expected) in [
            (
                "  File \"/work/app/src/a.py\", line 3, in <module>",
                "src/a.py",
            ),
            (
                "src/a.py:3: in <module>\nsrc/b.c     12     12     0%",
                "src/a.py",
            ),
            ("cc -c src/b.c\n../src/b.c:1:2: error: #error", "src/b.c"),
            ("b.c(1): fatal error", "src/b.c"),
            ("./run: line 2: FOREMAN_UNSET", "run"),
            ("at file:///work/app/lib/a.py:3:6\nsrc/data.py:1", ""),
        ] {
            let paths = ["a.py", "src/a.py", "old/src/a.py", "src/b.c", "run"].map(String::from);
            let named = files_with_errors(output, Path::new("/work/app"), &paths);
            assert_eq!(Vec::from_iter(named).join(" "), expected, "{output}");
        }
    }
}
