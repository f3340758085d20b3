//! Says what a shallow, partial or sparse checkout lacks, for the agents' prompts.
//!
//! git does not say so itself. In a shallow clone `git log` just ends, and `git blame` gives every
//! older line to the oldest commit that is there. An agent would draw wrong conclusions from that,
//! or spend its time on a fetch that it has no token for.

use anyhow::Result;

use super::{checkout::Checkout, git_state::shallow_commits_in};
use crate::text;

/// What the checkout lacks, or `None` if it is whole. Call it before a worker starts.
///
/// `is_a_workflows` says that a workflow made the checkout. By default that leaves out the tags and
/// the other branches, and leaves no trace of having done so.
pub fn describe(checkout: &Checkout, is_a_workflows: bool) -> Option<String> {
    let mut sentences = missing_parts(checkout, is_a_workflows).unwrap_or_else(|error| {
        // The agents can work without knowing, so this is no reason to refuse the run.
        tracing::debug!("cannot tell what the checkout lacks: {error:#}");
        Vec::new()
    });
    if sentences.is_empty() {
        return None;
    }
    sentences.push("Do not fetch what is missing. If the job needs it, say so.".into());
    Some(sentences.join(" "))
}

fn missing_parts(checkout: &Checkout, is_a_workflows: bool) -> Result<Vec<String>> {
    let mut sentences = Vec::from_iter(end_of_history(checkout)?);
    if checkout.is_partial() {
        sentences.push(
            "This is a partial clone: it lacks old versions of files, so `git show`, `git log -p` and \
             `git blame` can fail."
                .into(),
        );
    }
    let keys = r"^(core\.sparsecheckout|remote\..*\.tagopt)$";
    let settings = checkout.git.config_entries(&["--get-regexp", keys])?;
    let is_set_to = |wanted: &str| settings.iter().any(|(_, value)| value == wanted);
    if is_set_to("true") {
        sentences.push(
            "This is a sparse checkout: some of the project's files are not on disk. `git ls-files -t` \
             marks them with `S`."
                .into(),
        );
    }
    if is_a_workflows || is_set_to("--no-tags") || checkout.is_shallow() {
        let first_tag = ["for-each-ref", "--count=1", "refs/tags"];
        if checkout.git.text(&first_tag)?.is_empty() {
            sentences.push(
                "The checkout has no tags, although the project may have some, and it may lack other branches."
                    .into(),
            );
        }
    }
    Ok(sentences)
}

/// Says where the history of `HEAD` is cut off, if it is.
fn end_of_history(checkout: &Checkout) -> Result<Option<String>> {
    if !checkout.is_shallow() {
        return Ok(None);
    }
    // The list may also have commits of other branches, whose history says nothing of this one's.
    let cut_off = shallow_commits_in(&checkout.common_dir);
    let history = checkout.git.text(&["rev-list", "HEAD", "--"])?;
    let ids = || history.lines();
    let Some(end) = cut_off.iter().find(|it| ids().any(|id| id == it.as_str())) else {
        return Ok(None);
    };
    Ok(Some(format!(
        "This is a shallow clone: it has {} of the history, and none before {}. `git log` ends there, \
         and `git blame` and `git show` give all older lines to that commit.",
        text::count(ids().count(), "commit"),
        end.short()
    )))
}
