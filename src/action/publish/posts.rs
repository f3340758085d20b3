//! Composes the issues, pull requests and comments of a run that has ended. Nothing is sent from
//! here.
//!
//! A question for a person (an escalation) and a pull request both end in a marker: a hidden line
//! with all that a later run needs to go on with the job. Each text leads with what to do next, and
//! has the full report folded below, cut to the space that is left. The worker is the coding agent
//! that did the job. Gates are the conditions that its work has to meet, and the timeline is the
//! record of the run's events.

use anyhow::{Result, bail};

use super::report::StepReport;
use crate::{
    action::{
        marker::{FoundMarker, Marker},
        plan::run_plan::{RunKind, RunPlan},
        questions::{HOW_TO_ANSWER, QuestionPost, TITLE_START},
        runner::key::digest,
        tags::HOW_TO_ASK_FOR_A_CHANGE,
        unposted::PullPost,
    },
    delivery::{Pushed, WorkRoute},
    github::NewPull,
    model::Gate,
    report::{
        DisplayStatus, cost_line,
        markdown::{AlreadyShown, with_folded_report},
        pull_request::{self, PullText},
        question, refused_hosts,
    },
    secrets::Redacted,
    session::{
        continuation::{self, Approvable},
        kept_probes,
    },
    text::{self, escape, markdown},
};

/// GitHub refuses a body of over 65,536 characters (JasonEtco/create-an-issue#123).
pub const MAX_BODY_BYTES: usize = 65_000;
/// What a description leaves free for Foreman's tags, and for the text that other apps add.
const BYTES_FOR_OTHERS: usize = 5000;
/// What the first part of a post leaves free, for the lines after it and the folded report.
const RESERVED_BYTES: usize = 3000;
const MAX_TITLE_BYTES: usize = 200;
const MAX_DESCRIPTION_BYTES: usize = 8000;
const MAX_NAMED_FILES: usize = 10;

/// Composes the question of a run that escalated.
pub fn question(report: &StepReport) -> Result<QuestionPost> {
    // This says what a person can do about the question.
    let follow_up = report.summary.follow_up.as_ref();
    let marker = Marker {
        branch: report.branch().map(String::from),
        approvable: approvable(report),
        asks_permission: follow_up.is_some_and(|follow_up| follow_up.asks_permission),
        pauses: follow_up.is_some_and(|follow_up| follow_up.pauses_schedule),
        awaits_a_green_base: follow_up.is_some_and(|follow_up| follow_up.awaits_a_green_base),
        allowed_old_failures: report.plan.settings.allow_failing_baseline,
        question: continuation::question(report.summary),
        description: description(report),
        probes: kept_probes::after(report.timeline),
        mends_ci: report.plan.mends_ci,
        cost: Some(report.cost_of_the_job()),
        ..report.plan.to_marker()
    };
    let how_to_answer = how_to_answer(&marker);
    let room = room_beside(&marker)?;
    let last = format!(
        "{}**The job:** {}. {}",
        refused_hosts(report.timeline),
        escape::span(report.plan.subject().trim_end_matches('.')),
        report.links_and_warnings()
    );
    let limit = room.saturating_sub(last.len() + RESERVED_BYTES);
    let text = question::render(report.timeline, report.summary, &how_to_answer, limit) + &last;
    let page = with_folded_report(&text, AlreadyShown::OpenPoints, report.timeline, room);
    Ok(QuestionPost {
        title: title(&format!(
            "{TITLE_START} {}",
            question::title(report.summary)
        )),
        text: page,
        marker,
        labels: report.plan.settings.labels.clone(),
        assignees: report.plan.settings.assignees.clone(),
        run_url: report.run_url(),
        notice: format!(
            "{} The description has the latest question.",
            report.headline()
        ),
    })
}

/// How many bytes of text a post may have beside `marker`.
fn room_beside(marker: &Marker) -> Result<usize> {
    Ok(MAX_BODY_BYTES.saturating_sub(marker.clone().into_line()?.len() + BYTES_FOR_OTHERS))
}

/// What `/foreman approve` would waive, and for which work.
///
/// The run's summary says which failed gates can be waived. A person must also be able to see all
/// of the work, so it has to be pushed whole, with nothing redacted or held back.
fn approvable(report: &StepReport) -> Option<Approvable> {
    let pushed = report.pushed.filter(|pushed| pushed.is_whole)?;
    Approvable::after(report.summary, &pushed.tree)
}

