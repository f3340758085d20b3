//! Reads source files, as pure functions of a path and a text.
//!
//! Each language has a folder with its node kinds and idioms, and a line in `registry.rs`. The
//! other files work on [`Construct`] and know no language.

mod additions;
mod construct;
mod go;
mod idioms;
mod inline_tests;
mod java;
mod javascript;
mod language;
mod mutants;
mod names;
mod outline;
mod paths;
mod python;
mod registry;
mod rust;
mod same_code;
mod source;
mod testing;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod values;

pub use self::{
    additions::only_adds_tests,
    construct::{Construct, Function, Literal},
    idioms::Handler,
    inline_tests::with_inline_tests_of,
    mutants::{Mutant, mutants},
    names::{bound_names, defined_names},
    outline::{Item, Outline},
    paths::{discovery, is_code, is_in_test_directory, is_test_path, is_tooling},
    registry::{is_parsed, language_of},
    same_code::same_code,
    source::Source,
    testing::{Discovery, Mark, Mock, Skip},
    text::{PathParts, Pattern, clean, file_name, has_word, hash_of, shorten, words},
    tree::Node,
    values::{
        constant_result, is_constant, literal_value, parameter_names, result_of, statements,
        unwrapped,
    },
};
