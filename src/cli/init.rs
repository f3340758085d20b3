//! `foreman init`: writes a GitHub workflow that runs Foreman in this repository.
//!
//! `crate::init` recognises the project's stacks (Node, Python and so on), and proposes two
//! commands: `setup`, which installs what the project needs, and `verify`, which must pass. This
//! file merges those with the flags and the settings file, writes the workflow, and lists what the
//! user still has to do.
//!
//! The workflow uses one of two actions. The container action is `OWNER/REPO@REF`, and the host
//! action, which runs on the runner itself, is `OWNER/REPO/host@REF`.

use std::{io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use indexmap::IndexMap;

use super::{
    flags::InRepo,
    output::{ExitStatus, print},
};
use crate::{
    error::SetupError,
    init::{self, Agent, ProjectFiles, ProposedWorkflow, WorkflowPurpose},
    repo::Checkout,
    settings::{self, Sources},
    text::escape,
};

const FILE: &str = ".github/workflows/foreman.yml";
const CHECK_FILE: &str = ".github/workflows/foreman-check.yml";
/// The placeholder for where the action is hosted, which the user has to fill in.
const UNKNOWN_ACTION: &str = "OWNER/foreman-action@v1";

/// The arguments of `foreman init`.
#[derive(clap::Args)]
pub struct InitArgs {
    #[command(flatten)]
    place: InRepo,
    /// A job to do every night [default: take jobs from issues, comments and the Actions tab]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    job: Option<String>,
    /// Write a workflow that checks each pull request, beside any that does jobs
    #[arg(long, conflicts_with = "job")]
    check: bool,
    /// The command that installs what the project needs, if not the proposed one
    #[arg(long, value_name = "TEXT")]
    setup: Option<String>,
    /// The command that must pass, if not the proposed one
    #[arg(long, value_name = "TEXT")]
    verify: Option<String>,
    /// The agent to run
    #[arg(long, value_name = "NAME", default_value_t = Agent::Claude)]
    worker: Agent,
    /// Where the action is
    #[arg(long, value_name = "ACTION", default_value = UNKNOWN_ACTION)]
    uses: String,
    /// Use the host action, which has the job's own toolchains and caches, in place of the container
    #[arg(long)]
    host: bool,
    /// Print the workflow, and write nothing
    #[arg(long)]
    print: bool,
    /// Replace the workflow if it exists
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

impl InitArgs {
    fn purpose(&self) -> WorkflowPurpose<'_> {
        match &self.job {
            Some(job) => WorkflowPurpose::Nightly(job),
            None if self.check => WorkflowPurpose::Check,
            None => WorkflowPurpose::OnRequest,
        }
    }

    /// The path of the workflow, from the repository's root.
    fn file(&self) -> &'static str {
        if self.check { CHECK_FILE } else { FILE }
    }
}

/// The inputs that are proposed, and the stacks that they are for.
struct ProposedInputs {
    stacks: Vec<&'static str>,
    inputs: IndexMap<&'static str, String>,
    /// Whether the workflow or the settings file will have a `verify`.
    has_verify: bool,
    /// Whether the workflow uses the host action.
    is_on_the_host: bool,
    branch_prefix: String,
}

pub fn main(args: &InitArgs) -> Result<ExitStatus> {
    print(&escape::log(&run(args).map_err(SetupError::from)?))?;
    Ok(ExitStatus::Success)
}

/// Writes the workflow, unless it is only to be printed, and returns what to print.
fn run(args: &InitArgs) -> Result<String> {
    let job = args.job.as_deref();
    ensure!(
        job.is_none_or(|job| !job.trim().is_empty()),
        "the job is empty: describe the work in `--job`"
    );
    ensure!(
        args.uses.contains('/') && !args.uses.contains(char::is_whitespace),
        "`--uses` must name an action, such as {UNKNOWN_ACTION}"
    );
    let root = Checkout::find(&args.place.repo)?.root;
    let proposal = propose(args, &root)?;
    let action = if proposal.is_on_the_host && !args.uses.contains("/host@") {
        args.uses.replacen('@', "/host@", 1)
    } else {
        args.uses.clone()
    };
    let workflow = ProposedWorkflow {
        action: &action,
        agent: args.worker,
        purpose: args.purpose(),
        branch_prefix: &proposal.branch_prefix,
        inputs: proposal.inputs.clone(),
    };
    let yaml = workflow.to_yaml()?;
    if args.print {
        return Ok(yaml);
    }
    write(&root, args.file(), &yaml, args.force)?;
    Ok(format!(
        "{}\n{}",
        summary(args.file(), &proposal),
        steps_left(args, &proposal)
    ))
}

