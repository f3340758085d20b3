//! Notices when a version of the project has other dependencies than those that are installed, and
//! says how to install them.
//!
//! This comes before each run of `verify`, the user's check command, since a pass on the old
//! dependencies shows nothing about the new ones.
//!
//! | File | Job |
//! | --- | --- |
//! | `manifest` | Finds the changed manifests |
//! | `changes` | Lists the packages that differ, for the report |
//! | `site`, `workspace` | Say whose they are, and whether that package is installed |
//! | `install` | Picks the commands |
//! | `python_install`, `extras`, `pip` | Do the last two for Python |
//! | `rebuild` | Repeats the part of an install that builds the project's own source |
//! | `node`, `python` | Read those two ecosystems' packages |

mod changes;
mod extras;
mod install;
mod manifest;
mod node;
mod pip;
mod python;
mod python_install;
mod rebuild;
mod site;
mod workspace;

pub use self::{
    changes::ChangedPackages,
    install::{Install, InstallPlace},
    manifest::changed_manifests,
    rebuild::{Rebuild, rebuilds},
};
