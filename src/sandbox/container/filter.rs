//! The seccomp filter that confines a coding agent's network in the GitHub Action's container, and
//! Foreman's end of it.
//!
//! The filter is a small BPF program that the kernel runs on each system call (`seccomp(2)`). It
//! suspends a call to `socket` and notifies a [`Listener`], through which Foreman decides what the
//! call returns (`seccomp_unotify(2)`). It also refuses the calls that would get around that.

use std::{
    io,
    mem::offset_of,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, seccomp_data, sock_filter, sock_fprog,
};
use nix::errno::Errno;
use rustix::event::{PollFd, PollFlags, poll};

/// `AUDIT_ARCH_X86_64` of `<linux/audit.h>`.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
/// `AUDIT_ARCH_AARCH64` of `<linux/audit.h>`.
#[cfg(not(target_arch = "x86_64"))]
const ARCHITECTURE: u32 = 0xC000_00B7;
/// `__X32_SYSCALL_BIT`. The calls of x86's x32 mode have this bit, and x86-64's architecture.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;
/// The calls that send on a socket, each with the index of its argument `flags` (`send(2)`).
const SENDING_CALLS: [(libc::c_long, usize); 3] = [
    (libc::SYS_sendto, 3),
    (libc::SYS_sendmsg, 2),
    (libc::SYS_sendmmsg, 3),
];

/// Builds the filter. The first rule that matches a call decides.
pub(super) fn program() -> Program {
    let unsupported = SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
    let (number, args) = (offset_of!(seccomp_data, nr), offset_of!(seccomp_data, args));
    // Each architecture numbers its calls differently, so the rules below would miss another's
    // `socket`.
    let mut program = Program::default()
        .load(offset_of!(seccomp_data, arch) as u32)
        .return_unless_equal(ARCHITECTURE, unsupported)
        .load(number as u32)
        .return_if_at_least(FIRST_FOREIGN_CALL, unsupported)
        // io_uring makes sockets without a system call.
        .return_if_equal(libc::SYS_io_uring_setup as u32, unsupported);
    // TCP Fast Open connects while it sends, which Landlock, by which Foreman closes some ports,
    // may not see.
    let no_fast_open = SECCOMP_RET_ERRNO | libc::EOPNOTSUPP as u32;
    for (call, index_of_flags) in SENDING_CALLS {
        let flags = (args + index_of_flags * size_of::<u64>()) as u32;
        program = program
            .return_if_flag(call as u32, flags, libc::MSG_FASTOPEN as u32, no_fast_open)
            .load(number as u32);
    }
    // Unix and netlink sockets do not leave the machine. Foreman is asked about all others.
    program
        .return_unless_equal(libc::SYS_socket as u32, SECCOMP_RET_ALLOW)
        // The first argument of `socket` is the address family.
        .load(args as u32)
        .return_if_equal(libc::AF_UNIX as u32, SECCOMP_RET_ALLOW)
        .return_if_equal(libc::AF_NETLINK as u32, SECCOMP_RET_ALLOW)
        .finish(SECCOMP_RET_USER_NOTIF)
}

/// Puts this process and its descendants under `program`, and returns the descriptor for a
/// [`Listener`].
///
/// It allocates nothing, so it is safe between fork and exec.
pub(super) fn install(program: &Program) -> io::Result<OwnedFd> {
    // Without this, only a process with `CAP_SYS_ADMIN` may install a filter.
    rustix::thread::set_no_new_privs(true)?;
    let header = program.header();
    let install_with = |flags: libc::c_ulong| {
        // SAFETY: `header` points into `program`, which outlives the call.
        Errno::result(unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &header,
            )
        })
    };
    // The second flag keeps a signal from failing a call that is being answered. Kernels before
    // Linux 5.19 refuse it.
    let fd =
        install_with(SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| install_with(SECCOMP_FILTER_FLAG_NEW_LISTENER))?;
    // SAFETY: the call has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Receives the calls that one installed filter holds up.
pub(super) struct Listener(pub OwnedFd);

/// A call to `socket` that waits for its answer.
pub(super) struct SocketCall {
    /// The kernel's id for the notification, which the answer has to repeat.
    id: u64,
    pub family: i32,
    /// The argument `type`, with flags such as `SOCK_CLOEXEC` in it.
    pub kind: i32,
    pub protocol: i32,
}

