//! The command line. Each command has a file that parses its arguments, calls the library and
//! prints.
//!
//! `app.rs` lists the commands. Results go to stdout, and progress and errors to stderr. The doc
//! comments on the argument types are the text of `--help`.

mod action;
mod app;
mod bench;
mod calibrate;
mod check;
mod demo;
mod doctor;
mod flags;
mod hook;
mod init;
mod judge;
mod label;
mod local;
mod output;
mod report;
mod resume;
mod run;
mod runs;
mod runtime;
mod trust;
mod watchdog;

pub use self::app::main;
