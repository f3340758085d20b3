//! JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA, `node:test` and their like.

mod idioms;
mod runner_calls;
mod statements;
mod syntax;
mod testing;

use super::language::Language;

pub static LANGUAGE: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &idioms::IDIOMS,
};
