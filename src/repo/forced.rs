//! Finds the files that git ignores, and that the worker (the coding agent) has added all the same,
//! as with `git add --force`.
//!
//! Such a file is usually a build, a log or the user's private data, so it is left out of the work
//! and of every commit that is pushed. It stays if there is a sign that it is meant: the job asks
//! for it, it is test data, it was only moved, or the project tracks others like it. The *store* is
//! Foreman's own git directory.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
    sync::LazyLock,
};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use regex::Regex;

use super::{
    frozen_config,
    git::join_with_nul,
    objects::{Change, Objects, as_path},
    repository::Repo,
    staging::{LeftOut, Omission, top_dir},
};
use crate::{model::TreeId, paths};

/// The most files that are named one by one.
const MAX_NAMED_FILES: usize = 10;

/// The words with which a job asks for a file to be put in git.
static ASKS_TO_ADD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)\b(?:commit(?:ted)?|force[ds]?|git add|check(?:ed)?[ -]in|track(?:ed)?)\b";
    Regex::new(pattern).expect("the pattern is valid")
});
static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(?:\bnot|n['’]t|\bnever|\bwithout)\s+(?:\w+\s+)?(?:commit|force|git add|add|check|track)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// One line of a file of ignore rules.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct IgnoreRule {
    pub file: BString,
    pub pattern: BString,
}

/// What files have in common if a project that tracks one would track the others.
#[derive(PartialEq, Eq, Hash)]
struct FileFamily<'a> {
    rule: &'a IgnoreRule,
    top_dir: &'a [u8],
    /// It is empty under a rule for a directory, where the kind of file does not matter.
    extension: &'a [u8],
}

/// Returns `tree` without the files that the worker has added by force, and a list of those.
pub fn leave_out(repo: &Repo, tree: &TreeId) -> Result<(TreeId, Vec<LeftOut>)> {
    let objects = repo.objects()?;
    let forced = among(repo, &objects, tree)?;
    let undone: Vec<_> = forced.iter().map(Change::reversed).collect();
    let rest = repo.store.with_changes(tree, &undone)?;
    let mut places = BTreeSet::new();
    for Change { path, .. } in &forced {
        // Of many files, only the directories are named that have nothing else.
        let mut ends = path
            .find_iter("/")
            .filter(|_| forced.len() > MAX_NAMED_FILES);
        let end = ends.find(|end| objects.entry(&rest, &path[..*end]).is_none());
        places.insert(end.map_or(&path[..], |end| &path[..=end]));
    }
    let places = places.into_iter();
    let left_out = places.map(|place| LeftOut::new(place, Omission::Forced));
    Ok((rest, left_out.collect()))
}

/// The files of `tree` that the worker has added by force, and that are to be left out.
fn among(repo: &Repo, objects: &Objects, tree: &TreeId) -> Result<Vec<Change>> {
    let Some(job) = repo.job() else {
        return Ok(Vec::new());
    };
    let changes = repo.work_in(objects, tree)?;
    // The checkout may have come with commits beyond the base, such as a person's on a pull request.
    let came_with_it = |it: &Change| {
        !repo.opened.may_have_work && objects.entry(&repo.opened.tree, &it.path).is_some()
    };
    let new = changes.iter().filter(|it| it.old.is_none());
    let mut forced: Vec<_> = new.cloned().collect();
    let rules = rules_that_ignore(repo, &forced)?;
    forced.retain(|it| rules.contains_key(&it.path) && !came_with_it(it));
    if forced.is_empty() {
        return Ok(forced);
    }
    let deleted = changes.iter().filter(|it| it.new.is_none());
    let moved: HashSet<_> = deleted.filter_map(|it| Some(it.old?.id)).collect();
    let asked = asked_for(&job);
    forced.retain(|it| {
        let is_moved = it.new.is_some_and(|new| moved.contains(&new.id));
        let mut places = it.relative_path().ancestors();
        !is_moved && !places.any(|place| asked.contains(place))
    });

    let top_dirs: HashSet<_> = forced.iter().map(|it| top_dir(&it.path)).collect();
    let mut tracked = objects.files(&repo.old_committed_tree(objects)?)?;
    tracked.retain(|it| top_dirs.contains(top_dir(&it.path)) && !is_a_placeholder(it));
    let tracked = rules_that_ignore(repo, &tracked)?;
    let habits = tracked
        .iter()
        .map(|(path, rule)| FileFamily::of(path, rule));
    let habits: HashSet<_> = habits.collect();
    let users = repo.ignored_at_start()?.iter();
    let users: HashSet<_> = users.map(|it| as_path(it)).collect();
    forced.retain(|it| {
        let is_usual = habits.contains(&FileFamily::of(&it.path, &rules[&it.path]));
        // What lay there ignored before the run is the user's, whatever it resembles.
        let is_the_users = users.contains(it.relative_path());
        is_the_users || !(is_usual || is_test_data(&it.name()))
    });
    Ok(forced)
}

