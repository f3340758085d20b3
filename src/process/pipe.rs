//! The reading end of a child's stdout or stderr.

use std::os::fd::AsFd;

use tokio::io::{AsyncRead, AsyncReadExt};

const CHUNK: usize = 64 * 1024;
/// The most that a pipe can hold. Anything beyond it was written by a descendant, after the exit.
const CAPACITY: usize = 1024 * 1024;

/// One of a child's output pipes, which its descendants may keep open after it has exited.
pub(super) struct Pipe<R> {
    /// `None` once it is closed.
    reader: Option<R>,
    buffer: Vec<u8>,
    read_after_exit: usize,
}

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    pub(super) fn new(reader: Option<R>) -> Self {
        Self {
            reader,
            buffer: vec![0; CHUNK],
            read_after_exit: 0,
        }
    }

    /// Waits for output, and returns its length. Never returns once the pipe is closed.
    pub(super) async fn read(&mut self) -> usize {
        if let Some(reader) = &mut self.reader {
            match reader.read(&mut self.buffer).await {
                Ok(length @ 1..) => return length,
                _ => self.reader = None,
            }
        }
        std::future::pending().await
    }

    /// The bytes of the last read, whose `length` that returned.
    pub(super) fn bytes(&self, length: usize) -> &[u8] {
        &self.buffer[..length]
    }

    /// What is already in the pipe, without waiting for more.
    pub(super) fn read_after_exit(&mut self) -> Option<&[u8]> {
        let reader = self
            .reader
            .as_ref()
            .filter(|_| self.read_after_exit < CAPACITY)?;
        let length = nix::unistd::read(reader, &mut self.buffer)
            .ok()
            .filter(|length| *length > 0)?;
        self.read_after_exit += length;
        Some(self.bytes(length))
    }
}
