//! `foreman run`: supervises one job in the user's own checkout.
//!
//! If an earlier run did not finish and its work is still in the checkout, the new run takes over
//! its base, the commit that work is measured from. Otherwise what that run's agent changed would
//! pass for the user's own, and would never be judged. `--fresh` says that it is the user's own.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    flags::{Flags, InRepo, OutputFlags},
    local::{self, LocalStart},
    output::ExitStatus,
};
use crate::{
    error::SetupError,
    logging::terminal::eprint,
    model::Mode,
    repo::Checkout,
    session::{CheckoutLock, EarlierRun, Session, Terms},
    settings,
};

/// The arguments of `foreman run`.
#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    place: InRepo,
    #[command(flatten)]
    output: OutputFlags,
    /// Take the work that an unfinished run left in the checkout for your own, and do not judge it
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: RunArgs, cancel: CancellationToken) -> Result<ExitStatus> {
    let start = prepare(&args).map_err(SetupError::from)?;
    let run = local::run(start, cancel.clone()).await?;
    run.report(&args.output, &cancel).await
}

/// Locks the checkout, reads the settings and makes the run's directory. Any error is the user's to
/// correct.
fn prepare(args: &RunArgs) -> Result<LocalStart> {
    let checkout = Checkout::find(&args.place.repo)?;
    let (root, out) = (checkout.root.clone(), args.output.out.as_deref());
    // The terms are the flags and the settings files, from which the settings are merged.
    let mut terms = Terms::new(args.flags.sources(&root)?);
    let mut settings = terms.settings(&root)?;
    let lock = CheckoutLock::acquire(checkout)?;
    let earlier = if args.fresh {
        None
    } else {
        EarlierRun::with_work_left(&lock, &settings.job, &local::exec_env())?
    };
    let Some(earlier) = earlier else {
        return LocalStart::first(lock, terms, out);
    };
    // An agent's edit to the settings file is work to be judged, and must not decide how it is
    // judged. So the file is taken as the earlier run read it.
    if earlier.was_last_to_change(settings::FILE)? {
        terms = Terms::new(args.flags.sources(&root)?);
        terms.sources.file.clone_from(&earlier.terms().sources.file);
        settings = terms.settings(&root)?;
        eprint(&format!(
            "{} counts as part of the earlier run's work, so its changes have no effect on this run.",
            settings::FILE
        ));
    }
    // The base moves if the user has since committed other things.
    let measured = if earlier.has_moved_its_base() {
        "starts from your commit,"
    } else {
        "keeps its original base,"
    };
    eprint(&format!(
        "The run {} did not finish, and its work is still in the checkout. This run {measured} \
         {}, and judges that work too. To take it for your own, pass `--fresh`.",
        earlier.id(),
        earlier.repo.base.short()
    ));
    Ok(LocalStart {
        continues: Some(earlier.continued_on(&terms)),
        session: Session::after(lock, earlier, terms, out)?,
        settings,
        mode: Mode::Work,
    })
}
