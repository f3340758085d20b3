//! A run on disk: its lock, its directory and its git store. Another process can open it again.

mod lock;
pub mod lookup;
mod run_session;

pub use self::run_session::Session;
