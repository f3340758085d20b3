//! Lost tests, where no run has results.

mod cases;
mod go;
mod java;
mod javascript;
mod other;
mod python;
mod rust;
