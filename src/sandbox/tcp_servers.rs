//! Lists the TCP servers of Foreman's own network namespace.

use std::net::{IpAddr, SocketAddr};

const LISTENING: &str = "0A";

pub(super) fn all() -> Vec<SocketAddr> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs_err::read_to_string);
    let tables: String = tables.into_iter().flatten().collect();
    tables.lines().filter_map(listening).collect()
}

/// A row's address is in hexadecimal, as words in the machine's byte order.
pub(super) fn listening(row: &str) -> Option<SocketAddr> {
    let [_, local, _, LISTENING, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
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
