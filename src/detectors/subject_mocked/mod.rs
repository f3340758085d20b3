//! `subject-mocked`: an old test now replaces the very function whose result it checks.

mod find;
mod replacements;
mod subjects;

pub use self::find::find;
