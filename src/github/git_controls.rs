//! The files that tell git what to run. They are recorded before the worker starts and put back
//! afterwards, so that no later step runs what the worker planted.

use std::{
    ffi::OsString,
    fs::{self, Permissions},
    os::unix::{
        ffi::OsStringExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

const NAMES: [&str; 7] = [
    "config",
    "config.worktree",
    "commondir",
    "gitdir",
    "attributes",
    "alternates",
    "git-rebase-todo",
];

#[derive(Serialize, Deserialize)]
pub struct GitControls(Vec<Control>);

#[derive(Serialize, Deserialize)]
struct Control {
    path: OsString,
    /// `None` for a link.
    mode: Option<u32>,
    content: Vec<u8>,
}

impl GitControls {
    pub fn record(roots: &[PathBuf]) -> Result<Self> {
        let read = |path: PathBuf| {
            let file = path.symlink_metadata()?;
            let (mode, content) = match file.is_symlink() {
                true => (None, fs::read_link(&path)?.into_os_string().into_vec()),
                false => (Some(file.permissions().mode()), fs::read(&path)?),
            };
            Ok(Control {
                path: path.into(),
                mode,
                content,
            })
        };
        // A socket, such as git's own file monitor's, cannot be read or put back.
        find(roots)
            .into_iter()
            .filter(|path| path.is_symlink() || path.is_file())
            .map(read)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn configurations(&self) -> impl Iterator<Item = &Path> {
        self.0
            .iter()
            .filter(|control| control.mode.is_some())
            .map(|control| Path::new(&control.path))
            .filter(|path| path.ends_with("config"))
    }

    /// No process of the worker's may be alive.
    pub fn restore(&self, roots: &[PathBuf]) -> Result<()> {
        find(roots).iter().try_for_each(fs::remove_file)?;
        for Control {
            path,
            mode,
            content,
        } in &self.0
        {
            let path = Path::new(path);
            let Some(dir) = path.parent() else { continue };
            // A link on the way would have root write wherever the worker chose.
            if dir
                .ancestors()
                .take_while(|dir| !roots.iter().any(|root| root == dir))
                .any(Path::is_symlink)
            {
                continue;
            }
            fs::remove_dir_all(path).ok();
            fs::create_dir_all(dir)?;
            match mode {
                Some(mode) => fs::write(path, content)
                    .and_then(|()| fs::set_permissions(path, Permissions::from_mode(*mode)))?,
                None => symlink(OsString::from_vec(content.clone()), path)?,
            }
        }
        Ok(())
    }
}

/// In every git directory under `roots`, those of submodules and nested repositories included.
fn find(roots: &[PathBuf]) -> Vec<PathBuf> {
    let is_control = |entry: &walkdir::DirEntry| {
        let parts: Vec<_> = entry
            .path()
            .iter()
            .skip_while(|part| *part != ".git")
            .collect();
        let is_a_ref = parts.iter().any(|part| *part == "refs")
            && !parts.iter().any(|part| *part == "modules");
        let is_named = NAMES.iter().any(|name| entry.file_name() == *name)
            || parts.iter().any(|part| *part == "hooks");
        !parts.is_empty()
            && (parts.len() == 1 || !entry.file_type().is_file() || (is_named && !is_a_ref))
    };
    let entries = roots
        .iter()
        .flat_map(|root| WalkDir::new(root).follow_root_links(false))
        .flatten();
    entries
        .filter(|entry| !entry.file_type().is_dir() && is_control(entry))
        .map(|entry| entry.path().to_owned())
        .collect()
}
