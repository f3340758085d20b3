//! As it starts, OpenCode adds `$schema` to each of the project's configuration files that has
//! none. That is no part of the job, and the files are protected, so Foreman takes it out again.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::process::{ExecEnv, reaper};

const NAMES: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
const KEY: &str = "\"$schema\"";
const MAX_BYTES: u64 = 1024 * 1024;

/// The files that had no `$schema` before OpenCode started, with their content.
pub(super) struct ProjectConfig {
    files: Vec<(PathBuf, Vec<u8>)>,
    exec: ExecEnv,
}

impl ProjectConfig {
    pub fn read(dir: &Path, exec: &ExecEnv) -> Self {
        let mut files = Vec::new();
        for dir in dir.ancestors() {
            for path in NAMES.map(|name| dir.join(name)) {
                let content = read(&path).filter(|content| !content.contains_str(KEY));
                files.extend(content.map(|content| (path, content)));
            }
            if dir.join(".git").exists() {
                break;
            }
        }
        Self {
            files,
            exec: exec.clone(),
        }
    }

    /// Call it before the first prompt, while every change is OpenCode's own.
    pub fn undo_added_schema(&self) {
        for (path, original) in &self.files {
            if read(path).is_some_and(|content| content.contains_str(KEY)) {
                // As the worker, since the path is the worker's.
                let mut write = self.exec.shell(r#"cat >"$0""#, Path::new("/"));
                let result = reaper::output(write.arg(path), original);
                tracing::debug!(?result, "took `$schema` out of {}", path.display());
            }
        }
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let file = path.symlink_metadata().ok()?;
    (file.is_file() && file.len() <= MAX_BYTES).then(|| fs_err::read(path).ok())?
}
