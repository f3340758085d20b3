//! Tells who has write access to the repository, and quotes only those people, the writers.
//!
//! GitHub answers that exactly for one account at a time. A workflow has 1,000 requests an hour, so
//! for a discussion with many authors the list of all writers is read instead. Whoever that list
//! cannot settle is still asked about, and a failed request is an error and never a "no".
//!
//! An organisation can hide a writer from that list. Where there are too many authors to rule that
//! out, a warning says whose comments were not heard.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use tokio::sync::OnceCell;

use crate::{
    action::tags,
    github::{Association, GitHubClient, GitHubUser},
    text::{self, markdown},
};

/// How many accounts are asked about one by one before the list is read.
const SINGLE_LOOKUPS: usize = 10;
/// How many are asked about before a list that may hide writers is relied on.
const LOOKUPS_IN_AN_ORGANIZATION: usize = 50;
/// How many logins fit in a warning.
const MAX_NAMED_AUTHORS: usize = 10;

/// The people with write access. GitHub is asked at most once about each.
pub struct Writers<'a> {
    client: &'a GitHubClient,
    /// Whether each login that was asked about may write.
    known: RefCell<HashMap<String, bool>>,
    roster: OnceCell<Roster>,
    /// How many comments of each login were left out, although it may be a hidden writer's.
    unheard: RefCell<IndexMap<String, usize>>,
}

impl<'a> Writers<'a> {
    pub fn new(client: &'a GitHubClient) -> Self {
        Self {
            client,
            known: RefCell::default(),
            roster: OnceCell::new(),
            unheard: RefCell::default(),
        }
    }

    /// Whether `user` is a writer. An app never is, nor is a deleted account, whose login is empty.
    pub async fn include(&self, user: &GitHubUser) -> Result<bool> {
        if user.is_bot() || user.login.is_empty() {
            return Ok(false);
        }
        if let Some(known) = self.known.borrow().get(&user.login) {
            return Ok(*known);
        }
        let may_write = self.client.has_write_access(&user.login).await;
        let may_write =
            may_write.with_context(|| format!("cannot tell whether {} may write", user.login))?;
        self.known
            .borrow_mut()
            .insert(user.login.clone(), may_write);
        Ok(may_write)
    }

    /// What a writer said, as GitHub shows it, after their name.
    ///
    /// `None` for anybody else, for a blank text, and for Foreman's own comments, which may come from
    /// a writer's account.
    pub async fn quote(
        &self,
        user: &GitHubUser,
        association: Association,
        body: &str,
    ) -> Result<Option<String>> {
        let shown = markdown::without_comments(body);
        if shown.trim().is_empty() {
            return Ok(None);
        }
        // Text before the tag is an app's header, unless another account has pasted the comment.
        if let Some(before) = tags::before_own_comment(body)
            && (before.is_empty() || user.login == self.client.login().await?)
        {
            return Ok(None);
        }
        let is_heard = match self.ask_the_roster(user, association).await {
            Some(is_listed) => is_listed,
            None => self.include(user).await?,
        };
        Ok(is_heard.then(|| format!("{} wrote:\n{}", user.login, shown.trim())))
    }

    /// Whether `user` is a writer, if there are so many authors that the roster is worth reading,
    /// and it can tell.
    async fn ask_the_roster(&self, user: &GitHubUser, association: Association) -> Option<bool> {
        let is_known = self.known.borrow().contains_key(&user.login);
        if is_known
            || user.is_bot()
            || user.login.is_empty()
            || self.known.borrow().len() < SINGLE_LOOKUPS
        {
            return None;
        }
        let roster = self.roster.get_or_init(|| Roster::read(self.client)).await;
        let known = self.known.borrow();
        let is_listed = roster.includes(&user.login, association, &known)?;
        if !is_listed && roster.may_have_private_members {
            if known.len() < LOOKUPS_IN_AN_ORGANIZATION {
                return None;
            }
            let mut unheard = self.unheard.borrow_mut();
            *unheard.entry(user.login.clone()).or_default() += 1;
        }
        Some(is_listed)
    }

