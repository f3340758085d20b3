//! `foreman check`: puts the change in a checkout through the gates, whoever made it.
//!
//! The *gates* are the conditions that any work of Foreman's has to meet. The *change* is all that the
//! checkout has beyond its merge base with a branch, committed or not. It is a run with no worker, as
//! the check of a pull request is. The settings and `verify`, the user's test command, come from the
//! commits before the change, so that it cannot set its own terms.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{
    flags::{Flags, InRepo, OutputFlags},
    local::{self, LocalStart},
    output::ExitStatus,
};
use crate::{
    error::SetupError,
    init::{self, ProjectFiles},
    logging::terminal::eprint,
    model::{CommitId, JudgeKind, Mode, Rule},
    repo::{Checkout, Repo, UnreadRepo, fork_point::ForkPoint, submodules},
    session::Session,
    settings::{self, Given, JOB_LIMIT, Settings, Sources},
    text::{self, escape},
};

const NO_DESCRIPTION: &str = "The change is not committed, and comes with no description.";

/// The arguments of `foreman check`.
#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    place: InRepo,
    /// The branch or commit that the change is for [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Have an agent review the change, and run the scripts with which it backs its claims
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: CheckArgs, cancel: CancellationToken) -> Result<ExitStatus> {
    let start = prepare(&args).map_err(SetupError::from)?;
    let run = local::run(start, cancel.clone()).await?;
    let status = run.report(&args.output, &cancel).await?;
    // These say nothing about the change, which was never tested.
    Ok(match run.timeline.ending().map(|ending| ending.rule) {
        Some(Rule::VerifyMissing | Rule::VerifyNotRun) => ExitStatus::BadSetup,
        _ => status,
    })
}

/// Reads the change and the settings, and makes the run's directory. Any error is the user's to
/// correct.
fn prepare(args: &CheckArgs) -> Result<LocalStart> {
    let checkout = Checkout::find(&args.place.repo)?;
    ensure_it_is_settled(&checkout)?;
    let fork = match &args.base {
        Some(revision) => ForkPoint::from_revision(&checkout, revision)?,
        None => ForkPoint::from_default_branch(&checkout)?,
    };
    let unread = UnreadRepo::new(checkout, &local::exec_env(), fork.merge_base.as_str())?;
    let repo = unread.read_as_change()?;
    let work = repo.measure(repo.opened.tree.clone(), repo.opened.head.clone())?;
    ensure!(
        work.files > 0,
        "there is no change to check, as no file differs from the merge base with `{}`: check out the change, or name its base, such as `--base HEAD~1` for the last commit. In a clone of one branch, fetch the base first",
        fork.name
    );

    let mut settings = settings_of(args, &repo, &fork, &work.head)?;
    let mut what = what_is_checked(args, &repo, &fork, &settings)?;
    if settings.verify.is_none() {
        settings.verify = proposed_verify(&repo, &settings)?;
        ensure!(
            settings.verify.is_some() || args.review,
            "no command that runs the tests was found at the merge base with `{}`: give one, as in `--verify \"make test\"`, or name a package in `--working-directory`",
            fork.name
        );
        if let Some(verify) = &settings.verify {
            what += &format!(
                " No `verify` is set, so it is `{}`.",
                text::one_line(verify, 200)
            );
        }
    }
    eprint(&escape::log(&what));
    Ok(LocalStart {
        session: Session::for_a_check(repo, args.output.out.as_deref())?,
        settings,
        mode: Mode::GatesOnly {
            work,
            has_verifier: args.review,
        },
        continues: None,
    })
}

/// Refuses a checkout whose files are neither those of its commits nor a person's own edits to them.
fn ensure_it_is_settled(checkout: &Checkout) -> Result<()> {
    if let Some(operation) = checkout.unfinished_since(UNIX_EPOCH) {
        bail!(
            "a {operation} is in progress, so the files are not yet the change: finish it, or run `git {operation} --abort`"
        );
    }
    if let Some(path) = submodules::out_of_step(checkout).first() {
        bail!(
            "the submodule `{path}` is not at the commit that the change names: run `git submodule update`, or `git add` it to make the move a part of the change"
        );
    }
    Ok(())
}

