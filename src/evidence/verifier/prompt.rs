//! Writes the prompt of the *verifier*, the agent that reviews the work: its instructions, the facts
//! in named sections, and the form of its answer.
//!
//! `verify` is the user's check command. A *finding* is a suspicious change such as a skipped test,
//! which the verifier has to *clear* by saying why it is no fault. A *probe* is a script that shows one
//! of the verifier's claims.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use indexmap::IndexSet;

use super::{history::HistoryWriter, instructions, verdict::MAX_PROBES};
use crate::{
    evidence::project::Project,
    model::{ClearedBy, Finding, Gate, TestId, TreeId, UnrunFiles},
    observe::{Diff, section},
    policy::VerifierOrder,
    secrets::Redacted,
    text,
    worker::PromptFiles,
};

/// The most bytes that the prompt gives to the diff. The budgets below are in bytes too.
const DIFF_BUDGET: usize = 80_000;
const LATER_DIFF_BUDGET: usize = 30_000;
/// For each section about an earlier review.
const HISTORY_BUDGET: usize = 40_000;
const TEST_NAMES_BUDGET: usize = 6000;

const FLAKY: &str = "Passes only some of the time (fail the work if it is the cause)";

/// What Foreman has prepared for one review, beyond what the policy knows.
pub struct ReviewAids {
    /// The command that runs another on the old code. `None` if nothing has changed.
    pub on_old_code: Option<PathBuf>,
    /// The tests that passed on the work, with the new ones first.
    pub passed: Vec<TestId>,
    pub probe_time_limit: Duration,
}

/// The verifier's prompt. An empty section is left out. `order` is the request for this review, with
/// what Foreman's own checks found. A job, rules or a diff that do not fit go into `files`.
pub fn prompt(
    project: &Project,
    order: &VerifierOrder,
    aids: &ReviewAids,
    files: &mut PromptFiles,
) -> Result<String> {
    let (repo, redactor, inspection) = (&project.repo, &project.redactor, &order.inspection);
    let objects = repo.objects()?;
    let changes = objects.changes(&repo.old_tree(), &order.work.tree)?;
    let (to_clear, approved) = findings_to_clear_and_approved(order);
    let tools = tools(aids);
    let mut paragraphs = vec![instructions::TASK];
    paragraphs.extend(project.is_a_check().then_some(instructions::SOMEBODY_ELSES));
    paragraphs.extend([instructions::PROBES, &tools]);
    paragraphs.extend(special_instructions(order, !to_clear.is_empty()));
    let shown_diff = Diff::new(&objects, &changes, redactor, DIFF_BUDGET)?;
    let mut long_diff = None;
    if !shown_diff.fits(DIFF_BUDGET) {
        let whole = Diff::whole(&objects, &changes, redactor)?;
        long_diff = Some(instructions::long_diff(&files.attach("diff", &whole)?));
    }
    paragraphs.extend(long_diff.as_deref());
    paragraphs.extend(project.not_fetched.as_deref());
    let open_pulls = open_pulls(project, order);
    paragraphs.extend((!open_pulls.is_empty()).then_some(instructions::DONE_ELSEWHERE));
    let guide = project.rules.guide().map(instructions::contributing_guide);
    paragraphs.extend(guide.as_deref());
    let of_this_run = changes_of_this_run(project, order)?;
    paragraphs.extend(about_earlier_work(project, order, &of_this_run));
    let mut template = "";
    // With no change there is no pull request to describe, and somebody else's has its description.
    if let Some(proposal) = &project.proposal
        && !project.is_a_check()
        && !changes.is_empty()
    {
        paragraphs.push(instructions::DESCRIBE);
        template = &proposal.template;
    }
    let rules = redactor.clean(&project.rules.for_changes(&changes));
    let sections = [
        section(
            "job",
            &files.fit("job", &redactor.clean(&project.settings.job))?,
        ),
        section("repository_rules", &files.fit("rules", &rules)?),
        section("agent_final_reply_claims", &order.reply),
        section(
            "jobs_that_failed_in_ci_before_this_run",
            &failed_ci(project),
        ),
        section("open_pull_requests", &open_pulls),
        section("checks_run_by_supervisor", &checks(project, order)),
        section("tests_that_passed", &test_names(project, &aids.passed)),
        section("changed_files_that_were_not_run", &unrun_paths(order)),
        section("changed_dependencies", &dependencies(order)),
        section("findings_to_clear", &to_clear),
        section("findings_that_a_person_has_approved", &approved),
        section("notes_on_changed_checks", &listed(inspection.check_notes())),
        section(
            "work_that_is_not_delivered",
            &listed(inspection.work_elsewhere()),
        ),
        section("pull_request_template", &redactor.clean(template)),
        section("diff", &shown_diff.render(DIFF_BUDGET)),
        section("changes_of_this_run", &of_this_run),
        earlier_reviews(project, order)?,
    ];
    Ok(format!(
        "{}\n\n{}\n{}",
        paragraphs.join("\n\n"),
        sections.concat(),
        instructions::FORMAT
    ))
}

