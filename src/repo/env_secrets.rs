//! Learns the secrets in a project's environment files, for the actions, the CLI and the plugins.
//!
//! `env_files.rs` finds the files, and `secrets` says which values look secret. This file decides
//! which of those are the user's. A value is not if a committed environment file has it, as
//! `.env.example` has a project's defaults. Nor is one that an agent has made up for an example or
//! a fixture.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{env_files, repository::Repo, submodules::trust_any_owner};
use crate::{model::CommitId, secrets};

/// The secrets of one project so far. None is forgotten when its file changes or goes. It has no
/// `Debug`, so that it cannot be logged.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EnvSecrets {
    root: PathBuf,
    /// `None` unless Foreman supervises the work in this checkout.
    #[serde(skip)]
    run: Option<SupervisedRun>,
    /// The files so far. They are read again even by a search that does not reach them.
    files: BTreeSet<PathBuf>,
    secrets: BTreeSet<String>,
    /// The values that look secret, and have turned out not to be.
    harmless: BTreeSet<String>,
    has_searched: bool,
}

/// What tells the user's files from those of a worker, the agent that Foreman has started.
#[derive(Clone)]
struct SupervisedRun {
    /// The commit that the work is measured from. A later one may be a worker's.
    base: CommitId,
    /// The files that were work already at the start, by their paths from the root.
    earlier_work: BTreeSet<PathBuf>,
    /// The environment files that the user had not committed, each with its text at the start. An
    /// earlier worker may have changed or deleted them.
    users_files: Vec<(PathBuf, String)>,
}

/// What git knows of an environment file.
#[derive(Default)]
struct GitFacts {
    committed_text: Option<String>,
    /// Whether the file is meant to be published: an agent has written it as a part of its work.
    is_for_publishing: bool,
}

impl EnvSecrets {
    /// The number of directory entries for a search that takes a few milliseconds.
    pub const QUICK: usize = 5000;
    pub const WHOLE: usize = usize::MAX;

    /// For a folder, which need be no checkout. Nothing is known until [`Self::learn`] is called.
    pub fn of_folder(root: &Path) -> Self {
        Self {
            root: root.canonicalize().unwrap_or_else(|_| root.into()),
            ..Self::default()
        }
    }

    /// For the checkout of a run.
    pub fn of_run(repo: &Repo) -> Result<Self> {
        let objects = repo.objects()?;
        let paths_between = |old, new| -> Result<BTreeSet<PathBuf>> {
            let changes = objects.changes(old, new)?;
            Ok(changes.iter().map(|it| it.relative_path().into()).collect())
        };
        let committed = objects.tree_of(&repo.base)?;
        let users = paths_between(&committed, &repo.start_tree)?;
        let env_files = users.iter().filter(|path| secrets::is_env_file(path));
        let users_files = env_files.filter_map(|path| {
            let entry = objects.entry(&repo.start_tree, path.as_os_str().as_encoded_bytes());
            let text = objects.text(entry.filter(|it| it.is_file()))?;
            Some((repo.checkout.root.join(path), text))
        });
        let run = SupervisedRun {
            users_files: users_files.collect(),
            base: repo.base.clone(),
            earlier_work: &paths_between(&repo.start_tree, &repo.opened.tree)? - &users,
        };
        Ok(Self {
            run: Some(run),
            ..Self::of_folder(&repo.checkout.root)
        })
    }

    /// Has `files` read too, wherever they are.
    pub fn include(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        let files = files.into_iter().filter_map(|it| it.canonicalize().ok());
        self.files.extend(files);
    }

    /// Searches up to `max_entries` directory entries for more files, reads all files, and returns
    /// every secret that is known by now.
    pub fn learn(&mut self, max_entries: usize) -> Vec<String> {
        let mut found = env_files::below(&self.root, max_entries);
        if !self.has_searched {
            found.extend(env_files::above(&self.root));
        }
        self.include(found);
        self.read_files();
        // JSON cannot hold such a path. The next search finds it again.
        self.files.retain(|file| file.to_str().is_some());
        self.has_searched = true;
        self.known()
    }

    pub fn known(&self) -> Vec<String> {
        self.secrets.iter().cloned().collect()
    }

