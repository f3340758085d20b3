//! Foreman's descendants. Agents give each tool its own session, so a signal to a group misses
//! them; instead Foreman adopts orphans, and ends whatever is below it that nothing waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Long enough for git to remove its lock files, and short enough for a cancel's 7.5 seconds.
const GRACE: Duration = Duration::from_millis(700);
const PATIENCE: Duration = Duration::from_secs(3);

static FAMILY: Mutex<Family> = Mutex::new(Family {
    awaited: BTreeSet::new(),
    inherited: BTreeSet::new(),
    services: BTreeSet::new(),
});

struct Family {
    /// Children that some part of Foreman waits for.
    awaited: BTreeSet<u32>,
    /// Children of the shell that became Foreman by `exec`. They are not Foreman's to end.
    inherited: BTreeSet<u32>,
    services: BTreeSet<u32>,
}

/// While this lives, a sweep spares the child and its descendants.
#[derive(Debug)]
pub(super) struct TrackedChild(pub u32);

impl Drop for TrackedChild {
    fn drop(&mut self) {
        reaper().awaited.remove(&self.0);
    }
}

fn reaper() -> MutexGuard<'static, Family> {
    FAMILY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds the lock over the spawn, so that no sweep sees the child before it is known.
pub(super) fn spawn<C>(
    start: impl FnOnce() -> io::Result<(C, u32)>,
) -> io::Result<(C, TrackedChild)> {
    let mut reaper = reaper();
    let (child, pid) = start()?;
    reaper.awaited.insert(pid);
    Ok((child, TrackedChild(pid)))
}

/// Runs a short, trusted program to its end.
pub fn output(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    output_to(command, input, Stdio::piped())
}

pub fn output_to(command: &mut Command, input: &[u8], stdout: Stdio) -> io::Result<Output> {
    // Its own group, so that Ctrl-C reaches Foreman alone and the work can still be saved.
    command
        .stdin(Stdio::piped())
        .stdout(stdout)
        .stderr(Stdio::piped())
        .process_group(0);
    let (mut child, _awaited) = spawn(|| {
        command
            .spawn()
            .map(|child| (child.id(), child))
            .map(|(id, child)| (child, id))
    })?;
    let stdin = child.stdin.take();
    std::thread::scope(|scope| {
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
        reaper().inherited = descendants(&BTreeSet::new()).into_keys().collect();
        // A worker that waits for its own daemon to be gone would wait for ever on a zombie.
        let mut exits = signal(SignalKind::child())?;
        tokio::spawn(async move {
            loop {
                tokio::time::timeout(Duration::from_secs(1), exits.recv())
                    .await
                    .ok();
                let reaper = reaper();
                while let Some(pid) = peek().ok().and_then(|status| status.pid()) {
                    if reaper.awaited.contains(&pid.as_raw().cast_unsigned())
                        || waitpid(pid, None).is_err()
                    {
                        break;
                    }
                }
            }
        });
    }
    Ok(())
}

/// Spares what is running now, such as a database that `setup` started, until the run is over.
pub fn keep_as_services() {
    let running = descendants(&BTreeSet::new());
    reaper().services.extend(running.into_keys());
}

/// Ends every descendant that nothing waits for.
pub async fn kill_orphans() {
    end_descendants(true).await;
}

/// Ends every descendant, at the end of a run.
pub async fn kill_all() {
    end_descendants(false).await;
}

async fn end_descendants(spare_awaited: bool) {
    let began = Instant::now();
    let mut asked = BTreeSet::new();
    while began.elapsed() < PATIENCE {
        if !signal_descendants(spare_awaited, began.elapsed() >= GRACE, &mut asked) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tracing::warn!("a process that the worker started could not be ended");
}

/// Returns whether any descendant was still alive.
fn signal_descendants(spare_awaited: bool, force: bool, asked: &mut BTreeSet<u32>) -> bool {
    let reaper = reaper();
    let mut spared = reaper.inherited.clone();
    if spare_awaited {
        spared.extend(reaper.awaited.iter().chain(&reaper.services));
    }
    let mut alive = false;
    for (id, status) in descendants(&spared) {
        let pid = Pid::from_raw(id.cast_signed());
        if status != ProcessStatus::Zombie {
            alive = true;
            if force || asked.insert(id) {
                kill(
                    pid,
                    if force {
                        Signal::SIGKILL
                    } else {
                        Signal::SIGTERM
                    },
                )
                .ok();
            }
        } else if !reaper.awaited.contains(&id) {
            // A process whose first thread has ended shows as a zombie while the others run on.
            kill(pid, Signal::SIGKILL).ok();
            alive |= waitpid(pid, Some(WaitPidFlag::WNOHANG)).is_ok();
        }
    }
    alive
}

/// A child that has ended, which is left as it is. An error when there is no child.
#[cfg(target_os = "linux")]
fn peek() -> nix::Result<nix::sys::wait::WaitStatus> {
    nix::sys::wait::waitid(
        nix::sys::wait::Id::All,
        WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT,
    )
}

fn descendants(spared: &BTreeSet<u32>) -> BTreeMap<u32, ProcessStatus> {
    // Reading every process takes milliseconds, and usually there is no child at all.
    #[cfg(target_os = "linux")]
    if peek().is_err() {
        return BTreeMap::new();
    }
    let Ok(mut system) = System::new() else {
        return BTreeMap::new();
    };
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let mut children = BTreeMap::<u32, Vec<_>>::new();
    for (pid, process) in system
        .processes()
        .iter()
        .filter(|(pid, _)| !spared.contains(&pid.as_u32()))
    {
        if let Some(parent) = process.parent() {
            children
                .entry(parent.as_u32())
                .or_default()
                .push((pid.as_u32(), process.status()));
        }
    }
    let mut found = BTreeMap::new();
    let mut parents = vec![std::process::id()];
    while let Some(parent) = parents.pop() {
        for (pid, status) in children.remove(&parent).unwrap_or_default() {
            found.insert(pid, status);
            parents.push(pid);
        }
    }
    found
}
