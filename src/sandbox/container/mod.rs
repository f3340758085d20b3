//! Keeps programs to loopback inside a container, which may make no network namespace.
//!
//! A seccomp filter hands each `socket` call to Foreman, which answers with a socket that is tied
//! to the loopback device. The filter sees only plain numbers, so nothing can change after the check.

mod bpf;
mod closed_ports;
mod filter;
mod loopback_only;
mod sockets;

pub(super) use self::loopback_only::LoopbackOnly;
