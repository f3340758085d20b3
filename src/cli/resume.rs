//! `foreman resume`.

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{
    exit_status::ExitStatus,
    flags::{Flags, InRepo, RunOutput},
    local::{self, LocalStart},
};
use crate::{
    error::SetupError,
    model::{Continues, Mode, Role},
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
    /// Waive the gates that held back exactly this work, or give the permission that the worker asked for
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
    ensure!(
        !timeline.start.mode.is_attached(),
        "that run was attached to your own agent: go on in that agent's session"
    );
    let (root, by) = (checkout.root.clone(), user_name(&checkout));
    let lock = CheckoutLock::acquire(checkout)?;
    let earlier = EarlierRun::open(&lock, &timeline, &local::exec_env())?;
    earlier.require_unchanged()?;

    let mut terms = earlier.terms().clone();
    terms.sources.override_with(args.flags.layer());
    let mode = match approvable(&timeline).filter(|_| args.approve) {
        Some(approvable) => approvable.approved_by(by, earlier.repo.capture()?, true),
        None => {
            terms.answers.extend(answer(args, &timeline, by)?);
            Mode::Work
        }
    };
    let settings = terms.settings(&root)?;

    let mut continues = Continues::run(earlier.id());
    if settings.agent(Role::Worker).kind == timeline.start.settings.worker {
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
    let mut text = args.answer.as_deref();
    if args.approve {
        let follow_up = ending.and_then(|it| it.follow_up.as_ref());
        ensure!(
            follow_up.is_some_and(|it| it.asks_permission),
            "the run left nothing that can be approved: give `--answer TEXT` instead"
        );
        text = Some(continuation::PERMISSION_GIVEN);
    }
    let Some(text) = text else {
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

fn approvable(timeline: &Timeline) -> Option<Approvable> {
    Approvable::after(timeline.ending()?, &timeline.saved()?.work.tree)
}

fn user_name(checkout: &Checkout) -> String {
    let name = checkout.git.text(&["config", "user.name"]).ok();
    name.filter(|it| !it.is_empty())
        .unwrap_or("the user".into())
}
