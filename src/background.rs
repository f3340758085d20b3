//! An async runtime on a thread of its own, for Foreman's proxies.
//!
//! The supervisor, the loop that watches a coding agent, runs on a single thread. The proxies that
//! carry an agent's model calls and other traffic run here instead, so that the supervisor's work
//! never delays a request.

use std::{io, net::TcpListener};

use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

/// A running runtime. Dropping it ends every task on it.
pub struct Background {
    handle: Handle,
    _stop: DropGuard,
}

impl Background {
    pub fn start(thread_name: &str) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let stop = CancellationToken::new();
        let background = Self {
            handle: runtime.handle().clone(),
            _stop: stop.clone().drop_guard(),
        };
        std::thread::Builder::new()
            .name(thread_name.into())
            .spawn(move || {
                runtime.block_on(stop.cancelled());
                // Dropping the runtime would wait for its blocking tasks.
                runtime.shutdown_background();
            })?;
        Ok(background)
    }

    pub fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// Turns a bound `listener` into one that a task on this runtime can accept from.
    pub fn adopt(&self, listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
        listener.set_nonblocking(true)?;
        // Tokio registers a socket with the current runtime, which has to be this one.
        let _entered = self.handle.enter();
        tokio::net::TcpListener::from_std(listener)
    }
}
