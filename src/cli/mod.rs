//! The commands. Each has a file that parses its arguments, calls the library and prints.

mod action;
mod app;
mod bench;
mod calibrate;
mod demo;
mod doctor;
mod exit_status;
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
