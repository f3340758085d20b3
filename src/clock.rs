//! Time that stands still while Foreman is suspended.
//!
//! Every limit on a worker, a check or a run goes by this clock. Otherwise Ctrl-Z, or a laptop or
//! virtual machine that sleeps, would look like a program that has been silent all that time.

use std::{
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

const TICK: Duration = Duration::from_millis(100);
/// If the clock has not been read for this long, no thread of Foreman was running.
const LONGEST_GAP: Duration = Duration::from_millis(700);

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

    fn read(&mut self, system: Instant) -> Instant {
        let gap = system - self.last_read;
        if gap > LONGEST_GAP {
            self.suspended += gap - TICK;
        }
        self.last_read = system;
        system - self.suspended
    }
}

/// Compare it only with other times from this module.
pub fn now() -> Instant {
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    clock.read(Instant::now())
}

pub fn since(earlier: Instant) -> Duration {
    now().saturating_duration_since(earlier)
}

pub fn until(later: Instant) -> Duration {
    later.saturating_duration_since(now())
}

pub async fn sleep_until(time: Instant) {
    while now() < time {
        tokio::time::sleep(until(time)).await;
    }
}

/// `None` if `deadline` comes first.
pub async fn timeout_at<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        result = work => Some(result),
        () = sleep_until(deadline) => None,
    }
}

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
