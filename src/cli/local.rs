//! What the commands share that work in the user's own checkout, with the user's own account.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::{
    error::SetupError,
    judge::Judge,
    logging::terminal::eprint,
    model::Mode,
    process::ExecEnv,
    repo::Checkout,
    report::HTML_FILE,
    session::Session,
    settings::{Settings, Variables, credentials::is_foremans_alone},
    supervisor::{RunContext, RunOptions, supervise},
    timeline::Timeline,
    worker::Worker,
};

/// A run that has ended.
pub struct EndedRun {
    pub timeline: Timeline,
    pub dir: PathBuf,
}

/// The user's environment, less the tokens and the judge's key.
pub fn exec_env() -> ExecEnv {
    ExecEnv::inheriting(is_foremans_alone)
}

/// The judge that a run in `dir` would have.
pub fn judge(settings: &Settings, dir: &Path) -> Result<Judge> {
    let (variables, exec) = (Variables::of_process(), exec_env());
    let worker = Worker::new(settings, &exec, &variables);
    let installed = worker.missing_package(dir).is_none().then_some(&worker);
    Judge::new(settings, &variables, &exec, installed, dir)
}

/// Supervises a job in `checkout`. `out` is a choice of run directory.
pub async fn run(
    checkout: Checkout,
    settings: Settings,
    out: Option<&Path>,
    cancel: CancellationToken,
) -> Result<EndedRun> {
    settings.require_job().map_err(SetupError::from)?;
    let exec = exec_env();
    let session = Session::create(checkout, out, &exec).map_err(SetupError::from)?;
    let dir = session.dir.clone();
    let options = RunOptions {
        session,
        settings,
        variables: Variables::of_process(),
        exec,
        mode: Mode::Work,
        delivery: None,
    };
    let context = RunContext::new(options).map_err(SetupError::from)?;
    let timeline = supervise(context.into(), cancel).await?;
    eprint(&format!("Report: {}", dir.join(HTML_FILE).display()));
    Ok(EndedRun { timeline, dir })
}
