//! Finds and ends Foreman's descendants, and runs short programs such as git.
//!
//! Agents give each tool its own session, so a signal to a process group misses them (seen in
//! Claude Code 2.1.358, Codex 0.177 and others). Foreman is a *subreaper* instead: a process whose
//! parent dies becomes Foreman's child (`PR_SET_CHILD_SUBREAPER` in prctl(2)), so all that a worker
//! (a coding agent) started can be found below Foreman.
//!
//! An *orphan* here is a descendant that no part of Foreman waits for. Orphans are ended after a
//! worker's reply or a check, and all descendants at the end of a run.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    os::unix::process::CommandExt,
    pin::pin,
    process::{Command, Output, Stdio},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use nix::{
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use tokio_util::sync::CancellationToken;

use super::{table::ProcessTable, watchdog};

/// The time between SIGTERM and SIGKILL.
///
/// It is long enough for git to remove its lock files, and short enough for the 7.5 seconds that a
/// cancelled step of a GitHub workflow has (`ProcessInvoker.cs` in actions/runner).
const GRACE: Duration = Duration::from_millis(700);
/// How long Foreman keeps trying to end its descendants.
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
/// How often [`output_to`] looks whether its `stop` has been cancelled.
const STOP_CHECK: Duration = Duration::from_millis(50);
/// How often new descendants are ended while cancelled work winds down.
const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// How long cancelled work is waited for. After that its thread is left behind, since a cancelled
/// step has only seconds.
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);

static KNOWN: Mutex<KnownProcesses> = Mutex::new(KnownProcesses {
    tracked: BTreeSet::new(),
    inherited: BTreeSet::new(),
    services: BTreeSet::new(),
    adopted: BTreeSet::new(),
});

/// The descendants that are not orphans, by process id.
struct KnownProcesses {
    /// Children that some part of Foreman waits for.
    tracked: BTreeSet<u32>,
    /// Children of the shell that became Foreman by `exec`. They are never Foreman's to end.
    inherited: BTreeSet<u32>,
    /// What the project's `setup` or `reset` command left running, such as a database.
    services: BTreeSet<u32>,
    /// Those of `services` that belong to some [`Services`], and not to `setup`.
    adopted: BTreeSet<u32>,
}

impl KnownProcesses {
    /// The processes that are outside `scope`, as is all that is below them.
    fn spared_by(&self, scope: KillScope) -> BTreeSet<u32> {
        let mut spared = self.inherited.clone();
        if scope == KillScope::Orphans {
            spared.extend(self.tracked.iter().chain(&self.services));
        }
        spared
    }
}

/// A process below Foreman.
struct Descendant {
    id: u32,
    /// Whether it has exited, and waits to be collected.
    is_zombie: bool,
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

/// Runs a short, trusted program to its end, with `input` on its stdin.
pub fn output(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    output_to(command, input, Stdio::piped(), None)
}

/// Runs a short, trusted program to its end, with a choice of where stdout goes.
///
/// Once `stop` is cancelled the program is ended, or is not started at all.
pub fn output_to(
    command: &mut Command,
    input: &[u8],
    stdout: Stdio,
    stop: Option<&CancellationToken>,
) -> io::Result<Output> {
    if stop.is_some_and(CancellationToken::is_cancelled) {
        return Err(io::ErrorKind::Interrupted.into());
    }
    // It gets a process group of its own, so that Ctrl-C reaches Foreman alone and the work can
    // still be saved.
    command
        .stdin(Stdio::piped())
        .stdout(stdout)
        .stderr(Stdio::piped())
        .process_group(0);
    // The watchdog is a second process, which ends the program if Foreman is killed.
    watchdog::mark(command);
    let (mut child, _tracked) = spawn(|| {
        let child = command.spawn()?;
        let pid = child.id();
        Ok((child, pid))
    })?;
    let stdin = child.stdin.take();
    let group = Pid::from_raw(child.id().cast_signed());
    std::thread::scope(|scope| {
        // Nothing is sent. The sender is dropped when the program has exited, which ends the loop.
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
        // Input is written from another thread, or the program and Foreman could each wait for the
        // other to read. A program that stops reading says why in its exit status.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })
}

/// Makes Foreman a subreaper. Call it once, inside the runtime, before any child is started.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::prctl;
        use tokio::signal::unix::{SignalKind, signal};

        prctl::set_child_subreaper(true)?;
        // This keeps Foreman's environment in /proc from a worker that shares its account
        // (`PR_SET_DUMPABLE` in prctl(2)).
        prctl::set_dumpable(false)?;
        known().inherited = descendants(&BTreeSet::new())
            .iter()
            .map(|it| it.id)
            .collect();
        let mut exits = signal(SignalKind::child())?;
        tokio::spawn(async move {
            loop {
                // A zombie may be passed over while a tracked child stands before it, and no second
                // signal comes for it. So there is also a look each second.
                tokio::time::timeout(Duration::from_secs(1), exits.recv())
                    .await
                    .ok();
                reap_zombies();
            }
        });
    }
    Ok(())
}

/// Collects the orphans that have exited.
///
/// A worker that waits for its own daemon to be gone would wait for ever on a zombie.
#[cfg(target_os = "linux")]
fn reap_zombies() {
    let known = known();
    while let Some(pid) = peek_at_exited_child().ok().and_then(|status| status.pid()) {
        let is_tracked = known.tracked.contains(&pid.as_raw().cast_unsigned());
        // The exit status of a tracked child belongs to the code that waits for it.
        if is_tracked || waitpid(pid, None).is_err() {
            break;
        }
    }
}

/// Spares what is running now, such as a database that `setup` started, until the run is over.
pub fn keep_as_services() {
    let running = descendants(&BTreeSet::new());
    known().services.extend(running.iter().map(|it| it.id));
}

/// Orphans that are spared until their owner ends them, or the run is over.
#[derive(Default)]
pub struct Services(BTreeSet<u32>);

impl Services {
    /// Takes in every process that is an orphan now.
    pub fn adopt_orphans(&mut self) {
        let mut known = known();
        let orphans = descendants(&known.spared_by(KillScope::Orphans));
        self.0.extend(orphans.iter().map(|it| it.id));
        known.services.extend(&self.0);
        known.adopted.extend(&self.0);
    }

