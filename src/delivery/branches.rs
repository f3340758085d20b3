//! The branches that a run's work may be pushed to, and what the repository's rulesets demand of
//! them.
//!
//! Both are settled before the worker (the coding agent) starts, so that no money is spent on work
//! that cannot be pushed. Foreman's own branches are named `PREFIX` + `KEY/RUN`, such as
//! `foreman/nightly/123`. The key is the name that keeps one job's branches apart from another's.

use std::fmt;

use anyhow::{Result, bail};
use regex::Regex;
use serde::Deserialize;

use crate::github::{BranchRule, GitHubClient, IssueNumber, PullNumber};

/// The default of the setting `branch-prefix`.
const DEFAULT_PREFIX: &str = "foreman/";

/// The start of the name of every branch that Foreman makes for `key`.
pub fn branch_prefix_for(prefix: &str, key: &str) -> String {
    format!("{prefix}{key}/")
}

/// Whether `branch` is named as Foreman's own branches are.
///
/// Any name under `foreman/` is. People may use another `prefix` too, so under that the rest of the
/// name has to be a key and the number of a run.
pub fn is_own_branch(branch: &str, prefix: &str) -> bool {
    if branch.starts_with(DEFAULT_PREFIX) {
        return true;
    }
    let Some((_key, run)) = branch
        .strip_prefix(prefix)
        .and_then(|rest| rest.split_once('/'))
    else {
        return false;
    };
    // This is the workflow run's number, with its attempt, or the id of Foreman's own run.
    run.starts_with(|c: char| c.is_ascii_digit())
        && run.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// Where a run's work goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    /// Foreman's own branch, which takes whatever does not go to `pull`.
    pub branch: WorkBranch,
    /// A new branch, for when someone has pushed to `branch` meanwhile.
    pub spare_branch: String,
    /// The setting `branch-prefix`, with which the names of both begin.
    pub branch_prefix: String,
    /// The branch that the work is meant for.
    pub target: String,
    /// The pull request whose head is `target`. Finished work is pushed straight to it.
    pub pull: Option<PullNumber>,
    /// The branch that the work is merged into in the end: `target`, or that pull request's base.
    pub upstream: Option<String>,
    /// The issue that the work's own pull request is to close.
    pub closes: Option<IssueNumber>,
    /// Whether a person opened that pull request. It is then theirs to keep up to date with its
    /// base, and the worker is not asked to merge.
    pub is_a_persons_pull: bool,
}

/// Foreman's own branch for a run.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkBranch {
    /// A branch that this run is to create.
    New(String),
    /// The branch that holds the work of an earlier run, which this one goes on from.
    Saved(String),
}

impl WorkBranch {
    pub fn name(&self) -> &str {
        match self {
            Self::New(name) | Self::Saved(name) => name,
        }
    }
}

/// The rules that Foreman can meet, or can tell the worker of.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Whether any branch on the work's way takes only signed commits.
    pub needs_signatures: bool,
    /// Whether the branch that the work is pushed to demands a linear history.
    pub forbids_merges: bool,
    /// The rules that each commit message has to meet.
    pub message_patterns: Vec<RulePattern>,
}

/// A rule about a branch's name or a commit's message (REST API, "Get rules for a branch").
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RulePattern {
    /// `starts_with`, `ends_with`, `contains` or `regex`.
    operator: String,
    pattern: String,
    /// Whether a match breaks the rule.
    #[serde(default)]
    negate: bool,
}

impl Rules {
    /// Reads the rules of Foreman's own branch, and of the branches that the work goes into.
    ///
    /// An error means that the work could not be pushed.
    pub async fn read(client: &GitHubClient, destination: &Destination) -> Result<Self> {
        let own = rules_for(client, destination.branch.name()).await;
        // A token other than the workflow's own may be allowed to bypass the rule, which only the
        // push will show.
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
        // The commits end up on the target and upstream too, so they have to meet those rules as
        // well.
        let mut all = [own, target].concat();
        if let Some(upstream) = &destination.upstream
            && *upstream != destination.target
        {
            all.extend(rules_for(client, upstream).await);
        }
        // The strings here are GitHub's names for the types of rule.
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
    /// Whether `text` meets the rule.
    pub fn allows(&self, text: &str) -> bool {
        let is_found = match self.operator.as_str() {
            "starts_with" => text.starts_with(&self.pattern),
            "ends_with" => text.trim_end().ends_with(&self.pattern),
            "contains" => text.contains(&self.pattern),
            _ => match Regex::new(&self.pattern) {
                Ok(regex) => regex.is_match(text.trim_end()),
                // GitHub enforces the rule itself, so one that cannot be read here is left to it.
                Err(error) => {
                    tracing::debug!("a ruleset's pattern is not checked: {error}");
                    return true;
                }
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

/// The rules for `branch`, or none if GitHub cannot say. The run then goes on, and the push reports
/// its own failure.
async fn rules_for(client: &GitHubClient, branch: &str) -> Vec<BranchRule> {
    client
        .list_branch_rules(branch)
        .await
        .unwrap_or_else(|error| {
            tracing::debug!("the rules for {branch} are not known: {error}");
            Vec::new()
        })
}

/// The reason, as a clause, why `rules` forbid a new branch called `name`.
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

/// The patterns of those `rules` that have the type `kind`.
fn patterns(rules: &[BranchRule], kind: &str) -> Vec<RulePattern> {
    let mut patterns = Vec::new();
    for rule in rules.iter().filter(|rule| rule.kind == kind) {
        match RulePattern::deserialize(&rule.parameters) {
            Ok(pattern) => patterns.push(pattern),
            // GitHub enforces the rule itself, so one of an unknown shape need not stop the run.
            Err(error) => tracing::debug!("a `{kind}` rule cannot be read: {error}"),
        }
    }
    patterns
}
