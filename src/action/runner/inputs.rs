//! The action's inputs, which arrive as environment variables, and the settings that they make.
//!
//! The runner passes each entry of the step's `with:` as `INPUT_NAME`. An input outranks the
//! repository's settings file, `.github/foreman.yml`. That file and `job-file`, which holds the
//! coding agent's task, are read from the checkout, or from an earlier commit where the checkout
//! holds work under review, which must not choose its own settings.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::{
    delivery::Remote,
    model::{CommitId, Seconds},
    repo::Checkout,
    sandbox::HostJob,
    settings::{
        self, CREDENTIALS, Given, JOB_LIMIT, Settings, SettingsLayer, Variables, unknown_name,
    },
    text,
};

/// The input that holds the job's matrix values as JSON.
///
/// It is not a setting. No variable has those values, but an input's default may use the `matrix`
/// context (actions/runner 2.336, `action_yaml.json`).
pub const MATRIX_INPUT: &str = "matrix";
/// The input whose default brings in the job's service containers, from the `job` context.
pub const SERVICES_INPUT: &str = "job-services";
const WORKING_DIRECTORY: &str = "working-directory";

/// The value of the input `name`, if it is given.
pub fn input<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    let name = format!("INPUT_{}", name.to_uppercase());
    // The runner keeps the hyphens of a name (actions/runner 2.336, `Handler.cs`). But dash drops
    // such variables (actions/toolkit#219), so `_` is accepted too.
    variables
        .get(&name)
        .or_else(|| variables.get(&name.replace('-', "_")))
}

/// The step's environment, with each key or token that came as an input in its usual variable.
/// `host` has the environment if Foreman runs on the runner itself, and not in a container.
pub fn variables_with_credentials(host: Option<&HostJob>) -> Variables {
    let mut variables = host.map_or_else(Variables::of_process, |job| job.variables.clone());
    for credential in CREDENTIALS {
        if let Some(value) = input(&variables, credential.input).map(String::from) {
            variables.set(credential.variable, &value);
        }
    }
    let passed = variables.secrets_in(&passed_on(&variables));
    variables.add_secrets(passed);
    variables
}

/// The names of the variables that `pass-env` hands to the agent.
///
/// They are needed before the settings are read, so that their values are redacted from any error.
fn passed_on(variables: &Variables) -> Vec<String> {
    let names = input(variables, "pass-env").unwrap_or_default();
    let layer = SettingsLayer::from([("pass-env".to_owned(), Given::Text(names.into()))]);
    let settings = settings::load(defaults(), Path::new(""), None, &layer, skip_job_file);
    // A bad value is reported when all the settings are read. It is not logged here, because
    // nothing is redacted yet.
    settings.map(|it| it.pass_env).unwrap_or_default()
}

/// The settings that the step's `with:` gives. They outrank the settings file.
#[derive(Clone)]
pub struct Inputs {
    /// Each setting's name with its text, which is not parsed yet.
    layer: SettingsLayer,
    /// The workspace, or its `working-directory`. The checkout is the one that holds it.
    pub dir: PathBuf,
}

impl Inputs {
    /// Collects the inputs that are settings. They are not checked until they are loaded.
    pub fn read(variables: &Variables, workspace: &Path) -> Self {
        let mut layer = SettingsLayer::new();
        for spec in Settings::specs() {
            if let Some(value) = input(variables, &spec.name) {
                layer.insert(spec.name.clone(), Given::Text(value.into()));
            }
        }
        // `layer_for` puts this one back, once the checkout's root is known.
        layer.remove(WORKING_DIRECTORY);
        let dir = match input(variables, WORKING_DIRECTORY) {
            Some(dir) => workspace.join(dir.trim()),
            None => workspace.into(),
        };
        Self { layer, dir }
    }

    /// The inputs as a layer of settings for the checkout at `root`.
    ///
    /// The setting `working-directory` is relative to the checkout, and the input to the workspace.
    fn layer_for(&self, root: &Path) -> SettingsLayer {
        let mut layer = self.layer.clone();
        // The checkout was found from this directory, so it exists.
        if let Ok(dir) = self.dir.canonicalize()
            && let Ok(inside) = dir.strip_prefix(root)
        {
            let inside = inside.to_string_lossy().into_owned();
            layer.insert(WORKING_DIRECTORY.into(), Given::Text(inside));
        }
        layer
    }

    /// Loads the settings, with the settings file and `job-file` as they are in the directory
    /// `root`.
    pub fn settings_in(&self, root: &Path) -> Result<Settings> {
        require_inside(root, &root.join(settings::FILE))?;
        let file = settings::read_file(root)?;
        settings::load(
            defaults(),
            root,
            file.as_deref(),
            &self.layer_for(root),
            |path| read_job_file(root, path),
        )
    }