/// The paths of those `files` that git ignores.
pub fn ignored_paths(repo: &Repo, files: &[Change]) -> Result<HashSet<BString>> {
    Ok(rules_that_ignore(repo, files)?.into_keys().collect())
}

/// The rule that ignores each of `files`, for those that one of the user's or the project's does.
fn rules_that_ignore(repo: &Repo, files: &[Change]) -> Result<HashMap<BString, IgnoreRule>> {
    rules_for(
        repo,
        &Vec::from_iter(files.iter().map(|it| it.path.clone())),
    )
}

/// As [`rules_that_ignore`], for the `paths` of files or directories.
pub(super) fn rules_for(repo: &Repo, paths: &[BString]) -> Result<HashMap<BString, IgnoreRule>> {
    if paths.is_empty() {
        return Ok(HashMap::new());
    }
    // This command refuses literal pathspecs. After `./`, no name is taken for a special one.
    let git = repo.store.files.git.clone();
    let paths = paths.iter().map(|it| [b"./", it.as_slice()].concat());
    let listing = git
        .env("GIT_LITERAL_PATHSPECS", "0")
        .search(
            &["check-ignore", "--no-index", "--verbose", "-z", "--stdin"],
            &join_with_nul(paths),
        )
        .context("cannot tell which new files git ignores")?;
    let built_in = frozen_config::tool_excludes();
    let fields: Vec<_> = listing.split_str("\0").collect();
    let mut rules = HashMap::new();
    for [file, _line, pattern, path] in fields.as_chunks().0 {
        // The worker's git does not have the rules that Foreman adds, and so needed no force.
        let is_foremans =
            file.ends_with(b"info/exclude") && built_in.lines().any(|it| it.as_bytes() == *pattern);
        if !is_foremans && !pattern.starts_with(b"!") {
            let (file, pattern) = ((*file).into(), (*pattern).into());
            let path = path.strip_prefix(b"./").unwrap_or(path);
            rules.insert(path.into(), IgnoreRule { file, pattern });
        }
    }
    Ok(rules)
}

/// The words, and so the paths, in the sentences of `job` that ask for something to be committed.
fn asked_for(job: &str) -> HashSet<&Path> {
    let sentences = job.lines().flat_map(|line| line.split(". "));
    let asking = sentences.filter(|it| ASKS_TO_ADD.is_match(it) && !FORBIDS.is_match(it));
    let is_in_a_path = |c: char| c.is_alphanumeric() || "_-./@+".contains(c);
    let words = asking.flat_map(|it| it.split(move |c| !is_in_a_path(c)));
    let words = words.map(|word| word.trim_start_matches("./").trim_end_matches('.'));
    // A bare word such as "build" or "data" is seldom meant as a path.
    let paths = words.filter(|word| word.contains(['.', '/']));
    paths.map(Path::new).collect()
}

