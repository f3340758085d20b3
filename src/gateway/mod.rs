//! A proxy on loopback that holds the model keys, so that an agent needs only a dummy.
//!
//! A call goes through `forward`: `routes` checks its dummy and `paths` its path, the real key is
//! put in, and `relay` passes the reply on as it comes. `meter` reads the reply's usage on the way,
//! and adds it to the run's `ledger`.

mod forward;
mod ledger;
mod meter;
mod paths;
mod refusal;
mod relay;
mod remote_access;
mod routes;
mod server;

pub use self::{
    ledger::Ledger,
    server::{Gateway, GatewayOptions},
};
