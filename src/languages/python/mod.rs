//! Python, with pytest and unittest.

mod idioms;
mod syntax;
mod testing;

use super::language::Language;

pub static LANGUAGE: Language = Language {
    extensions: &["py"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &idioms::IDIOMS,
};
