//! Notices when a tree has other dependencies than those that are installed, and says how to
//! install them.

mod install;
mod manifest;
mod pip;
mod requirements;

pub use self::{
    install::Install,
    manifest::{changed_manifests, uninstalled_manifests},
    pip::PACKAGES_DIR,
};
