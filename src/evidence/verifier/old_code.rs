//! Gives the verifier, the agent that reviews the work, one command that runs any other on the old
//! code.
//!
//! The command is `on_old_code.sh`. It lies beside the *room*, the clean copy of the project, with both
//! versions of each changed file. Foreman's own runs never use it, so a verifier that damages it, or
//! that is killed while the old code is in place, misleads only itself.

use std::{
    collections::BTreeSet,
    fs::Permissions,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use crate::{
    evidence::{project::Project, room::Room},
    model::TreeId,
    repo::{Change, Entry},
    temp_dir,
};

const NAME: &str = "on-old-code";

/// Writes the command for a room that holds `work`, and returns its path. `rebuilds` are the scripts
/// that build what the project's install builds.
pub fn install(
    project: &Project,
    room: &Room,
    work: &TreeId,
    rebuilds: &[String],
) -> Result<PathBuf> {
    let (repo, dir) = (&project.repo, room.fresh_dir(NAME)?);
    let old_tree = repo.old_tree();
    let mut changes = repo.objects()?.changes(&old_tree, work)?;
    changes.retain(|it| !it.old.into_iter().chain(it.new).any(Entry::is_submodule));

    let rebuilds = rebuilds.iter().map(|script| format!("(\n{script}\n)\n"));
    let rebuild = room.relocation().in_text(&rebuilds.collect::<String>());
    fs::write(dir.join("rebuild"), rebuild)?;
    fs::write(dir.join("root"), room.path().as_os_str().as_bytes())?;
    fs::write(dir.join("changed"), with_nul(&paths_to_replace(&changes)))?;
    fs::write(dir.join("directories"), with_nul(&directories(&changes)))?;
    let command = dir.join(NAME);
    fs::write(&command, include_str!("on_old_code.sh"))?;
    fs::set_permissions(&command, Permissions::from_mode(0o755))?;

    let reversed: Vec<_> = changes.iter().map(Change::reversed).collect();
    for (name, tree, changes) in [("old", &old_tree, &reversed), ("work", work, &changes)] {
        let present = changes.iter().filter(|it| it.new.is_some());
        let files: Vec<_> = present.map(|it| it.relative_path().to_owned()).collect();
        fs::create_dir(dir.join(name))?;
        // git may write the files as the account of the checks.
        project.exec.own(&dir.join(name))?;
        repo.store.check_out(tree, &files, &dir.join(name))?;
    }
    project.exec.own(&dir)?;
    Ok(command)
}

/// Deletes the command, so that no later check can come to depend on it.
pub fn remove(room: &Room) -> Result<()> {
    Ok(temp_dir::remove(&room.scratch_dir().join(NAME))?)
}

/// The changed files, and the bytecode beside them. Python 3.11 reuses the bytecode of a file that was
/// rewritten at the same size in one second.
fn paths_to_replace(changes: &[Change]) -> Vec<PathBuf> {
    let mut paths = BTreeSet::new();
    for path in changes.iter().map(Change::relative_path) {
        paths.insert(path.to_owned());
        if path.extension().is_some_and(|it| it == "py") {
            paths.insert(path.with_file_name("__pycache__"));
        }
    }
    paths.into_iter().collect()
}

/// The directories above the files that only one version has, each before its parent.
fn directories(changes: &[Change]) -> Vec<PathBuf> {
    let in_one_version = changes
        .iter()
        .filter(|it| it.old.is_none() || it.new.is_none());
    let above = in_one_version.flat_map(|it| it.relative_path().ancestors().skip(1));
    let dirs: BTreeSet<_> = above.filter(|dir| *dir != Path::new("")).collect();
    dirs.into_iter().rev().map(Path::to_owned).collect()
}

fn with_nul(paths: &[PathBuf]) -> Vec<u8> {
    let ended = paths
        .iter()
        .map(|path| [path.as_os_str().as_bytes(), b"\0"].concat());
    ended.flatten().collect()
}
