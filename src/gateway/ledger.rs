//! Counts a run's tokens by role.
//!
//! The gateway, the proxy that agents call their models through, adds each reply's tokens from a
//! thread of its own. The supervisor, which is the loop that drives the run, adds those of
//! Foreman's own calls. Each new total, and each failure of an agent's provider, is queued as an
//! event for the supervisor to record.
//!
//! The worker does the job, the verifier reviews the work, and the judge answers yes/no questions
//! about the run. The writer words the message that sends a worker back to work.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use tokio::sync::mpsc;

use crate::model::{Actor, Event, ProviderError, Role, TokenCount, TurnId};

/// The run's account of tokens. Every run has one, with or without a gateway.
pub struct Ledger {
    /// The setting `max-tokens`.
    limit: Option<u64>,
    count: Mutex<TokenCount>,
    /// The number of the latest turn, from a prompt to its reply. A call does not say which turn it
    /// belongs to.
    turn: AtomicU64,
    /// Each open call of the worker holds a clone, so the count of references shows whether there
    /// is one.
    worker_calls: Arc<()>,
    /// The same for the verifier.
    verifier_calls: Arc<()>,
    sender: mpsc::UnboundedSender<Event>,
    receiver: tokio::sync::Mutex<mpsc::UnboundedReceiver<Event>>,
}

impl Ledger {
    pub fn new(limit: Option<u64>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            limit,
            count: Mutex::default(),
            turn: AtomicU64::default(),
            worker_calls: Arc::default(),
            verifier_calls: Arc::default(),
            sender,
            receiver: receiver.into(),
        }
    }

    /// Sets the turn that failed calls are reported for, from here on.
    pub fn begin_turn(&self, turn: TurnId) {
        self.turn.store(turn.0, Ordering::Relaxed);
    }

    /// Adds a call whose usage is known.
    pub fn add(&self, role: Role, tokens: u64) {
        self.change(|count| count.add(role, tokens));
    }

    /// Adds a call that used at least `tokens`, because it was cut off or never gave its last
    /// count.
    pub fn add_at_least(&self, role: Role, tokens: u64) {
        self.change(|count| {
            count.add(role, tokens);
            count.unknown_calls += 1;
        });
    }

    /// Passes on that a model call failed, if it was the worker's or the verifier's.
    ///
    /// A judge's errors are in its own results, and say nothing of the worker.
    pub fn report(&self, role: Role, error: ProviderError) {
        tracing::debug!("a call of the {role} failed: {}", error.message);
        if matches!(role, Role::Worker | Role::Verifier) {
            let turn = TurnId(self.turn.load(Ordering::Relaxed));
            let by = Actor { role, turn };
            self.send(Event::ProviderFailed { by, error });
        }
    }

    /// Marks a call as open for as long as the result lives.
    pub(super) fn open_call(&self, role: Role) -> Option<Arc<()>> {
        self.calls_of(role).cloned()
    }

    /// Whether the agent in `role` has a call open, so that its silence is no hang.
    pub fn is_awaiting_a_reply(&self, role: Role) -> bool {
        self.calls_of(role)
            .is_some_and(|calls| Arc::strong_count(calls) > 1)
    }

    /// What the open calls of `role` hold. `None` for a role that is not watched for a hang.
    fn calls_of(&self, role: Role) -> Option<&Arc<()>> {
        match role {
            Role::Worker => Some(&self.worker_calls),
            Role::Verifier => Some(&self.verifier_calls),
            Role::Judge | Role::Writer => None,
        }
    }

    pub fn count(&self) -> TokenCount {
        *self.lock()
    }

    /// Whether the tokens that were counted here have reached the limit.
    pub fn is_spent(&self) -> bool {
        self.limit
            .is_some_and(|limit| self.count().total() >= limit)
    }

    /// Waits for the next count or error. Safe to cancel.
    pub async fn next_event(&self) -> Option<Event> {
        self.receiver.lock().await.recv().await
    }

    /// Changes the count and queues the new total. The event is sent under the lock, so that the
    /// totals arrive in order.
    fn change(&self, change: impl FnOnce(&mut TokenCount)) {
        let mut count = self.lock();
        change(&mut count);
        self.send(Event::TokensCounted(*count));
    }

    fn send(&self, event: Event) {
        // This cannot fail, since the ledger holds the receiver too.
        self.sender.send(event).ok();
    }

    fn lock(&self) -> MutexGuard<'_, TokenCount> {
        self.count.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
