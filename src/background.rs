//! An async runtime on a thread of its own, for servers that the supervisor's work must not delay.

use std::{io, net::TcpListener};

use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Dropping it ends every task on it.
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
                runtime.shutdown_background();
            })?;
        Ok(background)
    }

    pub fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.handle.spawn(task);
    }

    /// Makes `listener` ready for a task on this runtime.
    pub fn adopt(&self, listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
        listener.set_nonblocking(true)?;
        let _entered = self.handle.enter();
        tokio::net::TcpListener::from_std(listener)
    }
}
