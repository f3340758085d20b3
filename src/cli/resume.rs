//! `foreman resume`.

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::{
    exit_status::ExitStatus,
    flags::{Flags, InRepo, RunOutput},
    local::{self, LocalStart},
};
use crate::{
    error::SetupError,
    model::{Continues, Mode},
    policy::Policy,
    repo::Checkout,
    session::{
        CheckoutLock, EarlierRun, Session,
        continuation::{self, Answer, Approvable},
        lookup,
    },
    timeline::Timeline,
};

/// The arguments of `foreman resume`.
#[derive(clap::Args)]
pub struct Args {
    /// A run directory, or part of a run's id [default: the latest]
    run: Option<String>,
    /// Your answer to the run's question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Waive the gates that held back exactly this work
    #[arg(long, conflicts_with = "answer")]
    approve: bool,
    #[command(flatten)]
    place: InRepo,
    #[command(flatten)]
    output: RunOutput,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<ExitStatus> {
    let start = prepare(&args).map_err(SetupError::from)?;
    let run = local::run(start, cancel.clone()).await?;
    run.report(&args.output, &cancel).await
}

fn prepare(args: &Args) -> Result<LocalStart> {
    let checkout = Checkout::find(&args.place.repo)?;
    let dir = match &args.run {
        Some(run) => lookup::find(&args.place.repo, run)?,
        None => lookup::latest_in_worktree(&checkout)?,
    };
    let timeline = Timeline::open(&dir)?;
    let (root, by) = (checkout.root.clone(), user_name(&checkout));
    let lock = CheckoutLock::acquire(checkout)?;
    let earlier = EarlierRun::open(&lock, &timeline, &local::exec_env())?;
    earlier.require_unchanged()?;

    let mut terms = earlier.terms().clone();
    terms.sources.override_with(args.flags.layer());
    let mode = if args.approve {
        let work = earlier.repo.capture()?;
        approvable(&timeline)?.approved_by(by, work, true)
    } else {
        terms.answers.extend(answer(args, &timeline, by)?);
        Mode::Work
    };
    let settings = terms.settings(&root)?;

    let mut continues = Continues::run(earlier.id());
    if settings.worker == timeline.start.settings.worker {
        continues.conversation = Policy::restore(&timeline).conversation();
    }
    Ok(LocalStart {
        session: Session::after(lock, earlier, terms, args.output.out.as_deref())?,
        settings,
        mode,
        continues: Some(continues),
    })
}

/// `None` for a run that was cancelled or killed, and so asked nothing.
fn answer(args: &Args, timeline: &Timeline, by: String) -> Result<Option<Answer>> {
    let ending = timeline.ending();
    let Some(text) = &args.answer else {
        if let Some(question) = ending.and_then(|it| it.question.as_ref()) {
            bail!("the run asked a question, so give `--answer TEXT`: {question}");
        }
        return Ok(None);
    };
    continuation::check_answer(text)?;
    Ok(Some(Answer {
        by,
        text: text.trim().to_owned(),
        question: ending.and_then(continuation::question),
    }))
}

fn approvable(timeline: &Timeline) -> Result<Approvable> {
    let ended = timeline.ending().zip(timeline.saved());
    ended
        .and_then(|(summary, saved)| Approvable::after(summary, &saved.work.tree))
        .context("the run left nothing that can be approved: give `--answer TEXT` instead")
}

fn user_name(checkout: &Checkout) -> String {
    let name = checkout.git.text(&["config", "user.name"]).ok();
    name.filter(|it| !it.is_empty())
        .unwrap_or("the user".into())
}
