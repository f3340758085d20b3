//! Rust, with `cargo test`.

mod attributes;
mod doc_tests;
mod idioms;
mod syntax;
mod testing;

use super::language::Language;

pub static LANGUAGE: Language = Language {
    extensions: &["rs"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &idioms::IDIOMS,
};
