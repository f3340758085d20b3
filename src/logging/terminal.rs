//! Writes progress to the terminal on a thread of its own.
//!
//! A write blocks if it goes to a pipe that nobody reads, or to a terminal after Ctrl-S. Here that
//! blocks only the writing thread, and the run goes on being supervised. All of Foreman's stderr
//! goes through one queue, which keeps it in order.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, Once, PoisonError},
    time::Duration,
};

/// The most writes that may wait. Beyond this the oldest are dropped: a run's events are still in
/// its timeline file, and its warnings in `debug.log`.
const MAX_WAITING: usize = 4096;
/// A reader that takes nothing for this long is not waited for.
const PATIENCE: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    waiting: VecDeque::new(),
    is_writing: false,
    is_stalled: false,
});
/// Signalled when a write is queued or has ended.
static CHANGED: Condvar = Condvar::new();
/// Starts the writing thread, at the first write.
static STARTED: Once = Once::new();

/// What is still to be written, in order.
struct Queue {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    is_writing: bool,
    /// Whether the write under way has already outlasted a [`flush`], so that the next need not
    /// wait.
    is_stalled: bool,
}

/// Has `write` run after all earlier writes, and returns at once.
pub fn enqueue(write: impl FnOnce() + Send + 'static) {
    STARTED.call_once(|| _ = std::thread::spawn(write_for_ever));
    let mut queue = queue();
    if queue.waiting.len() == MAX_WAITING {
        queue.waiting.pop_front();
    }
    queue.waiting.push_back(Box::new(write));
    CHANGED.notify_all();
}

/// Queues a line for stderr. A failure is ignored, since a closed terminal is no reason to end a
/// run.
pub fn eprint(line: &str) {
    let line = format!("{line}\n");
    enqueue(move || _ = io::stderr().write_all(line.as_bytes()));
}

/// Waits until all is written, or the reader has stopped taking any.
pub fn flush() {
    let mut queue = queue();
    while (queue.is_writing || !queue.waiting.is_empty()) && !queue.is_stalled {
        let waited = CHANGED.wait_timeout(queue, PATIENCE);
        let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        queue = woken;
        queue.is_stalled = wait.timed_out();
    }
}

fn write_for_ever() {
    let mut locked = queue();
    loop {
        let Some(write) = locked.waiting.pop_front() else {
            locked = CHANGED.wait(locked).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        locked.is_writing = true;
        // The write may block, and others must be able to add to the queue meanwhile.
        drop(locked);
        write();
        locked = queue();
        locked.is_writing = false;
        locked.is_stalled = false;
        CHANGED.notify_all();
    }
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}
