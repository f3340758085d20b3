//! What is read from a path, or from one or two texts.

mod additions;
mod mutants;
mod paths;
mod texts;
