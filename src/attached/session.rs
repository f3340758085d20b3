//! Keeps what Foreman knows of one session of a person's own agent, between two of its events.
//!
//! Each event is a new `foreman hook` process, and several may run at once. They share one
//! directory for the session, in the user's state directory, with a JSON file that is read and
//! written under a lock. It names the run of the person's latest request.

use std::{
    fs::{DirBuilder, File},
    io::{self, Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    hook_event::{AgentMode, HookAnswer},
    open_run::OpenRun,
};
use crate::{policy::Notice, settings::user_dirs, temp_dir};

/// How long an unused session is kept. An agent that is killed closes no session, so old ones have
/// to be cleared.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// The clean copy of the project is large, and can be made again, so it is cleared sooner.
const ROOM_KEPT_FOR: Duration = Duration::from_secs(12 * 3600);
/// The directory, in a session's own, of the clean copy in which `verify` runs.
pub const ROOM_DIR: &str = "room";
const STATE_FILE: &str = "state.json";

/// The directory of one session. It holds the person's message and the project's secrets
/// unredacted, so only its owner can enter it.
#[derive(Clone)]
pub struct AgentSession {
    dir: PathBuf,
}

/// All that the next event needs beside the run's timeline, its record of events.
#[derive(Default, Serialize, Deserialize)]
pub struct SessionState {
    /// The run of the latest request, until it ends.
    pub run: Option<OpenRun>,
    /// What Foreman last told the agent. Some agents report that as a new request, as Gemini CLI
    /// 0.72.0 does, and it must not begin a run.
    pub own_message: Option<String>,
    /// The agent's id for the turn of the latest event.
    pub turn: Option<String>,
    /// The agent's mode at the latest event. It is `None` until the first request.
    pub mode: Option<AgentMode>,
    /// Whether the person has been shown a warning, about a problem of Foreman's own, in this
    /// session.
    has_warned: bool,
}

impl AgentSession {
    /// The session that the agent calls `id`. Its directory may not exist yet.
    pub fn named(id: &str) -> Result<Self> {
        let state = user_dirs::state_dir().context("there is no home directory: set HOME")?;
        // The id is the agent's, and need not be safe as a file's name, so 12 bytes of its hash
        // stand in.
        let name = hex::encode(&Sha256::digest(id)[..12]);
        Ok(Self {
            dir: state.join("sessions").join(name),
        })
    }

    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

    /// Creates the session's directory if it is missing. Each new session also clears the old ones.
    pub fn create(&self) -> Result<()> {
        if !self.exists() {
            self.remove_old_sessions();
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.dir)?;
        }
        Ok(())
    }

    pub fn remove(&self) -> Result<()> {
        // This takes longest, and an agent may not wait for it. With the state's file still there,
        // what is left is cleared later.
        temp_dir::remove(&self.dir.join(ROOM_DIR))?;
        Ok(temp_dir::remove(&self.dir)?)
    }

    /// The session's directory, in which its runs keep their git directories.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Reads the state, applies `change`, and writes it back. The lock is held meanwhile, so
    /// `change` must be quick.
    pub fn update<T>(&self, change: impl FnOnce(&mut SessionState) -> T) -> Result<T> {
        let mut options = File::options();
        let mut file = options
            .read(true)
            .write(true)
            .create(true)
            .open(self.dir.join(STATE_FILE))?;
        file.lock()?;
        let mut before = Vec::new();
        file.read_to_end(&mut before)?;
        let mut state = SessionState::parse(&before);
        let result = change(&mut state);
        let after = serde_json::to_vec(&state)?;
        // The file is rewritten in place, since the lock is on this file and not on its name.
        if after != before {
            file.rewind()?;
            file.write_all(&after)?;
            file.set_len(after.len() as u64)?;
        }
        Ok(result)
    }

    /// Clears the sessions that have not been used for [`KEPT_FOR`]. A failure only leaves them
    /// for the next time, and must not hold up the person's request.
    fn remove_old_sessions(&self) {
        // The very first session has no directory to look in.
        let Some(Ok(sessions)) = self.dir.parent().map(Path::read_dir) else {
            return;
        };
        for session in sessions {
            if let Err(error) = session.and_then(|session| remove_if_old(&session.path())) {
                tracing::debug!("an old session may be left: {error}");
            }
        }
    }
}

fn remove_if_old(session: &Path) -> io::Result<()> {
    let changed_at = fs_err::metadata(session.join(STATE_FILE))?.modified()?;
    // A time in the future has no age, and so is not old.
    let age = changed_at.elapsed().unwrap_or_default();
    if age > ROOM_KEPT_FOR {
        temp_dir::remove(&session.join(ROOM_DIR))?;
    }
    if age > KEPT_FOR {
        temp_dir::remove(session)?;
    }
    Ok(())
}

impl SessionState {
    /// Reads the content of the state's file, which is empty in a new session.
    fn parse(json: &[u8]) -> Self {
        if json.is_empty() {
            return Self::default();
        }
        // A hook may have been killed while it wrote. Starting afresh loses one run, where an error
        // would silence Foreman for the rest of the session.
        serde_json::from_slice(json).unwrap_or_else(|error| {
            tracing::debug!("the session's state is damaged, and starts afresh: {error}");
            Self::default()
        })
    }

    pub fn is_planning(&self) -> bool {
        self.mode == Some(AgentMode::Planning)
    }

    /// Makes the answer that gives `message` to the agent and shows `notice` to the person. A
    /// warning is left out if the person has had one in this session.
    pub fn answer(&mut self, message: Option<String>, notice: Option<Notice>) -> HookAnswer {
        if message.is_some() {
            self.own_message.clone_from(&message);
        }
        let notice = match notice {
            Some(Notice::Always(line)) => Some(line),
            Some(Notice::Warning(line)) if !self.has_warned => {
                self.has_warned = true;
                Some(line)
            }
            Some(Notice::Warning(_)) | None => None,
        };
        HookAnswer { message, notice }
    }
}
