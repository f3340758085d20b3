//! The findings that come from the checkout and its history, and not from the text of the changes.

mod litter;
mod merge_undone;
mod protected_path;
mod rejected_before;
mod secret;
mod source_ignored;
mod start_state;
mod submodule_work;
mod unmerged;
mod work_elsewhere;

pub use self::start_state::Safeguards;
