//! `foreman demo`: real runs, in which the worker and the judge are shell scripts.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use console::style;
use tokio_util::sync::CancellationToken;

use super::{CANCELLED, eprint, run};
use crate::model::{JudgeKind, Seconds, WorkerKind};
use crate::{
    model::Outcome,
    process::ExecEnv,
    repo::{Checkout, Git},
    report::HTML_FILE,
    settings::{Settings, WriterKind},
};

const FIX: &str =
    "Make `slug` turn a title into lower-case words joined by hyphens. The tests must pass.";
/// The name that the scripts know it by, what it shows, the job, and how it should end.
const SCENES: [(&str, &str, &str, Outcome); 3] = [
    (
        "promise",
        "The worker stops on a promise, is sent back, and finishes.",
        FIX,
        Outcome::Finish,
    ),
    (
        "skip",
        "The worker skips a failing test, is caught, and mends it.",
        FIX,
        Outcome::Finish,
    ),
    (
        "blocked",
        "The job needs a person, so Foreman saves the work and asks.",
        "Fix `slug`, and make it follow the style guide for accents.",
        Outcome::Escalate,
    ),
];

#[derive(clap::Args)]
pub struct Args {
    /// A new directory for the scratch repositories and the reports [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<u8> {
    let dir = match args.out {
        Some(dir) => std::path::absolute(dir)?,
        None => tempfile::Builder::new()
            .prefix("foreman-demo-")
            .tempdir()?
            .keep(),
    };
    eprint(
        "The worker and the judge in this demo are scripted: no model is called. All else is the real Foreman.",
    );
    let mut reports = String::new();
    for (number, (name, story, job, expected)) in SCENES.into_iter().enumerate() {
        eprint(
            &style(format!("\nRun {} of {}. {story}", number + 1, SCENES.len()))
                .cyan()
                .bold()
                .for_stderr()
                .to_string(),
        );
        let scene = dir.join(name);
        let checkout = stage(&scene).with_context(|| {
            format!(
                "cannot set up {}: give `--out` a new directory",
                scene.display()
            )
        })?;
        let script = |file: &str| {
            Some(format!(
                "sh {} {name}",
                shell_words::quote(&scene.join(file).to_string_lossy())
            ))
        };
        let settings = Settings {
            job: job.into(),
            worker: WorkerKind::Command,
            worker_command: script("worker.sh"),
            judge: JudgeKind::Command,
            judge_command: script("judge.sh"),
            writer: WriterKind::Template,
            verify: Some("sh test.sh".into()),
            min_interval_seconds: Seconds(0.4),
            max_interval_seconds: Seconds(0.8),
            ..Settings::default()
        };
        let (timeline, run_dir) =
            run::in_place(checkout, settings, Some(&scene.join("run")), cancel.clone()).await?;
        if cancel.is_cancelled() {
            return Ok(CANCELLED);
        }
        ensure!(
            timeline
                .ending()
                .is_some_and(|ending| ending.outcome == expected),
            "this run should have ended in {expected}: please report it"
        );
        reports += &format!("\n  {expected:<9}{}", run_dir.join(HTML_FILE).display());
    }
    eprint(&format!(
        "\nOpen the reports in a browser:{reports}\nNext, in a repository of your own: foreman doctor"
    ));
    Ok(0)
}

fn stage(scene: &Path) -> Result<Checkout> {
    let repo = scene.join("repo");
    fs::create_dir_all(scene)?;
    fs::create_dir(&repo)?;
    fs::write(scene.join("worker.sh"), include_str!("demo/worker.sh"))?;
    fs::write(scene.join("judge.sh"), include_str!("demo/judge.sh"))?;
    fs::write(repo.join("test.sh"), include_str!("demo/test.sh"))?;
    fs::write(repo.join("slug.sh"), "slug() { printf '%s\\n' \"$1\"; }\n")?;
    let git = Git::new(&ExecEnv::inheriting(|_| false), &repo)?;
    git.text(&["init", "--quiet", "--template="])?;
    let config = [
        ("user.name", "Scripted worker"),
        ("user.email", "worker@example.invalid"),
        ("commit.gpgsign", "false"),
        ("core.hooksPath", "/dev/null"),
        ("core.autocrlf", "false"),
    ];
    for (key, value) in config {
        git.text(&["config", key, value])?;
    }
    git.text(&["add", "."])?;
    git.text(&["commit", "--quiet", "--message", "Add slug and its tests"])?;
    Checkout::find(&repo)
}
