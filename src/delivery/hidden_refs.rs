//! Keeps data from one run for a later one, in the repository on GitHub, under `refs/foreman/`.
//!
//! Each of these refs names a commit that has one file and no parent. Only someone with write
//! access can change one. It is neither a branch nor a tag, so a clone does not fetch it, and a push
//! to it starts no workflow.

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::{error::RemoteError, remote::Remote};
use crate::{
    model::CommitId,
    process::ExecEnv,
    repo::{Checkout, Git},
    temp_dir::TempDir,
};

const NAMESPACE: &str = "refs/foreman";
const FILE_NAME: &str = "data";

/// The refs of Foreman's own on GitHub. Every method blocks.
///
/// git runs in an empty repository, and not in the checkout, whose configuration the coding agent
/// may have changed.
pub struct HiddenRefs<'a> {
    remote: &'a Remote,
    git: Git,
    _dir: TempDir,
}

impl<'a> HiddenRefs<'a> {
    pub fn open(checkout: &Checkout, remote: &'a Remote) -> Result<Self> {
        let dir = TempDir::new("refs")?;
        let exec = ExecEnv::inheriting(|name| name.starts_with("GIT_") && name != "GIT_EXEC_PATH");
        let mut git = Git::new(&exec, dir.path())?
            .env("GIT_DIR", dir.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        // With a fixed date, the same data always makes the same commit.
        for role in ["AUTHOR", "COMMITTER"] {
            git = git
                .env(&format!("GIT_{role}_NAME"), "Foreman")
                .env(&format!("GIT_{role}_EMAIL"), "foreman@example.invalid")
                .env(&format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z");
        }
        let format = format!("--object-format={}", checkout.object_format);
        git.text(&["init", "--quiet", "--bare", "--template=", &format])?;
        Ok(Self {
            remote,
            git,
            _dir: dir,
        })
    }

    /// Keeps `data` in `folder`, under the id of its commit, and returns that id.
    pub fn add(&self, folder: &str, data: &[u8]) -> Result<CommitId> {
        let commit = self.commit(data)?;
        self.push(commit.as_str(), &format!("{folder}/{commit}"))?;
        Ok(commit)
    }

    /// Reads what [`Self::add`] has kept. The id is a hash of the data, so nobody can swap that.
    pub fn get(&self, folder: &str, id: &CommitId) -> Result<Vec<u8>> {
        let fetched = self.fetch(&format!("{folder}/{id}"))?;
        ensure!(fetched == *id, "its ref has been moved");
        self.data_of(id)
    }

    /// Keeps `data` under `name`, in place of what was there.
    pub fn write(&self, name: &str, data: &[u8]) -> Result<()> {
        self.push(self.commit(data)?.as_str(), name)
    }

    /// What is kept under `name`, if anything.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        if !self.exists(name)? {
            return Ok(None);
        }
        self.data_of(&self.fetch(name)?).map(Some)
    }

    /// Deletes `name`, if it exists.
    pub fn delete(&self, name: &str) -> Result<()> {
        if self.exists(name)? {
            self.push("", name)?;
        }
        Ok(())
    }

    fn exists(&self, name: &str) -> Result<bool> {
        let listed = self.run(&["ls-remote"], &format!("{NAMESPACE}/{name}"));
        Ok(!listed.map_err(RemoteError::with_fetch_advice)?.is_empty())
    }

    fn commit(&self, data: &[u8]) -> Result<CommitId> {
        let write = |args: &[&str], input: &[u8]| -> Result<String> {
            let id = self.git.run_with_stdin(args, input)?;
            Ok(id.trim().to_str_lossy().into_owned())
        };
        let blob = write(&["hash-object", "-w", "--stdin"], data)?;
        let entry = format!("100644 blob {blob}\t{FILE_NAME}\n");
        let tree = write(&["mktree"], entry.as_bytes())?;
        write(&["commit-tree", &tree], b"Keep data for a later run\n").map(CommitId::new)
    }

    fn data_of(&self, commit: &CommitId) -> Result<Vec<u8>> {
        let object = format!("{commit}:{FILE_NAME}");
        Ok(self.git.bytes(&["cat-file", "blob", &object])?)
    }

    /// Points `name` at `source`. An empty `source` deletes it.
    fn push(&self, source: &str, name: &str) -> Result<()> {
        let refspec = format!("{source}:{NAMESPACE}/{name}");
        self.run(&["push", "--porcelain", "--force"], &refspec)
            .map_err(RemoteError::with_push_advice)?;
        Ok(())
    }

    fn fetch(&self, name: &str) -> Result<CommitId> {
        let name = format!("{NAMESPACE}/{name}");
        self.run(&["fetch", "--quiet", "--no-tags"], &name)
            .map_err(RemoteError::with_fetch_advice)
            .with_context(|| format!("cannot fetch {name}"))?;
        Ok(CommitId::new(self.git.text(&["rev-parse", "FETCH_HEAD"])?))
    }

    /// Runs the git `command` with GitHub's address and `refspec`.
    fn run(&self, command: &[&str], refspec: &str) -> Result<Vec<u8>, RemoteError> {
        let args = [command, &[&self.remote.url, refspec]].concat();
        self.remote
            .run_with_retries(&self.git, &args, RemoteError::is_worth_retrying)
    }
}
