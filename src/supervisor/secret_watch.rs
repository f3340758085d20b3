//! Keeps a run's redactor up to date with the project's environment files.
//!
//! A file can appear or change during the run: the worker fetches it from a vault, or the user
//! rotates a key. Its secrets must be known before the next text is masked.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{repo::EnvSecrets, secrets::Redactor, util::lock};

/// An agent may print thousands of lines, so the searches before them get only this much time, and
/// one part in [`SHARE_OF_THE_RUN`] of the run's.
const FIRST_ALLOWANCE: Duration = Duration::from_millis(100);
const SHARE_OF_THE_RUN: u32 = 100;

/// Searches for new secrets, and teaches them to every clone of the run's redactor.
pub(super) struct SecretWatch {
    secrets: Mutex<EnvSecrets>,
    redactor: Redactor,
    began: Instant,
    /// The time that [`Self::search_if_affordable`] has taken so far.
    spent: Mutex<Duration>,
}

impl SecretWatch {
    pub fn new(secrets: EnvSecrets, redactor: Redactor) -> Self {
        Self {
            secrets: Mutex::new(secrets),
            redactor,
            began: Instant::now(),
            spent: Mutex::default(),
        }
    }

    /// Searches up to `max_entries` directory entries. It blocks meanwhile.
    pub fn search(&self, max_entries: usize) {
        // The search works on a copy, so that a long one does not hold up a quick one.
        let mut secrets = lock(&self.secrets).clone();
        self.redactor.learn(secrets.learn(max_entries));
        *lock(&self.secrets) = secrets;
    }

    /// Makes a quick search, unless those have used up their share of the time.
    pub fn search_if_affordable(&self) {
        let mut spent = lock(&self.spent);
        if *spent < FIRST_ALLOWANCE + self.began.elapsed() / SHARE_OF_THE_RUN {
            let began = Instant::now();
            self.search(EnvSecrets::QUICK);
            *spent += began.elapsed();
        }
    }
}
