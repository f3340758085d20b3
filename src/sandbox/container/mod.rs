//! Restricts a coding agent's network in the GitHub Action's container, by keeping its programs to
//! loopback.
//!
//! A container with Docker's default capabilities cannot make a network namespace. So a seccomp
//! filter hands each `socket` call to Foreman, which answers with a socket that is tied to the
//! loopback device (`seccomp_unotify(2)`). Foreman reads only the call's plain numbers, and none of
//! the caller's memory, so nothing can change after the check. Start at `loopback_only.rs`.

mod closed_ports;
mod filter;
mod loopback_only;

pub(super) use self::loopback_only::LoopbackOnly;
