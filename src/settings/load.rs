//! Lays the sources of settings over each other, and checks the result.
//!
//! From the lowest to the highest, they are the defaults, the user's own file, the repository's
//! file, and the flags or action inputs. What one source sets is a *layer*. The GitHub Action,
//! which has no user's file, calls [`load`]. A local run goes through [`Sources`], which is saved
//! with it so that `foreman resume` has the same settings.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    file::{self, Owner, Parsed},
    given::{Given, SettingsLayer},
    host_list::HostPattern,
    table::Settings,
};
use crate::{model::Role, text};

/// The size in bytes above which the job, the text that says what to do, is refused.
pub const JOB_LIMIT: usize = 512 * 1024;
const JOB: &str = "job";
const JOB_FILE: &str = "job-file";

/// A setting that chooses a kind of thing, with the settings that make sense only for that kind.
struct DependentSettings {
    chooser: &'static str,
    dependents: [&'static str; 3],
}

/// The judge is the model that answers questions about the run. Another kind would send its own key
/// to this one's URL.
const JUDGE: DependentSettings = DependentSettings {
    chooser: "judge",
    dependents: ["judge-url", "judge-model", "judge-command"],
};
/// The verifier is the agent that reviews the work.
const VERIFIER: DependentSettings = DependentSettings {
    chooser: "verifier-agent",
    dependents: ["verifier-model", "verifier-args", "verifier-command"],
};

impl DependentSettings {
    /// Takes the dependents out of `layer`, if the layers above it choose another kind than it
    /// does. `higher` has the highest first.
    fn drop_if_replaced(&self, layer: &mut SettingsLayer, higher: &[&SettingsLayer]) {
        if let Some(chosen) = higher.iter().find_map(|it| self.choice_in(it))
            && self.choice_in(layer).is_some_and(|own| own != chosen)
        {
            layer.retain(|name, _| !self.dependents.contains(&name.as_str()));
        }
    }

