//! `foreman judge`.

use anyhow::{Result, bail};

use super::{InRepo, eprint, flags::Flags, print};
use crate::{
    error::SetupError,
    judge::{CheckResults, Judge, QuestionPrompt, prompt},
    model::Question,
    observe::{AgentInstructions, SNAPSHOT_BUDGET, Snapshot},
    process::ExecEnv,
    repo::{Baseline, Checkout, Repo},
    settings::{Settings, Variables, credentials::is_foremans_alone},
    worker::Worker,
};

#[derive(clap::Args)]
pub struct Args {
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

pub async fn main(args: Args) -> Result<u8> {
    let look = || -> Result<_> {
        let checkout = Checkout::find(&args.place.repo)?;
        let settings = args.flags.settings(&checkout.root)?;
        settings.require_job()?;
        let baseline = Baseline {
            base: Some(args.base.clone()),
            uncommitted_is_work: true,
        };
        let repo = Repo::open(checkout, &ExecEnv::inheriting(is_foremans_alone), &baseline)?;
        let (work, redactor) = (repo.capture()?, Variables::of_process().redactor());
        let snapshot = Snapshot::new(
            &settings.job,
            &AgentInstructions::read(&repo)?.text,
            Default::default(),
            &repo,
            &work,
            &redactor,
        )?;
        Ok((
            settings.all_questions(&redactor)?,
            settings,
            repo,
            work,
            snapshot,
        ))
    };
    let (questions, settings, repo, work, snapshot) = look().map_err(SetupError::from)?;
    let asked = QuestionPrompt::all(&questions);
    if args.print_prompt {
        return print(&prompt(&snapshot.render(SNAPSHOT_BUDGET), &asked)).map(|()| 0);
    }
    let judge = local(&settings, &repo.checkout.root).map_err(SetupError::from)?;
    eprint(&format!("Judge: {}", judge.info));
    let judgement = judge
        .ask(
            &|budget| snapshot.render(budget),
            &asked,
            CheckResults {
                has_changes: work.files > 0,
                verify_failed: false,
            },
        )
        .await;
    judge.ensure_not_rejected(&judgement)?;
    if let Some(error) = &judgement.error {
        bail!("the judge gave no answer: {error}");
    }
    let row = |question: &Question| {
        let answer = judgement
            .answers
            .get(&question.id)
            .map_or("unknown".into(), |answer| format!("{answer:.2}"));
        let threshold = question
            .threshold
            .map(|threshold| format!("threshold {threshold:.2}"))
            .unwrap_or_default();
        let met = if question.met(&judgement.answers) == Some(true) {
            ", met"
        } else {
            ""
        };
        format!(
            "{}\n",
            format!("{:<24} {answer:<8} {threshold}{met}", question.id).trim_end()
        )
    };
    print(&if args.json {
        serde_json::to_string(&judgement)?
    } else {
        questions.iter().map(row).collect()
    })
    .map(|()| 0)
}

/// The judge that a run in `dir` would have.
pub fn local(settings: &Settings, dir: &std::path::Path) -> Result<Judge> {
    let (variables, exec) = (
        Variables::of_process(),
        ExecEnv::inheriting(is_foremans_alone),
    );
    let worker = Worker::new(settings, &exec, &variables);
    Judge::new(
        settings,
        &variables,
        &exec,
        Some(&worker).filter(|worker| worker.missing_package(dir).is_none()),
        dir,
    )
}
