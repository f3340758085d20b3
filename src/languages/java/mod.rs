//! Java, with JUnit and TestNG.

mod idioms;
mod syntax;
mod testing;

use super::language::Language;

pub static LANGUAGE: Language = Language {
    extensions: &["java"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &idioms::IDIOMS,
};