impl Listener {
    /// Waits for the next call. Returns `None` once no process has the filter any more.
    pub fn next_call(&self) -> Option<SocketCall> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            if let Err(error) = rustix::io::retry_on_intr(|| poll(&mut waiting, None)) {
                // With no listener the kernel fails each call, so the agent stays confined.
                tracing::debug!("cannot wait for the worker's calls to `socket`: {error}");
                return None;
            }
            // The last process has gone if the listener reports only `POLLHUP`.
            if !waiting[0].revents().contains(PollFlags::IN) {
                return None;
            }
            // SAFETY: it holds only numbers, and the kernel wants them zero.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request takes that type. It fails if the caller has gone meanwhile.
            if unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) }.is_ok() {
                let [family, kind, protocol, ..] = notice.data.args.map(|it| it as i32);
                return Some(SocketCall {
                    id: notice.id,
                    family,
                    kind,
                    protocol,
                });
            }
        }
    }

    /// Makes the call return `socket`, or fail with its error.
    pub fn answer(&self, call: &SocketCall, socket: io::Result<OwnedFd>) {
        if let Err(error) = socket.and_then(|socket| self.give(call, &socket)) {
            let mut response = libc::seccomp_notif_resp {
                id: call.id,
                val: 0,
                error: -error.raw_os_error().unwrap_or(libc::EACCES),
                flags: 0,
            };
            // SAFETY: this request takes that type. It fails if the caller has gone meanwhile.
            unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }.ok();
        }
    }

    /// Copies `socket` into the calling process, as the result of its call.
    /// `SECCOMP_ADDFD_FLAG_SEND` does both in one step, since Linux 5.14.
    fn give(&self, call: &SocketCall, socket: &OwnedFd) -> io::Result<()> {
        let mut addition = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (call.kind & libc::SOCK_CLOEXEC) as u32,
        };
        // SAFETY: this request takes that type.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) }
    }

    /// Makes an `ioctl` on the listener.
    ///
    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> io::Result<()> {
        // SAFETY: the caller vouches for the type.
        let result =
            unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) };
        Errno::result(result)?;
        Ok(())
    }
}

/// A program in classic BPF, which works on one register.
///
/// Each `return_*` method appends a test with its own return, so that a caller has no jumps to
/// count.
#[derive(Default)]
pub(super) struct Program(Vec<sock_filter>);

impl Program {
    /// Loads the 32 bits at `offset` of the call's `seccomp_data` into the register.
    fn load(self, offset: u32) -> Self {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
    }

    /// Returns `result` if the register is `value` and the 32 bits at `offset` have `flag`.
    ///
    /// This may overwrite the register, so the next test has to load it again.
    fn return_if_flag(self, value: u32, offset: u32, flag: u32, result: u32) -> Self {
        // Another value skips the three instructions that follow.
        self.jump(BPF_JEQ, value, 0, 3)
            .load(offset)
            .jump(BPF_JSET, flag, 0, 1)
            .finish(result)
    }

    fn return_if_equal(self, value: u32, result: u32) -> Self {
        self.jump(BPF_JEQ, value, 0, 1).finish(result)
    }

    fn return_unless_equal(self, value: u32, result: u32) -> Self {
        self.jump(BPF_JEQ, value, 1, 0).finish(result)
    }

    fn return_if_at_least(self, value: u32, result: u32) -> Self {
        self.jump(BPF_JGE, value, 0, 1).finish(result)
    }

    /// Returns `result`, whatever the register holds.
    fn finish(self, result: u32) -> Self {
        self.push(BPF_RET | BPF_K, result, 0, 0)
    }

    /// The program as the kernel takes it. It points into `self`.
    fn header(&self) -> sock_fprog {
        sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        }
    }

    /// Compares the register with `value`, and skips `if_true` or `if_false` instructions.
    fn jump(self, comparison: u32, value: u32, if_true: u8, if_false: u8) -> Self {
        self.push(BPF_JMP | comparison | BPF_K, value, if_true, if_false)
    }

    /// Appends an instruction. `k` is its operand, and `jt` and `jf` are how far a jump skips if
    /// its test is true or false.
    fn push(mut self, code: u32, k: u32, jt: u8, jf: u8) -> Self {
        self.0.push(sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        });
        self
    }
}
