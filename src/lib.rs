//! Foreman runs a coding agent on a checkout while nobody watches, and ends in FINISH, with
//! evidence that the job is done, or in ESCALATE, with the work saved and a question for a person.
//!
//! Start with `docs/architecture.md`. The library is not a stable API: a module is public only
//! because the binary, a test or the benchmark needs it.

mod action;
mod attached;
mod background;
mod calibrate;
pub mod cli;
mod clock;
mod delivery;
pub mod detectors;
mod error;
mod evidence;
pub mod gateway;
mod github;
mod init;
mod judge;
mod languages;
mod logging;
pub mod model;
pub mod network;
mod observe;
mod package_managers;
mod paths;
pub mod policy;
pub mod process;
pub mod providers;
mod repo;
pub mod report;
mod sandbox;
pub mod secrets;
mod session;
pub mod settings;
mod supervisor;
mod temp_dir;
mod test_results;
mod text;
pub mod timeline;
mod util;
mod worker;

// For the test that keeps `action.yml` and the docs current.
pub use action::{MATRIX_INPUT, OUTPUT_NAMES, SERVICES_INPUT};
