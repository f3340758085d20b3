//! `foreman doctor`: checks what a run needs, without starting a worker.
//!
//! It prints a line each for the repository, the settings, the worker (the agent that does the
//! job), the verifier (the one that reviews it), `verify` (the user's test command) and the judge
//! (the model that answers yes/no questions about a run). Each is tried as a run would use it, so
//! `verify` really runs, and the judge and a verifier with settings of its own get one call each. A
//! failed check does not stop those after it, unless the settings are bad.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use tokio::sync::mpsc;

use super::{
    flags::{Flags, InRepo},
    local,
    output::{ExitStatus, print},
};
use crate::{
    evidence::{self, Inspector, Project},
    model::{Mode, Role, Seconds},
    observe::AgentInstructions,
    process::{Child, ExecEnv},
    repo::{Checkout, EnvSecrets, Repo},
    secrets::Redactor,
    settings::{self, Settings, Variables},
    text::{self, escape},
    worker::{Package, TurnResult, Worker, preflight},
};

/// The most failing tests that are named.
const MAX_TESTS: usize = 10;
const NO_VERIFY: &str =
    "not set, so a FINISH rests on a verifier alone: set `verify` to your test command";

/// The arguments of `foreman doctor`.
#[derive(clap::Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    place: InRepo,
    #[command(flatten)]
    flags: Flags,
}

/// Prints a line for each check as it ends, and remembers whether any failed.
struct Checklist {
    redactor: Redactor,
    has_failure: bool,
}

impl Checklist {
    fn show(&mut self, name: &str, result: Result<String>) -> Result<()> {
        self.has_failure |= result.is_err();
        let line = match result {
            Ok(found) => format!("✓ {name:<11} {found}"),
            Err(error) => format!("✗ {name:<11} {error:#}"),
        };
        print(&escape::log(&self.redactor.clean(&line)))
    }
}

pub async fn main(args: DoctorArgs) -> Result<ExitStatus> {
    let (exec, variables) = (local::exec_env(), Variables::of_process());
    let mut list = Checklist {
        redactor: variables.redactor(),
        has_failure: false,
    };
    let checkout = Checkout::find(&args.place.repo);
    // Without a repository the other checks still run, in the directory that was given.
    let root = checkout
        .as_ref()
        .map_or(&args.place.repo, |checkout| &checkout.root)
        .clone();
    // What the programs print is shown, and may hold a value from an `.env` file.
    if checkout.is_ok() {
        let secrets = EnvSecrets::of_folder(&root).learn(EnvSecrets::WHOLE);
        list.redactor.learn(secrets);
    }
    list.show(
        "repository",
        checkout.and_then(|checkout| repository(checkout, &exec)),
    )?;
    match valid_settings(&args.flags, &root, &list.redactor) {
        Ok(settings) => {
            list.show("settings", Ok(settings_source(&root)))?;
            let agent = |role| Worker::new(role, &settings, &exec, &variables);
            list.show("worker", worker(&agent(Role::Worker), &exec, &root).await)?;
            let reviewer = verifier(&agent(Role::Verifier), &settings, &exec, &root).await;
            list.show("verifier", reviewer)?;
            let baseline = verify(&settings, &exec, &root, list.redactor.clone()).await;
            list.show("verify", baseline)?;
            list.show("judge", judge(&settings, &root).await)?;
        }
        Err(error) => list.show("settings", Err(error))?,
    }
    if list.has_failure {
        Ok(ExitStatus::BadSetup)
    } else {
        Ok(ExitStatus::Success)
    }
}

/// Opens the repository as a run would, and describes it. Its rules are its instructions for
/// agents, such as `AGENTS.md`.
fn repository(checkout: Checkout, exec: &ExecEnv) -> Result<String> {
    let repo = Repo::open(checkout, exec, "HEAD")?;
    let objects = repo.objects()?;
    // The base is `HEAD` here, and the start tree is that with the uncommitted changes.
    let uncommitted = objects.changes(&objects.tree_of(&repo.base)?, &repo.start_tree)?;
    let instructions = AgentInstructions::read(&repo)?;
    let names = instructions.names();
    let rules = if names.is_empty() {
        "no rule file".into()
    } else {
        format!("rules in {}", text::head(&names.join(" and "), 300))
    };
    Ok(format!(
        "{} at {}, {} uncommitted, {rules}",
        repo.checkout.root.display(),
        repo.base.short(),
        text::count(uncommitted.len(), "file")
    ))
}

fn valid_settings(flags: &Flags, root: &Path, redactor: &Redactor) -> Result<Settings> {
    let settings = flags.settings(root)?;
    // The user's own questions and thresholds are checked only when they are put together.
    settings.all_questions(redactor)?;
    Ok(settings)
}

fn settings_source(root: &Path) -> String {
    if root.join(settings::FILE).exists() {
        format!("from {}", settings::FILE)
    } else {
        "no file, so the defaults".into()
    }
}

/// Checks the worker's agent. No model is called.
async fn worker(agent: &Worker, exec: &ExecEnv, root: &Path) -> Result<String> {
    let mut found = installed(agent, exec, root).await?;
    if agent.package().is_some() {
        found += ". Its key is not tried";
    }
    Ok(found + &limits(agent))
}

/// Checks a verifier that has settings of its own, with the one call that a run would make.
async fn verifier(
    agent: &Worker,
    settings: &Settings,
    exec: &ExecEnv,
    root: &Path,
) -> Result<String> {
    if !settings.has_its_own_verifier() {
        return Ok("the worker's agent, in a new conversation".into());
    }
    let mut found = installed(agent, exec, root).await?;
    if agent.package().is_some() {
        // Nothing steers or stops this turn, so the sender is dropped.
        let (_, no_controls) = mpsc::unbounded_channel();
        let answer = preflight(agent, None, no_controls, |_| std::future::ready(())).await;
        if let TurnResult::Failed(_, error) = answer {
            let error = Variables::of_process().redactor().clean(&error);
            bail!(
                "{} failed a test call: check its key, `verifier-model` and `verifier-args`. It said: {}",
                agent.choice().kind,
                error.one_line(300)
            );
        }
        found += ". It answered a test call";
    }
    Ok(found + &limits(agent))
}