impl<'a> FileFamily<'a> {
    fn of(path: &'a [u8], rule: &'a IgnoreRule) -> Self {
        let name = path.rsplit_str("/").next().unwrap_or(path);
        let pattern = &rule.pattern;
        let is_for_a_dir = pattern.ends_with(b"/")
            || pattern.ends_with(b"/*")
            || (!pattern.contains(&b'*') && !pattern.ends_with(name));
        let extension = name.rsplit_str(".").next().unwrap_or(name);
        Self {
            rule,
            top_dir: top_dir(path),
            extension: if is_for_a_dir { &[] } else { extension },
        }
    }
}

/// Whether the file only keeps or explains an ignored place, as `.gitkeep` and `.env.example` do.
fn is_a_placeholder(file: &Change) -> bool {
    let path = file.name().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    name.starts_with('.') || name.starts_with("readme")
}

/// Whether the file is a test's input. What Python caches beside such files is not.
fn is_test_data(path: &str) -> bool {
    let dirs = path.rsplit_once('/').map_or("", |(dirs, _)| dirs);
    paths::is_in_a_dir_named_for_test_data(path)
        && !paths::is_cached(&format!("{dirs}/"))
        && !path.ends_with(".DS_Store")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::{Care, Checkout};

    /// The files that a capture leaves out after `worker` has run, with spaces between them.
    fn left_out(job: &str, worker: &str) -> String {
        let dir = tempfile::tempdir().unwrap();
        let mut exec = crate::process::ExecEnv::inheriting(|_| false);
        exec.set("GIT_CONFIG_GLOBAL", "/dev/null");
        let sh = |script: &str| {
            let status = exec.strict_shell(script, dir.path()).status();
            assert!(status.unwrap().success());
        };
        sh("git init -q; printf '%s\\n' '.env*' '*.log' '*.pyc' __pycache__/ dist data/ >.gitignore; mkdir dist data docs
            touch .env.example dist/a.js data/.gitkeep; echo old >docs/old.log; git add -Af
            git -c user.name=A -c user.email=a@example.invalid commit -qm Base; echo mine >dist/mine.js");
        let repo = Repo::open(Checkout::find(dir.path()).unwrap(), &exec, "HEAD").unwrap();
        repo.ignored_at_start().unwrap();
        repo.set_job(job);
        sh(&format!(
            "new() {{ for f; do mkdir -p $(dirname $f); echo $f >$f; done; }}; {worker}"
        ));
        let capture = repo.capture_with(Care::Exact).unwrap();
        let objects = repo.objects().unwrap();
        let names = capture.left_out.iter().map(|file| {
            assert_eq!(file.why, Omission::Forced);
            assert!(objects.entry(&capture.work.tree, &file.path).is_none());
            file.path.to_string()
        });
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_forced_file_stays_only_with_a_sign_that_it_is_meant() {
        let worker = "new .env :a.log data/a.csv dist/sub/b.css docs/new.log node_modules/a.js \
            fixtures/a.pyc fixtures/__pycache__/b.pyc; git mv docs/old.log moved.log; git add -Af";
        assert_eq!(
            left_out("Read data/a.csv. Do not commit .env.", worker),
            ".env :a.log data/a.csv dist/mine.js fixtures/__pycache__/b.pyc"
        );
    }

    #[test]
    fn many_forced_files_are_named_by_their_directory() {
        let worker = "new data/raw/{1..11} data/a.csv; git add -f data";
        assert_eq!(left_out("", worker), "data/a.csv data/raw/");
    }

    #[test]
    fn the_job_or_a_new_rule_can_ask_for_an_ignored_file() {
        let worker =
            "new a.log b.log c.log data/x/a.csv; echo '!b.log' >>.gitignore; git add -f *.log data";
        assert_eq!(left_out("Commit `data/x/` and a.log.", worker), "c.log");
    }
}
