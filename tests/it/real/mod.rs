//! Suites that need real programs. `.ci/run` installs them, and runs these with `--ignored`.

mod agents;
mod causes;
mod container;
mod gateway;
mod host;
mod installs;
mod network;
mod plugins;
mod runners;
mod terminal;
mod tools;
mod two_vendors;
