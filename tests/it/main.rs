//! Tests through the built binary and real git. Those under `real` are ignored unless asked for,
//! as they need other programs: `docs/development.md` says which.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]
#![allow(
    clippy::too_many_lines,
    reason = "a table of cases is long, and still plain"
)]

mod account;
mod action;
mod answers;
mod architecture;
mod attached;
mod back_to_work;
mod bases;
mod calibrate;
mod cancel;
mod cheats;
mod check;
mod checkouts;
mod ci_repairs;
mod commands;
mod conventions;
mod debug_log;
mod deleted_branches;
mod evidence;
mod faults;
mod follow_ups;
mod formats;
mod gates;
mod gateway;
mod init;
mod judges;
mod kept_probes;
mod limits;
mod long_requests;
mod markers;
mod memory;
mod network;
mod other_pulls;
mod outages;
mod output;
mod policy;
mod policy_properties;
mod probes;
mod processes;
mod pull_requests;
mod real;
mod reference;
mod resume;
mod rules;
mod run;
mod safety;
mod secrets;
mod settings;
mod setup;
mod support;
mod user_work;
mod verifier_agent;
mod verifier_watch;
mod week;
mod work;
mod work_properties;