    /// The kind that `layer` chooses, in a form that can be compared. A blank value chooses none.
    fn choice_in(&self, layer: &SettingsLayer) -> Option<String> {
        let given = layer.get(self.chooser).filter(|given| !given.is_unset())?;
        Some(given.to_string().to_lowercase())
    }
}

/// Lays the text of the settings `file`, and then the `given` flags or inputs, over `defaults`.
///
/// `read_job` reads `job-file`. A relative path from the file is under `root`, the checkout, and
/// one from a flag is passed as it is.
pub fn load(
    defaults: Settings,
    root: &Path,
    file: Option<&str>,
    given: &SettingsLayer,
    read_job: impl Fn(&Path) -> Result<String>,
) -> Result<Settings> {
    let mut settings = defaults;
    let mut file = file::parse(file.unwrap_or_default(), Owner::Repository)?;
    VERIFIER.drop_if_replaced(&mut file.layer, &[given]);
    apply_file(&mut settings, file)?;
    // This comes before the flags are applied, since their paths are not relative to `root`.
    if let Some(path) = &mut settings.job_file {
        *path = root.join(&*path).to_string_lossy().into_owned();
    }
    apply(&mut settings, given)?;
    if let Some(path) = settings.job_file.take() {
        let job = read_job(path.as_ref()).context("check `job-file`")?;
        ensure!(
            !job.trim().is_empty(),
            "the job is empty: describe the work in {path}"
        );
        settings.job = job.trim().to_owned();
    }
    if let Some(dir) = settings.working_directory.take() {
        settings.working_directory = inside_the_repository(&dir)?;
    }
    // `bot` means `bot/`, and a prefix such as `bot-` stays as it is.
    if settings.branch_prefix.ends_with(char::is_alphanumeric) {
        settings.branch_prefix.push('/');
    }
    check(&settings)?;
    Ok(settings)
}

/// The defaults, with the text of the user's own settings file laid over them.
///
/// `higher` are the layers above that file, with the highest first.
fn defaults_of_user(text: &str, higher: [&SettingsLayer; 2]) -> Result<Settings> {
    let mut file = file::parse(text, Owner::User)?;
    JUDGE.drop_if_replaced(&mut file.layer, &higher);
    VERIFIER.drop_if_replaced(&mut file.layer, &higher);
    let mut settings = Settings::default();
    apply_file(&mut settings, file)?;
    Ok(settings)
}

/// Lays `file` over `settings`. Its thresholds and questions for the judge replace only those with
/// the same id.
fn apply_file(settings: &mut Settings, file: Parsed) -> Result<()> {
    settings.thresholds.extend(file.thresholds);
    settings
        .questions
        .retain(|own| file.questions.iter().all(|it| it.id != own.id));
    settings.questions.extend(file.questions);
    apply(settings, &file.layer)
}

/// `dir` with plain slashes and no `.`, or `None` for the root. A path that could leave the
/// repository is refused.
fn inside_the_repository(dir: &str) -> Result<Option<String>> {
    let mut parts: Vec<_> = dir.split(['/', '\\']).collect();
    ensure!(
        !dir.starts_with('/') && !parts.contains(&".."),
        "`working-directory` must be inside the repository, such as `packages/api`, not `{dir}`"
    );
    parts.retain(|part| !["", "."].contains(part));
    Ok((!parts.is_empty()).then(|| parts.join("/")))
}

/// Lays `layer` over `settings`. A blank value leaves the lower one in force.
fn apply(settings: &mut Settings, layer: &SettingsLayer) -> Result<()> {
    if is_set(layer, JOB) {
        if is_set(layer, JOB_FILE) {
            bail!("both `job` and `job-file` are set: keep one");
        }
        // A `job` beats a `job-file` from a lower layer.
        settings.job_file = None;
    }
    for (name, given) in layer.iter().filter(|(_, given)| !given.is_unset()) {
        settings
            .set(name, given)
            .map_err(|expected| anyhow!("`{name}` must be {expected}, not {given}"))?;
    }
    Ok(())
}

fn is_set(layer: &SettingsLayer, name: &str) -> bool {
    layer.get(name).is_some_and(|given| !given.is_unset())
}

/// Refuses the values that a setting's type allows but that make no sense.
fn check(settings: &Settings) -> Result<()> {
    ensure!(
        settings.job.len() <= JOB_LIMIT,
        "the job is over the limit of {} KiB: put the detail in a file that the job names",
        JOB_LIMIT / 1024
    );
    for (name, is_zero) in [
        ("timeout-minutes", settings.timeout_minutes == 0.0),
        (
            "min-interval-seconds",
            settings.min_interval_seconds.0 == 0.0,
        ),
        (
            "max-interval-seconds",
            settings.max_interval_seconds.0 == 0.0,
        ),
        ("idle-seconds", settings.idle_seconds.0 == 0.0),
        ("judge-attempts", settings.judge_attempts == 0),
        ("max-cost-usd", settings.max_cost_usd == Some(0.0)),
        ("max-tokens", settings.max_tokens == Some(0)),
    ] {
        ensure!(!is_zero, "`{name}` must be above 0");
    }
    ensure!(
        settings.back_to_work_threshold <= 1.0,
        "`back-to-work-threshold` must be from 0 to 1"
    );
    let verifier = settings.agent(Role::Verifier).kind;
    ensure!(
        settings.verifier_model.is_none() || verifier.is_built_in(),
        "`verifier-model` is set, but the `{verifier}` verifier cannot be told a model: name it in `verifier-args`, or choose another `verifier-agent`"
    );
    let prefix = &settings.branch_prefix;
    ensure!(
        // libgit2 gives an error for a name that it cannot even take, such as one with a NUL. `key`
        // stands for the rest of a branch's name.
        git2::Branch::name_is_valid(&format!("{prefix}key")).unwrap_or(false)
            && !prefix.starts_with("refs/"),
        "`branch-prefix` must be the start of a branch's name, such as `bot/`, not `{prefix}`"
    );
    // These are parsed only so that a mistake shows now, and not in the middle of a run.
    settings.protected()?;
    settings.allowed()?;
    settings.checks()?;
    HostPattern::parse_list(&settings.allowed_hosts)?;
    Ok(())
}

/// What the settings of a local run are made from: the text of the two files, and the flags.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sources {
    /// Older runs were saved without this field.
    #[serde(default)]
    pub user_file: Option<String>,
    pub file: Option<String>,
    pub flags: SettingsLayer,
}

impl Sources {
    /// Reads the user's file, and that of the checkout at `root` if one is given.
    pub fn read(root: Option<&Path>, flags: SettingsLayer) -> Result<Self> {
        let user_file = file::read_user_file()?;
        let file = match root {
            Some(root) => file::read_file(root)?,
            None => None,
        };
        Ok(Self {
            user_file,
            file,
            flags,
        })
    }

