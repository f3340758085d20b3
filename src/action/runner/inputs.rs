//! The action's inputs, which arrive as environment variables, and the settings that they make.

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

// The inputs that are neither settings nor credentials. Their defaults bring in a context.
pub const MATRIX_INPUT: &str = "matrix";
pub const SERVICES_INPUT: &str = "job-services";
const WORKING_DIRECTORY: &str = "working-directory";

pub fn input<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    let name = format!("INPUT_{}", name.to_uppercase());
    // A shell on the way may have needed `_` for `-`.
    variables
        .get(&name)
        .or_else(|| variables.get(&name.replace('-', "_")))
}

/// The step's environment, with each key or token that came as an input in its usual variable.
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

/// The names in `pass-env`. They are needed before the settings are read, to redact any error.
fn passed_on(variables: &Variables) -> Vec<String> {
    let names = input(variables, "pass-env").unwrap_or_default();
    let layer = SettingsLayer::from([("pass-env".to_owned(), Given::Text(names.into()))]);
    let settings = settings::load(defaults(), Path::new(""), None, &layer, skip_job_file);
    settings.map(|it| it.pass_env).unwrap_or_default()
}

/// The settings that the step's `with:` gives. They outrank the settings file.
#[derive(Clone)]
pub struct Inputs {
    layer: SettingsLayer,
    /// The workspace, or its `working-directory`. The checkout is the one that holds it.
    pub dir: PathBuf,
}

impl Inputs {
    pub fn read(variables: &Variables, workspace: &Path) -> Self {
        let mut layer = SettingsLayer::new();
        for spec in Settings::specs() {
            if let Some(value) = input(variables, &spec.name) {
                layer.insert(spec.name.clone(), Given::Text(value.into()));
            }
        }
        layer.remove(WORKING_DIRECTORY);
        let dir = match input(variables, WORKING_DIRECTORY) {
            Some(dir) => workspace.join(dir.trim()),
            None => workspace.into(),
        };
        Self { layer, dir }
    }

    /// The setting `working-directory` is relative to the checkout at `root`, unlike the input.
    fn layer_for(&self, root: &Path) -> SettingsLayer {
        let mut layer = self.layer.clone();
        if let Ok(dir) = self.dir.canonicalize()
            && let Ok(inside) = dir.strip_prefix(root)
        {
            let inside = inside.to_string_lossy().into_owned();
            layer.insert(WORKING_DIRECTORY.into(), Given::Text(inside));
        }
        layer
    }

    /// With the settings file and `job-file` as they are in the directory `root`.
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

    /// With the settings file and `job-file` as they are in `commit`.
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
    pub fn ask_for_dry_run(&self) -> bool {
        let mut dirs = self.dir.ancestors();
        let root = dirs
            .find(|dir| dir.join(".git").exists())
            .unwrap_or(&self.dir);
        let file = require_inside(root, &root.join(settings::FILE))
            .and_then(|()| settings::read_file(root))
            .unwrap_or_default();
        // A broken file must not hide the input.
        settings::load(
            defaults(),
            root,
            file.as_deref(),
            &self.layer,
            skip_job_file,
        )
        .or_else(|_| settings::load(defaults(), root, None, &self.layer, skip_job_file))
        .is_ok_and(|settings| settings.dry_run)
    }
}

/// The files of a commit that is not checked out.
struct StoredFiles<'a> {
    commit: &'a CommitId,
    checkout: &'a Checkout,
    remote: &'a Remote,
}

impl StoredFiles<'_> {
    fn read(&self, path: &str, limit: usize) -> Result<Option<String>> {
        match self.remote.read_file(self.checkout, self.commit, path)? {
            Some(bytes) => Ok(Some(text::from_file_bytes(path, &bytes, limit)?)),
            None => Ok(None),
        }
    }

    /// A file that is not in the commit may have been written by an earlier step.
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

/// The action isolates the worker, so the agent's own sandbox is not needed.
fn defaults() -> Settings {
    Settings {
        full_access: true,
        gateway: true,
        mutation_seconds: Seconds(120.0),
        ..Settings::default()
    }
}

fn read_job_file(root: &Path, path: &Path) -> Result<String> {
    let path = root.join(path);
    require_inside(root, &path)?;
    text::read_file(&path, JOB_LIMIT)
}

/// For when the job's text does not matter.
fn skip_job_file(_: &Path) -> Result<String> {
    Ok("any job".into())
}

/// Foreman is root here, and a link in the checkout could name any file.
fn require_inside(root: &Path, path: &Path) -> Result<()> {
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

/// The runner only warns about a misspelt input, and `verfy` would leave the work unchecked.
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
