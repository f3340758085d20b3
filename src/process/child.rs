//! A running program that is not trusted to read, to stop writing, or to close its pipes.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::mpsc,
};

use super::{
    pipe::Pipe,
    reaper::{self, TrackedChild},
    tail::Tail,
    watchdog,
};
use crate::{clock, model::Exit};

/// Set for every [`Child`]. It silences the hooks of an agent that Foreman itself has started.
pub const SUPERVISED: &str = "FOREMAN_SUPERVISED";

/// An agent, `verify` or another long program. Dropping it kills its process group.
pub struct Child {
    process: tokio::process::Child,
    pid: u32,
    /// `None` once it is left to the reaper.
    tracked: Option<TrackedChild>,
    stdin: Option<mpsc::UnboundedSender<Vec<u8>>>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exit: Option<Exit>,
}

/// The next thing that a child did.
pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes after all that the program itself wrote.
    Exited(Exit),
}

/// How a child ended, with the end of what it printed.
pub struct Captured {
    pub exit: Exit,
    pub stdout: Tail,
    /// Both streams, in the order that they arrived.
    pub all: Tail,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let command_line = command_line(&command);
        command
            .env(SUPERVISED, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        watchdog::mark(&mut command);
        // SAFETY: `detach` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(detach) };
        let spawned = reaper::spawn(|| {
            let process = tokio::process::Command::from(command).spawn()?;
            let pid = process.id().ok_or(io::ErrorKind::NotFound)?;
            Ok((process, pid))
        });
        let (mut process, tracked) =
            spawned.inspect_err(|error| tracing::debug!("cannot spawn {command_line}: {error}"))?;
        let pid = tracked.pid();
        tracing::debug!(pid, "spawned {command_line}");
        let stdin = process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, queued) = mpsc::unbounded_channel();
        tokio::spawn(write_input(stdin, queued));
        Ok(Self {
            stdout: Pipe::new(process.stdout.take()),
            stderr: Pipe::new(process.stderr.take()),
            process,
            pid,
            tracked: Some(tracked),
            stdin: Some(sender),
            exit: None,
        })
    }

    /// Never waits. A program that has stopped reading shows that by what it does next.
    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(stdin) = &self.stdin {
            stdin.send(bytes).ok();
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Output<'_> {
        let exit = match self.exit {
            Some(exit) => exit,
            None => tokio::select! {
                length = self.stdout.read() => return Output::Stdout(self.stdout.bytes(length)),
                length = self.stderr.read() => return Output::Stderr(self.stderr.bytes(length)),
                status = self.process.wait() => {
                    let exit = status.map_or(Exit::Signal(0), exit_of);
                    tracing::debug!(pid = self.pid, "exited: {exit:?}");
                    *self.exit.insert(exit)
                }
            },
        };
        if let Some(bytes) = self.stdout.read_after_exit() {
            Output::Stdout(bytes)
        } else if let Some(bytes) = self.stderr.read_after_exit() {
            Output::Stderr(bytes)
        } else {
            Output::Exited(exit)
        }
    }

    /// Sends `input`, and reads until the program exits or has been silent for `silence`.
    pub async fn capture(&mut self, input: &str, silence: Duration) -> Captured {
        self.capture_and_watch(input, silence, |_| {}).await
    }

    /// As [`Child::capture`], and shows `watch` all of stdout.
    pub async fn capture_and_watch(
        &mut self,
        input: &str,
        silence: Duration,
        mut watch: impl FnMut(&[u8]),
    ) -> Captured {
        self.send(input.into());
        self.close_stdin();
        let mut stdout = Tail::default();
        let mut all = Tail::default();
        let exit = loop {
            match clock::timeout(silence, self.next()).await {
                Some(Output::Stdout(bytes)) => {
                    watch(bytes);
                    stdout.push(bytes);
                    all.push(bytes);
                }
                Some(Output::Stderr(bytes)) => all.push(bytes),
                Some(Output::Exited(exit)) => break exit,
                None => {
                    tracing::debug!(pid = self.pid, "silent for {silence:?}, so taken to hang");
                    break Exit::Hung;
                }
            }
        };
        Captured { exit, stdout, all }
    }

    /// Reads on after the program has exited, for as long as a descendant writes.
    pub async fn discard_output(mut self) {
        self.tracked = None;
        loop {
            tokio::select! {
                _ = self.stdout.read() => {}
                _ = self.stderr.read() => {}
            }
        }
    }

    /// Ends the program and all that it left behind, giving them a moment to clean up.
    pub async fn end_with_descendants(mut self) {
        self.tracked = None;
        reaper::kill_orphans().await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.tracked.is_some() && self.exit.is_none() {
            tracing::debug!(pid = self.pid, "killing the process group");
            killpg(Pid::from_raw(self.pid.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

/// For the log. The environment is left out, since it holds the keys.
fn command_line(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}

async fn write_input(mut stdin: ChildStdin, mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(bytes) = queued.recv().await {
        if stdin.write_all(&bytes).await.is_err() {
            break;
        }
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    match status.code() {
        Some(code) => Exit::Code(code),
        None => Exit::Signal(status.signal().unwrap_or_default()),
    }
}

/// Without a terminal, a program cannot wait for ever on a password prompt.
fn detach() -> io::Result<()> {
    nix::unistd::setsid()?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
    Ok(())
}