    /// Says whose comments were left out although they may be writers, if anybody's were.
    pub fn warning_of_unheard(&self) -> Option<String> {
        let mut unheard = self.unheard.borrow().clone();
        // A member who takes part in a discussion is likely to have written more than once.
        unheard.sort_by(|_, one, _, other| other.cmp(one));
        let comments: usize = unheard.values().sum();
        let mut named: Vec<_> = unheard
            .iter()
            .map(|(it, n)| format!("{it} ({n})"))
            .collect();
        if named.is_empty() {
            return None;
        }
        tracing::debug!("not heard: {}", named.join(", "));
        named.truncate(MAX_NAMED_AUTHORS);
        named.extend(text::and_more(unheard.len(), MAX_NAMED_AUTHORS));
        Some(format!(
            "Comments that were not heard: {comments}. There are too many authors to ask about each, and GitHub's list of writers may lack an organisation's private members. If one of these has write access, repeat their point in a `/foreman` command: {}",
            named.join(", ")
        ))
    }
}

/// What GitHub tells of all the writers at once.
struct Roster {
    /// The logins of the writers. `None` if GitHub gave no list.
    listed: Option<HashSet<String>>,
    /// Whether an organisation may own the repository. Its members can keep their membership
    /// private, and then look like outsiders to a workflow's token.
    may_have_private_members: bool,
}

impl Roster {
    async fn read(client: &GitHubClient) -> Self {
        let listed = client.list_writers().await;
        let listed = listed.inspect_err(|error| tracing::debug!("no list of writers: {error}"));
        Self {
            listed: listed.ok().filter(|logins| !logins.is_empty()),
            may_have_private_members: client.is_an_organizations().await.unwrap_or(true),
        }
    }

    /// Whether `login` is a writer. `None` if GitHub has to be asked. `known` has its answers so far.
    fn includes(
        &self,
        login: &str,
        association: Association,
        known: &HashMap<String, bool>,
    ) -> Option<bool> {
        let listed = self.listed.as_ref();
        if listed.is_some_and(|listed| listed.contains(login)) {
            return Some(true);
        }
        // The list has only those whom the token can see, so it is held against the known writers.
        let mut writers = known.iter().filter(|(_, may_write)| **may_write);
        let looks_whole = listed.is_some_and(|listed| writers.all(|(it, _)| listed.contains(it)));
        let is_ruled_out = match association {
            // This is how a private member who has made a commit appears.
            Association::Contributor => !self.may_have_private_members,
            Association::Outsider => looks_whole || !self.may_have_private_members,
            Association::Other => looks_whole,
        };
        is_ruled_out.then_some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::Association::{Contributor, Other, Outsider};

    #[test]
    fn the_roster_rules_out_only_those_who_cannot_be_writers() {
        let known = HashMap::from([("ann".to_owned(), true), ("reader".to_owned(), false)]);
        let (whole, partial) = (Some(["ann", "bob"]), Some(["bob", "eve"]));
        for (listed, is_an_organizations, login, association, expected) in [
            (whole, true, "bob", Outsider, Some(true)),
            (whole, true, "zoe", Outsider, Some(false)),
            (whole, true, "zoe", Other, Some(false)),
            (whole, true, "zoe", Contributor, None),
            (partial, true, "zoe", Outsider, None),
            (None, true, "zoe", Outsider, None),
            (None, false, "zoe", Outsider, Some(false)),
            (None, false, "zoe", Contributor, Some(false)),
            (None, false, "zoe", Other, None),
        ] {
            let roster = Roster {
                listed: listed.map(|logins| logins.map(String::from).into()),
                may_have_private_members: is_an_organizations,
            };
            assert_eq!(
                roster.includes(login, association, &known),
                expected,
                "{listed:?} {is_an_organizations} {login} {association:?}"
            );
        }
    }
}
