//! A running program that is not trusted to read, to stop writing, or to close its pipes.
//!
//! The coding agent, the project's commands that install (`setup`) and test (`verify`), and other
//! long programs each run as a [`Child`]. None of its calls can be held up by what the program
//! does: input is queued, output comes in chunks, and an exit is noticed even while a background
//! process keeps the pipes open.

use std::{
    io,
    os::{
        fd::AsFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::mpsc,
};

use super::{
    reaper::{self, TrackedChild},
    tail::Tail,
    watchdog,
};
use crate::{clock, model::Exit};

/// A variable that is set for every [`Child`].
///
/// Foreman also has plugins that run inside an agent. They see it, and stay silent in an agent that
/// Foreman itself has started.
pub const SUPERVISED: &str = "FOREMAN_SUPERVISED";
/// The most bytes that one read of a pipe takes.
const CHUNK: usize = 64 * 1024;
/// The most bytes that a pipe can hold by default (`pipe-max-size` in pipe(7)).
///
/// Anything beyond it was written by a descendant, after the program's exit.
const CAPACITY: usize = 1024 * 1024;

/// An agent, `verify` or another long program. Dropping it kills its process group.
pub struct Child {
    process: tokio::process::Child,
    pid: u32,
    /// Keeps the program from being ended as an orphan, a process that no part of Foreman waits
    /// for. It is `None` once nothing waits for it.
    tracked: Option<TrackedChild>,
    /// The queue of input, until stdin is closed.
    stdin: Option<mpsc::UnboundedSender<Vec<u8>>>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exit: Option<Exit>,
}

/// The next thing that a child did.
pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// The program has ended. This comes after all that the program itself wrote.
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
    /// Starts `command` in a session of its own, with pipes for its input and output.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let command_line = command_line(&command);
        command
            .env(SUPERVISED, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // The watchdog is a second process, which ends the program if Foreman is killed.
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

    /// Queues `bytes` for stdin, and never waits.
    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(stdin) = &self.stdin {
            // A program that has stopped reading shows that by what it does next.
            stdin.send(bytes).ok();
        }
    }

    /// Closes stdin, once all that is queued has been written.
    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Waits for the next output, or for the exit. If the future is dropped, nothing is lost.
    pub async fn next(&mut self) -> Output<'_> {
        let exit = match self.exit {
            Some(exit) => exit,
            None => tokio::select! {
                length = self.stdout.read() => return Output::Stdout(self.stdout.bytes(length)),
                length = self.stderr.read() => return Output::Stderr(self.stderr.bytes(length)),
                status = self.process.wait() => {
                    // If the wait itself fails, the program counts as killed, by no known signal.
                    let exit = status.map_or(Exit::Signal(0), exit_of);
                    tracing::debug!(pid = self.pid, "exited: {exit:?}");
                    *self.exit.insert(exit)
                }
            },
        };
        // The end of the pipes is not waited for, since a descendant may hold them open for ever.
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

    /// Does the same as [`Child::capture`], and also shows `watch` all of stdout as it comes.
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

    /// Reads and drops output for ever, after the program itself has exited.
    ///
    /// A server that it left running would otherwise block on a full pipe, or get `SIGPIPE` from a
    /// closed one (pipe(7)).
    pub async fn discard_output(mut self) {
        self.tracked = None;
        loop {
            tokio::select! {
                _ = self.stdout.read() => {}
                _ = self.stderr.read() => {}
            }
        }
    }

    /// Ends the program and all that it left behind, giving them a moment to clean up. Every other
    /// orphan ends with them.
    pub async fn end_with_descendants(mut self) {
        self.tracked = None;
        reaper::kill_orphans().await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.tracked.is_some() && self.exit.is_none() {
            tracing::debug!(pid = self.pid, "killing the process group");
            // The group may have ended by itself meanwhile.
            killpg(Pid::from_raw(self.pid.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

/// One of a child's output pipes, which its descendants may keep open after it has exited.
struct Pipe<R> {
    /// The reading end, until it is closed.
    reader: Option<R>,
    buffer: Vec<u8>,
    /// How many bytes have been read since the program exited.
    read_after_exit: usize,
}

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self {
            reader,
            buffer: vec![0; CHUNK],
            read_after_exit: 0,
        }
    }

    /// Waits for output, and returns its length. Never returns once the pipe is closed.
    async fn read(&mut self) -> usize {
        if let Some(reader) = &mut self.reader {
            match reader.read(&mut self.buffer).await {
                Ok(length @ 1..) => return length,
                _ => self.reader = None,
            }
        }
        std::future::pending().await
    }

    /// The bytes of the last read, given the `length` that it returned.
    fn bytes(&self, length: usize) -> &[u8] {
        &self.buffer[..length]
    }

    /// What is already in the pipe, without waiting for more. It stops at [`CAPACITY`], so that a
    /// descendant that goes on writing cannot hide the exit.
    fn read_after_exit(&mut self) -> Option<&[u8]> {
        if self.read_after_exit >= CAPACITY {
            return None;
        }
        let reader = self.reader.as_ref()?;
        // tokio has made the pipe non-blocking, so an empty one fails with `EAGAIN` (pipe(7)).
        let length = nix::unistd::read(reader, &mut self.buffer)
            .ok()
            .filter(|length| *length > 0)?;
        self.read_after_exit += length;
        Some(self.bytes(length))
    }
}

/// The program and its arguments, for the log. The environment is left out, since it holds keys.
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

/// Runs in the new process, just before the program does.
fn detach() -> io::Result<()> {
    // A new session has no terminal (setsid(2)), so the program cannot wait for ever on a password
    // prompt.
    nix::unistd::setsid()?;
    // The kernel then signals the program if Foreman dies (`PR_SET_PDEATHSIG` in prctl(2)).
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
    Ok(())
}
