//! Logs the parts of an agent's output that Foreman passes over.

use std::{collections::HashSet, fmt::Display};

use tracing::debug;

const MAX_ENTRIES: usize = 50;

/// One turn's log of skipped output. An agent can print millions of junk lines, so each distinct
/// entry is logged once, up to a limit, and the rest are only counted.
#[derive(Default)]
pub struct SkipLog {
    logged: HashSet<String>,
    messages: u64,
    non_json_lines: u64,
    overlong_lines: u64,
}

impl SkipLog {
    /// Neither `kind` nor `reason` may hold any of the message's content.
    pub fn skip(&mut self, kind: &str, reason: impl Display) {
        self.messages += 1;
        if self.logged.len() < MAX_ENTRIES && self.logged.insert(format!("{kind}: {reason}")) {
            debug!(kind, %reason, "skipped output of the agent");
        }
    }

    pub fn unknown(&mut self, kind: &str) {
        self.skip(kind, "unknown type");
    }

    pub(super) fn non_json_line(&mut self) {
        if self.non_json_lines == 0 {
            debug!("skipped a line from the agent that is not a JSON object");
        }
        self.non_json_lines += 1;
    }

    pub(super) fn overlong_line(&mut self, limit_bytes: usize) {
        if self.overlong_lines == 0 {
            debug!(
                limit_bytes,
                "skipped a line from the agent that is too long"
            );
        }
        self.overlong_lines += 1;
    }

    pub fn log_totals(&self) {
        if self.total() > 0 {
            debug!(
                messages = self.messages,
                non_json_lines = self.non_json_lines,
                overlong_lines = self.overlong_lines,
                "skipped output of the agent in this turn"
            );
        }
    }

    pub fn total(&self) -> u64 {
        self.messages + self.non_json_lines + self.overlong_lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_but_not_logged() {
        let mut log = SkipLog::default();
        for _ in 0..500 {
            log.unknown("same");
        }
        assert_eq!(log.logged.len(), 1);
        for number in 0..500 {
            log.unknown(&format!("kind{number}"));
        }
        assert_eq!(log.logged.len(), MAX_ENTRIES);
        assert_eq!(log.total(), 1000);
    }
}