    /// The settings that these sources give for the checkout at `root`.
    pub fn settings(&self, root: &Path) -> Result<Settings> {
        let read_job = |path: &Path| text::read_file(path, JOB_LIMIT);
        let file = self.file.as_deref();
        let in_file = file::parse(file.unwrap_or_default(), Owner::Repository)?.layer;
        let user_file = self.user_file.as_deref().unwrap_or_default();
        let defaults = defaults_of_user(user_file, [&self.flags, &in_file])?;
        load(defaults, root, file, &self.flags, read_job)
    }

    /// Lays `flags` over those that are there.
    pub fn override_with(&mut self, flags: &SettingsLayer) {
        // One layer may not have both `job` and `job-file`, and the saved job would be in the way.
        if flags.contains_key(JOB_FILE) {
            self.flags.remove(JOB);
        }
        VERIFIER.drop_if_replaced(&mut self.flags, &[flags]);
        self.flags.extend(flags.clone());
    }

    /// Keeps the text of the job, since a `job-file` may change or go.
    pub fn set_job(&mut self, job: &str) {
        self.flags.remove(JOB_FILE);
        self.flags.insert(JOB.into(), Given::Text(job.into()));
    }

    /// The text from [`Sources::set_job`].
    pub fn job(&self) -> &str {
        match self.flags.get(JOB) {
            Some(Given::Text(job)) => job,
            _ => "",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(text: &str) -> SettingsLayer {
        file::parse(text, Owner::Repository).unwrap().layer
    }

    /// The verifier's agent, model, inherited arguments, own arguments, command and version.
    fn verifier_of(sources: &Sources) -> String {
        let it = sources.settings(Path::new("")).unwrap();
        let it = it.agent(Role::Verifier);
        let [model, command, version] =
            [it.model, it.command, it.version].map(Option::unwrap_or_default);
        let [inherited, own] = [it.inherited_args, it.args].map(|args| args.join(" "));
        [it.kind.to_string(), model, inherited, own, command, version].join("|")
    }

    #[test]
    fn the_verifier_takes_over_the_workers_settings_only_for_the_same_program() {
        let codex = "worker: codex\nmodel: small\nworker-args: -c a\nworker-version: '1'";
        let script = "worker: command\nworker-command: work\nworker-args: -x";
        for (worker, own, expected) in [
            (codex, "", "codex|small|-c a|||1"),
            (codex, "verifier-agent: Codex", "codex|small|-c a|||1"),
            (codex, "verifier-model: large", "codex|large|-c a|||1"),
            (codex, "verifier-args: [-c, b]", "codex|small||-c b||1"),
            (codex, "verifier-args: none", "codex|small||||1"),
            (codex, "verifier-agent: claude", "claude|||||"),
            (script, "", "command||-x||work|"),
            (script, "verifier-args: -y", "command|||-y|work|"),
            (script, "verifier-command: read", "command||||read|"),
            (script, "verifier-agent: acp", "acp|||||"),
        ] {
            let sources = Sources {
                file: Some(format!("{worker}\n{own}")),
                ..Sources::default()
            };
            assert_eq!(verifier_of(&sources), expected, "{worker}\n{own}");
        }
    }

    #[test]
    fn a_higher_choice_of_verifier_drops_what_was_meant_for_another() {
        let lower = "verifier-agent: codex\nverifier-model: large\nverifier-args: -y";
        for (higher, expected) in [
            ("verifier-agent: codex", "codex|large||-y||"),
            ("verifier-model: other", "codex|other||-y||"),
            ("verifier-agent: gemini", "gemini|||||"),
            ("verifier-agent: none", "claude|||||"),
        ] {
            let mut places = [(); 3].map(|()| Sources::default());
            places[0].user_file = Some(lower.into());
            places[1].file = Some(lower.into());
            places[2].flags = layer(lower);
            for mut sources in places {
                sources.override_with(&layer(higher));
                assert_eq!(verifier_of(&sources), expected, "{higher}");
            }
        }
    }

    #[test]
    fn the_users_judge_url_is_dropped_only_for_another_judge() {
        let own = "judge: openai\njudge-url: https://a.test";
        for (text, is_kept) in [
            ("judge:", true),
            ("judge: ''", true),
            ("judge: anthropic", false),
        ] {
            let settings = defaults_of_user(own, [&SettingsLayer::new(), &layer(text)]).unwrap();
            assert_eq!(settings.judge_url.is_some(), is_kept, "{text}");
        }
    }
}