    fn read_files(&mut self) {
        let on_disk = self.files.iter();
        let on_disk = on_disk.filter_map(|path| Some((path.clone(), env_files::read(path)?)));
        let at_the_start = self.run.iter().flat_map(|run| run.users_files.clone());
        let mut files = Vec::new();
        for (path, text) in on_disk.chain(at_the_start) {
            let mut values = secrets::in_env_file(&text);
            values.retain(|it| !self.secrets.contains(it) && !self.harmless.contains(it));
            files.push((path, text, values));
        }
        // Most searches find nothing new, and need not open a repository.
        if files.iter().all(|(_, _, values)| values.is_empty()) {
            return;
        }
        let (mut candidates, mut public_text) = (Vec::new(), String::new());
        for (path, text, values) in files {
            let facts = self.ask_git(&path).unwrap_or_default();
            public_text.extend(facts.committed_text);
            if !facts.is_for_publishing {
                candidates.extend(values);
            } else if self.has_searched {
                // An agent often writes an example and copies it to `.env`. At the first search, it
                // may as well be a real `.env` that was copied to the example.
                public_text.push_str(&text);
            }
        }
        for value in candidates {
            if value.lines().all(|line| public_text.contains(line)) {
                self.harmless.insert(value);
            } else {
                self.secrets.insert(value);
            }
        }
    }

    /// Asks the repository that `file` is in, which may be a nested one. `None` if there is none.
    fn ask_git(&self, file: &Path) -> Option<GitFacts> {
        trust_any_owner();
        let repository = git2::Repository::discover(file.parent()?).ok()?;
        let root = repository.workdir()?.canonicalize().ok()?;
        let path = file.strip_prefix(&root).ok()?;
        let run = self.run.as_ref().filter(|_| root == self.root);
        let revision = run.map_or("HEAD", |run| run.base.as_str());
        let committed = repository
            .revparse_single(revision)
            .and_then(|commit| commit.peel_to_tree()?.get_path(path))
            .and_then(|entry| repository.find_blob(entry.id()));
        let is_new_and_private = committed.is_err() && secrets::is_private(path);
        let is_an_agents = match run {
            Some(run) => self.has_searched || run.earlier_work.contains(path),
            // The person may edit files too while their agent works, so only an example counts.
            None => self.has_searched && secrets::is_example(path),
        };
        let is_ignored = repository.is_path_ignored(path).unwrap_or(true);
        Some(GitFacts {
            committed_text: committed.ok().map(|it| env_files::decode(it.content())),
            is_for_publishing: is_an_agents && !is_ignored && !is_new_and_private,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_user_keeps_private_is_learnt_and_it_is_not_forgotten() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs_err::write(dir.path().join(name), text).unwrap();
        let repository = git2::Repository::init(dir.path()).unwrap();
        write(".gitignore", ".env\n");
        write(".env.example", "B_KEY=Zq7Xk29Lm40b\n");
        write("prod.env", "C_KEY=Zq7Xk29Lm40c\n");
        let mut index = repository.index().unwrap();
        index.add_all(["*"], Default::default(), None).unwrap();
        let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
        let author = git2::Signature::now("A", "a@example.com").unwrap();
        let head = Some("HEAD");
        let committed = repository.commit(head, &author, &author, "Start", &tree, &[]);
        committed.unwrap();

        write(".env", "B_KEY=Zq7Xk29Lm40b\nD_KEY=Zq7Xk29Lm40d\n");
        write("prod.env", "C_KEY=Zq7Xk29Lm40c\nE_KEY=Zq7Xk29Lm40e\n");
        let mut secrets = EnvSecrets::of_folder(dir.path());
        let mut learn = || {
            let mut learnt = secrets.learn(EnvSecrets::QUICK);
            // The directories above are not the test's own.
            learnt.retain(|it| it.starts_with("Zq7Xk29Lm40") && it.len() == 12);
            learnt
        };
        assert_eq!(learn(), ["Zq7Xk29Lm40d", "Zq7Xk29Lm40e"]);

        write(".env.example", "F_KEY=Zq7Xk29Lm40f\n");
        write(".env", "F_KEY=Zq7Xk29Lm40f\nG_KEY=Zq7Xk29Lm40g\n");
        assert_eq!(learn(), ["Zq7Xk29Lm40d", "Zq7Xk29Lm40e", "Zq7Xk29Lm40g"]);
    }
}