/// Checks that the agent can start as it is set up, and names it with its model and version.
async fn installed(agent: &Worker, exec: &ExecEnv, root: &Path) -> Result<String> {
    agent.check(root)?;
    let mut found = agent.choice().kind.to_string();
    if let Some(package) = agent.package() {
        if let Some(model) = &agent.choice().model {
            found += &format!(" ({model})");
        }
        let version = installed_version(package, exec, root).await?;
        found += &format!(", version {version} (tested with {})", package.version);
    }
    Ok(found)
}

/// What the agent cannot do, such as be steered: take a message in mid-turn.
fn limits(agent: &Worker) -> String {
    let mut limits = String::new();
    if !agent.capabilities().steers {
        limits += "; cannot be steered";
    }
    if !agent.capabilities().reports_cost {
        limits += "; reports no cost";
    }
    limits
}

async fn installed_version(package: Package, exec: &ExecEnv, root: &Path) -> Result<String> {
    let Package {
        program,
        name,
        version,
    } = package;
    let mut command = exec.command(program, root);
    command.arg("--version");
    let answer = Child::spawn(command)?
        .capture("", Duration::from_secs(60))
        .await;
    if !answer.exit.passed() {
        let said = text::one_line(&answer.all.text(), 200);
        bail!(
            "`{program} --version` {}: reinstall {name}@{version}. It said: {said}",
            answer.exit
        );
    }
    Ok(text::one_line(&answer.stdout.text(), 60))
}

/// Runs `verify` in a clean copy, as a run does before its worker starts. That is the baseline.
///
/// Failing tests are no fault here: the job may be to mend them. Nor is a missing `verify`, since a
/// run can finish on the word of the verifier, an agent that reviews the work.
async fn verify(
    settings: &Settings,
    exec: &ExecEnv,
    root: &Path,
    redactor: Redactor,
) -> Result<String> {
    if let Some(command) = &settings.verify
        && let Some(program) = evidence::not_on_path(command, exec, root)
    {
        bail!("`{program}` was not found: install it, or correct `verify`");
    }
    // The line on the repository has the error itself.
    let checkout = match Checkout::find(root) {
        Ok(checkout) => checkout,
        Err(_) if settings.verify.is_none() => return Ok(NO_VERIFY.into()),
        Err(_) => bail!("not run, for want of a repository"),
    };
    let repo = Repo::open(checkout, exec, "HEAD")?;
    let project = Project {
        rules: AgentInstructions::read(&repo)?,
        run_dir: repo.checkout.runs_dir(),
        repo: Arc::new(repo),
        settings: settings.clone(),
        exec: exec.clone(),
        users_exec: Some(exec.clone()),
        kept_room: None,
        redactor,
        // No agent runs here, no run came before, and no pull request follows.
        session: None,
        mode: Mode::Work,
        earlier_workers: None,
        sandbox: None,
        set_up_on: None,
        proposal: None,
        not_fetched: None,
    };
    let inspector = Inspector::new(project);
    let baseline = inspector
        .run_baseline(Seconds(settings.timeout_minutes * 60.0).duration())
        .await;
    if let Some(not_run) = baseline.not_run {
        bail!("{}", not_run.with_last_words());
    }
    let Some(run) = baseline.verify else {
        return Ok(NO_VERIFY.into());
    };
    if run.exit.is_missing_command() {
        bail!(
            "{run} Install it, or correct `verify`. It said: {}",
            run.output.tail(200).one_line(200)
        );
    }
    let mut lines = vec![format!("in a clean copy, {run}")];
    match inspector.why_baseline_results_are_unknown().await {
        Some(why) => lines.push(format!(
            "The result of each test is not known, because {why}."
        )),
        None => lines.push("Foreman has the result of each test.".into()),
    }
    match &run.tests {
        Some(tests) => lines.extend(
            tests
                .failing
                .iter()
                .take(MAX_TESTS)
                .map(|it| format!("Fails: {it}")),
        ),
        None if !run.exit.passed() => {
            lines.push(format!("It said: {}", run.output.tail(200).one_line(200)));
        }
        None => {}
    }
    // The later lines are indented to the column of the first.
    Ok(lines.join(&format!("\n{:14}", "")))
}

/// Asks the judge one question, to show that its key, URL and model work.
async fn judge(settings: &Settings, root: &Path) -> Result<String> {
    let judge = local::judge(settings, root)?;
    let redactor = Variables::of_process().redactor();
    judge.ensure_can_answer(&settings.all_questions(&redactor)?)?;
    let info = &judge.info;
    // The judge named `rules` has no model, so there is no call to try.
    if !info.reads_the_job() {
        return Ok("rules, which cannot read a job: set a key to have a model judge".into());
    }
    // Any job will do. The empty text stands for the repository's rules.
    let judgement = judge.check_job("Fix the failing test.", "").await;
    judge.ensure_not_rejected(&judgement)?;
    if let Some(error) = &judgement.error {
        bail!("{info} gave no answer: check `judge-url` and the network. {error}");
    }
    if judgement.answers.known().next().is_none() {
        bail!("{info} gave no number from 0 to 1: choose another `judge-model`");
    }
    Ok(format!(
        "{info} answered in {}",
        text::duration(judgement.latency_ms)
    ))
}
