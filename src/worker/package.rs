//! Where an agent is installed from.

/// An agent's npm package.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// The program that the package installs.
    pub program: &'static str,
    pub name: &'static str,
    /// The version that Foreman is tested with.
    pub version: &'static str,
}
