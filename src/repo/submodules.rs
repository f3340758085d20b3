//! Looks into submodules with libgit2, which runs nothing that their configuration names.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Repository, StatusOptions};

use super::Repo;

impl Repo {
    /// Each changed file in a submodule, and each submodule at a commit that no remote has, with
    /// something that tells one state of it from another.
    pub fn unshared_in_submodules(&self) -> BTreeSet<(String, String)> {
        if self.objects().ok().and_then(|objects| objects.entry(&self.start_tree, ".gitmodules")).is_none() {
            return BTreeSet::new();
        }
        // In the action they are the worker's, and libgit2 would refuse them to root.
        // SAFETY: this sets one flag, and always to the same value.
        unsafe { git2::opts::set_verify_owner_validation(false).ok() };
        let declared = ["config", "--blob", &format!("{}:.gitmodules", self.start_tree), "--get-regexp", r"\.path$"];
        let declared = self.store.git.text(&declared).unwrap_or_default();
        let paths = declared.lines().filter_map(|line| line.split_once(".path ")).map(|(_, path)| path);
        // A submodule that is not checked out holds no work.
        paths.filter_map(|path| self.unshared_in(path).ok()).flatten().collect()
    }

    fn unshared_in(&self, path: &str) -> Result<Vec<(String, String)>> {
        let dir = self.checkout.root.join(path);
        let mut submodule = Repository::open(&dir)?;
        submodule.set_workdir(&dir, false)?;
        let mut options = StatusOptions::new();
        options.include_untracked(true).exclude_submodules(true).update_index(false);
        let mut unshared = Vec::new();
        for status in submodule.statuses(Some(&mut options))?.iter() {
            let name = String::from_utf8_lossy(status.path_bytes()).into_owned();
            let modified = dir.join(&name).symlink_metadata().and_then(|file| file.modified()).ok();
            if !name.contains("__pycache__") {
                unshared.push((format!("{path}/{name}"), format!("{modified:?}")));
            }
        }
        let head = submodule.head()?.peel_to_commit()?.id();
        let mut walk = submodule.revwalk()?;
        walk.push(head)?;
        walk.hide_glob("refs/remotes/*")?;
        unshared.extend(walk.next().map(|_| (path.to_owned(), head.to_string())));
        Ok(unshared)
    }
}
