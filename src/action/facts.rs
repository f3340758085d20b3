//! Asks git and GitHub for what the plan needs to know. Only what the trigger needs is fetched.

use anyhow::{Context, Result};

use super::{
    advice::{Permission, with_permission_hint},
    check, escalation,
    plan::PlanFacts,
    trigger::Trigger,
    warnings::Warnings,
};
use crate::{
    delivery::branch_prefix_for,
    github::Client,
    settings::{CREDENTIALS, Settings, Variables, credentials::GITHUB_TOKEN},
};

/// Fills in the `facts` that only GitHub knows.
pub async fn add_from_github(
    facts: &mut PlanFacts,
    trigger: &Trigger,
    settings: &Settings,
    client: &Client,
    warnings: &Warnings,
) -> Result<()> {
    match trigger {
        // A schedule that cannot look still runs, or a missing permission would stop it for good.
        Trigger::Schedule => {
            let pull = open_pull_url(client, &facts.key, &facts.repository).await;
            let what = "Cannot tell whether earlier work awaits review";
            facts.open_pull_url = warnings.warn_on_error(what, pull).flatten();
            if facts.open_pull_url.is_none() {
                let question = open_question_url(client, &facts.key).await;
                let what = "Cannot tell whether a question awaits its answer";
                facts.open_question_url = warnings.warn_on_error(what, question).flatten();
            }
        }
        Trigger::Pull(event) if settings.job.is_empty() => {
            let pull = &event.pull_request;
            let merge_base = client
                .merge_base(pull.base.sha.as_str(), &pull.head.sha)
                .await;
            facts.merge_base =
                Some(merge_base.context("cannot find the pull request's merge base")?);
        }
        Trigger::Pull(event) if event.has_new_commits => {
            let head = &event.pull_request.head.sha;
            facts.head_is_foremans = check::was_pushed_by_foreman(client, &facts.key, head).await;
        }
        Trigger::Branch | Trigger::Pull(_) | Trigger::Label(_) | Trigger::Reply(_) => {}
    }
    Ok(())
}

/// Whether the step was given any secret besides the workflow's token.
pub fn has_secrets(variables: &Variables, settings: &Settings) -> bool {
    let has_key = CREDENTIALS
        .iter()
        .filter(|credential| credential.variable != GITHUB_TOKEN)
        .any(|credential| variables.get(credential.variable).is_some());
    has_key || !variables.secrets_in(&settings.pass_env).is_empty()
}

async fn open_pull_url(client: &Client, key: &str, repository: &str) -> Result<Option<String>> {
    let prefix = branch_prefix_for(key);
    let pulls = with_permission_hint(Permission::PullRequests, client.list_open_pulls().await)?;
    // Anyone can give a fork's branch such a name.
    let own = pulls
        .into_iter()
        .find(|pull| pull.head.name.starts_with(&prefix) && pull.head.is_in(repository));
    Ok(own.map(|pull| pull.html_url))
}

async fn open_question_url(client: &Client, key: &str) -> Result<Option<String>> {
    let open = with_permission_hint(Permission::Issues, escalation::list_open(client, key).await)?;
    let pausing = open.into_iter().find(|open| open.marker.pauses);
    Ok(pausing.map(|open| open.issue.html_url))
}
