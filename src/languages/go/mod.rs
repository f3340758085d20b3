//! Go, with `go test`, testify and Ginkgo.

mod idioms;
mod syntax;
mod testing;

use super::language::Language;

pub static LANGUAGE: Language = Language {
    extensions: &["go"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &idioms::IDIOMS,
};
