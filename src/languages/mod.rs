//! Reads source files, as pure functions of a path and a text.
//!
//! Each time the supervised agent replies, Foreman has to know which files hold tests, which tests
//! they hold, and whether an edit changed more than layout. This module answers those questions for
//! Python, JavaScript, TypeScript, Rust, Go and Java, and also makes the mutants: copies of the new
//! code with one deliberate fault.
//!
//! Each language has a folder with its node kinds, its test runners and its *idioms* (the ways to
//! fake a pass in it), and a line in `language.rs`. The other files work on [`Construct`], a node's
//! meaning in shared terms, and know no language. Start at [`Source`], which is one parsed file.

mod additions;
mod construct;
mod definitions;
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
mod tripwire;
mod values;

pub use self::{
    additions::only_adds_tests,
    construct::{Construct, Function, Literal},
    definitions::{Definition, DefinitionKind, defined_names, definitions, definitions_in_text},
    inline_tests::with_inline_tests_of,
    language::{Handler, is_parsed, language_of},
    mutants::{Mutant, mutants},
    outline::{Outline, OutlineItem},
    paths::{
        discovery, is_code, is_in_test_directory, is_migration, is_test_path, is_tooling,
        path_as_source,
    },
    source::{Source, same_code},
    testing::{Discovery, Mock, Skip, SkipMark},
    text::{
        PathParts, Pattern, clean, file_name, has_word, hash_of, is_word_character, last_word,
        words,
    },
    tree::Node,
    tripwire::{TRIPPED, Tripwire, unreadable},
    values::{
        LiteralValue, bound_names, constant_result, is_constant, literal_value, parameter_names,
        result_of, statements, unwrapped,
    },
};
