//! Decoding, shortening, formatting and escaping text.

mod decode;
pub mod diff;
pub mod escape;
mod json;
pub mod markdown;
mod truncate;
mod units;

pub use self::{
    decode::{from_file_bytes, lossy, printable, read_file},
    json::last_json,
    truncate::{head, one_line, tail, truncate_middle},
    units::{clock, count, duration},
};