/// The sentence that names the commands which this question takes.
fn how_to_answer(marker: &Marker) -> String {
    let answer = HOW_TO_ANSWER;
    match &marker.approvable {
        Some(Approvable { gates, .. }) => format!(
            "{answer}, or `/foreman approve` to waive {} for exactly this work.",
            Gate::quoted_titles(gates)
        ),
        None if marker.asks_permission => format!("{answer}, or `/foreman approve` to say yes."),
        None => format!("{answer}."),
    }
}

/// `text` as a title: one short line, which mentions nobody.
fn title(text: &str) -> String {
    escape::plain(&text::one_line(text, MAX_TITLE_BYTES))
}

/// What all of the work changes, and why.
///
/// The best account is that of the verifier, the second agent that has read the whole diff. The
/// worker's own is used without one.
fn description(report: &StepReport) -> Option<String> {
    let earlier = report.plan.description.as_deref();
    let workers = report.timeline.account_of_the_work().map(|it| it.as_str());
    let best = match (report.timeline.description(), earlier, workers) {
        (Some(verifiers), _, _) => verifiers.to_string(),
        // After a review, the worker speaks only of its last change.
        (None, Some(earlier), Some(workers)) if report.plan.kind.is_on_own_pull() => {
            let cause = if report.plan.mends_ci {
                "CI failed"
            } else {
                "review"
            };
            format!("{earlier}\n\n**After {cause}:**\n\n{workers}")
        }
        (None, _, _) => workers.or(earlier)?.to_owned(),
    };
    Some(text::truncate_middle(&best, MAX_DESCRIPTION_BYTES).into_owned())
}

/// Composes the pull request to open. `None` unless there is finished work that no pull request has
/// yet.
pub fn pull_request(report: &StepReport) -> Result<Option<PullPost>> {
    let Some(pushed) = report.finished_work() else {
        return Ok(None);
    };
    if report.links.pull_url.is_some() {
        return Ok(None);
    }
    // Whoever has pushed to the pull request during its repair has probably mended CI themselves.
    let is_still_open = matches!(pushed.route, WorkRoute::Unchanged | WorkRoute::PullInto(_));
    if report.plan.repair.is_some() && is_still_open {
        return Ok(None);
    }
    if let WorkRoute::Closed(pull) = &pushed.route {
        bail!(
            "#{pull} was closed during the run. If you still want the work, open a pull request from `{}`",
            pushed.branch
        );
    }
    if let WorkRoute::Deleted(gone) = &pushed.route {
        bail!(
            "the branch `{gone}` was deleted, and is not known to be merged. Restore it and open a pull request from `{}`, or take the commits after {} to another branch",
            pushed.branch,
            report.plan.base.short()
        );
    }
    let pull = NewPull {
        title: title(report.plan.title.as_ref().unwrap_or(&pushed.subject)),
        head: pushed.branch.clone(),
        base: report.target().to_owned(),
        body: pull_body(report, pushed, report.plan.to_marker())?,
        draft: report.plan.settings.draft,
    };
    Ok(Some(PullPost {
        key: report.plan.key.clone(),
        labels: report.plan.settings.labels.clone(),
        reviewers: report.plan.settings.reviewers.clone(),
        compare_url: report.workflow.compare_url(&pull.base, &pull.head),
        pull,
    }))
}

/// The description of Foreman's pull request after a reviewer's request was carried out.
///
/// `found` is the marker in the `current` one. If someone has edited Foreman's text, that stays and
/// only the marker is new. What others have added above and below it always stays.
pub fn updated_pull_body(report: &StepReport, current: &str, found: FoundMarker) -> Result<String> {
    let mut marker = followed_up(report, found.marker);
    let (above, below) = (&current[..found.range.start], &current[found.range.end..]);
    // Foreman's text begins with a heading.
    let mut starts = above
        .match_indices("## ")
        .map(|(start, _)| start)
        .chain([0]);
    let start = starts.find(|start| marker.text_digest == Some(digest_of(&above[*start..])));
    Ok(match (report.finished_work(), start) {
        (Some(pushed), Some(start)) => {
            let own = pull_body(report, pushed, marker)?;
            format!("{}{own}{below}", &above[..start])
        }
        _ => {
            // The text around the marker cannot be shortened to make room for more probes.
            marker.drop_probes_to_fit(MAX_BODY_BYTES.saturating_sub(above.len() + below.len()))?;
            format!("{above}{}{below}", marker.into_line()?)
        }
    })
}

/// The comment that keeps the answer or the request which started a run, if it has one.
pub fn kept_request(plan: &RunPlan) -> Result<Option<String>> {
    if !matches!(plan.kind, RunKind::Resume(_) | RunKind::FollowUp { .. }) {
        return Ok(None);
    }
    let marker = Marker {
        amends: plan.kind.continues().cloned(),
        ..plan.to_marker()
    };
    Ok(Some(format!(
        "This comment keeps what you asked for, so that the next run has it too. Delete it to take that back.\n{}",
        marker.into_line()?
    )))
}