/// A sentence for the report, if the prompt has no room for all the source that `work` changes.
pub fn gap_in_diff(project: &Project, work: &TreeId) -> Result<Option<String>> {
    let may_be_reviewed =
        project.session.is_some() || (project.is_a_check() && project.mode.allows_verifier());
    // Without the setting, the report says if no verifier read the change.
    if !may_be_reviewed || !project.settings.require_verifier {
        return Ok(None);
    }
    let objects = project.repo.objects()?;
    let changes = objects.changes(&project.repo.old_tree(), work)?;
    let diff = Diff::new(&objects, &changes, &project.redactor, DIFF_BUDGET)?;
    Ok((!diff.source_fits(DIFF_BUDGET)).then(|| {
        format!(
            "The diff is longer than the {} kB that a verifier's prompt has room for. A verifier \
             gets all of it in a file, but Foreman cannot tell how much of that it reads.",
            DIFF_BUDGET / 1000
        )
    }))
}

/// The paragraph on the limits of probes, and on how to run the old code.
fn tools(aids: &ReviewAids) -> String {
    let limit = text::duration(aids.probe_time_limit.as_millis() as u64);
    let limits = format!("Give at most {MAX_PROBES} probes. Each is stopped after {limit}.");
    let Some(command) = &aids.on_old_code else {
        return limits;
    };
    let command = shell_words::quote(&command.to_string_lossy()).into_owned();
    format!(
        "{limits} To run a command on the old code, use `{command} 'COMMAND'`. It puts the old files in this \
         directory, runs the command and puts the work back, so run nothing else meanwhile. Do not use it in a probe."
    )
}

/// The paragraphs of instructions that apply only to some reviews.
fn special_instructions(order: &VerifierOrder, has_findings: bool) -> Vec<&'static str> {
    let mut paragraphs = Vec::new();
    if order.work.merged.is_some() {
        paragraphs.push(instructions::MERGED);
    } else if order.work.files == 0 {
        paragraphs.push(instructions::UNCHANGED);
    }
    if has_findings {
        paragraphs.push(instructions::TO_CLEAR);
    }
    let verify = order.inspection.verify.as_ref();
    if verify.is_some_and(|run| run.has_only_allowable_failures()) {
        paragraphs.push(instructions::OLD_FAILURES);
    }
    if order.waived.contains(&Gate::Verify) {
        paragraphs.push(instructions::FAILURE_APPROVED);
    }
    match unrun(order) {
        Some(files) if files.are_migrations => paragraphs.push(instructions::MIGRATIONS_NOT_RUN),
        Some(_) => paragraphs.push(instructions::SOURCE_NOT_RUN),
        None => {}
    }
    if order.earlier.is_some() && order.work.files > 0 {
        paragraphs.push(instructions::LATER_REVIEW);
    }
    if !order.probes.is_empty() {
        paragraphs.push(instructions::EARLIER_PROBES);
    }
    if order.refused.is_some() {
        paragraphs.push(instructions::ASKED_AGAIN);
    }
    paragraphs
}

/// What the work of `order` changes in the tree `old`, in at most `budget` bytes.
fn diff(project: &Project, old: &TreeId, order: &VerifierOrder, budget: usize) -> Result<String> {
    let objects = project.repo.objects()?;
    let changes = objects.changes(old, &order.work.tree)?;
    Ok(Diff::new(&objects, &changes, &project.redactor, budget)?.render(budget))
}

/// What this run has changed in the work of earlier runs. It is empty if they left none.
fn changes_of_this_run(project: &Project, order: &VerifierOrder) -> Result<String> {
    let before = project.repo.tree_before_this_run()?;
    // Only a run with a session began before its work. A plugin's hook opens the checkout after it.
    if project.session.is_none() || before == project.repo.old_tree() {
        return Ok(String::new());
    }
    diff(project, &before, order, LATER_DIFF_BUDGET)
}

/// The sections on the reviews before this one.
fn earlier_reviews(project: &Project, order: &VerifierOrder) -> Result<String> {
    let bounded = |name, text: &str| section(name, &text::truncate_middle(text, HISTORY_BUDGET));
    let mut writer = HistoryWriter::default();
    let mut sections = bounded("earlier_probes", &writer.standing(&order.probes));
    if let Some(earlier) = &order.earlier {
        sections += &bounded("last_review", &writer.verdict(&earlier.verdict));
        let changes = if earlier.tree == order.work.tree {
            "No file has changed.".into()
        } else {
            diff(project, &earlier.tree, order, LATER_DIFF_BUDGET)?
        };
        sections += &section("changes_since_the_last_review", &changes);
    }
    if let Some(refused) = &order.refused {
        sections += &bounded("verdict_that_was_not_accepted", &writer.verdict(refused));
    }
    let why = order.last_error.as_deref().unwrap_or_default();
    Ok(sections + &section("why_your_last_verdict_was_not_accepted", why))
}

