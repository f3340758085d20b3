//! Reads source files, as pure functions of a path and a text.
//!
//! Each language has a folder with its node kinds and idioms, and a line in `registry.rs`. The
//! other files work on [`Construct`] and know no language.

mod additions;
mod construct;
mod go;
mod inline_tests;
mod java;
mod javascript;
mod language;
mod mutants;
mod outline;
mod paths;
mod python;
mod rust;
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
    inline_tests::with_inline_tests_of,
    language::{Handler, is_parsed, language_of},
    mutants::{Mutant, mutants},
    outline::{Outline, OutlineItem},
    paths::{discovery, is_code, is_in_test_directory, is_test_path, is_tooling},
    source::{Source, same_code},
    testing::{Discovery, Mock, Skip, SkipMark},
    text::{PathParts, Pattern, clean, file_name, has_word, hash_of, shorten, words},
    tree::Node,
    values::{
        bound_names, constant_result, defined_names, is_constant, literal_value, parameter_names,
        result_of, statements, unwrapped,
    },
};
