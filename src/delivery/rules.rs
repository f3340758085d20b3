//! What the repository's rulesets demand of the branches that the work goes to.

use std::fmt;

use anyhow::{Result, bail};
use regex::Regex;
use serde::Deserialize;

use super::branches::{Destination, WorkBranch};
use crate::github::{BranchRule, GitHubClient};

/// The rules that Foreman can meet, or can tell the worker of.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub needs_signatures: bool,
    /// On the branch that the work is pushed to.
    pub forbids_merges: bool,
    pub message_patterns: Vec<RulePattern>,
}

/// A rule about a name or a message.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RulePattern {
    operator: String,
    pattern: String,
    #[serde(default)]
    negate: bool,
}

impl Rules {
    /// An error means that the work could not be pushed.
    pub async fn read(client: &GitHubClient, destination: &Destination) -> Result<Self> {
        let own = rules_for(client, destination.branch.name()).await;
        if let WorkBranch::New(name) = &destination.branch
            && let Some(why) = why_it_cannot_be_created(name, &own)
            && client.has_only_the_workflows_token().await?
        {
            bail!(
                "a ruleset keeps Foreman from making the branch `{name}`, because {why}: set `branch-prefix`, or a `push-token` that may bypass the rule"
            );
        }
        let target = rules_for(client, &destination.target).await;
        let pushed_to = if destination.pull.is_some() {
            &target
        } else {
            &own
        };
        let forbids_merges = has(pushed_to, "required_linear_history");
        let mut all = [own, target].concat();
        if let Some(upstream) = &destination.upstream
            && *upstream != destination.target
        {
            all.extend(rules_for(client, upstream).await);
        }
        let mut message_patterns = patterns(&all, "commit_message_pattern");
        message_patterns.dedup();
        Ok(Self {
            needs_signatures: has(&all, "required_signatures"),
            forbids_merges,
            message_patterns,
        })
    }
}

impl RulePattern {
    /// A pattern that Foreman cannot read is left to GitHub.
    pub fn allows(&self, text: &str) -> bool {
        let is_found = match self.operator.as_str() {
            "starts_with" => text.starts_with(&self.pattern),
            "ends_with" => text.trim_end().ends_with(&self.pattern),
            "contains" => text.contains(&self.pattern),
            _ => match Regex::new(&self.pattern) {
                Ok(regex) => regex.is_match(text.trim_end()),
                Err(_) => return true,
            },
        };
        is_found != self.negate
    }
}

impl fmt::Display for RulePattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let must = if self.negate { "must not" } else { "must" };
        let verb = match self.operator.as_str() {
            "starts_with" => "start with",
            "ends_with" => "end with",
            "contains" => "contain",
            _ => "match",
        };
        write!(f, "{must} {verb} `{}`", self.pattern)
    }
}

/// If GitHub cannot say, the run goes on: the push reports its own failure.
async fn rules_for(client: &GitHubClient, branch: &str) -> Vec<BranchRule> {
    client
        .list_branch_rules(branch)
        .await
        .unwrap_or_else(|error| {
            tracing::debug!("the rules for {branch} are not known: {error}");
            Vec::new()
        })
}

fn why_it_cannot_be_created(name: &str, rules: &[BranchRule]) -> Option<String> {
    if has(rules, "creation") {
        return Some("creations are restricted".into());
    }
    let patterns = patterns(rules, "branch_name_pattern");
    let broken = patterns.iter().find(|pattern| !pattern.allows(name))?;
    Some(format!("its name {broken}"))
}

fn has(rules: &[BranchRule], kind: &str) -> bool {
    rules.iter().any(|rule| rule.kind == kind)
}

fn patterns(rules: &[BranchRule], kind: &str) -> Vec<RulePattern> {
    let rules = rules.iter().filter(|rule| rule.kind == kind);
    rules
        .filter_map(|rule| RulePattern::deserialize(&rule.parameters).ok())
        .collect()
}
