//! Measures the runs of `verify`, the user's check command: their number, their time and their
//! memory.
//!
//! The first two are for the report. The memory sets the limit for a *mutant*, a copy of the code
//! with a deliberate fault, which may fill a list for ever. The limit is on resident memory, since
//! the JVM, Node, Go and sanitizers reserve far more address space than they use.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use super::test_run::Obstacle;
use crate::{clock, model::VerifyCost, process::reaper};

/// A limited run may take twice the most that any other took, and this much more. That leaves room
/// for a compiler whose work was cached before, or was too brief to be seen.
const SPARE_BYTES: u64 = 512 << 20;
/// How often the memory of a limited run is read. A loop can fill over a gigabyte in a second.
const LIMITED_INTERVAL: Duration = Duration::from_millis(50);
/// How often the memory of any other run is read. Each look reads the table of processes.
const USUAL_INTERVAL: Duration = Duration::from_millis(250);

/// The one place where runs are counted.
pub struct RunMeter {
    /// False if no run will ever be limited.
    watches_memory: bool,
    /// Whether a run is stopped when it takes far more memory than those that were not limited.
    pub limits_memory: bool,
    readings: Mutex<Readings>,
}

/// What has been measured so far.
#[derive(Default)]
struct Readings {
    cost: VerifyCost,
    /// The most memory that a run without a limit has taken.
    peak_bytes: u64,
}

/// Counts a run when it is dropped, so that one which is given up midway counts too.
struct Stopwatch<'a> {
    meter: &'a RunMeter,
    began: Instant,
}

impl RunMeter {
    pub fn new(watches_memory: bool) -> Self {
        Self {
            watches_memory,
            limits_memory: false,
            readings: Mutex::default(),
        }
    }

    /// Awaits `run`, which is one run of `verify`. It fails only if that passes the memory limit.
    pub async fn measure<T>(&self, run: impl Future<Output = T>) -> Result<T, Obstacle> {
        let _stopwatch = Stopwatch {
            meter: self,
            began: clock::now(),
        };
        tokio::select! {
            result = run => return Ok(result),
            () = self.watch_memory(), if self.watches_memory => {}
        }
        // The command was dropped in the middle, so some of its processes may still be there.
        reaper::kill_orphans().await;
        Err(Obstacle::OutOfMemory)
    }

    /// The runs since the last call.
    pub fn take_cost(&self) -> VerifyCost {
        std::mem::take(&mut self.readings().cost)
    }

    /// Returns once the limit is passed, and so never if there is none.
    async fn watch_memory(&self) {
        if self.limits_memory {
            let limit = self.readings().peak_bytes * 2 + SPARE_BYTES;
            while reaper::resident_bytes() <= limit {
                tokio::time::sleep(LIMITED_INTERVAL).await;
            }
            return;
        }
        loop {
            tokio::time::sleep(USUAL_INTERVAL).await;
            let bytes = reaper::resident_bytes();
            let mut readings = self.readings();
            readings.peak_bytes = readings.peak_bytes.max(bytes);
        }
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let cost = &mut self.meter.readings().cost;
        cost.runs += 1;
        cost.duration_ms += clock::since(self.began).as_millis() as u64;
    }
}
