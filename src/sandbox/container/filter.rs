//! The seccomp filter, and the calls through which Foreman answers for it.

use std::{
    io,
    mem::offset_of,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use libc::{
    SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, SECCOMP_RET_ALLOW,
    SECCOMP_RET_ERRNO, SECCOMP_RET_USER_NOTIF, seccomp_data,
};
use nix::errno::Errno;
use rustix::event::{PollFd, PollFlags, poll};

use super::bpf::Program;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xC000_003E;
#[cfg(not(target_arch = "x86_64"))]
const ARCHITECTURE: u32 = 0xC000_00B7;
/// The calls of x86's x32 mode have this bit.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;
/// Each with the index of its argument `flags`.
const SENDING_CALLS: [(libc::c_long, usize); 3] = [
    (libc::SYS_sendto, 3),
    (libc::SYS_sendmsg, 2),
    (libc::SYS_sendmmsg, 3),
];

pub(super) fn program() -> Program {
    let unsupported = SECCOMP_RET_ERRNO | libc::ENOSYS as u32;
    let (number, args) = (offset_of!(seccomp_data, nr), offset_of!(seccomp_data, args));
    let mut program = Program::default()
        .load(offset_of!(seccomp_data, arch) as u32)
        .return_unless_equal(ARCHITECTURE, unsupported)
        .load(number as u32)
        .return_if_at_least(FIRST_FOREIGN_CALL, unsupported)
        // io_uring makes sockets without a system call.
        .return_if_equal(libc::SYS_io_uring_setup as u32, unsupported);
    // TCP Fast Open connects while it sends, which Landlock may not see.
    let no_fast_open = SECCOMP_RET_ERRNO | libc::EOPNOTSUPP as u32;
    for (call, index_of_flags) in SENDING_CALLS {
        let flags = (args + index_of_flags * size_of::<u64>()) as u32;
        program = program
            .return_if_flag(
                call as u32,
                (flags, libc::MSG_FASTOPEN as u32),
                no_fast_open,
            )
            .load(number as u32);
    }
    program
        .return_unless_equal(libc::SYS_socket as u32, SECCOMP_RET_ALLOW)
        .load(args as u32)
        .return_if_equal(libc::AF_UNIX as u32, SECCOMP_RET_ALLOW)
        .return_if_equal(libc::AF_NETLINK as u32, SECCOMP_RET_ALLOW)
        .finish(SECCOMP_RET_USER_NOTIF)
}

/// Puts this process and its descendants under `program`. Safe between fork and exec.
pub(super) fn install(program: &Program) -> io::Result<OwnedFd> {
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
    // The second flag, of Linux 5.19, keeps a signal from failing a call that is being answered.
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
    id: u64,
    pub family: i32,
    /// With its flags.
    pub kind: i32,
    pub protocol: i32,
}

impl Listener {
    /// `None` once no process has the filter any more.
    pub fn next_call(&self) -> Option<SocketCall> {
        loop {
            let mut waiting = [PollFd::new(&self.0, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, None)).ok()?;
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
