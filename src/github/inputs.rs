//! The action's inputs, which arrive as environment variables.

use anyhow::{Result, bail};

use crate::settings::{CREDENTIALS, Given, Layer, Settings, Variables, unknown_name};

/// The one input that is neither a setting nor a credential.
pub const MATRIX: &str = "matrix";

/// A shell on the way may have needed `_` for `-`.
pub(super) fn input<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    let name = format!("INPUT_{}", name.to_uppercase());
    variables.get(&name).or_else(|| variables.get(&name.replace('-', "_")))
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
        let name = variable.strip_prefix("INPUT_").map(|name| name.to_lowercase().replace('_', "-"));
        if let Some(name) = name.filter(|name| known().all(|known| known != name)) {
            bail!("the step has an {}", unknown_name(&name, known()));
        }
    }
    Ok(specs
        .iter()
        .filter_map(|spec| Some((spec.name.clone(), Given::Text(input(variables, &spec.name)?.into()))))
        .collect())
}