    pub fn are_running(&self) -> bool {
        !self.0.is_empty()
            && descendants(&BTreeSet::new())
                .iter()
                .any(|it| !it.is_zombie && self.0.contains(&it.id))
    }

    /// Ends them, and every other orphan.
    pub async fn end(self) {
        known().services.retain(|id| !self.0.contains(id));
        known().adopted.retain(|id| !self.0.contains(id));
        kill_orphans().await;
    }
}

/// Processes that stand still until this is dropped.
pub struct PausedServices(BTreeSet<u32>);

/// Stops the processes of every [`Services`], and all that they have started.
pub fn pause_services() -> PausedServices {
    let mut paused = PausedServices(BTreeSet::new());
    let adopted = known().adopted.clone();
    if adopted.is_empty() {
        return paused;
    }
    // One may start another before its signal arrives, so this goes on until none is new.
    loop {
        let table = ProcessTable::read();
        // The id of one that has ended may be some other program's by now.
        let own = table.descendants([std::process::id()], &BTreeSet::new());
        let mut all = &adopted & &own;
        all.extend(table.descendants(all.clone(), &BTreeSet::new()));
        let new = &all - &paused.0;
        if new.is_empty() {
            return paused;
        }
        signal_each(&new, Signal::SIGSTOP);
        paused.0.extend(new);
    }
}

impl Drop for PausedServices {
    fn drop(&mut self) {
        signal_each(&self.0, Signal::SIGCONT);
    }
}

fn signal_each(ids: &BTreeSet<u32>, signal: Signal) {
    for id in ids {
        // It may have ended meanwhile.
        kill(Pid::from_raw(id.cast_signed()), signal).ok();
    }
}

/// The resident memory of all that Foreman has started, apart from the services.
pub fn resident_bytes() -> u64 {
    let spared = {
        let known = known();
        &known.inherited | &known.services
    };
    let table = ProcessTable::read_with_memory();
    let started = table.descendants([std::process::id()], &spared);
    started.into_iter().map(|id| table.resident_bytes(id)).sum()
}

/// Ends every descendant that nothing waits for.
pub async fn kill_orphans() {
    end_descendants(KillScope::Orphans).await;
}

/// Ends every descendant, at the end of a run.
pub async fn kill_all() {
    end_descendants(KillScope::All).await;
}

/// Runs blocking `work` off the runtime's thread, which has to stay free to notice a signal.
///
/// A cancel kills every process that Foreman has started, so use this only while no worker runs.
pub async fn interruptible<T: Send + 'static>(
    cancel: &CancellationToken,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // Work that is cancelled midway gets `STOP_TIMEOUT` to wind down, and its result is dropped.
    if !cancel.is_cancelled() {
        let mut work = pin!(crate::util::blocking(work));
        tokio::select! {
            result = &mut work => return result,
            () = cancel.cancelled() => {}
        }
        tokio::select! {
            _ = tokio::time::timeout(STOP_TIMEOUT, work) => {}
            () = keep_killing() => {}
        }
    }
    bail!("the run was cancelled")
}

/// Ends all descendants again and again, and never returns.
///
/// A thread cannot be stopped, and may start another git after the first is killed.
async fn keep_killing() {
    loop {
        kill_all().await;
        tokio::time::sleep(KILL_INTERVAL).await;
    }
}

/// Sends SIGTERM, and after [`GRACE`] SIGKILL, until no process in `scope` is left.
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

/// Sends `signal` to each descendant that has not had it. `signalled` holds the last signal that
/// each was sent, by process id. Returns whether any was still alive.
fn signal_descendants(
    scope: KillScope,
    signal: Signal,
    signalled: &mut BTreeMap<u32, Signal>,
) -> bool {
    let known = known();
    let spared = known.spared_by(scope);
    let mut any_alive = false;
    for Descendant { id, is_zombie } in descendants(&spared) {
        let pid = Pid::from_raw(id.cast_signed());
        if !is_zombie {
            any_alive = true;
            if signalled.insert(id, signal) != Some(signal) {
                tracing::debug!(pid = id, "killing with {signal}");
                // It may have exited meanwhile. One that cannot be signalled is warned of in the
                // end.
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

/// Looks for a child that has exited, and leaves it unreaped (`WNOWAIT` in waitid(2)).
///
/// It fails if there is no child at all.
#[cfg(target_os = "linux")]
fn peek_at_exited_child() -> nix::Result<nix::sys::wait::WaitStatus> {
    use nix::sys::wait::{Id, waitid};

    waitid(
        Id::All,
        WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT,
    )
}

/// Every process below Foreman, except those in `spared` and what is below them.
fn descendants(spared: &BTreeSet<u32>) -> Vec<Descendant> {
    // Reading every process takes milliseconds, and usually there is no child at all.
    #[cfg(target_os = "linux")]
    if peek_at_exited_child().is_err() {
        return Vec::new();
    }
    let table = ProcessTable::read();
    let found = table.descendants([std::process::id()], spared).into_iter();
    found
        .map(|id| Descendant {
            id,
            is_zombie: table.is_zombie(id),
        })
        .collect()
}
