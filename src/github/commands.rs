//! Talks to the runner: workflow commands on stdout, and its command files.

use std::{fs::File, io::Write};

use anyhow::{Context, Result};

use crate::text::escape;

fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn send(line: &str) {
    writeln!(std::io::stdout(), "{line}").ok();
}

/// A second line of defence: Foreman redacts its own output. The runner masks its own secrets.
pub(super) fn mask(secrets: &[String]) {
    // Only a runner takes this line out of the log.
    if std::env::var_os("RUNNER_NAME").is_some() {
        secrets
            .iter()
            .filter(|secret| secret.len() >= 8)
            .for_each(|secret| send(&format!("::add-mask::{}", data(secret))));
    }
}

/// `level` is `notice`, `warning` or `error`.
pub fn annotate(level: &str, properties: &[(&str, &str)], message: &str) {
    let property = |(name, value): &(&str, &str)| {
        format!(
            "{name}={}",
            data(&escape::log(value))
                .replace(':', "%3A")
                .replace(',', "%2C")
        )
    };
    let properties: Vec<_> = properties.iter().map(property).collect();
    send(&format!(
        "::{}::{}",
        format!("{level} {}", properties.join(",")).trim_end(),
        data(&escape::log(message))
    ));
}

/// Adds to the file that the runner names in `variable`, if it names one.
pub(super) fn append(variable: &str, text: &str) -> Result<()> {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let written = File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write to {variable}"))
}

/// Sets an output, or state for the post step. A value is one line, so it can set nothing else.
pub(super) fn set(variable: &str, name: &str, value: &str) -> Result<()> {
    append(
        variable,
        &format!("{name}={}\n", value.replace(['\n', '\r'], " ")),
    )
}
