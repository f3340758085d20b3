//! Tells the people whose words Foreman acts on from everybody else.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Result};

use super::command::OWN_TAG;
use crate::{
    github::{Client, User},
    text::markdown,
};

/// The people with write access. GitHub is asked once about each.
pub struct Writers<'a> {
    client: &'a Client,
    known: RefCell<HashMap<String, bool>>,
}

impl<'a> Writers<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            known: RefCell::default(),
        }
    }

    pub async fn include(&self, user: &User) -> Result<bool> {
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

    /// What a writer said, as GitHub shows it, after their name. `None` for anybody else.
    pub async fn quote(&self, user: &User, body: &str) -> Result<Option<String>> {
        let shown = markdown::without_comments(body);
        if shown.trim().is_empty() || body.starts_with(OWN_TAG) || !self.include(user).await? {
            return Ok(None);
        }
        Ok(Some(format!("{} wrote:\n{}", user.login, shown.trim())))
    }
}