/// The first line of the output, with what a person might otherwise assume wrongly.
fn what_is_checked(
    args: &CheckArgs,
    repo: &Repo,
    fork: &ForkPoint,
    settings: &Settings,
) -> Result<String> {
    let mut line = format!("Base: {}.", fork.name);
    let objects = repo.objects()?;
    let uncommitted = objects.changes(&objects.tree_of(&repo.opened.head)?, &repo.opened.tree)?;
    if !uncommitted.is_empty() {
        line += &format!(
            " The change includes uncommitted edits to {}.",
            text::count(uncommitted.len(), "file")
        );
    }
    let is_below_the_root = args.place.repo.canonicalize()? != repo.checkout.root;
    if is_below_the_root && settings.working_directory.is_none() {
        line +=
            " The tests run in the repository's root, as `--working-directory` names no package.";
    }
    Ok(line)
}

/// The flags, over the settings file as the branch of `fork` has it. `head` is the change's last commit.
fn settings_of(
    args: &CheckArgs,
    repo: &Repo,
    fork: &ForkPoint,
    head: &CommitId,
) -> Result<Settings> {
    let is_given = |name: &str| {
        args.flags
            .layer()
            .get(name)
            .is_some_and(|it| !it.is_unset())
    };
    let objects = repo.objects()?;
    let mut sources = Sources::read(None, args.flags.layer().clone())?;
    sources.file = objects.read_file(
        &objects.tree_of(&fork.tip)?,
        settings::FILE,
        settings::FILE_LIMIT,
    )?;
    // A job in a settings file is some worker's, and says nothing about this change.
    if !is_given("job") && !is_given("job-file") {
        sources.set_job(&job_from_commits(repo, head)?);
    }
    // No model is paid for or sent the code unasked, whatever keys the environment has.
    if !args.review
        && !["judge", "judge-command", "judge-url"]
            .into_iter()
            .any(is_given)
    {
        for (name, value) in [
            ("judge", JudgeKind::Offline.to_string()),
            ("writer", "template".into()),
        ] {
            sources.flags.insert(name.into(), Given::Text(value));
        }
    }
    let settings = sources.settings(&repo.checkout.root);
    let mut settings = settings
        .with_context(|| format!("cannot use the flags with the settings of `{}`", fork.name))?;
    settings.require_verifier |= args.review;
    Ok(settings)
}

/// The messages of the change's commits, oldest first, as the job that it is measured against.
fn job_from_commits(repo: &Repo, head: &CommitId) -> Result<String> {
    let objects = repo.objects()?;
    let mut messages = Vec::new();
    for id in repo.own_commits(&objects, head) {
        let message = text::lossy(objects.commit(&id)?.message_bytes());
        messages.push(message.trim().to_owned());
    }
    let job = messages.join("\n\n");
    ensure!(
        job.len() <= JOB_LIMIT,
        "the change's commit messages are over the limit of {} KiB for a job: give `--job`, or a nearer `--base`",
        JOB_LIMIT / 1024
    );
    Ok(if job.trim().is_empty() {
        NO_DESCRIPTION.into()
    } else {
        job
    })
}

/// The `verify` that `foreman init` would propose for the project as it was before the change.
fn proposed_verify(repo: &Repo, settings: &Settings) -> Result<Option<String>> {
    let objects = repo.objects()?;
    let files = ProjectFiles::InTree(&objects, &repo.start_tree);
    let dir = settings.working_directory.as_deref().unwrap_or_default();
    let recipes = init::detect(&files, dir.as_ref()).context("cannot propose a `verify`")?;
    let commands: Vec<_> = recipes.into_iter().map(|it| it.verify).collect();
    Ok((!commands.is_empty()).then(|| commands.join("\n")))
}