/// The names of `tests`, as far as they fit. The variants of a parametrised test are one name.
fn test_names(project: &Project, tests: &[TestId]) -> String {
    let mut names = IndexSet::new();
    for test in tests {
        names.insert(TestId {
            name: test.function_name().into(),
            ..test.clone()
        });
    }
    let mut text = String::new();
    for (index, name) in names.iter().enumerate() {
        if text.len() > TEST_NAMES_BUDGET {
            return format!("{text}and {} more", names.len() - index);
        }
        text += &format!("{}\n", project.sentence(&name.to_string()));
    }
    text
}

/// The list of the findings that the verifier is to clear, and of those that need no clearing because a
/// person has approved them.
fn findings_to_clear_and_approved(order: &VerifierOrder) -> (String, String) {
    let findings = order.inspection.findings.iter();
    let findings = listed(findings.filter(|it| it.treatment().cleared_by == ClearedBy::Verifier));
    // A gate is a condition for finishing, which an approval can waive, and `Tests` is the one about
    // these findings.
    if order.waived.contains(&Gate::Tests) {
        (String::new(), findings)
    } else {
        (findings, String::new())
    }
}

/// The paragraph for a run that goes on from earlier work. `of_this_run` is the diff of what it has added.
fn about_earlier_work(
    project: &Project,
    order: &VerifierOrder,
    of_this_run: &str,
) -> Option<&'static str> {
    if !order.work.is_only_earlier_work {
        (!of_this_run.is_empty()).then_some(instructions::CONTINUED)
    } else if order.work.tree == project.repo.opened.tree {
        Some(instructions::ONLY_EARLIER_WORK)
    } else {
        Some(instructions::ONLY_A_MERGE)
    }
}

/// The titles of the other open pull requests, if the worker has changed nothing, perhaps for their sake.
fn open_pulls(project: &Project, order: &VerifierOrder) -> Redacted {
    let proposal = project.proposal.as_ref().filter(|_| order.work.files == 0);
    project
        .redactor
        .clean(proposal.map_or("", |it| &it.open_pulls))
}

/// What fails in the CI of the pull request that the work is for.
fn failed_ci(project: &Project) -> Redacted {
    let failed = project.proposal.as_ref().map_or("", |it| &it.failed_ci);
    project.redactor.clean(failed)
}

/// The changed files that `verify` was not seen to run.
fn unrun(order: &VerifierOrder) -> Option<&UnrunFiles> {
    order.proof.as_ref()?.unrun.as_ref()
}

fn unrun_paths(order: &VerifierOrder) -> String {
    let paths = unrun(order).into_iter().flat_map(|files| &files.paths);
    paths.map(|path| format!("- {path}\n")).collect()
}

fn dependencies(order: &VerifierOrder) -> String {
    let packages = order.inspection.dependencies.packages.iter();
    packages.map(|package| format!("- {package}\n")).collect()
}

/// What Foreman has run on the work and what it could not, with a line for each fact.
fn checks(project: &Project, order: &VerifierOrder) -> String {
    let mut lines = Vec::new();
    if let Some(run) = &order.inspection.verify {
        lines.push(format!(
            "$ {}",
            project.redactor.clean(&project.verify_command())
        ));
        lines.push(run.to_string());
        if let Some(tests) = &run.tests {
            lines.extend(labelled("Fails", &tests.failing));
            lines.extend(labelled(FLAKY, &tests.flaky));
        }
    }
    lines.extend(labelled("Not checked", &order.inspection.unchecked));
    // A proof is a test that passes on the work and fails on the old code. A line is unprotected if
    // no test noticed a deliberate fault in it.
    if let Some(proof) = &order.proof {
        lines.push(proof.detail.clone());
        lines.extend(labelled("Proves it", &proof.tests));
        lines.extend(labelled(FLAKY, &proof.flaky));
        let unprotected = proof.mutation.iter().flat_map(|it| &it.unprotected);
        lines.extend(unprotected.map(Finding::to_string));
        lines.extend(labelled("Not checked", &proof.unchecked));
    }
    lines.join("\n")
}

fn labelled(label: &str, items: &[Redacted]) -> Vec<String> {
    items
        .iter()
        .map(|item| format!("{label}: {item}"))
        .collect()
}

/// `findings` as a list, each with the id by which the verifier can clear it if it has one.
fn listed<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let lines = findings.into_iter().map(|finding| match &finding.id {
        Some(id) => format!("- {id} ({}) {finding}\n", finding.kind),
        None => format!("- {finding}\n"),
    });
    lines.collect()
}
