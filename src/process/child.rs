//! A running program that is not trusted to read, to stop writing, or to close its pipes.

use std::{
    io,
    os::{
        fd::AsFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    process::{Command, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdout},
    sync::mpsc,
};

use super::{
    Tail,
    reaper::{self, TrackedChild},
};
use crate::model::Exit;

const CHUNK: usize = 64 * 1024;
/// The most that a pipe can hold. Anything beyond it was written by a survivor, after the exit.
const PIPE_CAPACITY: usize = 1024 * 1024;

pub struct Child {
    process: tokio::process::Child,
    awaited: Option<TrackedChild>,
    stdin: Option<mpsc::UnboundedSender<Vec<u8>>>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exit: Option<Exit>,
}

pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes after all that the program itself wrote.
    Exited(Exit),
}

pub struct Captured {
    pub exit: Exit,
    pub stdout: Tail,
    /// Both streams, in the order that they arrived.
    pub all: Tail,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // SAFETY: `detach` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(detach) };
        let (mut process, awaited) = reaper::spawn(|| {
            let process = tokio::process::Command::from(command).spawn()?;
            let pid = process.id().ok_or(io::ErrorKind::NotFound)?;
            Ok((process, pid))
        })?;
        let (stdin, mut queued) = mpsc::unbounded_channel::<Vec<u8>>();
        let mut pipe = process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(async move {
            while let Some(bytes) = queued.recv().await {
                if pipe.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        });
        let (stdout, stderr) = (
            Pipe::new(process.stdout.take()),
            Pipe::new(process.stderr.take()),
        );
        Ok(Self {
            process,
            awaited: Some(awaited),
            stdin: Some(stdin),
            stdout,
            stderr,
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
        let exit = loop {
            if let Some(exit) = self.exit {
                break exit;
            }
            tokio::select! {
                length = self.stdout.read() => return Output::Stdout(&self.stdout.buffer[..length]),
                length = self.stderr.read() => return Output::Stderr(&self.stderr.buffer[..length]),
                status = self.process.wait() => self.exit = Some(match status.map(|status| (status.code(), status.signal())) {
                    Ok((Some(code), _)) => Exit::Code(code),
                    Ok((_, signal)) => Exit::Signal(signal.unwrap_or_default()),
                    Err(_) => Exit::Signal(0),
                }),
            }
        };
        if let Some(bytes) = self.stdout.leftover() {
            Output::Stdout(bytes)
        } else if let Some(bytes) = self.stderr.leftover() {
            Output::Stderr(bytes)
        } else {
            Output::Exited(exit)
        }
    }

    /// Sends `input`, and reads until the program exits or has been silent for `silence`.
    pub async fn capture(&mut self, input: &str, silence: Duration) -> Captured {
        self.send(input.into());
        self.close_stdin();
        let (mut stdout, mut all) = (Tail::default(), Tail::default());
        loop {
            match tokio::time::timeout(silence, self.next()).await {
                Ok(Output::Stdout(bytes)) => {
                    stdout.push(bytes);
                    all.push(bytes);
                }
                Ok(Output::Stderr(bytes)) => all.push(bytes),
                Ok(Output::Exited(exit)) => return Captured { exit, stdout, all },
                Err(_) => {
                    return Captured {
                        exit: Exit::Hung,
                        stdout,
                        all,
                    };
                }
            }
        }
    }

    /// Reads on after the program has exited, for as long as a descendant writes.
    pub async fn discard_output(mut self) {
        self.awaited = None;
        loop {
            tokio::select! {
                _ = self.stdout.read() => {}
                _ = self.stderr.read() => {}
            }
        }
    }

    /// Ends the program and all that it left behind, giving them a moment to clean up.
    pub async fn end_with_descendants(mut self) {
        self.awaited = None;
        reaper::kill_orphans().await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (Some(TrackedChild(pid)), None) = (&self.awaited, self.exit) {
            killpg(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

/// Without a terminal, a program cannot wait for ever on a password prompt.
fn detach() -> io::Result<()> {
    nix::unistd::setsid()?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
    Ok(())
}

struct Pipe<R> {
    reader: Option<R>,
    buffer: Vec<u8>,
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

    /// Never returns once the pipe is closed.
    async fn read(&mut self) -> usize {
        if let Some(reader) = &mut self.reader {
            match reader.read(&mut self.buffer).await {
                Ok(length @ 1..) => return length,
                _ => self.reader = None,
            }
        }
        std::future::pending().await
    }

    /// What is already in the pipe. A descendant may hold it open, so this does not wait.
    fn leftover(&mut self) -> Option<&[u8]> {
        let reader = self
            .reader
            .as_ref()
            .filter(|_| self.read_after_exit < PIPE_CAPACITY)?;
        let length = nix::unistd::read(reader, &mut self.buffer)
            .ok()
            .filter(|length| *length > 0)?;
        self.read_after_exit += length;
        Some(&self.buffer[..length])
    }
}
