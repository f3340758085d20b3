//! `foreman action`: read the event, run, deliver, report.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::exit_status::ExitStatus;
use crate::{
    error::SetupError,
    github::{Assignment, Boundary, Check, Delivery, GitHub, Skip},
    process::reaper,
    repo::{Baseline, Repo},
    report::DisplayStatus,
    session::Session,
    supervisor::{Deliver, RunContext, RunOptions},
    timeline::Timeline,
};

#[derive(clap::Args)]
pub struct Args {
    /// Run the post step, which tidies up if the main step was killed
    #[arg(long)]
    post: bool,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<ExitStatus> {
    let github = GitHub::from_environment(&cancel).map_err(SetupError::from)?;
    // The runner gives the post step the same arguments, so only the program's name can differ.
    if args.post
        || std::env::args_os()
            .next()
            .is_some_and(|program| Path::new(&program).ends_with("foreman-post"))
    {
        return github.post().await.map(|()| ExitStatus::Success);
    }
    let mut check = None;
    let result = match github.assignment().await {
        Ok(assignment) => {
            check = github.open_check(&assignment).await;
            carry_out(&github, &assignment, check.as_ref(), &cancel).await
        }
        Err(error) => match error.downcast_ref() {
            Some(Skip(reason)) => return github.publish_skip(reason).map(|()| ExitStatus::Success),
            None => Err(SetupError::from(error).into()),
        },
    };
    if let Err(error) = &result {
        github.publish_error(check.as_ref(), error).await;
    }
    result.or_else(|error| {
        if cancel.is_cancelled() {
            Ok(ExitStatus::Cancelled)
        } else {
            Err(error)
        }
    })
}

async fn carry_out(
    github: &GitHub,
    assignment: &Assignment,
    check: Option<&Check>,
    cancel: &CancellationToken,
) -> Result<ExitStatus> {
    let run_dir = crate::private_dir("foreman-run-")?;
    let boundary = github.boundary(assignment).map_err(SetupError::from)?;
    let mut delivery = None;
    let supervised = tokio::select! {
        timeline = supervise(github, assignment, &boundary, run_dir.path(), &mut delivery, cancel) => timeline,
        never = github.keep_up_to_date(check, run_dir.path()) => match never {},
    };
    reaper::kill_all().await;
    let restored = boundary.restore();
    // After Foreman's own failure, the timeline still says what became of the work.
    let (timeline, status) = match supervised {
        Ok(timeline) => (timeline, None),
        Err(error) if error.is::<SetupError>() => return Err(error),
        Err(error) => match Timeline::open(run_dir.path()) {
            Ok(timeline) if DisplayStatus::of(&timeline) == DisplayStatus::Error => {
                (timeline, Some(ExitStatus::Failure))
            }
            _ => {
                return Err(error.context(
                    delivery
                        .and_then(|delivery| delivery.whereabouts())
                        .unwrap_or("no work was pushed".into()),
                ));
            }
        },
    };
    let ending = timeline.ending().context("the timeline has no ending")?;
    github.tolerate("The checkout was not restored", restored);
    github
        .publish(
            assignment,
            check,
            delivery.as_deref(),
            &timeline,
            ending,
            run_dir.path(),
        )
        .await?;
    Ok(match DisplayStatus::of(&timeline) {
        DisplayStatus::CheckNeutral => ExitStatus::Success,
        DisplayStatus::Escalate | DisplayStatus::CheckFailed
            if !assignment.settings.fail_on_escalate =>
        {
            ExitStatus::Success
        }
        _ => status.unwrap_or(ExitStatus::of_run(&timeline)),
    })
}

async fn supervise(
    github: &GitHub,
    assignment: &Assignment,
    boundary: &Boundary,
    run_dir: &Path,
    delivery: &mut Option<Arc<Delivery>>,
    cancel: &CancellationToken,
) -> Result<Timeline> {
    let prepare = async {
        boundary.hide_secrets()?;
        let setup = github.set_up(assignment, boundary).await?;
        let baseline = Baseline {
            base: Some(assignment.base().to_string()),
            uncommitted_is_work: false,
        };
        let repo = Arc::new(Repo::open(
            assignment.checkout.clone(),
            &setup.reader,
            &baseline,
        )?);
        *delivery = github.delivery(assignment, &repo)?.map(Arc::new);
        let plan = RunOptions {
            settings: assignment.settings.clone(),
            variables: github.variables.clone(),
            mode: assignment.mode(&repo)?,
            session: Session::temporary(assignment.run().clone(), run_dir, repo),
            exec: setup.exec.clone(),
            delivery: delivery
                .clone()
                .map(|delivery| delivery as Arc<dyn Deliver>),
        };
        anyhow::Ok((RunContext::new(plan)?, setup))
    };
    let (parts, _setup) = prepare.await.map_err(SetupError::from)?;
    crate::supervisor::supervise(parts, cancel.clone()).await
}
