//! The hosts that a restricted network refused, with the line that would allow them.

use crate::{model::Event, text::escape::block, timeline::Timeline};

pub(super) const EXPLANATION: &str = "The network is restricted, and these hosts were refused. To allow those that the job needs, add them to the step's inputs:";

/// `None` if no host was refused.
pub(super) fn line_to_allow(timeline: &Timeline) -> Option<String> {
    let refused = timeline.each(|event| match event {
        Event::HostRefused { host } => Some(host.as_str()),
        _ => None,
    });
    let refused: Vec<_> = refused.map(|(_, host)| host).collect();
    (!refused.is_empty()).then(|| format!("allowed-hosts: {}", refused.join(", ")))
}

/// A section in Markdown, or nothing.
pub fn refused_hosts(timeline: &Timeline) -> String {
    let section =
        |line: String| format!("### Refused hosts\n\n{EXPLANATION}\n\n{}\n", block(&line));
    line_to_allow(timeline).map(section).unwrap_or_default()
}