    /// Loads the settings, with the settings file and `job-file` as they are in `commit`, which is
    /// fetched if need be.
    pub fn settings_at(
        &self,
        commit: &CommitId,
        checkout: &Checkout,
        remote: &Remote,
    ) -> Result<Settings> {
        remote.fetch_commit(checkout, commit)?;
        let root = &checkout.root;
        let stored = StoredFiles {
            commit,
            checkout,
            remote,
        };
        let file = stored.read(settings::FILE, settings::FILE_LIMIT)?;
        settings::load(
            defaults(),
            root,
            file.as_deref(),
            &self.layer_for(root),
            |path| stored.read_job_file(path),
        )
    }

    /// Whether the inputs, or else the checkout's settings file, ask for a dry run.
    ///
    /// Errors are ignored here, and reported when the settings are loaded for the run.
    pub fn ask_for_dry_run(&self) -> bool {
        let mut dirs = self.dir.ancestors();
        let root = dirs
            .find(|dir| dir.join(".git").exists())
            .unwrap_or(&self.dir);
        let with_file = require_inside(root, &root.join(settings::FILE))
            .and_then(|()| settings::read_file(root))
            .and_then(|file| {
                settings::load(
                    defaults(),
                    root,
                    file.as_deref(),
                    &self.layer,
                    skip_job_file,
                )
            });
        // A broken file must not hide the input.
        let settings = with_file.or_else(|error| {
            tracing::debug!("`dry-run` is taken from the inputs alone: {error:#}");
            settings::load(defaults(), root, None, &self.layer, skip_job_file)
        });
        settings.is_ok_and(|settings| settings.dry_run)
    }
}

/// The files of a commit that is not checked out.
struct StoredFiles<'a> {
    commit: &'a CommitId,
    checkout: &'a Checkout,
    remote: &'a Remote,
}

impl StoredFiles<'_> {
    /// The text of the file at `path`, if the commit has it. One of over `limit` bytes is an error.
    fn read(&self, path: &str, limit: usize) -> Result<Option<String>> {
        match self.remote.read_file(self.checkout, self.commit, path)? {
            Some(bytes) => Ok(Some(text::from_file_bytes(path, &bytes, limit)?)),
            None => Ok(None),
        }
    }

    /// Reads the job from the commit, or else from the disk, where an earlier step may have written
    /// it.
    fn read_job_file(&self, path: &Path) -> Result<String> {
        let root = &self.checkout.root;
        if let Ok(inside) = root.join(path).strip_prefix(root)
            && let Some(job) = self.read(&inside.to_string_lossy(), JOB_LIMIT)?
        {
            return Ok(job);
        }
        read_job_file(root, path)
    }
}

/// The settings' defaults in the action, where they differ from the command line's.
fn defaults() -> Settings {
    Settings {
        // The action isolates the agent, so the agent's own sandbox is not needed.
        full_access: true,
        // A local proxy holds the model's key, and the agent gets a dummy.
        gateway: true,
        // The time for breaking the changed lines, to find those that no test protects.
        mutation_seconds: Seconds(120.0),
        ..Settings::default()
    }
}

fn read_job_file(root: &Path, path: &Path) -> Result<String> {
    let path = root.join(path);
    require_inside(root, &path)?;
    text::read_file(&path, JOB_LIMIT)
}

/// Stands in for the reader of `job-file`, when the job's text does not matter.
fn skip_job_file(_: &Path) -> Result<String> {
    Ok("any job".into())
}

/// Fails if `path` is in the checkout at `root`, but a link takes it outside.
///
/// Foreman is root here, and such a link could name any file.
fn require_inside(root: &Path, path: &Path) -> Result<()> {
    // A path that cannot be resolved cannot be read either, and its reader reports that.
    let leads_outside = path.starts_with(root)
        && path
            .canonicalize()
            .is_ok_and(|real| !real.starts_with(root));
    ensure!(
        !leads_outside,
        "{} leads outside the checkout: make it a plain file",
        path.display()
    );
    Ok(())
}

/// Fails if the step has an input that the action does not know.
///
/// The runner only warns about one (actions/runner 2.336, `ActionRunner.cs`), and a misspelt
/// `verfy` would leave the work unchecked.
pub fn refuse_unknown_inputs(variables: &Variables) -> Result<()> {
    let specs = Settings::specs();
    let mut known: Vec<&str> = specs.iter().map(|spec| spec.name.as_str()).collect();
    known.extend(CREDENTIALS.iter().map(|credential| credential.input));
    known.extend([MATRIX_INPUT, SERVICES_INPUT]);
    for (variable, value) in variables.iter() {
        let Some(name) = variable.strip_prefix("INPUT_") else {
            continue;
        };
        let name = name.to_lowercase().replace('_', "-");
        if !value.is_empty() && !known.contains(&name.as_str()) {
            bail!("the step has an {}", unknown_name(&name, known.into_iter()));
        }
    }
    Ok(())
}
