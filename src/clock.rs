//! Time that stands still while Foreman is suspended.
//!
//! Every time limit on a coding agent, a check or a whole run goes by this clock. Otherwise Ctrl-Z,
//! or a laptop or virtual machine that sleeps, would look like a program that has been silent all
//! that time.
//!
//! Tests of the whole binary supply the time, so that they need not sit through it. They name a file
//! in the variable `FOREMAN_TEST_CLOCK`. Each line of that file moves the clock ahead by so many
//! seconds, and while the variable is set, every [`pause`] is short.

use std::{
    path::PathBuf,
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

/// How often a background thread reads the clock, to show that Foreman is running.
const TICK: Duration = Duration::from_millis(100);
/// If the clock has not been read for this long, no thread of Foreman was running.
const LONGEST_GAP: Duration = Duration::from_millis(700);

/// A pause in a test takes this many times less.
const TEST_SPEED_UP: u32 = 50;

static TEST_CLOCK_FILE: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("FOREMAN_TEST_CLOCK").map(PathBuf::from));

static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| {
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(TICK);
            now();
        }
    });
    Mutex::new(Clock::new(Instant::now()))
});

/// How far this clock is behind the system's.
struct Clock {
    last_read: Instant,
    suspended: Duration,
}

impl Clock {
    fn new(system: Instant) -> Self {
        Self {
            last_read: system,
            suspended: Duration::ZERO,
        }
    }

    /// This clock's time when the system's is `system`. A long gap since the last read counts as
    /// suspension, less the one tick that would have passed anyway.
    fn read(&mut self, system: Instant) -> Instant {
        let gap = system - self.last_read;
        if gap > LONGEST_GAP {
            self.suspended += gap - TICK;
        }
        self.last_read = system;
        system - self.suspended
    }
}

/// The time, less all that Foreman has spent suspended. Compare it only with other times from this
/// module.
pub fn now() -> Instant {
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    clock.read(Instant::now()) + skipped_by_a_test()
}

/// The sum of the seconds in the test's file, which is zero outside a test.
fn skipped_by_a_test() -> Duration {
    let Some(file) = &*TEST_CLOCK_FILE else {
        return Duration::ZERO;
    };
    // The file does not exist until the test first moves the clock.
    let lines = std::fs::read_to_string(file).unwrap_or_default();
    let seconds = lines.lines().filter_map(|line| line.parse::<u64>().ok());
    Duration::from_secs(seconds.sum())
}

/// How long to pause where Foreman waits of its own accord, as it does before a retry. That is
/// `usual`, except in a test. It is not for a limit on anything else, which a test must not shorten.
pub fn pause(usual: Duration) -> Duration {
    if TEST_CLOCK_FILE.is_some() {
        usual / TEST_SPEED_UP
    } else {
        usual
    }
}

/// The pause before the first retry of a request to GitHub or a model. Each later one is twice as
/// long.
pub fn first_back_off() -> Duration {
    pause(Duration::from_millis(500))
}

pub fn since(earlier: Instant) -> Duration {
    now().saturating_duration_since(earlier)
}

pub fn until(later: Instant) -> Duration {
    later.saturating_duration_since(now())
}

pub async fn sleep_until(time: Instant) {
    // Tokio's timer runs on during a suspension, so it may wake before this clock has got there.
    while now() < time {
        // One long sleep would miss a test's moving the clock.
        tokio::time::sleep(until(time).min(TICK)).await;
    }
}

/// Runs `work` until `deadline`, and returns `None` if the deadline comes first.
pub async fn timeout_at<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    // The work is polled first, so a result that is ready wins over a deadline that has passed.
    tokio::select! {
        biased;
        result = work => Some(result),
        () = sleep_until(deadline) => None,
    }
}

/// Runs `work` for at most `limit`, and returns `None` if that is not enough.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    timeout_at(now() + limit, work).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_counts_as_one_tick() {
        let start = Instant::now();
        let mut clock = Clock::new(start);
        assert_eq!(clock.read(start + TICK * 3), start + TICK * 3);
        let woken = start + Duration::from_secs(3600);
        assert_eq!(clock.read(woken), start + TICK * 4);
        assert_eq!(clock.read(woken + TICK), start + TICK * 5);
    }
}
