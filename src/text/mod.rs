//! Decodes, shortens, formats and escapes text.
//!
//! Most of the text that Foreman handles was written by an agent, a test runner or a user. It may
//! be of any length, in no valid encoding, or meant to trigger something where it is posted. These
//! helpers make it fit to store and to show.

mod closing;
mod decode;
pub mod diff;
pub mod escape;
pub mod markdown;
mod truncate;
mod units;

pub use self::{
    closing::closed_issues,
    decode::{
        from_file_bytes, last_json, last_json_and_rest, lossy, printable, read_file,
        read_if_present,
    },
    truncate::{head, one_line, shorten, tail, truncate_between_words, truncate_middle},
    units::{and_more, clock, code_list, count, duration},
};
