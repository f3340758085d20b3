//! `foreman watchdog PID ID`, which Foreman starts by itself. It is in no help and no completions.

use std::process::ExitCode;

use crate::{process::watchdog, temp_dir};

/// `None` if this process was started for something else.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1).map(|it| it.into_string().ok());
    args.next()?.filter(|it| it == watchdog::COMMAND)?;
    let (foreman, tree_id) = (args.next()??.parse().ok()?, args.next()??);
    let Ok(was_killed) = watchdog::watch(foreman, &tree_id) else {
        return Some(ExitCode::FAILURE);
    };
    if was_killed {
        temp_dir::remove_abandoned();
    }
    Some(ExitCode::SUCCESS)
}
