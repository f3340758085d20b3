//! The name server of a restricted network in the host action, which runs on the GitHub runner
//! itself.
//!
//! The worker (the agent that does the job) cannot reach the runner's own, since a question could
//! carry data out. This one passes nothing on. It answers for the names under `localhost`, as
//! `systemd-resolved(8)` does on the runner, and knows no other. RFC 1035, section 4.1, has the
//! format of the messages.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddrV4, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// Where it listens, on the worker's own loopback.
pub(super) const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 70, 0, 1), 53);

const HEADER_BYTES: usize = 12;
/// The types of question that ask for an IPv4 and for an IPv6 address.
const A: u16 = 1;
const AAAA: u16 = 28;
/// The flags of a reply: it is a response, and recursion was asked for and is available.
const RESPONSE: u16 = 0x8180;
const NO_SUCH_NAME: u16 = 3;

/// A running name server.
#[derive(Clone)]
pub(super) struct NameServer {
    failed_lookups: Arc<AtomicUsize>,
}

impl NameServer {
    /// Answers on `socket`, on a thread that lasts as long as Foreman.
    pub fn start(socket: UdpSocket) -> Self {
        let failed_lookups = Arc::new(AtomicUsize::new(0));
        let counter = failed_lookups.clone();
        std::thread::spawn(move || {
            let mut message = [0; 512];
            while let Ok((length, client)) = socket.recv_from(&mut message) {
                let Some(question) = NameQuestion::parse(&message[..length]) else {
                    continue;
                };
                if !question.is_for_localhost && [A, AAAA].contains(&question.kind) {
                    counter.fetch_add(1, Ordering::Relaxed);
                }
                // A client that has gone needs no answer.
                socket.send_to(&question.reply(), client).ok();
            }
        });
        Self { failed_lookups }
    }

    /// How often it has been asked for an address that it does not know.
    pub fn failed_lookups(&self) -> usize {
        self.failed_lookups.load(Ordering::Relaxed)
    }
}

/// A message to the name server.
struct NameQuestion<'a> {
    /// The message's id, which the reply repeats.
    id: &'a [u8],
    /// The name, the type and the class, as they were sent.
    section: &'a [u8],
    kind: u16,
    is_for_localhost: bool,
}

impl<'a> NameQuestion<'a> {
    /// `None` if the message ends before its first question does.
    fn parse(message: &'a [u8]) -> Option<Self> {
        // A name is a row of labels, each after its length, and ends with an empty one.
        let mut end = HEADER_BYTES;
        let mut last_label: &[u8] = &[];
        while let length @ 1.. = usize::from(*message.get(end)?) {
            last_label = message.get(end + 1..=end + length)?;
            end += 1 + length;
        }
        let section = message.get(HEADER_BYTES..end + 5)?;
        Some(Self {
            id: &message[..2],
            section,
            kind: u16::from_be_bytes([message[end + 1], message[end + 2]]),
            is_for_localhost: last_label.eq_ignore_ascii_case(b"localhost"),
        })
    }

    fn reply(&self) -> Vec<u8> {
        let (flags, address) = match self.kind {
            _ if !self.is_for_localhost => (RESPONSE | NO_SUCH_NAME, Vec::new()),
            A => (RESPONSE, Ipv4Addr::LOCALHOST.octets().to_vec()),
            AAAA => (RESPONSE, Ipv6Addr::LOCALHOST.octets().to_vec()),
            _ => (RESPONSE, Vec::new()),
        };
        let answers = u16::from(!address.is_empty());
        let mut reply = self.id.to_vec();
        // The header counts the questions, the answers, and two kinds of further record.
        reply.extend([flags, 1, answers, 0, 0].map(u16::to_be_bytes).concat());
        reply.extend(self.section);
        if !address.is_empty() {
            // An answer repeats the question, and adds its time to live and the address.
            reply.extend(self.section);
            reply.extend(0_u32.to_be_bytes());
            reply.extend((address.len() as u16).to_be_bytes());
            reply.extend(address);
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_under_localhost_has_an_address_and_a_torn_question_has_no_reply() {
        let ask = |name: &[u8]| [b"id\x01\0\0\x01\0\0\0\0\0\0", name, b"\0\0\x01\0\x01"].concat();
        let reply = |message: &[u8]| NameQuestion::parse(message).map(|it| it.reply());
        let local = ask(b"\x03app\x09LocalHost");
        assert!(reply(&local).unwrap().ends_with(&[0, 4, 127, 0, 0, 1]));
        let other = reply(&ask(b"\x09localhost\x04test")).unwrap();
        assert_eq!(other[..8], *b"id\x81\x83\0\x01\0\0");
        assert!((0..local.len()).all(|length| reply(&local[..length]).is_none()));
    }
}
