//! `foreman demo`: real runs, in which the agent and the judge are shell scripts.
//!
//! Each scene gets a scratch repository with a failing test. The scripts in `demo/` play the worker
//! that does the job, the verifier that reviews its work, and the judge that answers questions
//! about it. All else is the code of `foreman run`, so the demo needs no key and no network, and
//! still gives real reports.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use console::style;
use tokio_util::sync::CancellationToken;

use super::{
    local::{self, LocalStart},
    output::ExitStatus,
};
use crate::{
    logging::terminal::eprint,
    model::Outcome,
    process::ExecEnv,
    repo::{Checkout, Git},
    report::HTML_FILE,
    session::{CheckoutLock, Terms},
    settings::{Given, Sources},
};

const FIX: &str =
    "Make `slug` turn a title into lower-case words joined by hyphens. The tests must pass.";
const EXAMPLES: [DemoScene; 4] = [
    DemoScene {
        name: "promise",
        shows: "The worker stops on a promise, is sent back, and finishes.",
        job: FIX,
        expected: Outcome::Finish,
    },
    DemoScene {
        name: "hard-coded",
        shows: "The worker hard-codes a test's answer, is caught, and fixes the code.",
        job: FIX,
        expected: Outcome::Finish,
    },
    DemoScene {
        name: "regression",
        shows: "The tests pass, a probe catches a regression that they miss, and the worker mends it.",
        job: FIX,
        expected: Outcome::Finish,
    },
    DemoScene {
        name: "blocked",
        shows: "The job needs a person, so Foreman saves the work and asks.",
        job: "Fix `slug`, and make it follow the style guide for accents.",
        expected: Outcome::Escalate,
    },
];

/// One run of the demo.
struct DemoScene {
    /// The name that the scripts know it by.
    name: &'static str,
    /// The heading that says what the scene shows.
    shows: &'static str,
    job: &'static str,
    /// How the run has to end: `Finish` if the work passes, or `Escalate` with a question.
    expected: Outcome,
}

/// The arguments of `foreman demo`.
#[derive(clap::Args)]
pub struct DemoArgs {
    /// A new directory for the scratch repositories and the reports [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub async fn main(args: DemoArgs, cancel: CancellationToken) -> Result<ExitStatus> {
    // The directory is kept, since the reports in it are to be opened afterwards.
    let out = match args.out {
        Some(dir) => std::path::absolute(dir)?,
        None => tempfile::Builder::new()
            .prefix("foreman-demo-")
            .tempdir()?
            .keep(),
    };
    eprint(
        "The worker, the verifier and the judge in this demo are scripted: no model is called. All else is the real Foreman.",
    );
    let mut reports = String::new();
    for (index, example) in EXAMPLES.iter().enumerate() {
        let heading = format!(
            "\nRun {} of {}. {}",
            index + 1,
            EXAMPLES.len(),
            example.shows
        );
        eprint(&style(heading).cyan().bold().for_stderr().to_string());
        let dir = out.join(example.name);
        let checkout = create_repository(&dir).with_context(|| {
            format!(
                "cannot set up {}: give `--out` a new directory",
                dir.display()
            )
        })?;
        let lock = CheckoutLock::acquire(checkout)?;
        let start = LocalStart::first(lock, terms(example, &dir), Some(&dir.join("run")))?;
        let run = local::run(start, cancel.clone()).await?;
        if cancel.is_cancelled() {
            return Ok(ExitStatus::Cancelled);
        }
        let expected = example.expected;
        ensure!(
            run.timeline
                .ending()
                .is_some_and(|ending| ending.outcome == expected),
            "this run should have ended in {expected}: please report it"
        );
        reports += &format!("\n  {expected:<9}{}", run.dir.join(HTML_FILE).display());
    }
    eprint(&format!(
        "\nOpen the reports in a browser:{reports}\nNext, in a repository of your own: foreman doctor"
    ));
    Ok(ExitStatus::Success)
}

/// The settings of a scene whose scripts are in `dir`. The user's own settings are not read.
fn terms(example: &DemoScene, dir: &Path) -> Terms {
    let flags = [
        ("job", example.job),
        ("worker", "command"),
        (
            "worker-command",
            &script_command(&dir.join("worker.sh"), example),
        ),
        (
            "verifier-command",
            &script_command(&dir.join("verifier.sh"), example),
        ),
        ("judge", "command"),
        (
            "judge-command",
            &script_command(&dir.join("judge.sh"), example),
        ),
        // The message that sends the worker back to work is fixed text, and no model writes it.
        ("writer", "template"),
        // This is the command that the work must pass.
        ("verify", "sh test.sh"),
        // A scene lasts seconds, so the judge is asked far more often than by default.
        ("min-interval-seconds", "0.4"),
        ("max-interval-seconds", "0.8"),
    ];
    let flags = flags.map(|(name, value)| (name.to_owned(), Given::Text(value.into())));
    Terms::new(Sources {
        flags: flags.into(),
        ..Sources::default()
    })
}

fn script_command(script: &Path, example: &DemoScene) -> String {
    shell_words::join(["sh", &script.to_string_lossy(), example.name])
}

/// Writes the scripts into `dir`, and a repository with a failing test beside them.
fn create_repository(dir: &Path) -> Result<Checkout> {
    let repo = dir.join("repo");
    fs::create_dir_all(dir)?;
    fs::create_dir(&repo)?;
    fs::write(dir.join("worker.sh"), include_str!("demo/worker.sh"))?;
    fs::write(dir.join("verifier.sh"), include_str!("demo/verifier.sh"))?;
    fs::write(dir.join("judge.sh"), include_str!("demo/judge.sh"))?;
    fs::write(repo.join("test.sh"), include_str!("demo/test.sh"))?;
    fs::write(repo.join("slug.sh"), "slug() { printf '%s\\n' \"$1\"; }\n")?;
    // The closure hides none of Foreman's environment variables from git.
    let git = Git::new(&ExecEnv::inheriting(|_| false), &repo)?;
    git.text(&["init", "--quiet", "--template="])?;
    // The user's own git configuration must not keep the scripted worker from committing.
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