/// The `marker` of a pull request, with what the follow-up of `report` adds to it.
fn followed_up(report: &StepReport, marker: Marker) -> Marker {
    let latest = report.plan.to_marker();
    Marker {
        run: latest.run,
        job: latest.job,
        answers: latest.answers,
        stored_request: latest.stored_request,
        probes: kept_probes::after(report.timeline),
        repairs_after: latest.repairs_after,
        commit: report
            .finished_work()
            .map(|it| it.commit.clone())
            .or(marker.commit),
        cost: Some(report.cost_of_the_job()),
        ..marker
    }
}

/// The description of a pull request for `pushed`, which ends in `marker`.
fn pull_body(report: &StepReport, pushed: &Pushed, mut marker: Marker) -> Result<String> {
    marker.branch = Some(pushed.branch.clone());
    marker.commit = Some(pushed.commit.clone());
    marker.cost = Some(report.cost_of_the_job());
    marker.description = description(report);
    marker.probes = kept_probes::after(report.timeline);
    let mut notice = String::new();
    // If a labelled issue is the job, it closes when this is merged (GitHub docs, "Linking a pull
    // request to an issue").
    if let (Some(issue), None) = (marker.job_issue, marker.pull) {
        notice = format!("Closes #{issue}.");
    }
    if let (WorkRoute::Moved(branch), None) = (&pushed.route, report.plan.kind.pull()) {
        notice += &format!(
            " The job began on {}, whose place {} has taken.",
            escape::span(&report.plan.target),
            escape::span(branch)
        );
    }
    let text = PullText {
        warnings: &warnings(report, pushed),
        description: marker.description.as_deref().unwrap_or(&pushed.subject),
        template: report.template,
        notice: &notice,
    };
    let room = room_beside(&marker)?;
    let first = format!(
        "{}\n\n{}\n\n{HOW_TO_ASK_FOR_A_CHANGE}, in a comment or a review. [The run]({}) has the details.",
        pull_request::render(report.timeline, text, room.saturating_sub(RESERVED_BYTES)),
        cost_line(report.timeline, report.cost_of_the_job()),
        report.run_url()
    );
    let page = with_folded_report(&first, AlreadyShown::AllResults, report.timeline, room);
    marker.text_digest = Some(digest_of(&page));
    Ok(format!("{page}\n{}", marker.into_line()?))
}

/// A digest of the words of `text`. White space is ignored, because GitHub's editor changes the
/// line ends.
fn digest_of(text: &str) -> String {
    digest(&text.split_whitespace().collect::<Vec<_>>())
}

/// A paragraph for each thing that stands between the work and its merge.
fn warnings(report: &StepReport, pushed: &Pushed) -> String {
    let mut lines = Vec::new();
    let merge = &pushed.mergeability;
    let upstream = escape::span(&merge.upstream);
    if !merge.conflicts.is_empty() {
        lines.push(format!(
            "⚠️ **This conflicts with {upstream} as it is now,** in {}. The checks ran without that merge. Until the conflict is gone, give `/foreman` commands in a plain comment: GitHub may start no workflow for a review.",
            files(&merge.conflicts)
        ));
    }
    if !merge.foreign_files.is_empty() {
        let rebase = format!(
            "git rebase --onto origin/{} {}",
            merge.upstream,
            report.plan.base.short()
        );
        lines.push(format!(
            "⚠️ **The diff also has changes that are not part of this work,** in {}. \
             They are from commits that it builds on and {upstream} lacks, as after a squash or a rebase. \
             Merging brings along any that {upstream} never took or has undone. {} leaves them out.",
            files(&merge.foreign_files),
            escape::span(&rebase)
        ));
    }
    if let Some(refused) = pushed.refused_messages.first() {
        let why = escape::span(&refused.message);
        lines.push(format!(
            "⚠️ **A commit message breaks the repository's rules,** so squash or reword it: {why}"
        ));
    }
    lines.extend(why_it_is_apart(report, pushed));
    lines.join("\n\n")
}

/// Names the first of `paths`, and counts the rest.
fn files(paths: &[Redacted]) -> String {
    let named = paths.iter().take(MAX_NAMED_FILES);
    let mut named: Vec<_> = named.map(|path| escape::span(path)).collect();
    named.extend(text::and_more(paths.len(), MAX_NAMED_FILES));
    named.join(", ")
}

