//! Tells why a pull request was closed unmerged, since only a person's closing rejects its change.

use crate::github::{ApiError, GitHubClient, GitHubUser, IssueEvent, Pull};

/// The ends of the names of robots that have a person's kind of account, such as `k8s-ci-robot`.
const ROBOT_SUFFIXES: [&str; 2] = ["-bot", "-robot"];

/// What closed a pull request that GitHub does not show as merged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closing {
    /// A person, or somebody whom GitHub does not name.
    ByPerson,
    /// A bot, as for want of activity, or after it has landed the change.
    ByBot,
    /// A commit that reached the default branch, and said that it closes the pull request.
    ByCommit,
    /// GitHub itself, because the branch that it went into was deleted.
    WithItsBase,
}

impl Closing {
    /// Asks GitHub what closed `pull`. `has_its_base` says whether the branch that it went into
    /// still exists.
    ///
    /// If GitHub does not say, it counts as a person's, since to bring back what they refused is
    /// the worse mistake.
    pub async fn of(client: &GitHubClient, pull: &Pull, has_its_base: bool) -> Self {
        let unknown = |error: &ApiError| tracing::debug!("who closed #{}: {error}", pull.number);
        let events = client.list_events(pull.number.into()).await;
        if let Some(closing) = Self::in_events(&events.inspect_err(unknown).unwrap_or_default()) {
            return closing;
        }
        if !has_its_base {
            return Self::WithItsBase;
        }
        let issue = client.get_issue(pull.number.into()).await;
        let issue = issue.inspect_err(unknown).ok();
        Self::by(issue.and_then(|issue| issue.closed_by).as_ref())
    }

    /// The last closing in `events`, which are oldest first.
    fn in_events(events: &[IssueEvent]) -> Option<Self> {
        let index = events.iter().rposition(|it| it.event == "closed")?;
        let (closed, before) = (&events[index], events[..index].last());
        // GitHub records its own closing in the name of whoever deleted the base.
        Some(if before.is_some_and(|it| it.event == "base_ref_deleted") {
            Self::WithItsBase
        } else if closed.commit_id.is_some() {
            Self::ByCommit
        } else {
            Self::by(closed.actor.as_ref())
        })
    }

    fn by(account: Option<&GitHubUser>) -> Self {
        let is_a_bot = account.is_some_and(|account| {
            let login = account.login.to_lowercase();
            account.is_bot() || ROBOT_SUFFIXES.iter().any(|end| login.ends_with(end))
        });
        if is_a_bot {
            Self::ByBot
        } else {
            Self::ByPerson
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Closing::*, *};

    #[test]
    fn the_last_closing_counts_and_is_a_persons_unless_github_says_otherwise() {
        let closed =
            |login| json!({"event": "closed", "actor": {"login": login}, "commit_id": null});
        let event = |name| json!({"event": name});
        let deleted = || event("base_ref_deleted");
        let retargeted = event("automatic_base_change_succeeded");
        let cases: [(Value, Option<Closing>); 10] = [
            (json!([event("labeled")]), None),
            (json!([closed("talbot")]), Some(ByPerson)),
            (json!([{"event": "closed", "actor": null}]), Some(ByPerson)),
            (json!([closed("stale[bot]")]), Some(ByBot)),
            (json!([closed("k8s-ci-robot")]), Some(ByBot)),
            (
                json!([closed("stale[bot]"), event("reopened"), closed("ann")]),
                Some(ByPerson),
            ),
            (
                json!([{"event": "closed", "commit_id": "a1"}]),
                Some(ByCommit),
            ),
            (json!([deleted(), closed("ann")]), Some(WithItsBase)),
            (json!([closed("ann"), deleted()]), Some(ByPerson)),
            (
                json!([deleted(), retargeted, closed("ann")]),
                Some(ByPerson),
            ),
        ];
        for (events, expected) in cases {
            let parsed: Vec<IssueEvent> = serde_json::from_value(events.clone()).unwrap();
            assert_eq!(Closing::in_events(&parsed), expected, "{events}");
        }
    }
}
