//! Lists the TCP servers of Foreman's own network namespace, from `/proc/net/tcp` (`proc(5)`).
//!
//! This is for a coding agent whose network is restricted. On a GitHub runner itself, Foreman
//! relays these servers to the agent. In a container, it looks among them for a name server to keep
//! the agent from.

use std::{
    io::ErrorKind,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Context, Result};

/// The state `TCP_LISTEN`, as the table's column `st` has it.
const LISTENING: &str = "0A";

/// The address of every socket that listens now.
pub(super) fn all() -> Result<Vec<SocketAddr>> {
    let mut servers = Vec::new();
    for path in ["/proc/net/tcp", "/proc/net/tcp6"] {
        match fs_err::read_to_string(path) {
            Ok(table) => servers.extend(table.lines().filter_map(listening)),
            // A kernel without IPv6 has no table for it.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).context("cannot list this machine's TCP servers"),
        }
    }
    Ok(servers)
}

/// The local address in a row of the table, if that socket listens.
fn listening(row: &str) -> Option<SocketAddr> {
    // The columns are the row's number, the local address, the remote address and the state.
    let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // The address is in hexadecimal, as 32-bit words in the machine's byte order.
    let bytes = hex::decode(address).ok()?;
    let (words, _) = bytes.as_chunks();
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|it| u32::from_be_bytes(*it).to_ne_bytes())
        .collect();
    let address = match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(bytes) => IpAddr::from(bytes),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_gives_its_address_only_if_the_socket_listens() {
        let zeros = "0".repeat(24);
        for (local, state, expected) in [
            ("0100007F:1538", "0A", Some("127.0.0.1:5432")),
            ("00000000:1538", "0A", Some("0.0.0.0:5432")),
            (&format!("{zeros}00000000:0050"), "0A", Some("[::]:80")),
            (&format!("{zeros}01000000:0050"), "0A", Some("[::1]:80")),
            ("3500007F:0035", "0A", Some("127.0.0.53:53")),
            ("0100007F:1538", "01", None),
        ] {
            let row = format!("  0: {local} 00000000:0000 {state} 00000000:00000000");
            let address = listening(&row).map(|address| address.to_string());
            assert_eq!(address.as_deref(), expected, "{row}");
        }
    }
}
