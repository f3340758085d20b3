//! Writes classic BPF, which seccomp takes, with no jumps to count.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter,
    sock_fprog,
};

/// Instructions that work on one register.
#[derive(Default)]
pub(super) struct Program(Vec<sock_filter>);

impl Program {
    /// Loads the 32 bits at `offset`.
    pub fn load(self, offset: u32) -> Self {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, (0, 0))
    }

    /// If the register is `value` and the 32 bits at `offset` have `flag`. It may change the register.
    pub fn return_if_flag(self, value: u32, (offset, flag): (u32, u32), result: u32) -> Self {
        self.push(BPF_JMP | BPF_JEQ | BPF_K, value, (0, 3))
            .load(offset)
            .push(BPF_JMP | BPF_JSET | BPF_K, flag, (0, 1))
            .finish(result)
    }

    pub fn return_if_equal(self, value: u32, result: u32) -> Self {
        self.push(BPF_JMP | BPF_JEQ | BPF_K, value, (0, 1))
            .finish(result)
    }

    pub fn return_unless_equal(self, value: u32, result: u32) -> Self {
        self.push(BPF_JMP | BPF_JEQ | BPF_K, value, (1, 0))
            .finish(result)
    }

    pub fn return_if_at_least(self, value: u32, result: u32) -> Self {
        self.push(BPF_JMP | BPF_JGE | BPF_K, value, (0, 1))
            .finish(result)
    }

    pub fn finish(self, result: u32) -> Self {
        self.push(BPF_RET | BPF_K, result, (0, 0))
    }

    /// As the kernel takes it. It points into `self`.
    pub fn header(&self) -> sock_fprog {
        sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        }
    }

    /// `skip` is how many instructions to skip if a comparison holds, and if it does not.
    fn push(mut self, code: u32, k: u32, skip: (u8, u8)) -> Self {
        self.0.push(sock_filter {
            code: code as u16,
            jt: skip.0,
            jf: skip.1,
            k,
        });
        self
    }
}
