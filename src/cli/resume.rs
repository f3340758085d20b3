//! `foreman resume`: goes on with a local run that did not finish.
//!
//! This starts a new run that takes over the earlier one's work, settings and base (the commit that
//! the work is measured from). With `--answer`, the worker (the supervised agent) gets the person's
//! answer along with the job. With `--approve`, the gates (the conditions for finishing) that held
//! the work back are waived, for exactly that work, or the worker gets the permission that it asked
//! for.

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{
    flags::{Flags, InRepo, OutputFlags},
    local::{self, LocalStart},
    output::ExitStatus,
};
use crate::{
    error::SetupError,
    model::{Mode, Role},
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
pub struct ResumeArgs {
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
    output: OutputFlags,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: ResumeArgs, cancel: CancellationToken) -> Result<ExitStatus> {
    let start = prepare(&args).map_err(SetupError::from)?;
    let run = local::run(start, cancel.clone()).await?;
    run.report(&args.output, &cancel).await
}

fn prepare(args: &ResumeArgs) -> Result<LocalStart> {
    let checkout = Checkout::find(&args.place.repo)?;
    let dir = match &args.run {
        Some(run) => lookup::find(&args.place.repo, run)?,
        None => lookup::latest_in_worktree(&checkout)?,
    };
    // The timeline is the run's record of events. An attached run is one that a plugin watched in
    // the person's own agent, so Foreman has no worker to start again.
    let timeline = Timeline::open(&dir)?;
    ensure!(
        !timeline.start.mode.is_attached(),
        "that run was attached to your own agent: go on in that agent's session"
    );
    ensure!(
        timeline.start.mode.allows_worker(),
        "that run was only a check: change the work, and run `foreman check` again"
    );
    let (root, by) = (checkout.root.clone(), user_name(&checkout));
    let lock = CheckoutLock::acquire(checkout)?;
    let earlier = EarlierRun::open(&lock, &timeline, &local::exec_env())?;
    earlier.require_unchanged()?;

    // The terms are the settings as they were given, and the answers so far.
    let mut terms = earlier.terms().clone();
    terms.sources.override_with(args.flags.layer());
    let mode = if args.approve
        && let Some(approvable) = approvable(&timeline)
    {
        // `require_unchanged` has passed, so the checkout still holds the work that was saved.
        let is_unchanged = true;
        approvable.approved_by(by, earlier.repo.capture()?, is_unchanged)
    } else {
        terms.answers.extend(answer(args, &timeline, by)?);
        Mode::Work
    };
    let settings = terms.settings(&root)?;

    let mut continues = earlier.continued_on(&terms);
    // Only the same agent can take up the earlier conversation.
    if settings.agent(Role::Worker).kind == timeline.start.settings.worker {
        // Replaying the timeline through the policy, which takes the decisions, finds the
        // conversation's id.
        continues.conversation = Policy::restore(&timeline).conversation();
    }
    Ok(LocalStart {
        session: Session::after(lock, earlier, terms, args.output.out.as_deref())?,
        settings,
        mode,
        continues: Some(continues),
    })
}

/// The person's answer to the earlier run, from `--answer` or `--approve`. `by` is their name.
///
/// It is `None` if none was given and the run asked nothing, as when it was cancelled or killed.
fn answer(args: &ResumeArgs, timeline: &Timeline, by: String) -> Result<Option<Answer>> {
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
    ensure!(
        !text.trim().is_empty(),
        "the answer is empty: say how the worker is to go on"
    );
    Ok(Some(Answer {
        by,
        text: text.trim().to_owned(),
        question: ending.and_then(continuation::question),
    }))
}

/// What an approval of the earlier run would waive, if anything.
fn approvable(timeline: &Timeline) -> Option<Approvable> {
    Approvable::after(timeline.ending()?, &timeline.saved()?.work.tree)
}

/// The name under which an answer or an approval is recorded.
fn user_name(checkout: &Checkout) -> String {
    match checkout.git.text(&["config", "user.name"]) {
        Ok(name) if !name.is_empty() => name,
        // Git exits with 1 if no name is set (`git-config(1)`), and the name is only for show.
        result => {
            tracing::debug!(?result, "git has no name for the user");
            "the user".into()
        }
    }
}
