//! `foreman judge`: scores the checkout as it is, with one call to the judge.
//!
//! The *judge* is the model that answers yes/no questions about a run, each as a probability. It is
//! shown a *snapshot*: the job (the text that says what to do), the repository's rules for agents
//! and the diff, cut to a fixed size. This command starts no agent and runs no tests, and counts
//! all that differs from `--base` as the work. With `--print-prompt` it only prints what would be
//! sent.

use std::{
    panic::resume_unwind,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Result, bail};

use super::{
    flags::{Flags, InRepo},
    local,
    output::{ExitStatus, print},
};
use crate::{
    error::SetupError,
    judge::{CheckResults, QuestionPrompt, prompt},
    logging::terminal::eprint,
    model::{Answers, Question},
    observe::{AgentInstructions, SNAPSHOT_BUDGET, Snapshot},
    repo::{Checkout, EnvSecrets, Repo, UnreadRepo},
    settings::{Settings, Variables},
};

/// The arguments of `foreman judge`.
#[derive(clap::Args)]
pub struct JudgeArgs {
    #[command(flatten)]
    place: InRepo,
    /// The commit that the work is measured from
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    base: String,
    /// Print the request, and call nothing
    #[arg(long)]
    print_prompt: bool,
    /// Print the answers as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

/// The checkout as it is, ready to be put to the judge.
struct JudgeInput {
    root: PathBuf,
    settings: Settings,
    questions: Vec<Question>,
    snapshot: Snapshot,
    /// The facts from which a judge that has no model gives its answers.
    results: CheckResults,
}

/// Prints the answers, or with `--print-prompt` the request.
pub async fn main(args: JudgeArgs) -> Result<ExitStatus> {
    let JudgeInput {
        root,
        settings,
        questions,
        snapshot,
        results,
    } = prepare(&args).map_err(SetupError::from)?;
    let prompts = QuestionPrompt::all(&questions);
    if args.print_prompt {
        print(&prompt(&snapshot.render(SNAPSHOT_BUDGET), &prompts))?;
        return Ok(ExitStatus::Success);
    }
    let judge = local::judge(&settings, &root).map_err(SetupError::from)?;
    eprint(&format!("Judge: {}", judge.info));
    // The judge chooses `budget`, the number of bytes to which the snapshot is cut.
    let judgement = judge
        .ask(&|budget| snapshot.render(budget), &prompts, results)
        .await;
    judge.ensure_not_rejected(&judgement)?;
    if let Some(error) = &judgement.error {
        bail!("the judge gave no answer: {error}");
    }
    if args.json {
        print(&serde_json::to_string(&judgement)?)?;
    } else {
        let rows: Vec<_> = questions
            .iter()
            .map(|question| row(question, &judgement.answers))
            .collect();
        print(&rows.join("\n"))?;
    }
    Ok(ExitStatus::Success)
}

/// Reads the settings and the checkout. Any failure here is one of set-up.
fn prepare(args: &JudgeArgs) -> Result<JudgeInput> {
    let checkout = Checkout::find(&args.place.repo)?;
    let root = checkout.root.clone();
    let settings = args.flags.settings(&root)?;
    settings.require_job()?;
    let unread = UnreadRepo::new(checkout, &local::exec_env(), &args.base)?;
    let (repo, rules) = read_files_and_rules(unread)?;
    // Nothing has run since the files were read, so the tree and the `HEAD` that were `opened` then
    // are still current.
    let work = repo.measure(repo.opened.tree.clone(), repo.opened.head.clone())?;
    let mut variables = Variables::of_process();
    // The diff may quote a value from an ignored `.env` file, which must not reach the judge.
    variables.add_secrets(EnvSecrets::of_run(&repo)?.learn(EnvSecrets::WHOLE));
    let redactor = variables.redactor();
    Ok(JudgeInput {
        root,
        questions: settings.all_questions(&redactor)?,
        snapshot: Snapshot::new(
            &settings.job,
            &rules,
            // No agent has run, so there is no recent activity.
            Arc::default(),
            &repo,
            &work,
            &redactor,
        )?,
        results: CheckResults {
            has_changes: work.files > 0,
            verify_failed: false,
        },
        settings,
    })
}

/// Reads the working files and the repository's rules, side by side.
///
/// Each takes time in proportion to the size of the repository: git looks at every working file,
/// and the rule files may be anywhere in the base's tree.
fn read_files_and_rules(unread: UnreadRepo) -> Result<(Repo, AgentInstructions)> {
    let objects = unread.objects()?;
    let base_tree = unread.start_tree.clone();
    let (start, started) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let rules = scope.spawn(move || {
            // This returns when `start` is dropped, which also happens if the capture fails.
            started.recv().ok();
            AgentInstructions::in_tree(&objects, &base_tree)
        });
        let repo = unread.read_as_work(|| drop(start))?;
        let rules = rules.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        Ok((repo, rules))
    })
}

/// One line of the table: a question's id, its answer, and whether that meets its threshold.
fn row(question: &Question, answers: &Answers) -> String {
    let answer = answers
        .get(&question.id)
        .map_or("unknown".into(), |answer| format!("{answer:.2}"));
    let mut row = format!("{:<24} {answer:<8}", question.id);
    if let Some(threshold) = question.threshold {
        row += &format!(" threshold {threshold:.2}");
    }
    if question.met(answers) == Some(true) {
        row += ", met";
    }
    row.trim_end().to_owned()
}