/// Works out the workflow's inputs for the repository at `root`.
fn propose(args: &InitArgs, root: &Path) -> Result<ProposedInputs> {
    let sources = Sources {
        file: settings::read_file(root)?,
        ..Sources::default()
    };
    let in_file = sources.settings(root)?;
    ensure!(
        !args.check || in_file.job.is_empty(),
        "{} has a job, which this workflow would do on every pull request: move it into the workflow that is to do it",
        settings::FILE
    );
    // Started in a subdirectory, the workflow is for the project there.
    let dir = fs::canonicalize(&args.place.repo)?;
    let inside = dir
        .strip_prefix(root)
        .unwrap_or(Path::new(""))
        .to_string_lossy();
    // A recipe is the proposed commands for one stack.
    let project_dir = match inside.as_ref() {
        "" => in_file.working_directory.as_deref().unwrap_or_default(),
        inside => inside,
    };
    let recipes = init::detect(&ProjectFiles::OnDisk(root), project_dir.as_ref())?;
    // Some tools, such as Gradle, need UDP, which the container's restricted network lacks.
    let is_on_the_host =
        args.host || args.uses.contains("/host@") || recipes.iter().any(|it| it.needs_udp);
    // The runner may have the toolchain already, so a recipe can have another `setup` for it.
    let setup = recipes.iter().flat_map(|it| match &it.on_the_host {
        Some(setup) if is_on_the_host => setup.clone(),
        _ => it.setup.clone(),
    });
    let setup: Vec<_> = setup.collect();
    let verify: Vec<_> = recipes.iter().map(|it| it.verify.clone()).collect();
    let verify = choose(args.verify.as_deref(), in_file.verify.as_deref(), &verify);
    Ok(ProposedInputs {
        stacks: recipes.iter().map(|it| it.stack).collect(),
        is_on_the_host,
        branch_prefix: in_file.branch_prefix.clone(),
        has_verify: !verify.is_empty() || in_file.verify.is_some(),
        inputs: IndexMap::from([
            ("working-directory", inside.into_owned()),
            (
                "setup",
                choose(args.setup.as_deref(), in_file.setup.as_deref(), &setup),
            ),
            ("verify", verify),
        ]),
    })
}

/// The value of one input: the flag if it was given, or else the proposed commands.
///
/// It is empty if the settings file has the setting, since an input would outrank that.
fn choose(given: Option<&str>, in_file: Option<&str>, proposed: &[String]) -> String {
    match (given, in_file) {
        (Some(given), _) => given.to_owned(),
        (None, Some(_)) => String::new(),
        (None, None) => proposed.join("\n"),
    }
}

fn write(root: &Path, file: &str, yaml: &str, may_replace: bool) -> Result<()> {
    let path = &root.join(file);
    let other_spelling = path.with_extension("yaml");
    ensure!(
        !other_spelling.exists(),
        "{} exists: remove it first, or see the workflow with `--print`",
        other_spelling.display()
    );
    // The old file is removed and a new one made, so that nothing is written through a link.
    if path.symlink_metadata().is_ok() {
        ensure!(
            may_replace,
            "{file} exists: pass `--force` to replace it, or `--print` to compare"
        );
        fs::remove_file(path)?;
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let written = fs::File::create_new(path).and_then(|mut file| file.write_all(yaml.as_bytes()));
    written.context("cannot write the workflow")
}

/// Says what was written, with each input.
fn summary(file: &str, proposal: &ProposedInputs) -> String {
    let mut text = match proposal.stacks.as_slice() {
        [] => format!("Wrote {file}.\n"),
        stacks => format!("Wrote {file}, for {}.\n", stacks.join(" and ")),
    };
    text += if proposal.is_on_the_host {
        "It uses the host action. Add your `actions/setup-*` and cache steps before Foreman's.\n"
    } else {
        "It uses the container action. For the job's own toolchains and caches, pass `--host`.\n"
    };
    for (name, value) in proposal.inputs.iter().filter(|(_, it)| !it.is_empty()) {
        text += &format!("\n{name}:\n    {}\n", value.replace('\n', "\n    "));
    }
    text
}

fn steps_left(args: &InitArgs, proposal: &ProposedInputs) -> String {
    let mut steps = Vec::new();
    if !proposal.has_verify {
        steps.push("No tests were found, so a FINISH would rest on models alone. Add `setup` and `verify` to the workflow.".into());
    }
    if args.uses == UNKNOWN_ACTION {
        steps
            .push("In the workflow, replace OWNER with the account that hosts this action.".into());
    }
    let secret = args.worker.secret();
    let add_the_secret = format!("the repository secret {secret}: gh secret set {secret}");
    if args.check {
        steps.push(format!(
            "To have an agent review each change too, add {add_the_secret}"
        ));
        steps.push("Commit the workflow, and open a pull request.".into());
    } else {
        steps.push(format!("Add {add_the_secret}"));
        steps.push("Under Settings → Actions → General, turn on \"Allow GitHub Actions to create and approve pull requests\".".into());
        steps.push(
            "Commit the workflow to the default branch, and start it once from the Actions tab."
                .into(),
        );
    }
    let numbered = steps
        .iter()
        .zip(1..)
        .map(|(step, number)| format!("\n{number}. {step}"));
    format!("Still to do:{}", numbered.collect::<String>())
}
