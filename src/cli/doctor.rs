//! `foreman doctor`.

use std::{path::Path, time::Duration};

use anyhow::{Result, bail};

use super::{BAD_SETUP, InRepo, flags::Flags, judge, print};
use crate::{
    observe::AgentInstructions,
    process::{Child, ExecEnv},
    repo::{Baseline, Checkout, Repo},
    settings::{Settings, Variables, credentials::is_foremans_alone},
    text,
    text::escape,
    worker::Worker,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: InRepo,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: Args) -> Result<u8> {
    let (exec, variables) = (
        ExecEnv::inheriting(is_foremans_alone),
        Variables::of_process(),
    );
    let mut healthy = true;
    let mut show = |name: &str, result: Result<String>| {
        healthy &= result.is_ok();
        let line = result.map_or_else(
            |error| format!("✗ {name:<11} {error:#}"),
            |found| format!("✓ {name:<11} {found}"),
        );
        print(&escape::log(&variables.redactor().clean(&line)))
    };
    let checkout = Checkout::find(&args.place.repo);
    let root = checkout
        .as_ref()
        .map_or(args.place.repo.clone(), |checkout| checkout.root.clone());
    show(
        "repository",
        checkout.and_then(|checkout| repository(checkout, &exec)),
    )?;
    match args.flags.settings(&root).and_then(|settings| {
        settings
            .all_questions(&variables.redactor())
            .map(|_| settings)
    }) {
        Ok(settings) => {
            show(
                "settings",
                Ok(if root.join(crate::settings::FILE).exists() {
                    format!("from {}", crate::settings::FILE)
                } else {
                    "no file, so the defaults".into()
                }),
            )?;
            show("worker", worker(&settings, &exec, &variables, &root).await)?;
            show("verify", verify(&settings, &exec, &root))?;
            show("judge", ask_the_judge(&settings, &root).await)?;
        }
        Err(error) => show("settings", Err(error))?,
    }
    Ok(if healthy { 0 } else { BAD_SETUP })
}

fn repository(checkout: Checkout, exec: &ExecEnv) -> Result<String> {
    let repo = Repo::open(checkout, exec, &Baseline::default())?;
    let objects = repo.objects()?;
    let uncommitted = objects
        .changes(&objects.tree_of(&repo.base)?, &repo.start_tree)?
        .len();
    let rules: Vec<_> = AgentInstructions::read(&repo)?
        .sources
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let rules = if rules.is_empty() {
        "no rule file".into()
    } else {
        format!("rules in {}", rules.join(" and "))
    };
    Ok(format!(
        "{} at {}, {} uncommitted, {rules}",
        repo.checkout.root.display(),
        repo.base.short(),
        text::count(uncommitted, "file")
    ))
}

async fn worker(
    settings: &Settings,
    exec: &ExecEnv,
    variables: &Variables,
    root: &Path,
) -> Result<String> {
    let worker = Worker::new(settings, exec, variables);
    worker.check(root)?;
    let mut found = settings.worker.to_string();
    if let Some(package) = worker.package() {
        let mut command = exec.command(package.program, root);
        command.arg("--version");
        let answer = Child::spawn(command)?
            .capture("", Duration::from_secs(60))
            .await;
        if !answer.exit.passed() {
            let said = text::one_line(&answer.all.text(), 200);
            bail!(
                "`{} --version` {}: reinstall {}@{}. It said: {said}",
                package.program,
                answer.exit,
                package.name,
                package.version
            );
        }
        found += &format!(
            ", version {} (tested with {}). Its key is not tried",
            text::one_line(&answer.stdout.text(), 60),
            package.version
        );
    }
    let capabilities = worker.capabilities();
    let lacks = [
        (capabilities.steers, "cannot be steered"),
        (capabilities.reports_cost, "reports no cost"),
    ];
    Ok(lacks
        .iter()
        .filter(|(has, _)| !has)
        .fold(found, |found, (_, lack)| format!("{found}; {lack}")))
}

fn verify(settings: &Settings, exec: &ExecEnv, root: &Path) -> Result<String> {
    let Some(command) = &settings.verify else {
        return Ok(
            "not set, so a FINISH rests on a verifier alone: set `verify` to your test command"
                .into(),
        );
    };
    match exec.missing_program(command, root) {
        Some(program) => bail!("`{program}` was not found: install it, or correct `verify`"),
        None => Ok(format!("{} (not run)", text::one_line(command, 100))),
    }
}

async fn ask_the_judge(settings: &Settings, root: &Path) -> Result<String> {
    let judge = judge::local(settings, root)?;
    if !judge.info.reads_the_job() {
        return Ok("rules, which cannot read a job: set a key to have a model judge".into());
    }
    let judgement = judge.check_job("Fix the failing test.", "").await;
    judge.ensure_not_rejected(&judgement)?;
    match &judgement.error {
        Some(error) => bail!(
            "{} gave no answer: check `judge-url` and the network. {error}",
            judge.info
        ),
        None if judgement.answers.known().next().is_none() => {
            bail!(
                "{} gave no number from 0 to 1: choose another `judge-model`",
                judge.info
            )
        }
        None => Ok(format!(
            "{} answered in {}",
            judge.info,
            text::duration(judgement.latency_ms)
        )),
    }
}
