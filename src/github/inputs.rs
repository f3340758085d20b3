//! The action's inputs, which arrive as environment variables.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::model::CommitId;
use crate::{
    repo::Git,
    settings::{self, CREDENTIALS, Given, JOB_LIMIT, Layer, Settings, Variables, unknown_name},
    text,
};

/// The one input that is neither a setting nor a credential.
pub const MATRIX: &str = "matrix";

/// A shell on the way may have needed `_` for `-`.
pub(super) fn input<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    let name = format!("INPUT_{}", name.to_uppercase());
    variables
        .get(&name)
        .or_else(|| variables.get(&name.replace('-', "_")))
}

/// Returns the settings, and puts each credential in its usual variable, even after an error.
pub(super) fn read(variables: &mut Variables) -> Result<Layer> {
    for credential in CREDENTIALS {
        if let Some(value) = input(variables, credential.input).map(String::from) {
            variables.set(credential.variable, &value);
        }
    }
    let specs = Settings::specs();
    let known = || {
        specs
            .iter()
            .map(|spec| spec.name.as_str())
            .chain(CREDENTIALS.iter().map(|credential| credential.input))
            .chain([MATRIX])
    };
    // The runner only warns about a misspelt input, and `verfy` would leave the work unchecked.
    for (variable, _) in variables.iter().filter(|(_, value)| !value.is_empty()) {
        let name = variable
            .strip_prefix("INPUT_")
            .map(|name| name.to_lowercase().replace('_', "-"));
        if let Some(name) = name.filter(|name| known().all(|known| known != name)) {
            bail!("the step has an {}", unknown_name(&name, known()));
        }
    }
    Ok(specs
        .iter()
        .filter_map(|spec| {
            Some((
                spec.name.clone(),
                Given::Text(input(variables, &spec.name)?.into()),
            ))
        })
        .collect())
}

/// The inputs over the file. That is read from `commit` if there is one, since the work under
/// review must not set its own terms.
pub(super) fn settings(
    inputs: &Layer,
    root: &Path,
    git: &Git,
    commit: Option<&CommitId>,
) -> Result<Settings> {
    let stored = |path: &str, limit| -> Result<Option<String>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        let exists = !git
            .text(&["ls-tree", commit.as_str(), "--", path])?
            .is_empty();
        let read = || {
            text::from_file_bytes(
                path,
                &git.run_with_stdin(&["cat-file", "blob", &format!("{commit}:./{path}")], &[])?,
                limit,
            )
        };
        exists.then(read).transpose()
    };
    // Foreman is root here, and a link in the checkout could name any file.
    let stays_inside = |path: &Path| -> Result<()> {
        let escapes = path.starts_with(root)
            && path
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(root));
        ensure!(
            !escapes,
            "{} leads outside the checkout: make it a plain file",
            path.display()
        );
        Ok(())
    };
    let file = match commit {
        Some(_) => stored(settings::FILE, settings::FILE_LIMIT)?,
        None => {
            stays_inside(&root.join(settings::FILE)).and_then(|()| settings::read_file(root))?
        }
    };
    let read_job = |path: &Path| {
        let path = root.join(path);
        match path
            .strip_prefix(root)
            .ok()
            .map(|inside| stored(&inside.to_string_lossy(), JOB_LIMIT))
            .transpose()?
            .flatten()
        {
            Some(job) => Ok(job),
            None => stays_inside(&path).and_then(|()| text::read_file(&path, JOB_LIMIT)),
        }
    };
    settings::load(
        Settings {
            full_access: true,
            ..Settings::default()
        },
        root,
        file.as_deref(),
        inputs,
        read_job,
    )
}
