//! A proxy on loopback that holds the model keys, so that an agent needs only a dummy.
//!
//! `server` starts it for a run. A call goes through `forward`: `routes` checks its dummy and puts
//! the real key in, `allowed` checks what it asks for, and `relay` passes the reply on as it comes.
//! `meter` reads the reply's usage on the way, for the run's count of tokens in `ledger`.

mod allowed;
mod forward;
mod ledger;
mod meter;
mod relay;
mod routes;
mod server;

pub use self::{
    ledger::Ledger,
    server::{Gateway, GatewayOptions},
};
