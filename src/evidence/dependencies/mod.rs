//! Notices when a version of the project has other dependencies than those that are installed, and
//! says how to install them.
//!
//! This comes before each run of `verify`, the user's check command, since a pass on the old
//! dependencies shows nothing about the new ones. `manifest` finds the changes, `install` picks the
//! commands, and `pip` works out Python's where no lockfile names a tool. `rebuild` repeats the
//! part of an install that builds the project's own source. `node` and `python` read what those
//! two ecosystems have installed.

mod install;
mod manifest;
mod node;
mod pip;
mod python;
mod rebuild;

pub use self::{
    install::Install,
    manifest::{changed_manifests, uninstalled_manifests},
    pip::PACKAGES_DIR,
    rebuild::{Rebuild, rebuilds},
};
