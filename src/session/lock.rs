//! Keeps a checkout to one run at a time.

use anyhow::{Result, anyhow};
use fs_err::File;

use crate::repo::Checkout;

/// Held for the length of a run. Two workers in one checkout would each be credited with the
/// other's work. The system releases it if Foreman is killed.
pub struct CheckoutLock {
    pub checkout: Checkout,
    _file: File,
}

impl CheckoutLock {
    pub fn acquire(checkout: Checkout) -> Result<Self> {
        let file = File::create(checkout.lock_file())?;
        file.file().try_lock().map_err(|_| {
            anyhow!("another Foreman is running in this checkout: wait for it, or use `git worktree add`")
        })?;
        Ok(Self {
            checkout,
            _file: file,
        })
    }
}
