//! Finds and ends Foreman's descendants.
//!
//! Agents give each tool its own session, so a signal to a process group misses them. Foreman is a
//! subreaper instead: it adopts orphans, and can end whatever is below it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use tokio_util::sync::CancellationToken;

use super::{table::ProcessTable, watchdog};

/// The time between SIGTERM and SIGKILL. Long enough for git to remove its lock files, and short
/// enough for the 7.5 seconds that a cancelled workflow has.
const GRACE: Duration = Duration::from_millis(700);
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const STOP_CHECK: Duration = Duration::from_millis(50);

static KNOWN: Mutex<KnownProcesses> = Mutex::new(KnownProcesses {
    tracked: BTreeSet::new(),
    inherited: BTreeSet::new(),
    services: BTreeSet::new(),
});

/// The descendants that are not orphans, by process id.
struct KnownProcesses {
    /// Children that some part of Foreman waits for.
    tracked: BTreeSet<u32>,
    /// Children of the shell that became Foreman by `exec`. They are never Foreman's to end.
    inherited: BTreeSet<u32>,
    /// What `setup` left running.
    services: BTreeSet<u32>,
}

/// Which descendants to end.
#[derive(Clone, Copy, PartialEq)]
enum KillScope {
    Orphans,
    All,
}

/// A child that Foreman waits for. While this lives, [`kill_orphans`] spares it and its descendants.
#[derive(Debug)]
pub(super) struct TrackedChild(u32);

impl TrackedChild {
    pub(super) fn pid(&self) -> u32 {
        self.0
    }
}

impl Drop for TrackedChild {
    fn drop(&mut self) {
        known().tracked.remove(&self.0);
    }
}

fn known() -> MutexGuard<'static, KnownProcesses> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `start`, which returns a new child and its id. The lock is held meanwhile, so that the
/// child is never taken for an orphan.
pub(super) fn spawn<C>(
    start: impl FnOnce() -> io::Result<(C, u32)>,
) -> io::Result<(C, TrackedChild)> {
    let mut known = known();
    let (child, pid) = start()?;
    known.tracked.insert(pid);
    Ok((child, TrackedChild(pid)))
}

/// Runs a short, trusted program to its end.
pub fn output(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    output_to(command, input, Stdio::piped(), None)
}

/// As [`output`], with a choice of where stdout goes. `stop` kills the program.
pub fn output_to(
    command: &mut Command,
    input: &[u8],
    stdout: Stdio,
    stop: Option<&CancellationToken>,
) -> io::Result<Output> {
    if stop.is_some_and(CancellationToken::is_cancelled) {
        return Err(io::ErrorKind::Interrupted.into());
    }
    // Its own group, so that Ctrl-C reaches Foreman alone and the work can still be saved.
    command
        .stdin(Stdio::piped())
        .stdout(stdout)
        .stderr(Stdio::piped())
        .process_group(0);
    watchdog::mark(command);
    let (mut child, _tracked) = spawn(|| {
        let child = command.spawn()?;
        let pid = child.id();
        Ok((child, pid))
    })?;
    let stdin = child.stdin.take();
    let group = Pid::from_raw(child.id().cast_signed());
    std::thread::scope(|scope| {
        let (_is_running, exit) = mpsc::channel::<()>();
        if let Some(stop) = stop {
            scope.spawn(move || {
                while exit.recv_timeout(STOP_CHECK) == Err(mpsc::RecvTimeoutError::Timeout) {
                    if stop.is_cancelled() {
                        killpg(group, Signal::SIGTERM).ok();
                    }
                }
            });
        }
        // A program that stops reading says why in its exit status.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}

/// Call once, inside the runtime, before any child is started.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::prctl;
        use tokio::signal::unix::{SignalKind, signal};

        prctl::set_child_subreaper(true)?;
        // Keeps Foreman's environment in /proc from a worker that shares its account.
        prctl::set_dumpable(false)?;
        known().inherited = descendants(&BTreeSet::new()).into_keys().collect();
        let mut exits = signal(SignalKind::child())?;
        tokio::spawn(async move {
            loop {
                tokio::time::timeout(Duration::from_secs(1), exits.recv())
                    .await
                    .ok();
                reap_zombies();
            }
        });
    }
    Ok(())
}

/// A worker that waits for its own daemon to be gone would wait for ever on a zombie.
#[cfg(target_os = "linux")]
fn reap_zombies() {
    let known = known();
    while let Some(pid) = peek_at_exited_child().ok().and_then(|status| status.pid()) {
        let is_tracked = known.tracked.contains(&pid.as_raw().cast_unsigned());
        if is_tracked || waitpid(pid, None).is_err() {
            break;
        }
    }
}

/// Spares what is running now, such as a database that `setup` started, until the run is over.
pub fn keep_as_services() {
    let running = descendants(&BTreeSet::new());
    known().services.extend(running.into_keys());
}

/// Ends every descendant that nothing waits for.
pub async fn kill_orphans() {
    end_descendants(KillScope::Orphans).await;
}

/// Ends every descendant, at the end of a run.
pub async fn kill_all() {
    end_descendants(KillScope::All).await;
}

async fn end_descendants(scope: KillScope) {
    let began = Instant::now();
    let mut signalled = BTreeMap::new();
    while began.elapsed() < KILL_TIMEOUT {
        let signal = if began.elapsed() < GRACE {
            Signal::SIGTERM
        } else {
            Signal::SIGKILL
        };
        if !signal_descendants(scope, signal, &mut signalled) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::warn!("a process that the worker started could not be ended");
}

/// Sends `signal` to each descendant that has not had it. Returns whether any was still alive.
fn signal_descendants(
    scope: KillScope,
    signal: Signal,
    signalled: &mut BTreeMap<u32, Signal>,
) -> bool {
    let known = known();
    let mut spared = known.inherited.clone();
    if scope == KillScope::Orphans {
        spared.extend(known.tracked.iter().chain(&known.services));
    }
    let mut any_alive = false;
    for (id, is_zombie) in descendants(&spared) {
        let pid = Pid::from_raw(id.cast_signed());
        if !is_zombie {
            any_alive = true;
            if signalled.insert(id, signal) != Some(signal) {
                tracing::debug!(pid = id, "killing with {signal}");
                kill(pid, signal).ok();
            }
        } else if !known.tracked.contains(&id) {
            // A process whose first thread has ended shows as a zombie while the others run on.
            kill(pid, Signal::SIGKILL).ok();
            any_alive |= waitpid(pid, Some(WaitPidFlag::WNOHANG)).is_ok();
        }
    }
    any_alive
}

/// A child that has exited, which is left unreaped. An error when there is no child at all.
#[cfg(target_os = "linux")]
fn peek_at_exited_child() -> nix::Result<nix::sys::wait::WaitStatus> {
    use nix::sys::wait::{Id, waitid};

    waitid(
        Id::All,
        WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT,
    )
}

/// Every process below Foreman, except those in `spared` and what is below them. With
/// each goes whether it is a zombie.
fn descendants(spared: &BTreeSet<u32>) -> BTreeMap<u32, bool> {
    // Reading every process takes milliseconds, and usually there is no child at all.
    #[cfg(target_os = "linux")]
    if peek_at_exited_child().is_err() {
        return BTreeMap::new();
    }
    let table = ProcessTable::read();
    let found = table.descendants([std::process::id()], spared).into_iter();
    found.map(|pid| (pid, table.is_zombie(pid))).collect()
}
