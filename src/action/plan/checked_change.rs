//! What the check of somebody else's pull request is measured against, and whether it has a *verifier*:
//! the agent that reviews a change, and backs its claims with scripts.

use crate::{
    action::failures::{StepWarnings, WorkflowPermission, with_permission_hint},
    github::{GitHubClient, IssueNumber, Pull},
    model::Role,
    process::ExecEnv,
    settings::{JOB_LIMIT, Settings, Variables},
    text::{self, markdown},
    worker::Worker,
};

/// How many of the issues that a pull request closes are read.
const MAX_CLOSED_ISSUES: usize = 5;
/// How much of each is kept. They share half of a job, and the longest description fits in the rest.
const MAX_ISSUE_BYTES: usize = JOB_LIMIT / 2 / MAX_CLOSED_ISSUES - 2000;

/// Whether the step was given what the verifier needs to reach its model. `has_secrets` says whether it
/// was given any secret at all.
pub fn can_run_a_verifier(settings: &Settings, variables: &Variables, has_secrets: bool) -> bool {
    if !settings.agent(Role::Verifier).kind.is_built_in() {
        // Nothing tells which key a command of the user's needs. One that is set for the verifier's own
        // sake may need none.
        return has_secrets || settings.verifier_command.is_some();
    }
    let no_variables = ExecEnv::inheriting(|_| true);
    Worker::new(Role::Verifier, settings, &no_variables, variables).has_a_way_to_its_model()
}

/// The text of the issues that `pull` closes, as paragraphs for its job. One that cannot be read draws a
/// warning.
pub async fn closed_issues(client: &GitHubClient, pull: &Pull, warnings: &StepWarnings) -> String {
    let numbers = text::closed_issues(&pull.body, client.repository());
    if numbers.len() > MAX_CLOSED_ISSUES {
        warnings.add(&format!(
            "The change was compared with only the first {MAX_CLOSED_ISSUES} of the {} issues that it closes.",
            numbers.len()
        ));
    }
    let mut paragraphs = Vec::new();
    for number in numbers.into_iter().take(MAX_CLOSED_ISSUES) {
        let issue = client.get_issue(IssueNumber(number)).await;
        let issue = with_permission_hint(WorkflowPermission::ReadIssues, issue);
        let what = format!("The change was not compared with issue {number}, which it closes");
        if let Some(issue) = warnings
            .warn_on_error(&what, issue)
            .filter(|it| !it.is_pull_request())
        {
            let body = markdown::without_comments(&issue.body);
            paragraphs.push(format!(
                "It closes issue {number}: {}\n\n{}",
                issue.title,
                text::truncate_middle(body.trim(), MAX_ISSUE_BYTES)
            ));
        }
    }
    paragraphs.join("\n\n")
}
