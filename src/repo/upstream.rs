//! Follows the branch that the work is meant for, and how much of it the work has merged.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::{merged_base::MergedBase, store::Store};
use crate::model::{CommitId, TreeId};

/// Only Foreman names the tip, so that no commit of the worker's can pass for one of that branch.
#[derive(Default)]
pub struct Upstream(Mutex<UpstreamState>);

/// What is known so far.
#[derive(Default)]
struct UpstreamState {
    tip: Option<CommitId>,
    merged: Option<MergedBase>,
}

impl Upstream {
    pub fn tip(&self) -> Option<CommitId> {
        self.state().tip.clone()
    }

    /// The store must be able to read `tip`.
    pub fn set_tip(&self, tip: CommitId) {
        self.state().tip = Some(tip);
    }

    /// As of the last capture.
    pub(super) fn merged(&self) -> Option<MergedBase> {
        self.state().merged.clone()
    }

    /// If the history cannot be read, nothing counts as merged, and every change as the worker's.
    pub(super) fn follow(&self, store: &Store, start: (&CommitId, &TreeId), head: &CommitId) {
        let merged = self.merged_by(store, start, head);
        self.state().merged = merged.unwrap_or_else(|error| {
            tracing::debug!("cannot tell what {head} has merged: {error:#}");
            None
        });
    }

    fn merged_by(
        &self,
        store: &Store,
        start: (&CommitId, &TreeId),
        head: &CommitId,
    ) -> Result<Option<MergedBase>> {
        let Some(tip) = self.tip().filter(|tip| tip != start.0) else {
            return Ok(None);
        };
        let commit = store.objects()?.merge_base(head, &tip)?;
        match self.merged() {
            Some(known) if known.commit == commit => Ok(Some(known)),
            _ => MergedBase::new(store, start, commit),
        }
    }

    fn state(&self) -> MutexGuard<'_, UpstreamState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
