//! Combines the defaults, the file and the flags or inputs, and checks the result.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{
    file::{self, Owner, Parsed},
    given::SettingsLayer,
    host_list::HostPattern,
    table::Settings,
};

pub const JOB_LIMIT: usize = 512 * 1024;

/// Lays the text of the settings `file`, and then the flags or inputs, over `defaults`.
///
/// `read_job` reads `job-file`. A relative one from the file is under `root`, and one from a flag
/// is passed as it is.
pub fn load(
    defaults: Settings,
    root: &Path,
    file: Option<&str>,
    given: &SettingsLayer,
    read_job: impl Fn(&Path) -> Result<String>,
) -> Result<Settings> {
    let mut settings = defaults;
    apply_file(
        &mut settings,
        file::parse(file.unwrap_or_default(), Owner::Repository)?,
    )?;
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
    if settings.branch_prefix.ends_with(char::is_alphanumeric) {
        settings.branch_prefix.push('/');
    }
    check(&settings)?;
    Ok(settings)
}

/// The defaults, under the text of the user's own settings file. `higher` are the layers above it.
pub(super) fn defaults_of_user(text: &str, higher: [&SettingsLayer; 2]) -> Result<Settings> {
    let mut file = file::parse(text, Owner::User)?;
    let judge = |layer: &SettingsLayer| Some(layer.get("judge")?.to_string().to_lowercase());
    // Another kind of judge would send its own key to this URL.
    if let Some(chosen) = higher.into_iter().find_map(judge)
        && judge(&file.layer).is_some_and(|own| own != chosen)
    {
        file.layer.retain(|name, _| {
            !["judge-url", "judge-model", "judge-command"].contains(&name.as_str())
        });
    }
    let mut settings = Settings::default();
    apply_file(&mut settings, file)?;
    Ok(settings)
}

fn apply_file(settings: &mut Settings, file: Parsed) -> Result<()> {
    settings.thresholds.extend(file.thresholds);
    settings
        .questions
        .retain(|own| file.questions.iter().all(|it| it.id != own.id));
    settings.questions.extend(file.questions);
    apply(settings, &file.layer)
}

/// `dir` with plain slashes and no `.`, or `None` for the root.
fn inside_the_repository(dir: &str) -> Result<Option<String>> {
    let mut parts: Vec<_> = dir.split(['/', '\\']).collect();
    ensure!(
        !dir.starts_with('/') && !parts.contains(&".."),
        "`working-directory` must be inside the repository, such as `packages/api`, not `{dir}`"
    );
    parts.retain(|part| !["", "."].contains(part));
    Ok((!parts.is_empty()).then(|| parts.join("/")))
}

fn apply(settings: &mut Settings, layer: &SettingsLayer) -> Result<()> {
    if is_set(layer, "job") {
        if is_set(layer, "job-file") {
            bail!("both `job` and `job-file` are set: keep one");
        }
        // It beats a `job-file` from a lower layer.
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

/// The limits that a setting's type does not state.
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
    let prefix = &settings.branch_prefix;
    ensure!(
        git2::Branch::name_is_valid(&format!("{prefix}key")).unwrap_or(false)
            && !prefix.starts_with("refs/"),
        "`branch-prefix` must be the start of a branch's name, such as `bot/`, not `{prefix}`"
    );
    settings.protected()?;
    settings.allowed()?;
    HostPattern::parse_list(&settings.allowed_hosts)?;
    Ok(())
}
