//! Builds Foreman's own git directory.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, PermissionsExt, chown},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use nix::fcntl::OFlag;

use super::{Checkout, Git, git::fields};
use crate::process::ExecEnv;

/// The settings that decide how a working file becomes a blob.
const CARRIED_OVER: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.checkstat",
];

/// Running tests leaves these behind. Untracked, they are nobody's work.
const DEFAULT_EXCLUDES: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\nnode_modules/\n\
    .DS_Store\n/.claude/worktrees/\n/.claude/settings.local.json\n";

pub(super) struct Store {
    dir: tempfile::TempDir,
    /// On the store alone.
    pub git: Git,
    /// On the store, the working files and Foreman's copy of the index.
    pub on_files: Git,
    /// On the checkout's own git directory, for the few commands that run nothing.
    pub on_checkout: Git,
}

impl Store {
    pub fn create(checkout: &Checkout, reader: &ExecEnv, base: &str) -> Result<Self> {
        let mode = if reader.account.is_some() { 0o750 } else { 0o700 };
        let dir = crate::private_dir("foreman-store-")?;
        let path = dir.path();
        for name in ["objects/info", "refs", "info", "scratch"] {
            fs::create_dir_all(path.join(name))?;
        }
        fs::write(path.join("HEAD"), format!("{base}\n"))?;
        fs::write(path.join("objects/info/alternates"), checkout.common_dir.join("objects").as_os_str().as_bytes())?;
        freeze_configuration(checkout, path)?;
        // The reader has the worker's uid but a group of its own, and only that group gets in.
        chown(path, None, reader.account.map(|account| account.gid))?;
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        reader.own(&path.join("objects"))?;
        reader.own(&path.join("scratch"))?;

        let mut reader = reader.clone();
        reader.env.retain(|name, _| !name.as_bytes().starts_with(b"GIT_") || name == "GIT_EXEC_PATH");
        let bare = Git::new(&reader, path)?
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .config("core.fsmonitor", "false")
            .config("core.hooksPath", "/dev/null");
        let git = bare.clone().env("GIT_DIR", path);
        let on_files = git
            .clone()
            .inside(&checkout.root)
            .env("GIT_WORK_TREE", &checkout.root)
            .env("GIT_INDEX_FILE", path.join("scratch/index"));
        let on_checkout = bare.env("GIT_DIR", &checkout.git_dir);
        let store = Self { dir, git, on_files, on_checkout };
        store.copy_in(&checkout.common_dir.join("shallow"), "shallow")?;
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// A place for a file that git is to create.
    pub fn scratch_file(&self) -> PathBuf {
        self.path().join("scratch").join(uuid::Uuid::new_v4().to_string())
    }

    /// Copies a file of the checkout's `.git` with its time, which git compares with the files'.
    pub fn copy_in(&self, source: &Path, name: impl AsRef<Path>) -> Result<()> {
        let target = self.path().join(name);
        fs::remove_file(&target).ok();
        let Some(mut original) = open_plain_file(source) else { return Ok(()) };
        let mut copy = File::create_new(&target)?;
        io::copy(&mut original, &mut copy).with_context(|| format!("cannot copy {}", source.display()))?;
        Ok(copy.set_modified(original.metadata()?.modified()?)?)
    }
}

/// A worker may have put a link or a pipe where the file was.
fn open_plain_file(path: &Path) -> Option<File> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Ignore rules for Foreman's own output, which `nohup` or a redirection may put in the checkout.
fn own_logs(root: &Path) -> String {
    let logs = ["/proc/self/fd/1", "/proc/self/fd/2"].into_iter().flat_map(fs::read_link);
    logs.filter_map(|log| Some(format!("/{}\n", globset::escape(log.strip_prefix(root).ok()?.to_str()?)))).collect()
}

fn freeze_configuration(checkout: &Checkout, store: &Path) -> Result<()> {
    let mut config = git2::Config::open(&store.join("config"))?;
    config.set_i32("core.repositoryformatversion", 1)?;
    config.set_str("extensions.objectformat", &checkout.object_format)?;
    config.set_str("core.excludesfile", "/dev/null")?;
    config.set_str("core.attributesfile", "/dev/null")?;
    config.set_bool("core.splitindex", false)?;
    config.set_bool("core.untrackedcache", false)?;
    config.set_bool("index.skiphash", true)?;
    config.set_i32("gc.auto", 0)?;
    config.set_str("lfs.storage", &checkout.common_dir.join("lfs").to_string_lossy())?;

    let home = std::env::home_dir().unwrap_or_default();
    let user_dir = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git");
    let (mut ignores, mut attributes) = (user_dir.join("ignore"), user_dir.join("attributes"));
    for entry in fields(&checkout.git.run_with_stdin(&["config", "--list", "-z"], &[])?) {
        let entry = entry.to_str_lossy();
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        let as_path = || value.strip_prefix("~/").map_or(checkout.root.join(value), |rest| home.join(rest));
        let is_filter = key.starts_with("filter.");
        match key {
            "core.excludesfile" => ignores = as_path(),
            "core.attributesfile" => attributes = as_path(),
            // A filter such as git-crypt keeps its state in the checkout's git directory.
            _ if is_filter && !key.starts_with("filter.lfs.") && !key.ends_with(".required") && !value.is_empty() => {
                let git_dir = checkout.git_dir.to_string_lossy().replace('%', "%%");
                config.set_str(key, &format!("export GIT_DIR={}; {value}", shell_words::quote(&git_dir)))?;
            }
            _ if is_filter || CARRIED_OVER.contains(&key) => config.set_str(key, value)?,
            _ => {}
        }
    }
    let litter = format!("{DEFAULT_EXCLUDES}{}", own_logs(&checkout.root));
    for (name, built_in, users) in [("info/exclude", litter.as_str(), ignores), ("info/attributes", "", attributes)] {
        let mut text = built_in.as_bytes().to_vec();
        for mut file in [users, checkout.common_dir.join(name)].iter().flat_map(File::open) {
            file.read_to_end(&mut text)?;
            text.push(b'\n');
        }
        fs::write(store.join(name), text)?;
    }
    Ok(())
}
