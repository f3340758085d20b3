//! `foreman watchdog PID ID`, which Foreman starts by itself. It is in no help and no completions.
//!
//! The watchdog waits for the Foreman with that process id to exit. If it was killed, the watchdog
//! ends the programs that it had started, which have `ID` in their environment, notes how
//! they left the checkout, and removes its temporary directories.

use std::process::ExitCode;

use crate::{process::watchdog, session, temp_dir};

/// Acts as the watchdog and returns its exit status, or `None` if the arguments ask for anything
/// else.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != watchdog::COMMAND {
        return None;
    }
    // Malformed arguments are left to clap, which reports an unknown command.
    let foreman = args.next()?.to_str()?.parse().ok()?;
    let tree_id = args.next()?.into_string().ok()?;
    // The watchdog has no log to report a failure in.
    let Ok(killed) = watchdog::watch(foreman, &tree_id) else {
        return Some(ExitCode::FAILURE);
    };
    if let Some(killed) = killed {
        if let Some(order) = &killed.line {
            // The next run can do without the note.
            session::write_note(order, killed.alive_at).ok();
        }
        temp_dir::remove_abandoned();
    }
    Some(ExitCode::SUCCESS)
}
