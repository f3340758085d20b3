//! Says what was saved of a run's work and what was not, in the words that every report shows.
//!
//! A [`SaveReport`] is filled in step by step while the work is saved, since a cancel may cut that
//! short at any point. In the end it becomes the `saved` line of the timeline (the run's record of
//! events), redacted and bounded in length.

use anyhow::Result;
use bstr::BString;

use super::{context::RunContext, patches::Patch};
use crate::{
    model::{Commit, Saved, TreeState},
    repo::{Capture, LeftOut, Omission, elsewhere::WorkLocation},
    secrets::Redacted,
    session::Loss,
};

/// How many lines each of the report's lists keeps.
const MAX_LINES: usize = 30;
const MAX_LINE_BYTES: usize = 1000;

/// How far the saving has come.
#[derive(Clone, Default)]
pub(super) struct SaveReport {
    /// The work in the checkout. Its list of files that were left out covers the other places too.
    pub checkout: Option<Capture>,
    pub patches: Vec<Patch>,
    /// Where the work that was pushed came from, if the checkout had none.
    pub delivered_instead: Option<WorkLocation>,
    /// What the agent removed or changed of the user's own uncommitted work.
    pub losses: Vec<Loss>,
    problems: Vec<String>,
}

impl SaveReport {
    /// Notes the error of `result`, if it has one.
    pub fn add_problem(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        let problem = format!("{error:#}");
        // Saving makes two passes when there are large files, and both may fail in the same way.
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Whether anything has been held back for its size.
    pub fn has_large_files(&self) -> bool {
        let mut left_out = self.checkout.iter().flat_map(|it| &it.left_out);
        let mut patches = self.patches.iter();
        left_out.any(|file| file.why == Omission::TooLarge)
            || patches.any(|it| it.has_large_commit || !it.large.is_empty())
    }

    /// Turns the report into the timeline's record of what was saved.
    pub fn into_record(mut self, context: &RunContext) -> Saved {
        // If saving failed before it had read the checkout, the last state that was seen stands in.
        let checkout = self.checkout.take().or_else(|| context.repo().last_seen());
        let Capture { work, left_out } = checkout.unwrap_or_default();
        let mut saved = describe(context, work.clone()).unwrap_or_else(|error| {
            self.add_problem(Err(error));
            Saved {
                work,
                ..Saved::default()
            }
        });
        let mut missing: Vec<_> = left_out.iter().map(LeftOut::to_string).collect();
        for patch in &self.patches {
            missing.extend(missing_from(patch));
        }
        if context.session.keeper.has_lost_history() {
            missing.push(
                "`.git` was deleted, and with it any commits of the worker's. Its files are saved."
                    .into(),
            );
        }
        saved.left_out = lines(context, missing);
        saved.elsewhere = lines(context, self.elsewhere());
        saved.lost = lines(context, self.losses.iter().map(Loss::to_string).collect());
        if let Some(delivery) = &context.delivery {
            saved.mergeability = delivery.last_mergeability();
        }
        if !self.problems.is_empty() {
            saved.problem = Some(context.redactor.clean(&self.problems.join("\n")));
        }
        saved
    }

    /// A line for each patch of work that was not in the checkout.
    fn elsewhere(&self) -> Vec<String> {
        let mut found = Vec::new();
        for patch in &self.patches {
            // The patch with no place is that of the checkout.
            let Some(place) = &patch.place else { continue };
            let is_delivered = self.delivered_instead.as_ref() == Some(place);
            let also = if is_delivered {
                " It is also what was pushed."
            } else {
                ""
            };
            found.push(format!("{} has the work {place}.{also}", patch.name));
        }
        found
    }
}

/// A line for each file that `patch` leaves out, or has with a secret masked.
fn missing_from(patch: &Patch) -> impl Iterator<Item = String> {
    let large = patch.large.iter().map(|path: &BString| {
        let (path, why) = (path.clone(), Omission::TooLarge);
        LeftOut { path, why }.to_string()
    });
    let masked = patch.masked.iter().map(|path| {
        format!(
            "{path}: a secret in it is masked as [REDACTED] in {} and in anything that is pushed. The worker's own file is unchanged.",
            patch.name
        )
    });
    large.chain(masked)
}

/// Redacts a list of lines for the timeline, and bounds their number and their length.
fn lines(context: &RunContext, mut all: Vec<String>) -> Vec<Redacted> {
    if all.len() > MAX_LINES {
        let more = all.len() - MAX_LINES;
        all.truncate(MAX_LINES);
        all.push(format!("And {more} more of the kind."));
    }
    let redact = |line: &String| context.redactor.clean(line).one_line(MAX_LINE_BYTES);
    all.iter().map(redact).collect()
}

/// Lists the files that `work` changes, and its commits.
fn describe(context: &RunContext, work: TreeState) -> Result<Saved> {
    let (repo, redactor) = (context.repo(), &context.redactor);
    let objects = repo.objects()?;
    let changes = objects.changes(&repo.old_tree(), &work.tree)?;
    let changed_files = changes
        .iter()
        .map(|change| redactor.redact(&change.name()))
        .collect();
    let mut commits = Vec::new();
    for id in repo.own_commits(&objects, &work.head) {
        let subject = redactor.clean(&objects.subject(&id)?).one_line(200);
        commits.push(Commit { id, subject });
    }
    Ok(Saved {
        work,
        changed_files,
        commits,
        ..Saved::default()
    })
}
