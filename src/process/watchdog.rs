//! A second process, which ends Foreman's descendants if Foreman is killed before it can.
//!
//! Foreman starts its own binary again as the *watchdog*, and holds a pipe to it. If the pipe
//! closes before Foreman has said that it is done, it was killed, and an agent may be left running
//! and spending money.
//!
//! When Foreman dies its descendants go to another parent, so the watchdog knows them in two other
//! ways: from its latest look at the process table, and by a variable that they inherit.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, PipeWriter, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::{Mutex, OnceLock, PoisonError, mpsc},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::table::ProcessTable;

/// The hidden subcommand of `foreman` that runs [`watch`].
pub const COMMAND: &str = "watchdog";
/// The environment variable that marks the descendants of one Foreman.
const VARIABLE: &str = "FOREMAN_PROCESS_TREE";
/// How often the watchdog reads the process table while Foreman lives.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The time between SIGTERM and SIGKILL, which is long enough for git to remove its lock files.
const GRACE: Duration = Duration::from_millis(500);
/// How long the watchdog goes on sending signals before it gives up.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The line that Foreman writes to the pipe as it exits.
const DONE: &str = "done";

/// The value of [`VARIABLE`] in all that this Foreman starts.
static TREE_ID: OnceLock<String> = OnceLock::new();
/// The pipe to the watchdog's stdin.
static PIPE: Mutex<Option<PipeWriter>> = Mutex::new(None);

/// What the watchdog knows of a Foreman that was killed.
pub struct Killed {
    /// When it was last seen running.
    pub alive_at: SystemTime,
    /// The last line that it gave to [`pass_on`].
    pub line: Option<String>,
}

/// Starts the watchdog.
///
/// Call it before Foreman adopts orphans, that is, becomes the new parent of each descendant whose
/// own parent exits (`PR_SET_CHILD_SUBREAPER` in prctl(2)). Otherwise the watchdog would stay among
/// its descendants after it forks.
pub fn start() -> Result<()> {
    // The first process of a container takes all others with it when it dies (pid_namespaces(7)),
    // so it needs no watchdog.
    if std::process::id() == 1 {
        return Ok(());
    }
    let id = TREE_ID.get_or_init(|| uuid::Uuid::new_v4().to_string());
    let (reader, writer) = io::pipe()?;
    // The wait is short, since the watchdog forks into the background. It needs `TMPDIR` to remove
    // the temporary files of a killed Foreman.
    let status = Command::new(std::env::current_exe()?)
        .args([COMMAND, &std::process::id().to_string(), id])
        .env_clear()
        .env("TMPDIR", std::path::absolute(std::env::temp_dir())?)
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // In a group of its own, it is spared by a signal to Foreman's group.
        .process_group(0)
        .status()?;
    ensure!(status.success(), "the watchdog ended with {status}");
    *PIPE.lock().unwrap_or_else(PoisonError::into_inner) = Some(writer);
    Ok(())
}

/// Lets the watchdog exit, once Foreman has ended its descendants itself.
pub fn stop() {
    if let Some(mut pipe) = PIPE.lock().unwrap_or_else(PoisonError::into_inner).take() {
        // This fails only if the watchdog is gone already.
        writeln!(pipe, "{DONE}").ok();
    }
}

/// Gives the watchdog one `line` of text, which [`watch`] returns if Foreman is killed.
pub fn pass_on(line: &str) {
    if let Some(pipe) = &mut *PIPE.lock().unwrap_or_else(PoisonError::into_inner) {
        // This fails only if the watchdog is gone already.
        writeln!(pipe, "{line}").ok();
    }
}

/// Makes `command` and all that it starts known to the watchdog.
pub(super) fn mark(command: &mut Command) {
    command.envs(TREE_ID.get().map(|id| (VARIABLE, id)));
}

/// The watchdog's own work. It returns when `foreman` has exited, with `Some` if it was killed.
/// The caller then tidies up after it.
///
/// `foreman` is Foreman's process id, and `tree_id` is its value of [`VARIABLE`].
pub fn watch(foreman: u32, tree_id: &str) -> Result<Option<Killed>> {
    #[cfg(target_os = "linux")]
    {
        // This forks into the background and moves to `/`. It keeps stdin, which is the pipe.
        nix::unistd::daemon(false, true)?;
        // Under a name of its own, `killall foreman` spares it (`PR_SET_NAME` in prctl(2)).
        nix::sys::prctl::set_name(c"fm-watchdog")?;
    }
    let (sender, lines) = mpsc::channel();
    // The channel closes with the pipe.
    std::thread::spawn(move || {
        let mut lines = io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let mut watched = Watched::default();
    let mut killed = Killed {
        alive_at: SystemTime::now(),
        line: None,
    };
    loop {
        match lines.recv_timeout(LOOK_EVERY) {
            Ok(line) if line == DONE => return Ok(None),
            Ok(line) => killed.line = Some(line),
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                killed.alive_at = SystemTime::now();
                watched.update(&ProcessTable::read(), [foreman]);
            }
        }
    }
    watched.end_all(&format!("{VARIABLE}={tree_id}"));
    Ok(Some(killed))
}

/// The ids of the processes that have been seen below Foreman, each with its start time.
///
/// The time keeps a later process with the same id from being killed.
#[derive(Default)]
struct Watched(BTreeMap<u32, u64>);

impl Watched {
    /// Forgets the processes that have ended, and adds all that are below the rest or below
    /// `parents`.
    fn update(&mut self, table: &ProcessTable, parents: impl IntoIterator<Item = u32>) {
        self.0
            .retain(|pid, started| table.start_time(*pid) == Some(*started));
        let roots: Vec<_> = self.0.keys().copied().chain(parents).collect();
        // The empty set says that no descendant is spared.
        self.add(table, table.descendants(roots, &BTreeSet::new()));
    }

    fn add(&mut self, table: &ProcessTable, mut pids: BTreeSet<u32>) {
        // The watchdog must not end itself.
        pids.remove(&std::process::id());
        for pid in pids {
            self.0.extend(table.start_time(pid).map(|at| (pid, at)));
        }
    }

    /// Ends the watched processes, and those whose environment has `assignment`, which is
    /// `NAME=value`.
    fn end_all(&mut self, assignment: &str) {
        let began = Instant::now();
        while began.elapsed() < KILL_TIMEOUT {
            // The table is read in each round, since a process may start others as it is ended.
            let table = ProcessTable::read_with_environments();
            self.add(&table, table.with_variable(assignment));
            self.update(&table, []);
            let signal = if began.elapsed() < GRACE {
                Signal::SIGTERM
            } else {
                Signal::SIGKILL
            };
            let alive: Vec<_> = self.0.keys().filter(|it| !table.is_zombie(**it)).collect();
            if alive.is_empty() {
                return;
            }
            for pid in alive {
                // It may have exited since the table was read.
                kill(Pid::from_raw(pid.cast_signed()), signal).ok();
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