/// The warning for work that was meant for a pull request, but went to a branch of its own.
fn why_it_is_apart(report: &StepReport, pushed: &Pushed) -> Option<String> {
    let pull = report.plan.kind.pull()?;
    // `target` is the pull request's own branch.
    if pushed.branch == report.plan.target {
        return None;
    }
    Some(format!(
        "⚠️ **This was not pushed to #{pull},** whose branch has moved, is protected or is no longer in review. \
         It builds on that branch as it was, so it brings back whatever a force-push has removed since."
    ))
}

/// The comment on how the run ended, for the person who asked for it and for the escalations that
/// it settles.
pub fn result_comment(report: &StepReport) -> String {
    // Whether a comment on a pull request asked for the job. `asks_on` is where questions go.
    let is_on_the_pull = report.plan.kind.pull().is_some() && report.plan.kind.asks_on().is_some();
    let reply = report.timeline.account_of_the_work();
    let reply = reply.map(|it| question::quotation(it)).unwrap_or_default();
    let first = match (report.status, report.finished_work()) {
        // The work is finished and pushed, but its pull request could not be opened.
        _ if report.has_failed => {
            format!("❌ **{}** {}", report.title(), report.links_and_warnings())
        }
        (DisplayStatus::Cancelled, _) => return report.headline(),
        (DisplayStatus::Finish, None) if report.plan.mends_ci => {
            format!(
                "🙋 **Nothing was changed, so CI still fails.** Run its jobs again, or comment `/foreman` and what to do. [The run]({}) has the details.\n\n{reply}",
                report.run_url()
            )
        }
        // The work went onto the pull request where it was asked for, so the comment says what was
        // checked.
        (_, Some(pushed)) if is_on_the_pull && pushed.branch == report.plan.target => {
            return comment_on_the_pull(report, pushed, &reply);
        }
        // The work has a pull request of its own, which has the details.
        (_, Some(pushed)) => {
            let why = why_it_is_apart(report, pushed).unwrap_or_default();
            return format!("{}\n\n{why}", report.headline())
                .trim_end()
                .to_owned();
        }
        (DisplayStatus::Finish, None) => format!(
            "Nothing was changed. [The run]({}) has the details.\n\n{reply}",
            report.run_url()
        ),
        _ => format!(
            "❌ **{}** {}",
            escape::markdown_inline(&report.title()),
            report.links_and_warnings()
        ),
    };
    with_folded_report(
        &first,
        AlreadyShown::Nothing,
        report.timeline,
        MAX_BODY_BYTES,
    )
}

/// The comment for work that was pushed to a pull request. `reply` is the worker's, as a quotation.
fn comment_on_the_pull(report: &StepReport, pushed: &Pushed, reply: &str) -> String {
    let run_url = report.run_url();
    let notice = format!(
        "{} [The run]({run_url}) has the details.\n\n{reply}",
        what_was_pushed(report, pushed)
    );
    let text = PullText {
        warnings: &warnings(report, pushed),
        notice: &notice,
        ..PullText::default()
    };
    let first = pull_request::render(report.timeline, text, MAX_BODY_BYTES - RESERVED_BYTES);
    with_folded_report(
        &first,
        AlreadyShown::AllResults,
        report.timeline,
        MAX_BODY_BYTES,
    )
}

/// The sentences on what a run has added to a pull request.
fn what_was_pushed(report: &StepReport, pushed: &Pushed) -> String {
    if report.plan.mends_ci {
        // Foreman has run `verify`, which need not cover the jobs that failed.
        format!(
            "Pushed {} to repair CI, whose next run will show whether it does.",
            pushed.commit
        )
    } else {
        format!("Pushed {}.", pushed.commit)
    }
}

/// The issue in which the setting `report-issue` keeps a job's reply, which is the worker's last
/// message.
pub struct ReportIssue {
    pub title: String,
    pub text: String,
}

/// Composes the issue for a job that finished with a reply and no change.
pub fn report_issue(report: &StepReport) -> ReportIssue {
    let name = match report.plan.title {
        Some(_) => report.plan.subject(),
        None => format!("Foreman's report: {}", report.plan.subject()),
    };
    let reply = report.timeline.reply().map_or("", |reply| reply.as_str());
    let first = format!(
        "{}\n\nFrom [this run]({}), which changed nothing. The next one replaces this text.",
        markdown::safe(reply),
        report.run_url()
    );
    ReportIssue {
        title: title(&name),
        text: with_folded_report(
            &first,
            AlreadyShown::Nothing,
            report.timeline,
            MAX_BODY_BYTES - BYTES_FOR_OTHERS,
        ),
    }
}
