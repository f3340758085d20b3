//! `foreman run`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;

use super::{InRepo, eprint, exit_status, flags::Flags, print};
use crate::model::RunId;
use crate::{
    error::SetupError,
    model::Mode,
    process::ExecEnv,
    repo::{Baseline, Checkout, Repo},
    report::{self, RunResult, terminal},
    settings::{Settings, Variables, credentials::is_foremans_alone},
    supervisor::{Parts, Plan, supervise},
    timeline::Timeline,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: InRepo,
    /// A new directory for the timeline, the report and the patch [default: under the git directory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result on stdout, as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<u8> {
    let checkout = Checkout::find(&args.place.repo).map_err(SetupError::from)?;
    let settings = args
        .flags
        .settings(&checkout.root)
        .map_err(SetupError::from)?;
    let (timeline, run_dir) = in_place(checkout, settings, args.out, cancel).await?;
    if args.json {
        print(&RunResult::new(&timeline, &run_dir).json()?)?;
    }
    Ok(exit_status(&timeline))
}

/// Supervises a job in the user's own checkout, and returns the run with its directory.
pub async fn in_place(
    checkout: Checkout,
    settings: Settings,
    out: Option<PathBuf>,
    cancel: CancellationToken,
) -> Result<(Timeline, PathBuf)> {
    let _lock = lock(&checkout).map_err(SetupError::from)?;
    let run = RunId::generate();
    let run_dir = out.unwrap_or_else(|| checkout.runs_dir().join(run.as_str()));
    let created = fs::create_dir_all(&run_dir).and_then(|()| run_dir.canonicalize());
    let run_dir = created
        .with_context(|| {
            format!(
                "cannot create {}: choose another `--out`",
                run_dir.display()
            )
        })
        .map_err(SetupError::from)?;
    let parts = prepare(checkout, settings, run, &run_dir)
        .inspect_err(|_| _ = fs::remove_dir(&run_dir))
        .map_err(SetupError::from)?;
    let timeline = watch(parts, &run_dir, cancel).await?;
    eprint(&format!(
        "Report: {}",
        run_dir.join(report::HTML_FILE).display()
    ));
    Ok((timeline, run_dir))
}

/// Shows the run as it happens, and writes its reports, also after a failure.
pub async fn watch(parts: Parts, run_dir: &Path, cancel: CancellationToken) -> Result<Timeline> {
    let mut live = terminal::Live::default();
    let supervised = supervise(parts, cancel, &mut |record| live.show(record)).await;
    drop(live);
    let reported = Timeline::open(run_dir)
        .and_then(|timeline| report::write_files(&timeline, run_dir).map(|()| timeline));
    let timeline = supervised.and(reported)?;
    eprint(&terminal::summary(&timeline));
    Ok(timeline)
}

fn prepare(checkout: Checkout, settings: Settings, run: RunId, run_dir: &Path) -> Result<Parts> {
    settings.require_job()?;
    ensure!(
        !run_dir.join(crate::timeline::FILE).exists(),
        "{} holds an earlier run: give `--out` a new directory",
        run_dir.display()
    );
    let exec = ExecEnv::inheriting(is_foremans_alone);
    let is_in_checkout =
        run_dir.starts_with(&checkout.root) && !run_dir.starts_with(&checkout.common_dir);
    if is_in_checkout {
        let is_new = fs::read_dir(run_dir)?.next().is_none();
        ensure!(
            is_new,
            "{} is in the checkout and is not empty: give `--out` a new directory",
            run_dir.display()
        );
    }
    let repo = Arc::new(Repo::open(checkout, &exec, &Baseline::default())?);
    let variables = Variables::of_process();
    let parts = Parts::new(Plan {
        run,
        run_dir: run_dir.into(),
        settings,
        variables,
        repo,
        exec,
        mode: Mode::Work,
        delivery: None,
        is_users_own: true,
    })?;
    if is_in_checkout {
        // The run's own files are nobody's work.
        fs::write(run_dir.join(".gitignore"), "*\n")?;
    }
    Ok(parts)
}

/// Two workers in one checkout would each be credited with the other's work.
fn lock(checkout: &Checkout) -> Result<File> {
    let path = checkout.git_dir.join("foreman.lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    file.try_lock().map_err(|_| {
        anyhow!(
            "another Foreman is running in this checkout: wait for it, or use `git worktree add`"
        )
    })?;
    Ok(file)
}
