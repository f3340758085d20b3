//! What is kept of an agent's session between two events, in the user's state directory.

use std::{
    fs::{DirBuilder, File},
    io::{Read, Seek, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{hook_event::Answer, open_run::OpenRun};
use crate::{policy::Notice, settings::user_dirs, temp_dir};

/// An agent that is killed closes no session.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const STATE_FILE: &str = "state.json";

/// The directory of one session. It is not redacted, so only its owner can enter it.
#[derive(Clone)]
pub struct Session {
    dir: PathBuf,
}

/// All that the next event needs beside the timeline.
#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// That of the latest request, until it ends.
    pub run: Option<OpenRun>,
    /// What Foreman last told the agent, which some agents report as a new request.
    pub own_message: Option<String>,
    /// The agent's id for the turn of the latest event.
    pub turn: Option<String>,
    has_warned: bool,
}

impl Session {
    pub fn named(id: &str) -> Result<Self> {
        let state = user_dirs::state_dir().context("there is no home directory: set HOME")?;
        // The id is the agent's, and need not be a file's name.
        let name = hex::encode(&Sha256::digest(id)[..12]);
        Ok(Self {
            dir: state.join("sessions").join(name),
        })
    }

    pub fn exists(&self) -> bool {
        self.dir.exists()
    }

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
        Ok(temp_dir::remove(&self.dir)?)
    }

    /// For the git stores of its runs.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Holds a lock meanwhile, so `change` must be quick. A state that cannot be read counts as new.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T> {
        let mut options = File::options();
        let mut file = options
            .read(true)
            .write(true)
            .create(true)
            .open(self.dir.join(STATE_FILE))?;
        file.lock()?;
        let mut before = Vec::new();
        file.read_to_end(&mut before)?;
        let mut state = serde_json::from_slice(&before).unwrap_or_default();
        let result = change(&mut state);
        let after = serde_json::to_vec(&state)?;
        if after != before {
            file.rewind()?;
            file.write_all(&after)?;
            file.set_len(after.len() as u64)?;
        }
        Ok(result)
    }

    fn remove_old_sessions(&self) {
        let sessions = self.dir.parent().and_then(|dir| dir.read_dir().ok());
        for session in sessions.into_iter().flatten().flatten() {
            let changed = session
                .path()
                .join(STATE_FILE)
                .metadata()
                .and_then(|it| it.modified());
            if changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                temp_dir::remove(&session.path()).ok();
            }
        }
    }
}

impl State {
    /// The answer that shows `notice`, unless it is a warning and the person has had one.
    pub fn answer(&mut self, message: Option<String>, notice: Option<Notice>) -> Answer {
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
        Answer { message, notice }
    }
}
